//! Stand-ins for the libraries on top of the driver: one for each file in `src/stand_ins`. They make
//! their driver calls through the shim, where those are logged as a real library's are.

use cuexit_calls::{Api, Call, Code, Words, apis};

pub type DriverCall = unsafe fn(Call, &Words) -> Code;

/// What each file has as its `call`, with the meaning of [`call`].
type StandIn = unsafe fn(Call, &Words, u8, DriverCall) -> Result<u64, String>;

include!(concat!(env!("OUT_DIR"), "/stand_ins.rs"));

/// Serves one call of the library with this major version, and gives what it returns. An error says
/// what is not modelled.
///
/// # Safety
/// `words` must hold the call's arguments, and its pointers must be as its API requires.
pub unsafe fn call(
    call: Call,
    words: &Words,
    major: u8,
    driver: DriverCall,
) -> Result<u64, String> {
    let (_, stand_in) =
        STAND_INS.iter().find(|(api, _)| call.belongs_to(api)).ok_or(call.symbol())?;
    // SAFETY: the caller's promise.
    unsafe { stand_in(call, words, major, driver) }
}
