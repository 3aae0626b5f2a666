//! The reading end of a run's event logs, one for each process, and the checker that they all feed.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use cuexit_calls::log;
use cuexit_check::{Ending, Options};
use nix::sys::socket::sockopt::PeerCredentials;
use nix::sys::socket::{MsgFlags, getsockopt, send};
use nix::unistd::geteuid;

use crate::log_memory::LogMemory;
use crate::stall::StallWatch;
use crate::{Observer, ProcessReport};

const LONGEST_DRAIN: Duration = Duration::from_secs(30);

pub struct Log {
    pub pid: u32,
    /// Its process's, in the checker.
    pub number: usize,
    pub stall: StallWatch,
    pub last_event: Instant,
    /// Set when the lab kills the process for this reason.
    pub verdict: Option<Ending>,
    memory: LogMemory,
    reader: log::Reader,
}

pub struct Logs {
    listener: UnixListener,
    pub socket_name: String,
    /// Connections whose log has yet to arrive.
    arriving: Vec<UnixStream>,
    /// Oldest first, so a parent comes before its children.
    pub open: Vec<Log>,
    pub checker: cuexit_check::Run,
}

impl Logs {
    pub fn listen(options: Options) -> io::Result<Logs> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        // Containers may share the names and the pid, so the time is in it too.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let socket_name = format!(
            "cuexit-{}-{}-{now:x}",
            std::process::id(),
            SERIAL.fetch_add(1, Ordering::Relaxed)
        );
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&socket_name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Logs {
            listener,
            socket_name,
            arriving: Vec::new(),
            open: Vec::new(),
            checker: cuexit_check::Run::new(options),
        })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }

    pub fn accept(&mut self, observer: &mut dyn Observer) -> io::Result<()> {
        self.arriving.extend(self.listener.incoming().map_while(Result::ok));
        for socket in std::mem::take(&mut self.arriving) {
            let peer = getsockopt(&socket, PeerCredentials)?;
            // Anyone on the machine can connect. Root's children may have dropped their privileges.
            if peer.uid() != geteuid().as_raw() && !geteuid().is_root() && peer.uid() != 0 {
                continue;
            }
            match LogMemory::receive(&socket) {
                Err(nix::Error::EAGAIN) => self.arriving.push(socket),
                Ok(Some(memory)) => {
                    // Its number, for faults that pick a process. Most processes have hung up by now.
                    let number = self.add(peer.pid() as u32, memory, observer) as u32 + 1;
                    let _ = send(
                        socket.as_raw_fd(),
                        &number.to_ne_bytes(),
                        MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT,
                    );
                }
                Err(nix::Error::ENOMEM) => return Err(io::ErrorKind::OutOfMemory.into()),
                _ => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, pid: u32, memory: LogMemory, observer: &mut dyn Observer) -> usize {
        if let Some(position) = self.open.iter().position(|log| log.pid == pid) {
            self.finish(position, Ending::Replaced, observer);
        }
        let (number, (stall, verdict, reader)) =
            (self.checker.add_process(pid), Default::default());
        self.open.push(Log {
            pid,
            number,
            stall,
            last_event: Instant::now(),
            verdict,
            memory,
            reader,
        });
        number
    }

    /// Returns whether there was anything to read.
    pub fn read(&mut self, observer: &mut dyn Observer) -> bool {
        let mut any = false;
        for log in &mut self.open {
            if log.read(&mut self.checker, observer) {
                (log.last_event, log.stall, any) = (Instant::now(), StallWatch::default(), true);
            }
        }
        any
    }

    /// For a process that has ended.
    pub fn finish(&mut self, position: usize, ending: Ending, observer: &mut dyn Observer) {
        // Its parent's events up to the fork, and its children's that refer to it.
        self.read(observer);
        let mut log = self.open.remove(position);
        while log.read(&mut self.checker, observer) {}
        let ending = log.verdict.unwrap_or(ending);
        self.checker
            .end(log.number, &ending, |call, stacks| observer.call(log.number, call, stacks));
    }

    /// Has each live process finish its GPU work and start no more, so that it is safe to kill.
    pub fn drain_gpu(&mut self, observer: &mut dyn Observer) {
        fn drain(log: &Log) -> log::Drain<'_> {
            log::Drain(&log.memory)
        }
        let start = Instant::now();
        self.open.iter().for_each(|log| drain(log).request());
        while self
            .open
            .iter()
            .any(|log| !drain(log).is_finished() && crate::procfs::is_alive(log.pid))
            && start.elapsed() < LONGEST_DRAIN
        {
            self.read(observer);
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn into_reports(self) -> Vec<ProcessReport> {
        let judgements = self.checker.into_judgements().into_iter();
        judgements.map(|(pid, judgement)| ProcessReport { pid, judgement }).collect()
    }
}

impl Log {
    fn read(&mut self, checker: &mut cuexit_check::Run, observer: &mut dyn Observer) -> bool {
        let any = self.reader.drain(&self.memory, |event| {
            observer.event(self.number, event);
            checker
                .feed(self.number, event, |call, stacks| observer.call(self.number, call, stacks));
        });
        if self.reader.is_damaged() {
            checker.give_up(self.number, "the program overwrote its event log");
        }
        any
    }
}
