//! The driver's life in a process: first use, `fork`, and shutdown in an exit handler.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cuexit_calls::settings::{self, SIM_VAR, SimSettings};
use cuexit_calls::{Call, Code};

use crate::api;
use crate::driver::{Driver, Stop};
use crate::thread_sanitizer::show_ordering;

const UNINITIALIZED: u8 = 0;
const LIVE: u8 = 1;
const FORKED: u8 = 2;
const SHUT_DOWN: u8 = 3;

/// Outside the lock, which a forked child may find held for ever.
static STATE: AtomicU8 = AtomicU8::new(UNINITIALIZED);
static DRIVER: Mutex<Option<Driver>> = Mutex::new(None);
/// Signalled when a host callback is queued or has finished.
pub(crate) static CALLBACKS: Condvar = Condvar::new();

#[derive(Debug, PartialEq)]
pub enum Answer {
    Code(Code),
    /// The launch succeeded, but the kernel will not run. Given for the first such launch.
    KernelSkipped,
    /// The simulator does not know what the driver would do.
    NotModelled(String),
}

/// The driver's lock, held. ThreadSanitizer is shown each time that it changes hands.
pub(crate) struct Locked {
    // Declared first, so that it is dropped while the lock is still held.
    shown: ShownOnDrop,
    pub driver: MutexGuard<'static, Option<Driver>>,
}

struct ShownOnDrop;

impl Drop for ShownOnDrop {
    fn drop(&mut self) {
        show_ordering();
    }
}

impl Locked {
    fn new(driver: MutexGuard<'static, Option<Driver>>) -> Locked {
        show_ordering();
        Locked { shown: ShownOnDrop, driver }
    }

    /// Lets go until a callback is queued or has finished. Also says whether the time ran out first.
    pub fn wait(self, limit: Duration) -> (Locked, bool) {
        drop(self.shown);
        let (driver, wait) =
            CALLBACKS.wait_timeout(self.driver, limit).unwrap_or_else(PoisonError::into_inner);
        (Locked::new(driver), wait.timed_out())
    }

    /// Waits briefly for a callback to finish. A write to memory that a stream awaits signals nothing.
    pub fn pause(self) -> Locked {
        self.wait(Duration::from_millis(1)).0
    }
}

pub(crate) fn lock() -> Locked {
    Locked::new(DRIVER.lock().unwrap_or_else(PoisonError::into_inner))
}

pub(crate) fn is_live() -> bool {
    STATE.load(Ordering::Acquire) == LIVE
}

/// Serves one driver call.
///
/// # Safety
/// `words` must hold the call's arguments, and its pointers must be as the CUDA API requires.
pub unsafe fn call(call: Call, words: &[u64; 16]) -> Answer {
    let state = STATE.load(Ordering::Acquire);
    if state == SHUT_DOWN {
        return Answer::Code(Code::DEINITIALIZED);
    }
    if let Some(outcome) = api::serve_without_init(call, words) {
        return answer(outcome, call);
    }
    match (state, call) {
        (UNINITIALIZED | LIVE, Call::cuInit) => return answer(init(words[0] as u32), call),
        (LIVE, _) => {}
        (UNINITIALIZED, _) if api::checks_null_handle_first(call) && words[0] == 0 => {
            return Answer::Code(Code::INVALID_HANDLE);
        }
        (FORKED, Call::cuStreamDestroy_v2) if settings().is_ok_and(|it| it.crashes) => crash(),
        _ => return Answer::Code(Code::NOT_INITIALIZED),
    }
    let mut guard = lock();
    loop {
        let Some(driver) = guard.driver.as_mut() else {
            return Answer::Code(Code::NOT_INITIALIZED);
        };
        let skipped_before = driver.skipped_a_kernel;
        match api::serve(driver, call, words) {
            Err(Stop::Blocked) => {
                guard = guard.pause();
            }
            _ if driver.skipped_a_kernel != skipped_before => return Answer::KernelSkipped,
            outcome => return answer(outcome, call),
        }
    }
}

pub(crate) fn answer(outcome: Result<(), Stop>, call: Call) -> Answer {
    match outcome {
        Ok(()) => Answer::Code(Code::SUCCESS),
        Err(Stop::Code(code)) => Answer::Code(code),
        Err(Stop::NotModelled(detail)) if !detail.is_empty() => {
            Answer::NotModelled(format!("{} {detail}", call.name()))
        }
        Err(_) => Answer::NotModelled(call.symbol().into()),
    }
}

/// Dies as the driver does when it follows a stale pointer.
pub fn crash() -> ! {
    loop {
        // SAFETY: a write to the null page faults, which is the purpose, and touches nothing.
        unsafe { std::hint::black_box(std::ptr::null_mut::<u8>()).write_volatile(0) };
    }
}

pub(crate) fn settings() -> Result<SimSettings, Stop> {
    let text = settings::var(SIM_VAR).unwrap_or_default();
    text.to_string_lossy()
        .parse()
        .map_err(|why| Stop::NotModelled(format!("with this {SIM_VAR}: {why}")))
}

fn init(flags: u32) -> Result<(), Stop> {
    extern "C" fn shut_down() {
        let _ = STATE.compare_exchange(LIVE, SHUT_DOWN, Ordering::AcqRel, Ordering::Acquire);
    }
    extern "C" fn forked() {
        let _ = STATE.compare_exchange(LIVE, FORKED, Ordering::AcqRel, Ordering::Acquire);
    }

    if flags != 0 {
        return Err(Code::INVALID_VALUE.into());
    }
    let mut guard = lock();
    if guard.driver.is_none() {
        let settings = settings()?;
        if settings.devices == 0 {
            return Err(Code::NO_DEVICE.into());
        }
        *guard.driver = Some(Driver::new(settings));
        STATE.store(LIVE, Ordering::Release);
        // SAFETY: both handlers only change an atomic. The real driver registers its own here too,
        // which decides whose destructors still find it alive.
        unsafe {
            libc::atexit(shut_down);
            libc::pthread_atfork(None, None, Some(forked));
        }
    }
    Ok(())
}
