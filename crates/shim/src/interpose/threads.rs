//! To see threads start, yield and be joined.

use std::ffi::c_int;

use cuexit_calls::Event;

use crate::guard::guarded;
use crate::{backend, process, thread};

type Routine = unsafe extern "C-unwind" fn(u64) -> u64;

/// A thread is the driver's if it starts in the driver's code. A name would not do, since a
/// program's threads inherit its own.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pthread_create(
    out: u64,
    attributes: u64,
    routine: Routine,
    data: u64,
) -> c_int {
    unsafe extern "C-unwind" fn run_for_driver(start: u64) -> u64 {
        // SAFETY: this is the box that was made below, for this thread alone.
        let (routine, data) = unsafe { *Box::from_raw(start as *mut (Routine, u64)) };
        guarded(thread::start_as_drivers);
        // SAFETY: the driver's own routine, with its data.
        unsafe { routine(data) }
    }
    let address = routine as usize as u64;
    let (routine, data) =
        match process::has_begun() && guarded(|| backend::holds(address)) == Some(true) {
            true => (run_for_driver as Routine, Box::into_raw(Box::new((routine, data))) as u64),
            false => (routine, data),
        };
    next!(c"pthread_create", out, attributes, routine as usize, data)
}

#[unsafe(no_mangle)]
extern "C" fn sched_yield() -> c_int {
    crate::exit::late_calls::note_yield();
    next!(c"sched_yield")
}

/// A thread that is joined before exit can make no late call, so only a sweep wants to know of it.
fn join(pthread: u64, join: impl FnOnce() -> c_int) -> c_int {
    crate::faults::pause::someone_joins(pthread);
    let result = join();
    if result == 0
        && let Some(process) = process::existing()
        && process.faults.is_some()
    {
        process.log(&Event::Joined { pthread });
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pthread_join(thread: u64, value: u64) -> c_int {
    join(thread, || next!(c"pthread_join", thread, value))
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pthread_tryjoin_np(thread: u64, value: u64) -> c_int {
    join(thread, || next!(c"pthread_tryjoin_np", thread, value))
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pthread_timedjoin_np(thread: u64, value: u64, until: u64) -> c_int {
    join(thread, || next!(c"pthread_timedjoin_np", thread, value, until))
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pthread_clockjoin_np(
    thread: u64,
    value: u64,
    clock: u64,
    until: u64,
) -> c_int {
    join(thread, || next!(c"pthread_clockjoin_np", thread, value, clock, until))
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thrd_join(thread: u64, value: u64) -> c_int {
    join(thread, || next!(c"thrd_join", thread, value))
}
