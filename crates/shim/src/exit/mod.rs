//! The phases of exit, marked by exit handlers that sit between the program's own.

pub mod late_calls;
mod naps;
mod python;

use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};

use cuexit_calls::{Code, Event, Phase, ThreadId};

use crate::forward::Forward;
use crate::guard::{guarded, lock};
use crate::process::{self, Process};
use crate::{interpose, library, signals, thread};
pub use python::is_finalizing as python_is_finalizing;

static PHASE: AtomicU8 = AtomicU8::new(Phase::Running as u8);
static EXITING_THREAD: AtomicU32 = AtomicU32::new(0);
/// Grows between one exit handler and the next.
static STEP: AtomicU32 = AtomicU32::new(1);

#[inline(always)]
pub fn phase() -> Phase {
    Phase::ALL[usize::from(PHASE.load(Ordering::Relaxed)).min(Phase::ALL.len() - 1)]
}

fn exiting_thread() -> ThreadId {
    EXITING_THREAD.load(Ordering::Relaxed)
}

fn advance(phase: Phase) {
    if self::phase() >= phase {
        return;
    }
    // Python finalizes on its main thread, but any thread may be the first to notice.
    let exiting = if phase == Phase::Interpreter { std::process::id() } else { thread::id() };
    EXITING_THREAD.store(exiting, Ordering::Relaxed);
    PHASE.fetch_max(phase as u8, Ordering::Release);
    if let Some(process) = process::existing() {
        log_phase(process);
        crate::faults::pause::reached(phase);
    }
}

pub fn log_phase(process: &Process) {
    if phase() != Phase::Running {
        library::watch();
        signals::watch();
        process.log(&Event::Phase { thread: exiting_thread(), phase: phase() });
    }
}

/// Runs at a process's first call.
pub fn watch() {
    mark_handlers();
    mark_thread_locals();
    python::watch();
}

/// For an interpreter that never ran what `python::watch` gave it.
#[inline(always)]
pub fn notice_python_finalizing() {
    if python_began_finalizing() {
        guarded(|| advance(Phase::Interpreter));
    }
}

#[inline(always)]
pub fn python_began_finalizing() -> bool {
    phase() == Phase::Running && python_is_finalizing()
}

/// `main` has returned, or `exit` was called.
pub fn begin(status: c_int) {
    process::log(&Event::ExitStatus(status as u8));
    // A process may make its first call in an exit handler.
    if phase() < Phase::ThreadLocals {
        interpose::real_on_exit(between_handlers);
    }
    begin_at(Phase::ThreadLocals);
}

pub fn begin_at(phase: Phase) {
    guarded(|| advance(phase));
    library::watch();
}

extern "C" fn between_handlers(status: c_int, _: *mut c_void) {
    STEP.fetch_add(1, Ordering::Relaxed);
    if phase() < Phase::Handlers {
        process::log(&Event::ExitStatus(status as u8));
        begin_at(Phase::Handlers);
    }
}

/// libc can begin exit unseen, in `errx` or when the last thread ends. The last handler registered is
/// the first to run, so each of the program's is followed by one of the shim's.
pub fn mark_handlers() {
    if process::has_begun() {
        interpose::real_on_exit(between_handlers);
    }
}

/// The same for thread-local destructors. The main thread's run only in exit.
pub fn mark_thread_locals() {
    extern "C" fn thread_locals_begin(_: *mut c_void) {
        STEP.fetch_add(1, Ordering::Relaxed);
        begin_at(Phase::ThreadLocals);
    }
    if process::has_begun() && thread::id() == std::process::id() {
        interpose::real_at_thread_exit(thread_locals_begin);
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
            late_calls::before_shutdown();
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
    }
    code
}
