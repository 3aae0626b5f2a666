//! Makes `dlsym` find what it would find in the driver. The shim exports every call of the table,
//! where a driver may have fewer, or more.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use cuexit_calls::{Call, apis};

use crate::stack::objects;
use crate::{backend, guard, x86_64};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The `dlsym` that the shim's own stands in front of. Sanitizers call it before libc has started,
/// so finding it takes no lock and no memory.
fn next_dlsym() -> Dlsym {
    static FOUND: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: both addresses are those of a `dlsym`, which glibc has in its first version.
    unsafe {
        if FOUND.load(Ordering::Relaxed) == 0 {
            let name = c"dlsym".as_ptr();
            let glibcs = libc::dlvsym(libc::RTLD_NEXT, name, x86_64::FIRST_GLIBC.as_ptr());
            let next = std::mem::transmute::<*mut c_void, Dlsym>(glibcs)(libc::RTLD_NEXT, name);
            FOUND.store(next as usize, Ordering::Relaxed);
        }
        std::mem::transmute::<usize, Dlsym>(FOUND.load(Ordering::Relaxed))
    }
}

/// The shim's own way to look a symbol up. It gives 0 for a miss, and leaves no error behind.
pub fn find(library: *mut c_void, name: &CStr) -> usize {
    // SAFETY: callers pass a handle from `dlopen`, or one of the special ones.
    unsafe {
        let address = next_dlsym()(library, name.as_ptr());
        if address.is_null() {
            libc::dlerror();
        }
        address as usize
    }
}

/// A symbol of the program, or of a library that all can see.
///
/// # Safety
/// `T` must be the symbol's address type.
pub unsafe fn global<T>(name: &CStr) -> Option<T> {
    let address = find(libc::RTLD_DEFAULT, name);
    // SAFETY: the caller's promise.
    (address != 0).then(|| unsafe { std::mem::transmute_copy(&address) })
}

/// The library to search, and the function to search it with.
#[repr(C)]
pub struct Search(*mut c_void, Dlsym);

pub unsafe extern "C" fn redirect(library: *mut c_void, name: *const c_char) -> Search {
    // SAFETY: the program passes a C string, and each byte is read only if the last was not its end.
    let may_be_drivers = unsafe { *name as u8 == b'c' && *name.add(1) as u8 == b'u' };
    // SAFETY: as above.
    let other = may_be_drivers
        .then(|| guard::guarded(|| in_place_of(library, unsafe { CStr::from_ptr(name) })));
    Search(other.flatten().flatten().unwrap_or(library), next_dlsym())
}

/// The library that gives the driver's answer, where `library` would not.
fn in_place_of(library: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    // From here, `RTLD_NEXT` would skip the shim. From the program it may not.
    let scope = if library == libc::RTLD_NEXT { libc::RTLD_DEFAULT } else { library };
    let found = find(scope, name);
    let is_wrong = match Call::of(&apis::driver::API)
        .find(|call| call.symbol().as_bytes() == name.to_bytes())
    {
        Some(call) => objects::is_in_shim(found as u64) && !backend::has(call),
        None => {
            found == 0
                && scope != libc::RTLD_DEFAULT
                && objects::is_in_shim(find(scope, c"cuInit") as u64)
        }
    };
    // With no driver, any library that lacks the name fails in the right way.
    // SAFETY: libc is loaded already.
    let libc = || unsafe { libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_LAZY) };
    is_wrong.then(|| backend::open_driver().unwrap_or_else(libc))
}
