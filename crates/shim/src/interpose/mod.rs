//! The libc functions that the shim wraps. `symbols` has `dlsym`.
//!
//! Most may unwind, because `pthread_exit` and cancellation pass through them.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::forward::NO_FLOATS;
use crate::guard::guarded;
use crate::x86_64::call_address;
use crate::{process, symbols};

/// Calls libc's own `$name`.
macro_rules! next {
    ($name:literal $(, $arg:expr)*) => {{
        use std::sync::atomic::AtomicUsize;
        static ADDRESS: AtomicUsize = AtomicUsize::new(0);
        // A lookup takes the loader's lock. Later on, a library's constructor may hold that while it
        // waits for this thread.
        #[used]
        #[unsafe(link_section = ".init_array")]
        static AT_LOAD: extern "C" fn() = {
            extern "C" fn look_up() {
                $crate::interpose::address_of(&ADDRESS, $name);
            }
            look_up
        };
        // SAFETY: the arguments are the program's own, for the function of this name.
        unsafe { $crate::interpose::call_next(&ADDRESS, $name, &[$($arg as u64),*]) as _ }
    }};
}

mod children;
mod exit;
mod signals;
mod threads;

pub use exit::{real_at_thread_exit, real_on_exit};
pub use signals::real_sigaction;

/// Another library's constructor may need it before the shim's has run.
fn address_of(cache: &AtomicUsize, name: &CStr) -> usize {
    let mut address = cache.load(Ordering::Relaxed);
    if address == 0 {
        address = symbols::find(libc::RTLD_NEXT, name);
        cache.store(address, Ordering::Relaxed);
    }
    address
}

unsafe fn call_next(cache: &AtomicUsize, name: &CStr, args: &[u64]) -> u64 {
    let address = address_of(cache, name);
    if address == 0 {
        return libc::ENOSYS as u64;
    }
    let words = std::array::from_fn(|i| args.get(i).copied().unwrap_or(0));
    // SAFETY: the caller's promise.
    unsafe { call_address(address, &words, NO_FLOATS, false) }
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
