//! Shows whether exit depends on a call that another thread makes after exit began.
//!
//! The call is held. If the exiting thread then waits, in any way, the call is let go, since it may be
//! what exit waits for. If exit gets to the driver's shutdown instead, the call is still open in the log.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::{Duration, Instant};

use cuexit_calls::tasks::{self, Task, Wait};
use cuexit_calls::{Notice, Phase, ThreadId, limits};

use super::{STEP, exiting_thread, naps, phase};
use crate::process;
use crate::thread::{self, Thread};

pub const POLL: Duration = Duration::from_micros(250);
/// One look can catch a thread in a brief wait for a lock, or read its timer just after it woke.
const IDLE_LOOKS: u32 = 4;

/// The shim's own wait before the driver's shutdown, and the driver's, are not the program's.
static SHUTDOWN_IS_DUE: AtomicBool = AtomicBool::new(false);

/// The last step of exit that was seen to poll or spin.
static LOOPS_IN: AtomicU32 = AtomicU32::new(0);
/// How often the exiting thread has yielded its core.
static YIELDS: AtomicU32 = AtomicU32::new(0);

/// A loop that yields gets little CPU time on a loaded machine, so its rounds are counted.
pub fn note_yield() {
    if phase() >= Phase::ThreadLocals && thread::id() == exiting_thread() {
        YIELDS.fetch_add(1, Ordering::Relaxed);
    }
}

/// Watches the exiting thread for one thread that is held.
pub struct ExitWatch {
    thread: &'static Thread,
    /// The step of exit, the thread that holds exit up, and that one's CPU time when it was first seen.
    since: Option<(u32, ThreadId, Duration)>,
    /// How often that thread had blocked, when it was first seen asleep.
    sleeps: Option<u64>,
    yields: u32,
    shutdown_began: Option<Instant>,
}

impl ExitWatch {
    pub fn new(thread: &'static Thread) -> ExitWatch {
        ExitWatch { thread, since: None, sleeps: None, yields: 0, shutdown_began: None }
    }

    pub fn applies(&self) -> bool {
        phase() >= Phase::ThreadLocals && self.thread.id() != exiting_thread()
    }

    /// For a pause, whose end says when the call is to be made.
    pub fn let_pass(&self) {
        if self.applies() {
            self.thread.passes_in.set(STEP.load(Ordering::Relaxed));
        }
    }

    pub fn exit_waits(&mut self) -> bool {
        if SHUTDOWN_IS_DUE.load(Ordering::Acquire) && phase() < Phase::DriverGone {
            return self.shutdown_began.get_or_insert_with(Instant::now).elapsed()
                > limits::LAST_RESORT;
        }
        let step = STEP.load(Ordering::Relaxed);
        if [self.thread.passes_in.get(), LOOPS_IN.load(Ordering::Relaxed)].contains(&step) {
            return true;
        }
        let Some(exiting) = Task::of(self.thread.process.pid, exiting_thread()) else {
            return true;
        };
        let (task, wait) = exiting.held_up_by();
        if self.since.is_none_or(|(then, thread, _)| (then, thread) != (step, task.id)) {
            (self.since, self.sleeps) = (Some((step, task.id, task.cpu_time)), None);
            self.yields = YIELDS.load(Ordering::Relaxed);
        }
        let waits = match wait {
            _ if task.id == self.thread.id() => true,
            Wait::Nothing => {
                YIELDS.load(Ordering::Relaxed).wrapping_sub(self.yields) > 1
                    || self.since.is_some_and(|(.., start)| task.cpu_time >= start + limits::SPIN)
            }
            // One sleep is only a hope. A second is a loop, which looks at something in between.
            // Another thread may also have been asleep when exit told it to stop.
            Wait::Sleep => {
                let now = task.sleeps();
                now > *self.sleeps.get_or_insert(now) + u64::from(task.id != exiting.id)
            }
            _ => true,
        };
        // Holding each call for a round of such a loop could make the loop give up.
        if waits && task.id != self.thread.id() && matches!(wait, Wait::Nothing | Wait::Sleep) {
            LOOPS_IN.store(step, Ordering::Relaxed);
        }
        // What was seen may have been a later step, or the shim's own wait.
        waits && STEP.load(Ordering::Acquire) == step
    }
}

#[cold]
pub fn hold(thread: &'static Thread) {
    let mut watch = ExitWatch::new(thread);
    if watch.applies() && phase() < Phase::DriverShutdown {
        while !watch.exit_waits() {
            thread.is_held.store(true, Ordering::Release);
            std::thread::sleep(POLL);
        }
        thread.is_held.store(false, Ordering::Release);
    }
}

/// Exit is usually too quick for another thread to be caught in it. So each gets to make its next
/// call, if it needs nothing but a core or a short timer for that.
pub fn before_shutdown() {
    SHUTDOWN_IS_DUE.store(true, Ordering::Release);
    STEP.fetch_add(1, Ordering::Release);
    let Some(process) = process::existing() else { return };
    let (me, start) = (thread::id(), Instant::now());
    if Task::of(process.pid, me).is_none() && process.threads.has_other_caller(me) {
        let why = "its threads could not be watched in exit, since /proc does not show them";
        return process.notice(Notice::Gap, why.into());
    }
    let others =
        tasks::all(process.pid).filter(|it| it.id != me && !process.threads.is_drivers(it.id));
    let mut pending: Vec<_> = others.map(|task| (task, task.sleeps(), 0)).collect();
    while !pending.is_empty() && start.elapsed() < limits::LAST_RESORT {
        pending.retain_mut(|(first, sleeps, idle_looks)| {
            let Some(task) = Task::of(process.pid, first.id) else { return false };
            let caller = process.threads.caller(task.id);
            let further = limits::FURTHER_NAPS.saturating_sub(start.elapsed());
            let cpu_time = if caller.is_some() { limits::LONGEST_NAP } else { limits::SPIN };
            let may_call = match task.wait() {
                _ if caller.is_some_and(|it| it.is_held.load(Ordering::Acquire)) => return false,
                Wait::Nothing => task.cpu_time < first.cpu_time + cpu_time,
                _ if caller.is_none() => return false,
                Wait::Unknown => !further.is_zero(),
                _ => {
                    let is_first = task.sleeps() <= *sleeps + u64::from(!first.is_asleep);
                    naps::ends_within(&task, if is_first { limits::LONGEST_NAP } else { further })
                }
            };
            *idle_looks += u32::from(!may_call);
            *idle_looks < IDLE_LOOKS
        });
        if !pending.is_empty() {
            std::thread::sleep(POLL);
        }
    }
}
