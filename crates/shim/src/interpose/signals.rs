//! To see signal handlers change and be left, alarms be set, and Rust code panic.

use std::ffi::c_int;

use crate::{process, signals};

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

macro_rules! jumps {
    ($($name:ident $symbol:literal)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(target: u64, value: c_int) -> ! {
            signals::leave_handler();
            let _: c_int = next!($symbol, target, value);
            std::process::abort()
        }
    )*};
}
jumps!(longjmp c"longjmp" _longjmp c"_longjmp" siglongjmp c"siglongjmp" __longjmp_chk c"__longjmp_chk");

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn _Unwind_RaiseException(exception: *const [u8; 8]) -> c_int {
    // SAFETY: an exception starts with the name of its language. Rust has written it both ways round.
    if [*b"MOZ\0RUST", *b"TSUR\0ZOM"].contains(unsafe { &*exception }) {
        process::existing().inspect(|process| signals::log_panic(process));
    }
    next!(c"_Unwind_RaiseException", exception)
}

macro_rules! alarms {
    ($($name:ident($($arg:ident),*) $symbol:literal)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: u64),*) -> c_int {
            let result = next!($symbol $(, $arg)*);
            process::existing().inspect(|process| signals::log_alarm(process));
            result
        }
    )*};
}
alarms!(alarm(seconds) c"alarm" ualarm(first, later) c"ualarm" setitimer(which, new, old) c"setitimer");
