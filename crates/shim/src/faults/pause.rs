//! Holds a thread at a call until another gets somewhere, and then holds that one in turn, so that
//! a race goes the same way every time.
//!
//! A pause that the program is waiting for ends early: it would otherwise be a hang of our making.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use cuexit_calls::fault::Effect;
use cuexit_calls::tasks::{self, Task, Wait};
use cuexit_calls::{Phase, ThreadId, limits};

use crate::exit::late_calls::{ExitWatch, POLL};
use crate::guard::lock;
use crate::open_call::OpenCall;
use crate::thread::Thread;
use crate::{exit, thread};

/// A thread that makes this many calls is looping, and has shown what it does with their answers.
const CALLS_IN_A_TURN: u32 = 100;
/// One look could catch a thread in a brief wait for a lock.
const LOOKS: u32 = 6;

struct Paused {
    thread: ThreadId,
    pthread: u64,
    until: Effect,
    released: bool,
    /// Calls that it has finished since it was released.
    calls: u32,
}

static PAUSED: Mutex<Vec<Paused>> = Mutex::new(Vec::new());
/// False until the first pause, and again in a forked child, where the lock may be held for ever.
static IN_USE: AtomicBool = AtomicBool::new(false);

fn paused() -> Option<MutexGuard<'static, Vec<Paused>>> {
    IN_USE.load(Ordering::Acquire).then(|| lock(&PAUSED))
}

pub fn forked() {
    IN_USE.store(false, Ordering::Release);
}

pub fn until(thread: &'static Thread, until: Effect) {
    if matches!(until, Effect::PauseUntilPhase(phase) if exit::phase() >= phase) {
        return;
    }
    let me = thread.id();
    IN_USE.store(true, Ordering::Release);
    lock(&PAUSED).retain(|it| it.thread != me);
    lock(&PAUSED).push(Paused {
        thread: me,
        pthread: thread::pthread(),
        until,
        released: false,
        calls: 0,
    });
    let (mut exit, mut others) = (ExitWatch::new(thread), Others::default());
    thread.is_held.store(true, Ordering::Release);
    while !lock(&PAUSED).iter().any(|it| it.thread == me && it.released) {
        if if exit.applies() { exit.exit_waits() } else { others.need(thread) } {
            lock(&PAUSED).retain(|it| it.thread != me);
            break;
        }
        std::thread::sleep(POLL);
    }
    exit.let_pass();
    thread.is_held.store(false, Ordering::Release);
}

/// What the program's other threads have done during a pause. Time spent waiting for a core counts
/// for nothing.
#[derive(Default)]
struct Others {
    last_look: Option<(Instant, Duration)>,
    slept_or_ran: Duration,
    stuck_for: u32,
}

impl Others {
    /// Whether they seem unable to go on without this thread.
    fn need(&mut self, paused: &Thread) -> bool {
        let is_other =
            |it: &Task| it.id != paused.id() && !paused.process.threads.is_drivers(it.id);
        let others: Vec<_> = tasks::all(paused.process.pid).filter(is_other).collect();
        let is_stuck =
            |it: &Task| matches!(it.wait(), Wait::Join(_) | Wait::Futex { .. } | Wait::SharedFutex);
        self.stuck_for = if others.iter().all(is_stuck) { self.stuck_for + 1 } else { 0 };
        let cpu_time: Duration = others.iter().map(|it| it.cpu_time).sum();
        if let Some((then, before)) = self.last_look.replace((Instant::now(), cpu_time)) {
            let slept =
                if others.iter().all(|it| it.is_asleep) { then.elapsed() } else { Duration::ZERO };
            self.slept_or_ran += slept.max(cpu_time.saturating_sub(before));
        }
        self.stuck_for == LOOKS || self.slept_or_ran > limits::LONGEST_PAUSE
    }
}

/// Lets go of those that `picks`, and waits until each has ended, gone to sleep or had its turn.
fn release(picks: impl Fn(&Paused) -> bool) {
    let Some(mut all) = paused() else { return };
    let picked = all.iter_mut().filter(|it| !it.released && picks(it));
    let threads: Vec<_> = picked
        .map(|it| {
            it.released = true;
            it.thread
        })
        .collect();
    drop(all);
    let (pid, start) = (std::process::id(), Instant::now());
    for first in threads.into_iter().filter_map(|thread| Task::of(pid, thread)) {
        let is_busy = || {
            let calls = lock(&PAUSED).iter().find(|it| it.thread == first.id).map(|it| it.calls);
            let (Some(calls), Some(now)) = (calls, Task::of(pid, first.id)) else { return false };
            match now.is_asleep {
                true => calls == 0 && start.elapsed() < limits::LONGEST_PAUSE,
                false => {
                    calls < CALLS_IN_A_TURN && now.cpu_time < first.cpu_time + limits::LONGEST_PAUSE
                }
            }
        };
        let mut idle_for = 0;
        while idle_for < LOOKS && start.elapsed() < limits::LAST_RESORT {
            idle_for = if is_busy() { 0 } else { idle_for + 1 };
            std::thread::sleep(POLL);
        }
    }
}

pub fn reached(now: Phase) {
    release(|it| matches!(it.until, Effect::PauseUntilPhase(phase) if now >= phase));
}

pub fn finished(open: &OpenCall<'_>) {
    let (me, call) = (open.thread.id(), open.forward.call());
    if let Some(mut all) = paused().filter(|_| !open.origin.cudart) {
        all.iter_mut().filter(|it| it.thread == me).for_each(|it| it.calls += 1);
    }
    release(
        |it| matches!(it.until, Effect::PauseUntilCall(target) if target.matches(call, open.origin.cudart)),
    );
}

pub fn someone_joins(pthread: u64) {
    if let Some(mut all) = paused() {
        all.iter_mut().filter(|it| it.pthread == pthread).for_each(|it| it.released = true);
    }
}
