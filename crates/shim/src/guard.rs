//! Keeps the shim's own work from ending the program: by a panic, a cancellation or a poisoned lock.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cuexit_calls::Notice;

use crate::process;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

/// For work that reaches no cancellation point. `pthread_cancel` unwinds, and catching that aborts.
#[inline(always)]
pub fn catching_panics<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| report_panic()).ok()
}

/// Catches panics, and puts off a cancellation until the work is over.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    const DISABLED: c_int = 1;
    let mut before = 0;
    // SAFETY: both calls only switch a flag of this thread.
    unsafe { pthread_setcancelstate(DISABLED, &mut before) };
    let result = catching_panics(work);
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(before, &mut before) };
    result
}

/// So that a bug in the shim is not blamed on the program.
#[cold]
pub fn report_panic() {
    if let Some(process) = process::existing() {
        let why = "cuexit's shim panicked, which is a bug in cuexit";
        process.notice(Notice::CannotJudge, why.into());
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
