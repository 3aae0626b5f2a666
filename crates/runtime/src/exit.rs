//! The end of the process: closing the gate at exit and after `fork`, and clean-up's errors.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::gate::{Gate, Pass};
use crate::sync::{Arc, AtomicUsize, Mutex, lock};
use crate::{Error, Result};

/// How long exit waits for calls that other threads have under way.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

static GATE: Gate = Gate(AtomicUsize::new(0));
static FORKED: AtomicBool = AtomicBool::new(false);

type Hook = Arc<dyn Fn(&Error) + Send + Sync>;
static HOOK: Mutex<Option<Hook>> = Mutex::new(None);

/// Sets what is done with an error that arises in a destructor. By default it is printed to
/// standard error. The hook may run on any thread, and a panic in it is caught.
pub fn set_cleanup_hook(hook: impl Fn(&Error) + Send + Sync + 'static) {
    if is_open() {
        let _old = lock(&HOOK).replace(Arc::new(hook));
    }
}

/// Hands the result of some clean-up to the hook. Skipping it at exit or after a fork is no error.
pub fn report(result: Result<()>) {
    let Err(error) = result else { return };
    if matches!(error, Error::ShuttingDown | Error::Forked) {
        return;
    }
    let hook = lock(&HOOK).clone();
    match hook {
        Some(hook) => _ = catch_unwind(AssertUnwindSafe(|| hook(&error))),
        None => _ = writeln!(std::io::stderr(), "cuexit-runtime: during clean-up, {error}"),
    }
}

#[inline]
pub fn enter() -> Result<Pass<'static>> {
    GATE.enter().ok_or_else(why_closed)
}

/// Must be true before any lock is taken: in a forked child, its holder may not exist.
#[inline]
pub fn is_open() -> bool {
    GATE.is_open()
}

#[inline]
pub fn check_open() -> Result<()> {
    if is_open() { Ok(()) } else { Err(why_closed()) }
}

#[cold]
pub fn why_closed() -> Error {
    if FORKED.load(Ordering::Relaxed) { Error::Forked } else { Error::ShuttingDown }
}

/// Called after `cuInit`, so that this handler runs before the driver's own.
pub fn watch() {
    extern "C" fn exiting() {
        let deadline = Instant::now() + DRAIN_LIMIT;
        GATE.close(|| {
            // The threads that were inside at a fork do not exist in the child.
            let waiting = !FORKED.load(Ordering::Relaxed) && Instant::now() < deadline;
            waiting.then(|| std::thread::sleep(Duration::from_micros(100))).is_some()
        });
    }
    extern "C" fn forked() {
        FORKED.store(true, Ordering::Relaxed);
        GATE.close(|| false);
        crate::lock::close_inherited();
    }
    // SAFETY: both are plain functions, and `forked` is async-signal-safe.
    unsafe {
        libc::atexit(exiting);
        libc::pthread_atfork(None, None, Some(forked));
    }
}

/// The driver said that it has shut down, which it does first if it was started late in exit.
pub fn driver_is_gone() {
    GATE.close(|| false);
}
