//! The phases of exit, marked by exit handlers that sit between the program's own.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};
use std::time::{Duration, Instant};

use cuexit_calls::{Code, Event, Origin, Phase, ThreadId};

use crate::forward::Forward;
use crate::guard::{guarded, lock};
use crate::process::{self, Process};
use crate::{library, signals, thread};

/// How recently a thread must have called for shutdown to be held, and for how long it is held.
const HOLD_MILLIS: u32 = 100;

static PHASE: AtomicU8 = AtomicU8::new(Phase::Running as u8);
static EXITING_THREAD: AtomicU32 = AtomicU32::new(0);
static LATE_CALLS: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
pub fn phase() -> Phase {
    Phase::ALL[usize::from(PHASE.load(Ordering::Relaxed)).min(Phase::ALL.len() - 1)]
}

fn advance(phase: Phase) {
    if PHASE.fetch_max(phase as u8, Ordering::Relaxed) >= phase as u8 {
        return;
    }
    // Python finalizes on its main thread, but any thread may be the first to notice.
    let exiting = if phase == Phase::Interpreter { std::process::id() } else { thread::id() };
    EXITING_THREAD.store(exiting, Ordering::Relaxed);
    if let Some(process) = process::existing() {
        log_phase(process);
        crate::faults::pause::reached(phase);
    }
}

pub fn log_phase(process: &Process) {
    if phase() != Phase::Running {
        library::watch();
        signals::watch_all();
        process
            .log(&Event::Phase { thread: EXITING_THREAD.load(Ordering::Relaxed), phase: phase() });
    }
}

#[inline(always)]
pub fn notice_python_finalizing(process: &Process) {
    if python_began_finalizing(process) {
        guarded(|| advance(Phase::Interpreter));
    }
}

#[inline(always)]
pub fn python_began_finalizing(process: &Process) -> bool {
    phase() == Phase::Running && process.stacks.python_is_finalizing()
}

/// `main` has returned, or `exit` was called.
pub fn begin(status: i32) {
    extern "C" fn handlers_begin() {
        guarded(|| advance(Phase::Handlers));
    }
    if let Some(process) = process::existing() {
        process.log(&Event::ExitStatus(status as u8));
    }
    if phase() < Phase::ThreadLocals {
        guarded(|| advance(Phase::ThreadLocals));
        library::watch();
        // SAFETY: a plain function. The last handler registered is the first to run.
        unsafe { libc::atexit(handlers_begin) };
    }
}

/// The driver registers its shutdown inside the first `cuInit`. Handlers registered just before
/// and just after it run just after and just before that shutdown.
pub fn around_init<const ID: u16>(forward: &Forward<'_, ID>) -> Code {
    extern "C" fn driver_gone() {
        guarded(|| advance(Phase::DriverGone));
    }
    extern "C" fn driver_is_next() {
        guarded(|| {
            advance(Phase::Handlers);
            hold_for_busy_threads();
            advance(Phase::DriverShutdown);
        });
    }
    static MARKED: Mutex<bool> = Mutex::new(false);

    if process::has_cuda() {
        return forward.run();
    }
    let mut marked = lock(&MARKED);
    if std::mem::replace(&mut marked, true) {
        return forward.run();
    }
    // SAFETY: a plain function.
    unsafe { libc::atexit(driver_gone) };
    let code = forward.run();
    *marked = code.is_ok();
    if code.is_ok() {
        // SAFETY: a plain function.
        unsafe { libc::atexit(driver_is_next) };
        process::cuda_initialized();
        signals::watch_unhandled();
    }
    code
}

#[inline(always)]
pub fn count_late_call(thread: ThreadId, origin: Origin) {
    if phase() >= Phase::ThreadLocals
        && !origin.callback
        && thread != EXITING_THREAD.load(Ordering::Relaxed)
    {
        LATE_CALLS.fetch_add(1, Ordering::Relaxed);
    }
}

/// Exit is usually too quick for a polling thread to be caught in it.
fn hold_for_busy_threads() {
    let Some(process) = process::existing() else { return };
    let (busy, calls) =
        (process.threads.recent_callers(HOLD_MILLIS), LATE_CALLS.load(Ordering::Relaxed));
    let deadline = Instant::now() + Duration::from_millis(HOLD_MILLIS.into());
    while busy.iter().any(|thread| thread::is_alive(process, *thread))
        && LATE_CALLS.load(Ordering::Relaxed) == calls
        && Instant::now() < deadline
    {
        std::thread::sleep(Duration::from_micros(200));
    }
}
