//! What `/proc` says about a process's threads. Any of them may vanish between two reads.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use crate::ThreadId;

/// A thread that has not ended.
#[derive(Clone, Copy)]
pub struct Task {
    pub pid: u32,
    pub id: ThreadId,
    pub is_asleep: bool,
    pub cpu_time: Duration,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Wait {
    /// It runs, is ready to or is dying, or a disk or a debugger has stopped it.
    Nothing,
    /// Some kernels do not say.
    Unknown,
    Input,
    Sleep,
    Signal,
    Child,
    FileLock {
        fd: u64,
        is_flock: bool,
    },
    Join(ThreadId),
    /// With no timeout. Only a thread of the same process can end it.
    Futex {
        /// Known for one of glibc's mutexes.
        owner: Option<ThreadId>,
    },
    TimedFutex,
    SharedFutex,
}

pub fn thread_ids(pid: u32) -> io::Result<impl Iterator<Item = ThreadId>> {
    let entries = fs::read_dir(format!("/proc/{pid}/task"))?;
    Ok(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
}

pub fn read(pid: u32, thread: ThreadId, file: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{pid}/task/{thread}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// A field of a process's `stat`, numbered as proc(5) does.
pub fn stat_field(pid: u32, number: usize) -> Option<u64> {
    read(pid, pid, "stat")?.rsplit_once(") ")?.1.split_whitespace().nth(number - 3)?.parse().ok()
}

pub fn parent(pid: u32) -> Option<u32> {
    stat_field(pid, 4).map(|parent| parent as u32).filter(|parent| *parent != 0)
}

/// The process itself, then its parent, and so on.
pub fn lineage(pid: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(pid), |pid| parent(*pid))
}

pub fn all(pid: u32) -> impl Iterator<Item = Task> {
    thread_ids(pid).into_iter().flatten().filter_map(move |id| Task::of(pid, id))
}

impl Task {
    pub fn of(pid: u32, id: ThreadId) -> Option<Task> {
        Task::parse(pid, id, &read(pid, id, "stat")?)
    }

    fn parse(pid: u32, id: ThreadId, stat: &str) -> Option<Task> {
        const DYING: u64 = 4;
        let (_, rest) = stat.rsplit_once(") ")?;
        let field = |number: usize| rest.split(' ').nth(number - 3)?.parse::<u64>().ok();
        let state = rest.chars().next().filter(|state| !"ZX".contains(*state))?;
        // A GPU's kernel module keeps the last thread of a dying process asleep for a while.
        let is_asleep = state == 'S' && field(9)? & DYING == 0;
        let cpu_time = Duration::from_millis(10 * (field(14)? + field(15)?));
        Some(Task { pid, id, is_asleep, cpu_time })
    }

    /// The value of a line in its `status`.
    pub fn status(&self, name: &str) -> Option<String> {
        let status = read(self.pid, self.id, "status")?;
        status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().into()))
    }

    /// How often it has blocked.
    pub fn sleeps(&self) -> u64 {
        self.status("voluntary_ctxt_switches:").and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// The number and arguments of the system call that it is in.
    pub fn system_call(&self) -> Option<(i64, [u64; 6])> {
        parse_call(&read(self.pid, self.id, "syscall")?)
    }

    /// Two words of its process's memory.
    pub fn words_at(&self, address: u64) -> Option<[u64; 2]> {
        let mut bytes = [[0; 8]; 2];
        let memory = File::open(format!("/proc/{}/task/{}/mem", self.pid, self.id)).ok()?;
        memory.read_exact_at(bytes.as_flattened_mut(), address).ok()?;
        Some(bytes.map(u64::from_ne_bytes))
    }

    pub fn wait(&self) -> Wait {
        if !self.is_asleep {
            return Wait::Nothing;
        }
        let Some(line) = read(self.pid, self.id, "syscall") else { return Wait::Unknown };
        let Some((number, args)) = parse_call(&line) else { return Wait::Nothing };
        match number {
            libc::SYS_futex => self.futex_wait(args),
            libc::SYS_flock | libc::SYS_fcntl => {
                Wait::FileLock { fd: args[0], is_flock: number == libc::SYS_flock }
            }
            libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Wait::Sleep,
            libc::SYS_select | libc::SYS_pselect6 if args[0] == 0 => Wait::Sleep,
            libc::SYS_poll | libc::SYS_ppoll if args[1] == 0 => Wait::Sleep,
            libc::SYS_wait4 | libc::SYS_waitid => Wait::Child,
            libc::SYS_pause | libc::SYS_rt_sigsuspend => Wait::Signal,
            _ => Wait::Input,
        }
    }

    fn futex_wait(&self, [address, operation, value, timeout, ..]: [u64; 6]) -> Wait {
        const PRIVATE: u64 = libc::FUTEX_PRIVATE_FLAG as u64;
        const CONTENDED: u64 = 2;
        let thread = |id: u64| Task::of(self.pid, id as ThreadId).map(|task| task.id);
        match timeout {
            1.. => Wait::TimedFutex,
            // A mutex keeps its owner in its third int.
            _ if operation == PRIVATE && value == CONTENDED => {
                Wait::Futex { owner: self.words_at(address).and_then(|[_, owner]| thread(owner)) }
            }
            _ if operation & PRIVATE != 0 => Wait::Futex { owner: None },
            // `pthread_join` waits for a word that holds the other thread's id.
            _ => thread(value).map_or(Wait::SharedFutex, Wait::Join),
        }
    }

    /// Follows joins and mutexes to the thread that is holding this one up, and gives its wait. In a
    /// cycle that wait is for a thread again.
    pub fn held_up_by(self) -> (Task, Wait) {
        let (mut task, mut seen) = (self, Vec::new());
        loop {
            seen.push(task.id);
            let wait = task.wait();
            match wait.thread().filter(|next| !seen.contains(next)) {
                Some(next) => match Task::of(self.pid, next) {
                    Some(next) => task = next,
                    None => return (task, Wait::Nothing),
                },
                None => return (task, wait),
            }
        }
    }
}

impl Wait {
    /// The one thread that can end it.
    pub fn thread(self) -> Option<ThreadId> {
        match self {
            Wait::Join(thread) => Some(thread),
            Wait::Futex { owner } => owner,
            _ => None,
        }
    }
}

fn parse_call(line: &str) -> Option<(i64, [u64; 6])> {
    let (mut fields, mut args) = (line.split_whitespace(), [0; 6]);
    let number = fields.next()?.parse().ok()?;
    for arg in &mut args {
        *arg = u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok()?;
    }
    Some((number, args))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dying_thread_is_not_waiting() {
        let is_asleep = |flags: u32| {
            let stat = format!("7 (cuda) x) S 1 7 7 0 -1 {flags} 0 0 0 0 2 1 0 0");
            Task::parse(7, 7, &stat).unwrap().is_asleep
        };
        assert!(is_asleep(0x40_0040) && !is_asleep(0x40_0044));
    }
}
