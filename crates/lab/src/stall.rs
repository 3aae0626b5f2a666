//! Tells a process that is stuck in teardown from one that is slow. Only a proof ends a process: a
//! cycle of joins and mutexes, or threads that all wait for each other with nothing left to wake them.

use std::time::{Duration, Instant};

use cuexit_calls::ThreadId;
use cuexit_calls::tasks::{self, Task, Wait};
use cuexit_check::{Stage, Suspects};
use nix::unistd::Pid;

use crate::procfs;

/// One look at a process.
pub struct Look<'a> {
    pub pid: u32,
    pub suspects: &'a Suspects,
    /// They wake on timers of their own, and cannot unblock the program.
    pub driver_threads: &'a [ThreadId],
    pub alarm_is_set: bool,
    /// A person or a supervisor may send it a signal.
    pub is_attached: bool,
    /// The program's first process.
    pub program: Pid,
}

fn mask(signals: &[i32]) -> u64 {
    signals.iter().map(|signal| 1 << (signal - 1)).sum()
}

fn lock_holder(pid: u32, wait: Wait) -> Option<u32> {
    let Wait::FileLock { fd, .. } = wait else { return None };
    procfs::locked_file(pid, fd)?.1
}

fn describe(pid: u32, wait: Wait) -> String {
    let text = match wait {
        Wait::Nothing => "nothing",
        Wait::Unknown => "something that this kernel does not show",
        Wait::Input => "input or output",
        Wait::Sleep => "a sleep",
        Wait::Signal => "a wait for a signal",
        Wait::Child => "a wait for a child process",
        Wait::Join(_) => "a join of another thread",
        Wait::Futex { .. } => "a mutex or a condition (futex)",
        Wait::TimedFutex => "a lock or a condition, with a timeout",
        Wait::SharedFutex => "a lock shared between processes (futex)",
        Wait::FileLock { fd, is_flock } => {
            let (file, holder) = procfs::locked_file(pid, fd).unwrap_or_default();
            let whose = if holder == Some(pid) { "the same process" } else { "another process" };
            let call = if is_flock { "flock" } else { "a record lock" };
            return format!("{call} of {file}, held by {whose}");
        }
    };
    text.into()
}

/// What a process's first thread is blocked on, if anything.
pub fn blocked_on(pid: u32) -> Option<String> {
    let wait = tasks::all(pid).next()?.wait();
    (wait != Wait::Nothing).then(|| describe(pid, wait))
}

