//! Host callbacks, and the one that keeps a stream busy for as long as the story says.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::{Condvar, Mutex, PoisonError};

use cudarc::driver::sys;

use super::Played;
use super::driver::check;
use crate::format::Name;

static HELD: Mutex<BTreeSet<Name>> = Mutex::new(BTreeSet::new());
static RESUMED: Condvar = Condvar::new();

/// The work is never freed, since a graph may run it again.
pub fn queue<F: Fn() + Send + 'static>(stream: sys::CUstream, work: F) -> Played {
    unsafe extern "C" fn run<F: Fn()>(work: *mut c_void) {
        // SAFETY: the driver passes back the pointer that it was given below.
        unsafe { (*work.cast::<F>())() }
    }
    let work = Box::into_raw(Box::new(work)).cast();
    // SAFETY: `run` takes this pointer. Whether the stream is alive is the story's business.
    check("cuLaunchHostFunc", unsafe { sys::cuLaunchHostFunc(stream, Some(run::<F>), work) })
}

pub fn hold(name: &str, stream: sys::CUstream) -> Played {
    let name = Name::from(name);
    HELD.lock().unwrap_or_else(PoisonError::into_inner).insert(name.clone());
    queue(stream, move || {
        drop(HELD.lock().map(|held| RESUMED.wait_while(held, |held| held.contains(&name))))
    })
}

pub fn resume(name: &str) {
    HELD.lock().unwrap_or_else(PoisonError::into_inner).remove(name);
    RESUMED.notify_all();
}
