//! Connects the simulator's runtime API to the shim.

use std::cell::Cell;

use cuexit_calls::{Call, Code};

use crate::exports::{Frame, Words};
use crate::intercept::{Forward, dispatch};
use crate::{backend, lookup, process};

thread_local! {
    /// The frame of the runtime call that this thread is in, where its driver calls are reported.
    static CALLER: Cell<*const Frame> = const { Cell::new(std::ptr::null()) };
}

pub fn called_from<T>(frame: &Frame, work: impl FnOnce() -> T) -> T {
    let outer = CALLER.replace(frame);
    let result = work();
    CALLER.set(outer);
    result
}

unsafe fn driver(call: Call, words: &Words) -> Code {
    // SAFETY: it is set only while that frame is on this thread's stack.
    dispatch(&mut Forward::to_driver(call, *words), unsafe { CALLER.get().as_ref() }, true)
}

/// # Safety
/// The arguments must be valid for the call.
pub unsafe fn serve(forward: &Forward, major: u8) -> u64 {
    if forward.call.name().starts_with("cudaGetDriverEntryPoint") {
        return entry_point(forward, major).0.into();
    }
    // SAFETY: the caller's promise.
    match process::guarded(|| unsafe {
        cuexit_sim::cudart::call(forward.call, &forward.words, major, driver)
    }) {
        Some(Ok(returned)) => returned,
        Some(Err(what)) => backend::not_modelled(&what).0.into(),
        None => Code::UNKNOWN.0.into(),
    }
}

fn entry_point(forward: &Forward, major: u8) -> Code {
    let mut words = forward.words;
    if !forward.call.name().ends_with("ByVersion") {
        words.copy_within(2..4, 3);
        words[2] = u64::from(major) * 1000;
    }
    lookup::serve(&Forward::to_driver(Call::cuGetProcAddress_v2, words), 0)
}
