//! Connects the simulator's stand-ins to the shim.

use cuexit_calls::{Call, Code, Words};

use crate::forward::Forward;
use crate::intercept::dispatch;
use crate::{backend, guard, lookup, thread};

unsafe fn driver(call: Call, words: &Words) -> Code {
    // SAFETY: it is set only while that frame is on this thread's stack.
    let frame = unsafe { thread::local().library_caller.get().as_ref() };
    dispatch(&mut Forward::to_driver(call, &mut { *words }), frame, || true)
}

/// # Safety
/// The arguments must be valid for the call.
#[inline(never)]
pub unsafe fn serve(call: Call, words: &Words, major: u8) -> u64 {
    let mut words = *words;
    // Only the shim has the addresses that these two hand out.
    let entry_point =
        |mut words| lookup::serve(&Forward::to_driver(Call::cuGetProcAddress_v2, &mut words), 0);
    let served = guard::guarded(|| match call.legacy_twin() {
        Call::cudaGetDriverEntryPointByVersion => Ok(entry_point(words).0.into()),
        Call::cudaGetDriverEntryPoint => {
            words.copy_within(2..4, 3);
            words[2] = u64::from(major) * 1000;
            Ok(entry_point(words).0.into())
        }
        // SAFETY: the caller's promise.
        _ => unsafe { cuexit_sim::stand_ins::call(call, &words, major, driver) },
    });
    let failure = match served {
        Some(Ok(returned)) => return returned,
        Some(Err(what)) => backend::not_modelled(&what),
        None => Code::UNKNOWN,
    };
    call.api().status_for(failure).0.into()
}
