//! Keeps what a graph captured alive for as long as the graph can run.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::driver::Driver;
use crate::queue::Capture;
use crate::sync::{Mutex, lock};
use crate::{Result, exit};

type Kept = Box<dyn Send>;

/// What graphs have let go of. The driver says so on a thread that may make no call.
static RELEASED: Mutex<Vec<Kept>> = Mutex::new(Vec::new());
static ANY_RELEASED: AtomicBool = AtomicBool::new(false);

#[cold]
pub fn keep_alive(driver: &Driver<'_>, capture: Capture, value: impl Send + 'static) -> Result<()> {
    const NO_DESTRUCTOR_SYNC: u32 = 1;
    const MOVE_REFERENCE: u32 = 1;
    unsafe extern "C" fn released(kept: *mut c_void) {
        if exit::is_open() {
            // SAFETY: the driver passes back, once, the pointer that it was given below.
            lock(&RELEASED).push(*unsafe { Box::from_raw(kept.cast::<Kept>()) });
            ANY_RELEASED.store(true, Ordering::Release);
        }
    }

    let (kept, mut object) = (Box::into_raw(Box::new(Box::new(value) as Kept)), 0);
    // SAFETY: the object owns `kept` from its creation on, and the graph is being captured.
    unsafe {
        driver.cuUserObjectCreate(&mut object, kept.cast(), released, 1, NO_DESTRUCTOR_SYNC)?;
        driver
            .cuGraphRetainUserObject(capture.graph, object, 1, MOVE_REFERENCE)
            .inspect_err(|_| _ = driver.cuUserObjectRelease(object, 1))
    }
}

/// Must be called with no lock held.
pub fn drop_released() {
    if exit::is_open()
        && ANY_RELEASED.load(Ordering::Relaxed)
        && ANY_RELEASED.swap(false, Ordering::Acquire)
    {
        let released = std::mem::take(&mut *lock(&RELEASED));
        drop(released);
    }
}
