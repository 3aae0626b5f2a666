//! The stand-in for the library of `rows.rs`.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use cuexit_calls::{Call, Code, Words};

use super::DriverCall;

/// A plan is the address of its memory.
static PLANS: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// # Safety
/// `words` must hold the call's arguments.
pub unsafe fn call(call: Call, words: &Words, _: u8, driver: DriverCall) -> Result<u64, String> {
    let mut plans = PLANS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut arguments = [0; 16];
    arguments[..2].copy_from_slice(&[words[0], 256]);
    // SAFETY: both driver calls take what the library's call was given.
    let code = unsafe {
        match call {
            Call::toyCreate => {
                let code = driver(Call::cuMemAlloc_v2, &arguments);
                plans.extend(code.is_ok().then(|| *(words[0] as *const u64)));
                code
            }
            _ if plans.remove(&words[0]) => driver(Call::cuMemFree_v2, &arguments),
            _ => Code::INVALID_HANDLE,
        }
    };
    Ok(call.api().status_for(code).0.into())
}
