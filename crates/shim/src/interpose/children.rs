//! To hear how children died.

use std::ffi::c_int;

use crate::notes;

/// `wait` gets a place for the status, even if the program gave none.
unsafe fn reap(status: *mut c_int, wait: impl FnOnce(*mut c_int) -> c_int) -> c_int {
    let mut own = 0;
    let status = if status.is_null() { &raw mut own } else { status };
    let pid = wait(status);
    // SAFETY: the kernel has just written there.
    if let Some(status) = (pid > 0).then(|| unsafe { *status }).filter(|it| libc::WIFSIGNALED(*it))
    {
        notes::crashed(pid, libc::WTERMSIG(status), false);
    }
    pid
}

macro_rules! waits {
    ($($name:ident($($before:ident)?; $($after:ident),*) $symbol:literal)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($before: u64,)? status: *mut c_int $(, $after: u64)*) -> c_int {
            let wait = |status| next!($symbol, $($before,)? status $(, $after)*);
            // SAFETY: the pointer is the program's own.
            unsafe { reap(status, wait) }
        }
    )*};
}
waits! {
    wait(;) c"wait"
    waitpid(pid; options) c"waitpid"
    wait3(; options, usage) c"wait3"
    wait4(pid; options, usage) c"wait4"
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn waitid(
    sort: u64,
    id: u64,
    info: *mut libc::siginfo_t,
    options: u64,
) -> c_int {
    let result = next!(c"waitid", sort, id, info, options);
    // SAFETY: the kernel has just filled it in, for a child.
    unsafe {
        if result == 0
            && let Some(info) = info
                .as_ref()
                .filter(|it| [libc::CLD_KILLED, libc::CLD_DUMPED].contains(&it.si_code))
        {
            notes::crashed(info.si_pid(), info.si_status(), false);
        }
    }
    result
}
