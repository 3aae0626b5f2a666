//! The reading end of the event logs: one for each process of a run, each with its checker.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use cuexit_calls::ring;
use cuexit_check::{Checker, Ending, Options};
use memmap2::MmapRaw;
use nix::sys::socket::sockopt::PeerCredentials;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, getsockopt, recvmsg, send};
use nix::unistd::geteuid;

use crate::stall::StallWatch;
use crate::{Observer, ProcessReport};

/// A record that stays unfinished for this long, in a process that goes on logging, is torn.
const TORN_AFTER: Duration = Duration::from_secs(2);
const LONGEST_DRAIN: Duration = Duration::from_secs(30);

pub struct Log {
    pub pid: u32,
    pub checker: Checker,
    pub stall: StallWatch,
    pub last_event: Instant,
    /// Set when the lab kills the process for this reason.
    pub verdict: Option<Ending>,
    index: usize,
    memory: MmapRaw,
    reader: ring::Reader,
    /// Since when the next record has been reserved and not finished.
    stuck_since: Option<Instant>,
}

pub struct Logs {
    listener: UnixListener,
    pub socket_name: String,
    options: Options,
    /// Connections whose log has yet to arrive.
    arriving: Vec<UnixStream>,
    /// Oldest first, so a parent comes before its children.
    pub open: Vec<Log>,
    finished: Vec<(usize, ProcessReport)>,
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
            options,
            arriving: Vec::new(),
            open: Vec::new(),
            finished: Vec::new(),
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
            match receive_file(&socket) {
                Err(nix::Error::EAGAIN) => self.arriving.push(socket),
                Ok(Some(file)) => {
                    self.add(peer.pid() as u32, &file, observer)?;
                    // Its number, for faults that pick a process. Most processes have hung up by now.
                    let number = (self.open.len() + self.finished.len()) as u32;
                    let _ = send(
                        socket.as_raw_fd(),
                        &number.to_ne_bytes(),
                        MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT,
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, pid: u32, file: &File, observer: &mut dyn Observer) -> io::Result<()> {
        if file.metadata()?.len() != size_of::<ring::Memory>() as u64 {
            return Ok(());
        }
        // A second log from one process follows an `exec`.
        if let Some(position) = self.open.iter().position(|log| log.pid == pid) {
            self.finish(position, Ending::Unknown, observer);
        }
        self.open.push(Log {
            pid,
            checker: Checker::new(self.options),
            stall: StallWatch::default(),
            last_event: Instant::now(),
            verdict: None,
            index: self.open.len() + self.finished.len(),
            memory: MmapRaw::map_raw(file)?,
            reader: ring::Reader::default(),
            stuck_since: None,
        });
        Ok(())
    }

    /// Returns whether there was anything to read.
    pub fn read(&mut self, observer: &mut dyn Observer) -> bool {
        let mut any = false;
        for position in 0..self.open.len() {
            let (older, [log, ..]) = self.open.split_at_mut(position) else { break };
            if log.read(older, observer) {
                (log.last_event, log.stall, log.stuck_since, any) =
                    (Instant::now(), StallWatch::default(), None, true);
            } else if log.reader.is_behind(memory(&log.memory))
                && log.stuck_since.get_or_insert_with(Instant::now).elapsed() > TORN_AFTER
                && crate::procfs::tasks(log.pid).all(|task| !"Tt".contains(task.state))
                && log.reader.skip_torn(memory(&log.memory))
            {
                log.checker.give_up("an event was lost, because a thread stopped while logging it");
            }
        }
        any
    }

    /// For a process that has ended. A record that it tore was of a call that it never made.
    pub fn finish(&mut self, position: usize, ending: Ending, observer: &mut dyn Observer) {
        // Its parent's events up to the fork, and its children's that refer to it.
        self.read(observer);
        let mut log = self.open.remove(position);
        let older = &self.open[..position];
        while log.read(older, observer) || log.reader.skip_torn(memory(&log.memory)) {}
        // It may have just found the damage.
        log.read(older, observer);
        let parent = parent_of(&log.checker, older);
        let judgement = log.checker.finish(&log.verdict.unwrap_or(ending), parent);
        self.finished.push((log.index, ProcessReport { pid: log.pid, judgement }));
    }

    /// Has each live process finish its GPU work and start no more, so that it is safe to kill.
    pub fn drain_gpu(&mut self, observer: &mut dyn Observer) {
        fn drain(log: &Log) -> ring::Drain<'_> {
            ring::Drain(memory(&log.memory))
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

    pub fn into_reports(mut self) -> Vec<ProcessReport> {
        self.finished.sort_by_key(|(index, _)| *index);
        self.finished.into_iter().map(|(_, report)| report).collect()
    }
}

impl Log {
    fn read(&mut self, older: &[Log], observer: &mut dyn Observer) -> bool {
        let any = self.reader.drain(memory(&self.memory), |event| {
            observer.event(self.index, event);
            self.checker.feed(event, parent_of(&self.checker, older));
        });
        if self.reader.is_damaged() {
            self.checker.give_up("the program overwrote its event log");
        }
        any
    }
}

fn parent_of<'a>(checker: &Checker, older: &'a [Log]) -> Option<&'a Checker> {
    let pid = checker.cuda_parent()?;
    older.iter().find(|log| log.pid == pid).map(|log| &log.checker)
}

fn memory(mapping: &MmapRaw) -> &ring::Memory {
    // SAFETY: the mapping has this size, which the shim sealed, and any bytes are valid atomics.
    unsafe { &*mapping.as_ptr().cast() }
}

/// None for a connection that only checked whether the lab is alive.
fn receive_file(socket: &UnixStream) -> nix::Result<Option<File>> {
    let (mut byte, mut control) = ([0], nix::cmsg_space!(RawFd));
    let mut data = [IoSliceMut::new(&mut byte)];
    let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_CMSG_CLOEXEC;
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut control), flags)?;
    Ok(message.cmsgs()?.find_map(|control| match control {
        ControlMessageOwned::ScmRights(fds) => {
            // SAFETY: a descriptor that was just received is owned here.
            fds.first().map(|fd| unsafe { File::from_raw_fd(*fd) })
        }
        _ => None,
    }))
}
