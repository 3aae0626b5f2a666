//! The reading end of a run's event logs, one for each process, and the checker that they all feed.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use cuexit_calls::{Event, Phase, log, tasks};
use cuexit_check::{Ending, Options};
use nix::sys::socket::sockopt::PeerCredentials;
use nix::sys::socket::{MsgFlags, getsockopt, send};
use nix::unistd::geteuid;
use std::path::Path;

use crate::log_memory::LogMemory;
use crate::notes::{Crash, Notes};
use crate::procfs;
use crate::stall::StallWatch;
use crate::{Observer, ProcessReport};

const LONGEST_DRAIN: Duration = Duration::from_secs(30);
/// Each takes a descriptor. Later connections wait in the socket's queue.
const MAX_ARRIVING: usize = 4;
/// How many ended processes are kept unjudged, for their parents to say how they died.
const MAX_ENDED: usize = 32;

pub struct Log {
    pub pid: u32,
    /// Its process's, in the checker.
    pub number: usize,
    pub stall: StallWatch,
    /// When its alarm clock goes off.
    pub alarm: Option<Instant>,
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
    /// The number and id of each process that has ended, with no status known yet.
    ended: VecDeque<(usize, u32)>,
    /// Whether any process with a log has ended, and the signals that such processes died of.
    has_judged: bool,
    fatal_signals: HashSet<i32>,
    pub notes: Notes,
    pub checker: cuexit_check::Run,
}

impl Logs {
    pub fn listen(options: Options, folder: &Path) -> io::Result<Logs> {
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
            notes: Notes::new(folder, &socket_name),
            socket_name,
            ended: VecDeque::new(),
            has_judged: false,
            fatal_signals: HashSet::new(),
            arriving: Vec::new(),
            open: Vec::new(),
            checker: cuexit_check::Run::new(options),
        })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }

    pub fn accept(&mut self, observer: &mut dyn Observer) -> io::Result<()> {
        loop {
            self.receive(observer)?;
            if self.arriving.len() == MAX_ARRIVING {
                return Ok(());
            }
            match self.listener.accept() {
                Ok((socket, _)) => self.arriving.push(socket),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }

    /// Whether a process is connecting, or has a log open.
    pub fn is_active(&self) -> bool {
        !self.open.is_empty() || !self.arriving.is_empty()
    }

    fn receive(&mut self, observer: &mut dyn Observer) -> io::Result<()> {
        for socket in std::mem::take(&mut self.arriving) {
            let peer = getsockopt(&socket, PeerCredentials)?;
            // Anyone on the machine can connect, and a child may have changed its user.
            let is_child = || tasks::lineage(peer.pid() as u32).any(|it| it == std::process::id());
            if ![geteuid().as_raw(), 0].contains(&peer.uid()) && !geteuid().is_root() && !is_child()
            {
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
                Ok(None) | Err(nix::Error::ECONNRESET) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn add(&mut self, pid: u32, memory: LogMemory, observer: &mut dyn Observer) -> usize {
        if let Some(position) = self.open.iter().position(|log| log.pid == pid) {
            self.finish(position, Ending::Replaced, observer);
        }
        let (number, (alarm, verdict, reader)) =
            (self.checker.add_process(pid), Default::default());
        self.open.push(Log {
            pid,
            number,
            stall: StallWatch::new(),
            alarm,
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
                (log.stall, any) = (StallWatch::new(), true);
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
        let signalled = || procfs::death_signal(log.pid).map(Ending::Signalled);
        match log
            .verdict
            .take()
            .or(Some(ending).filter(|it| *it != Ending::Unknown))
            .or_else(signalled)
        {
            Some(ending) => self.end(log.number, &ending, observer),
            None => self.ended.push_back((log.number, log.pid)),
        }
        self.judge_ended(MAX_ENDED, observer);
    }

    fn judge_ended(&mut self, keep: usize, observer: &mut dyn Observer) {
        while self.ended.len() > keep
            && let Some((number, pid)) = self.ended.pop_front()
        {
            self.end(
                number,
                &self
                    .notes
                    .crash_of(pid)
                    .map_or(Ending::Unknown, |it| Ending::Signalled(it.signal)),
                observer,
            );
        }
    }

    fn end(&mut self, number: usize, ending: &Ending, observer: &mut dyn Observer) {
        if let Ending::Signalled(signal) = *ending {
            self.fatal_signals.insert(signal);
        }
        self.has_judged = true;
        self.checker.end(number, ending, |call, stacks| observer.call(number, call, stacks));
    }

    /// Adds the processes that crashed before any CUDA call of their own.
    fn judge_other_crashes(&mut self) {
        for Crash { pid, signal, in_exit } in self.notes.other_crashes() {
            // A death test aborts on purpose, and a launcher dies of what its child died of.
            let is_meant = signal == libc::SIGABRT || self.fatal_signals.contains(&signal);
            if self.has_judged && (in_exit || !is_meant) {
                let number = self.checker.add_process(pid);
                let phase = if in_exit { Phase::Handlers } else { Phase::Running };
                self.checker.feed(number, &Event::Phase { thread: pid, phase }, |_, _| {});
                self.checker.end(number, &Ending::Signalled(signal), |_, _| {});
            }
        }
    }

    /// Has each live process finish its GPU work and start no more, so that it is safe to kill.
    pub fn drain_gpu(&mut self, observer: &mut dyn Observer) {
        fn drain(log: &Log) -> log::Drain<'_> {
            log::Drain(&log.memory)
        }
        let start = Instant::now();
        self.open.iter().for_each(|log| drain(log).request());
        while self.open.iter().any(|log| !drain(log).is_finished() && procfs::is_alive(log.pid))
            && start.elapsed() < LONGEST_DRAIN
        {
            self.read(observer);
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn into_reports(
        mut self,
        program_failed: bool,
        observer: &mut dyn Observer,
    ) -> Vec<ProcessReport> {
        self.judge_ended(0, observer);
        self.judge_other_crashes();
        let judgements = self.checker.into_judgements(program_failed).into_iter();
        judgements.map(|(pid, judgement)| ProcessReport { pid, judgement }).collect()
    }
}

impl Log {
    fn read(&mut self, checker: &mut cuexit_check::Run, observer: &mut dyn Observer) -> bool {
        let any = self.reader.drain(&self.memory, |event| {
            if let Event::Alarm { millis } = *event {
                self.alarm = Some(Instant::now() + Duration::from_millis(millis.into()));
            }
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
