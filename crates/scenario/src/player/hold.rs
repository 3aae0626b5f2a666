//! Keeps a stream busy for as long as the story says, with a host callback that waits.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::{Condvar, Mutex, PoisonError};

use cudarc::driver::sys;

use super::Played;
use super::driver::check;
use crate::format::Name;

static HELD: Mutex<BTreeSet<Name>> = Mutex::new(BTreeSet::new());
static RESUMED: Condvar = Condvar::new();

pub fn hold(name: &str, stream: sys::CUstream) -> Played {
    unsafe extern "C" fn wait(name: *mut c_void) {
        // SAFETY: the driver passes back, once, the box that it was given below.
        let name = unsafe { Box::from_raw(name.cast::<Name>()) };
        drop(HELD.lock().map(|held| RESUMED.wait_while(held, |held| held.contains(&*name))));
    }
    HELD.lock().unwrap_or_else(PoisonError::into_inner).insert(name.into());
    let name = Box::into_raw(Box::new(Name::from(name))).cast();
    // SAFETY: `wait` takes this box. Whether the stream is alive is the story's business.
    check("cuLaunchHostFunc", unsafe { sys::cuLaunchHostFunc(stream, Some(wait), name) })
}

pub fn resume(name: &str) {
    HELD.lock().unwrap_or_else(PoisonError::into_inner).remove(name);
    RESUMED.notify_all();
}
