//! Tells a process that is stuck in teardown from one that is slow.
//!
//! If every thread waits with no timeout for something inside the process, nothing can wake it, and
//! that is a hang at once. If some thread could still act, the process gets [`PATIENCE`] to use
//! some CPU or make a call. A wait for input or for the GPU is never a hang.

use std::time::{Duration, Instant};

use cuexit_check::Suspects;
use nix::unistd::Pid;

use crate::procfs::{self, Task};

const PATIENCE: Duration = Duration::from_secs(30);
/// CPU time within [`PATIENCE`] that shows work and not idle polling, in hundredths of a second.
const WORKING_TICKS: u64 = 100;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Wait {
    Running,
    /// For a file, a socket, or a process that is not the program's.
    Input,
    Signal,
    /// For a timer, or for another of the program's processes.
    MayEnd,
    /// For a file lock that this same process holds.
    OwnLock,
    /// For another thread of this process, with no timeout.
    Thread,
}

fn inspect(pid: u32, task: &Task, threads: &[Task]) -> (Wait, String) {
    let call = procfs::system_call(pid, task.id).filter(|_| task.state == 'S');
    let Some((number, args)) = call else { return (Wait::Running, "nothing".into()) };
    let (wait, what) = match number {
        libc::SYS_futex if args[3] != 0 => (Wait::MayEnd, "a lock or a condition, with a timeout"),
        libc::SYS_futex if args[1] & libc::FUTEX_PRIVATE_FLAG as u64 != 0 => {
            (Wait::Thread, "a mutex or a condition (futex)")
        }
        // `pthread_join` waits for a word that holds the other thread's id.
        libc::SYS_futex if threads.iter().any(|it| u64::from(it.id) == args[2]) => {
            (Wait::Thread, "a join of another thread")
        }
        libc::SYS_futex => (Wait::MayEnd, "a lock shared between processes (futex)"),
        libc::SYS_flock | libc::SYS_fcntl => return inspect_lock(pid, args[0], number),
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => (Wait::MayEnd, "a sleep"),
        libc::SYS_wait4 | libc::SYS_waitid => (Wait::MayEnd, "a wait for a child process"),
        libc::SYS_pause | libc::SYS_rt_sigsuspend => (Wait::Signal, "a wait for a signal"),
        _ => return (Wait::Input, format!("input or output (system call {number})")),
    };
    (wait, what.into())
}

fn inspect_lock(pid: u32, fd: u64, call: i64) -> (Wait, String) {
    let (file, holder) = procfs::locked_file(pid, fd).unwrap_or_default();
    let (wait, whose) = match holder {
        Some(holder) if holder == pid => (Wait::OwnLock, "the same process"),
        Some(holder)
            if procfs::descendants(Pid::this()).contains(&Pid::from_raw(holder as i32)) =>
        {
            (Wait::MayEnd, "another of the program's processes")
        }
        _ => (Wait::Input, "another process"),
    };
    let call = if call == libc::SYS_flock { "flock" } else { "a record lock" };
    (wait, format!("{call} of {file}, held by {whose}"))
}

/// The driver's threads wake on timers of their own, and cannot unblock the program.
fn program_threads(pid: u32, driver_threads: &[u32]) -> Vec<Task> {
    procfs::tasks(pid).filter(|task| !driver_threads.contains(&task.id)).collect()
}

/// What a thread is blocked on, if anything, and whether that wait has no end of its own.
pub fn blocked_on(pid: u32, thread: u32, driver_threads: &[u32]) -> Option<(String, bool)> {
    let threads = program_threads(pid, driver_threads);
    let (wait, what) =
        inspect(pid, threads.iter().find(|task| task.id == thread).or(threads.first())?, &threads);
    (wait != Wait::Running)
        .then_some((what, matches!(wait, Wait::OwnLock | Wait::Thread | Wait::Signal)))
}

/// Watches one process. Replace it whenever that process logs an event.
#[derive(Default)]
pub struct StallWatch {
    /// Since when nothing could wake it, and how often its threads had slept by then.
    deadlocked: Option<(Instant, u64)>,
    /// Since when it has looked stuck, and the CPU time that the program had used by then.
    quiet: Option<(Instant, u64)>,
}

impl StallWatch {
    /// Returns what the process is blocked on once it has been deadlocked for `confirm`.
    pub fn sample(
        &mut self,
        pid: u32,
        suspects: &Suspects,
        driver_threads: &[u32],
        confirm: Duration,
    ) -> Option<String> {
        let threads = program_threads(pid, driver_threads);
        let waits: Vec<_> = threads.iter().map(|task| inspect(pid, task, &threads)).collect();
        let suspect = threads.iter().position(|task| task.id == suspects.thread).unwrap_or(0);
        let on_lock = waits.iter().find(|(wait, _)| *wait == Wait::OwnLock);
        let (wait, blocked_on) = on_lock.or(waits.get(suspect))?;

        let endless = |wait: Wait| {
            matches!(wait, Wait::OwnLock | Wait::Thread) || wait == Wait::Signal && suspects.exiting
        };
        let deadlocked = !suspects.awaits_gpu && waits.iter().all(|(wait, _)| endless(*wait));
        let sleeps = || threads.iter().map(|task| procfs::sleeps(pid, task.id)).sum();
        let dead_for = held_for(&mut self.deadlocked, deadlocked.then(sleeps), 0);

        // A polling thread is sometimes caught running, so that alone does not end the suspicion.
        let stopped = threads.iter().any(|task| "Tt".contains(task.state));
        let stuck = !suspects.awaits_gpu
            && !stopped
            && if suspects.exiting { *wait != Wait::Input } else { *wait == Wait::OwnLock };
        let everyone = || {
            procfs::descendants(Pid::this())
                .into_iter()
                .flat_map(|it| program_threads(it.as_raw() as u32, driver_threads))
        };
        let quiet_for = held_for(
            &mut self.quiet,
            stuck.then(|| everyone().map(|task| task.cpu_ticks).sum()),
            WORKING_TICKS,
        );

        (dead_for >= confirm || quiet_for >= PATIENCE && *wait != Wait::Running)
            .then(|| blocked_on.clone())
    }
}

/// For how long a counter has been given without a break, and has moved by `slack` at most.
fn held_for(since: &mut Option<(Instant, u64)>, counter: Option<u64>, slack: u64) -> Duration {
    let unchanged =
        since.filter(|(_, then)| counter.is_some_and(|now| now.abs_diff(*then) <= slack));
    *since = unchanged.or(counter.map(|now| (Instant::now(), now)));
    since.map_or(Duration::ZERO, |(start, _)| start.elapsed())
}