impl Look<'_> {
    fn threads(&self) -> impl Iterator<Item = Task> {
        tasks::all(self.pid).filter(|task| !self.driver_threads.contains(&task.id))
    }

    fn suspect(&self) -> Option<Task> {
        Task::of(self.pid, self.suspects.thread.unwrap_or(self.pid))
            .or_else(|| self.threads().next())
    }

    /// That begins exit too, as `pthread_exit` does.
    pub fn main_has_ended(&self) -> bool {
        Task::of(self.pid, self.pid).is_none()
    }

    /// What the suspect is blocked on. Before exit, only a wait that could be a hang is of interest.
    pub fn long_wait(&self) -> Option<String> {
        let wait = self.suspect()?.wait();
        let is_of_interest = match self.suspects.stage {
            Stage::Running => false,
            Stage::Exiting => wait != Wait::Nothing,
            _ => self.hang_at_deadline().is_some(),
        };
        is_of_interest.then(|| self.describe(wait))
    }

    /// Whether only a thread of the same process, or a signal, can end the wait.
    fn is_endless(&self, wait: Wait) -> bool {
        match wait {
            Wait::Join(_) | Wait::Futex { .. } => true,
            Wait::Signal => self.suspects.stage == Stage::Exiting,
            _ => lock_holder(self.pid, wait) == Some(self.pid),
        }
    }

    fn describe(&self, wait: Wait) -> String {
        describe(self.pid, wait)
    }

    /// At its deadline, a process has hung if it waits with no timeout, and not for input or the GPU.
    pub fn hang_at_deadline(&self) -> Option<String> {
        let suspect = self.suspect().filter(|_| !self.suspects.awaits_gpu)?;
        let wait = suspect.wait();
        (self.is_endless(wait) && suspect.held_up_by().1 != Wait::Input)
            .then(|| self.describe(wait))
    }

    /// Whether a signal that it handles could still come.
    fn may_be_signalled(&self, task: &Task) -> bool {
        use libc::*;
        let handled = task.status("SigCgt:").and_then(|it| u64::from_str_radix(&it, 16).ok());
        // Crashes come from inside, and glibc keeps two signals for itself.
        let crashes = mask(&cuexit_calls::CRASHES.map(|(signal, _)| signal));
        let handled = handled.unwrap_or(0)
            & !crashes
            & !mask(&[32, 33, SIGPIPE, SIGXFSZ, SIGPROF, SIGVTALRM]);
        let has_timer = self.alarm_is_set && handled & mask(&[SIGALRM]) != 0
            || handled != 0 && procfs::has_posix_timer(self.pid);
        let has_children = || !procfs::children(Pid::from_raw(self.pid as i32)).is_empty();
        let plain = if self.suspects.has_plain_interrupt { mask(&[SIGINT]) } else { 0 };
        let from_others = handled & !plain & !mask(&[SIGALRM, SIGCHLD, SIGWINCH, SIGURG]);
        let has_sender = || self.is_attached || self.has_active_peer();
        has_timer
            || handled & mask(&[SIGCHLD]) != 0 && has_children()
            || from_others != 0 && has_sender()
    }

    /// Whether another of the program's processes does more than wait for its children.
    fn has_active_peer(&self) -> bool {
        let peers = procfs::descendants(self.program).into_iter().chain([self.program]);
        let mut threads =
            peers.map(|it| it.as_raw() as u32).filter(|it| *it != self.pid).flat_map(tasks::all);
        threads.any(|task| !matches!(task.wait(), Wait::Child | Wait::Signal))
    }

    /// What it is blocked on if nothing can wake it, and how often the threads concerned have slept.
    fn deadlock(&self) -> Option<(String, u64)> {
        let Some(suspect) = self.suspect() else {
            let waits: Vec<_> = tasks::all(self.pid).map(|task| task.wait()).collect();
            let is_left_to_driver = !self.suspects.awaits_gpu
                && !waits.is_empty()
                && !waits.iter().any(|wait| matches!(wait, Wait::Nothing | Wait::Unknown));
            return is_left_to_driver.then(|| (ONLY_DRIVER.into(), 0));
        };
        if self.suspects.stage == Stage::Running && !self.main_has_ended() {
            return None;
        }
        let (last, its_wait) = suspect.held_up_by();
        if its_wait.thread().is_some() {
            return Some((self.describe(suspect.wait()), suspect.sleeps() + last.sleeps()));
        }
        if self.suspects.awaits_gpu || !self.is_endless(its_wait) {
            return None;
        }
        let (mut shown, mut sleeps) = (suspect.wait(), 0);
        for task in self.threads() {
            let wait = Some(task.wait()).filter(|wait| self.is_endless(*wait))?;
            sleeps += task.sleeps();
            if matches!(wait, Wait::FileLock { .. }) {
                shown = wait;
            }
        }
        // A server idles on a condition, and never on a lock of its own.
        (matches!(shown, Wait::FileLock { .. }) || !self.may_be_signalled(&suspect))
            .then(|| (self.describe(shown), sleeps))
    }
}

/// After `pthread_exit` in `main`, a process ends with its last thread. The driver's never end.
const ONLY_DRIVER: &str = "the driver's threads, which are all that is left";

/// Watches one process. Replace it whenever that process logs an event.
pub struct StallWatch {
    pub quiet_since: Instant,
    looked: Option<Instant>,
    deadlock: Option<(String, u64)>,
}

impl StallWatch {
    pub fn new() -> StallWatch {
        StallWatch { quiet_since: Instant::now(), looked: None, deadlock: None }
    }

    pub fn is_due(&self, first_after: Duration) -> bool {
        self.looked.map_or(self.quiet_since.elapsed() >= first_after, |last| {
            last.elapsed() >= cuexit_calls::limits::BETWEEN_LOOKS
        })
    }

    /// Returns what the process is blocked on, once two looks have shown the same deadlock.
    pub fn sample(&mut self, look: &Look<'_>) -> Option<String> {
        let before = std::mem::replace(&mut self.deadlock, look.deadlock());
        self.looked = Some(Instant::now());
        before
            .filter(|before| Some(before) == self.deadlock.as_ref())
            .map(|(blocked_on, _)| blocked_on)
    }
}
