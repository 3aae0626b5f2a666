//! Holds a thread at a call until another gets somewhere, and then holds that one in turn, so that
//! a race goes the same way every time.
//!
//! A pause that the program is waiting for ends early: it would otherwise be a hang of our making.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use cuexit_calls::fault::Effect;
use cuexit_calls::{Phase, ThreadId};

use crate::guard::lock;
use crate::open_call::OpenCall;
use crate::process::Process;
use crate::{exit, thread};

const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long the thread that ended a pause waits for what comes of it.
const LONGEST_TURN: Duration = Duration::from_millis(500);
/// A thread that makes this many calls is looping, and has shown what it does with their answers.
const CALLS_IN_A_TURN: u32 = 100;
const POLL: Duration = Duration::from_micros(500);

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

pub fn until(process: &Process, until: Effect) {
    if matches!(until, Effect::PauseUntilPhase(phase) if exit::phase() >= phase) {
        return;
    }
    let (me, start, mut stuck_for) = (thread::id(), Instant::now(), 0);
    IN_USE.store(true, Ordering::Release);
    lock(&PAUSED).retain(|it| it.thread != me);
    lock(&PAUSED).push(Paused {
        thread: me,
        pthread: thread::pthread(),
        until,
        released: false,
        calls: 0,
    });
    while !lock(&PAUSED).iter().any(|it| it.thread == me && it.released) {
        stuck_for = if others_wait_for_ever(process, me) { stuck_for + 1 } else { 0 };
        if stuck_for == 3 || start.elapsed() > LONGEST_PAUSE {
            return lock(&PAUSED).retain(|it| it.thread != me);
        }
        std::thread::sleep(POLL);
    }
}

fn task_file(thread: impl std::fmt::Display, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/self/task/{thread}/{file}")).unwrap_or_default()
}

/// Whether each of the program's other threads is in a futex wait with no timeout.
fn others_wait_for_ever(process: &Process, me: ThreadId) -> bool {
    let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let others = tasks.filter_map(|task| task.file_name().to_str()?.parse::<ThreadId>().ok());
    others.filter(|id| *id != me && !process.threads.is_drivers(*id)).all(|id| {
        matches!(
            task_file(id, "syscall").split(' ').collect::<Vec<_>>()[..],
            ["202", _, _, _, "0x0", ..]
        )
    })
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
    let start = Instant::now();
    for thread in threads {
        let is_busy = || {
            let calls = lock(&PAUSED).iter().find(|it| it.thread == thread).map(|it| it.calls);
            let runs =
                || [") R", ") D"].iter().any(|state| task_file(thread, "stat").contains(state));
            calls.is_some_and(|calls| calls == 0 || calls < CALLS_IN_A_TURN && runs())
        };
        // One look could catch it in a brief wait for a lock.
        let mut idle_for = 0;
        while idle_for < 3 && start.elapsed() < LONGEST_TURN {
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
