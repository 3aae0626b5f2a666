//! Names and descriptions of error codes.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::{Mutex, PoisonError};

use cuexit_calls::Code;

use crate::abi::Out;
use crate::driver::Outcome;

pub fn error_name(code: Code, out: Out<u64>) -> Outcome {
    let prefix = if code.is_ok() { "CUDA_" } else { "CUDA_ERROR_" };
    give(code.name().map(|name| format!("{prefix}{name}")), out)
}

pub fn error_string(code: Code, out: Out<u64>) -> Outcome {
    give(description(code), out)
}

/// The driver's wording where programs are known to match on it, and else the name in plain words.
pub fn description(code: Code) -> Option<String> {
    let known = match code {
        Code::SUCCESS => "no error",
        Code::INVALID_VALUE => "invalid argument",
        Code::NOT_INITIALIZED => "initialization error",
        Code::DEINITIALIZED => "driver shutting down",
        Code::ILLEGAL_ADDRESS => "an illegal memory access was encountered",
        Code::LAUNCH_FAILED => "unspecified launch failure",
        _ => return code.name().map(|name| name.replace('_', " ").to_lowercase()),
    };
    Some(known.into())
}

fn give(text: Option<String>, out: Out<u64>) -> Outcome {
    let Some(text) = text else {
        out.offer(0);
        return Err(Code::INVALID_VALUE.into());
    };
    out.set(static_text(&text))
}

/// The address of a copy of `text` that lasts as long as the process.
pub fn static_text(text: &str) -> u64 {
    static TEXTS: Mutex<BTreeMap<String, CString>> = Mutex::new(BTreeMap::new());
    let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    texts.entry(text.into()).or_insert_with(|| CString::new(text).unwrap_or_default()).as_ptr()
        as u64
}
