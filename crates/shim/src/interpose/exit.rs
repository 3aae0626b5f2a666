//! To see exit begin.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use cuexit_calls::{Event, Phase};

use crate::guard::guarded;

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
#[allow(invalid_runtime_symbol_definitions, reason = "a handler may end its thread, which unwinds")]
unsafe extern "C-unwind" fn exit(status: c_int) -> ! {
    crate::exit::begin(status);
    let _: c_int = next!(c"exit", status);
    std::process::abort()
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn quick_exit(status: c_int) -> ! {
    crate::process::log(&Event::ExitStatus(status as u8));
    crate::exit::begin_at(Phase::Handlers);
    let _: c_int = next!(c"quick_exit", status);
    std::process::abort()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cxa_atexit(handler: u64, data: u64, object: u64) -> c_int {
    let result = next!(c"__cxa_atexit", handler, data, object);
    crate::exit::mark_handlers();
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn on_exit(handler: u64, data: u64) -> c_int {
    let result = next!(c"on_exit", handler, data);
    crate::exit::mark_handlers();
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cxa_thread_atexit_impl(destructor: u64, data: u64, object: u64) -> c_int {
    let result = next!(c"__cxa_thread_atexit_impl", destructor, data, object);
    crate::exit::mark_thread_locals();
    result
}

pub fn real_on_exit(handler: extern "C" fn(c_int, *mut c_void)) {
    let _: c_int = next!(c"on_exit", handler as usize, 0);
}

pub fn real_at_thread_exit(destructor: extern "C" fn(*mut c_void)) {
    let _: c_int = next!(c"__cxa_thread_atexit_impl", destructor as usize, 0, destructor as usize);
}
