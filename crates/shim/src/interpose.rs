//! The libc functions that the shim wraps: to see exit begin, threads start and be joined, signal
//! handlers change, and code unload. `symbols` has `dlsym`.
//!
//! All may unwind, because `pthread_exit` and cancellation pass through them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use cuexit_calls::{Event, Phase};

use crate::forward::NO_FLOATS;
use crate::guard::guarded;
use crate::x86_64::call_address;
use crate::{backend, process, signals, symbols, thread};

/// Calls libc's own `$name`.
macro_rules! next {
    ($name:literal $(, $arg:expr)*) => {{
        static ADDRESS: AtomicUsize = AtomicUsize::new(0);
        // SAFETY: the arguments are the program's own, for the function of this name.
        unsafe { call_next(&ADDRESS, $name, &[$($arg as u64),*]) as _ }
    }};
}

unsafe fn call_next(cache: &AtomicUsize, name: &CStr, args: &[u64]) -> u64 {
    let mut address = cache.load(Ordering::Relaxed);
    if address == 0 {
        address = symbols::find(libc::RTLD_NEXT, name);
        cache.store(address, Ordering::Relaxed);
    }
    if address == 0 {
        return libc::ENOSYS as u64;
    }
    let words = std::array::from_fn(|i| args.get(i).copied().unwrap_or(0));
    // SAFETY: the caller's promise.
    unsafe { call_address(address, &words, NO_FLOATS, false) }
}

type Main = unsafe extern "C-unwind" fn(c_int, *mut *mut c_char, *mut *mut c_char) -> c_int;
static MAIN: AtomicUsize = AtomicUsize::new(0);

/// libc's call to `exit` after `main` is internal, so `main` itself is wrapped.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn __libc_start_main(
    main: usize,
    argc: u64,
    argv: u64,
    init: u64,
    fini: u64,
    loader_fini: u64,
    stack_end: u64,
) -> c_int {
    unsafe extern "C-unwind" fn run_main(
        argc: c_int,
        argv: *mut *mut c_char,
        env: *mut *mut c_char,
    ) -> c_int {
        // SAFETY: this is the program's `main`, with its arguments.
        let status = unsafe {
            std::mem::transmute::<usize, Main>(MAIN.load(Ordering::Relaxed))(argc, argv, env)
        };
        crate::exit::begin(status);
        status
    }
    MAIN.store(main, Ordering::Relaxed);
    guarded(|| {
        crate::faults::prepare();
        crate::library::hook_those_loaded();
    });
    next!(
        c"__libc_start_main",
        run_main as Main as usize,
        argc,
        argv,
        init,
        fini,
        loader_fini,
        stack_end
    )
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn exit(status: c_int) -> ! {
    crate::exit::begin(status);
    let _: c_int = next!(c"exit", status);
    std::process::abort()
}

/// libc's own `sigaction`.
pub fn real_sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    next!(c"sigaction", signal, new, old)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    let result = real_sigaction(signal, new, old);
    if result == 0 {
        // SAFETY: libc has just written through it, unless it is null.
        unsafe { old.as_mut() }.into_iter().for_each(|old| signals::hide(signal, old));
        if !new.is_null() {
            signals::take_again(signal);
        }
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(signal: c_int, handler: libc::sighandler_t) -> libc::sighandler_t {
    let old = signals::programs_handler(signal, next!(c"signal", signal, handler));
    signals::take_again(signal);
    old
}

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

/// A thread that is joined before exit can make no late call, so only a sweep wants to know of it.
fn join(pthread: u64, join: impl FnOnce() -> c_int) -> c_int {
    crate::faults::pause::someone_joins(pthread);
    let result = join();
    if result == 0
        && let Some(process) = process::existing()
        && (crate::exit::phase() != Phase::Running || process.faults.is_some())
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

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn dlclose(library: *mut c_void) -> c_int {
    let result = next!(c"dlclose", library);
    if let Some(process) = process::existing() {
        guarded(|| {
            process.stacks.forget_code();
            crate::library::forget_unloaded();
        });
    }
    result
}
