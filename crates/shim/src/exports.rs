//! The exported entry points: a stub for each of the driver's calls.

use cuexit_calls::{Call, Notice};

use crate::x86_64::stub;
use crate::{guard, process};

/// Set in a stub's tag when the caller got the stub from `cuGetProcAddress`.
pub const LOOKED_UP: u32 = 1 << 16;

macro_rules! export {
    ($($name:ident)*) => {
        // A twin of each export, which tells cudart's calls from those of the program around it.
        #[allow(non_snake_case)]
        mod looked_up {
            use super::*;
            $(
                #[unsafe(naked)]
                pub unsafe extern "C" fn $name() {
                    stub!(Call::$name.id() as u32 | LOOKED_UP)
                }
            )*
        }

        $(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                stub!(Call::$name.id())
            }
        )*

        /// What `cuGetProcAddress` hands out for each driver call, by `Call::index`.
        pub static LOOKED_UP_STUBS: &[unsafe extern "C" fn()] = &[$(looked_up::$name),*];
    };
}
include!(concat!(env!("OUT_DIR"), "/exports.rs"));

/// Lets the scenario player write to the event log.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuexitNotice(notice: u32, text: *const u8, len: usize) {
    // SAFETY: the caller passes a slice.
    let text = String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text, len) });
    if let Some(notice) = Notice::ALL.get(notice as usize) {
        guard::guarded(|| process::get().notice(*notice, text.into_owned()));
    }
}
