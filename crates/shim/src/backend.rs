//! Where calls go: the real driver or the simulator.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use cuexit_calls::settings::DRIVER_VAR;
use cuexit_calls::{Call, Code, Notice};
use cuexit_sim::Answer;

use crate::exports::{LOOKED_UP_STUBS, Words, call_address};
use crate::process;

pub enum Backend {
    /// The address of each call, or 0 where this driver lacks it.
    Driver(Box<[usize]>),
    Simulator,
}

pub fn get() -> &'static Backend {
    static BACKEND: OnceLock<Backend> = OnceLock::new();
    BACKEND.get_or_init(|| match std::env::var_os(DRIVER_VAR).filter(|path| !path.is_empty()) {
        Some(path) => Backend::Driver(load(&CString::new(path.into_vec()).unwrap_or_default())),
        None => Backend::Simulator,
    })
}

/// Known without loading the driver.
pub fn is_real() -> bool {
    std::env::var_os(DRIVER_VAR).is_some_and(|path| !path.is_empty())
}

fn load(path: &CStr) -> Box<[usize]> {
    // SAFETY: this is the library that the program would have loaded itself.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL) };
    if library.is_null() {
        process::get().notice(Notice::CannotJudge, format!("the driver {path:?} did not load"));
    }
    let address = |call: &Call| match CString::new(call.symbol()) {
        Ok(symbol) if !library.is_null() => {
            // SAFETY: a live library handle and a C string.
            (unsafe { libc::dlsym(library, symbol.as_ptr()) }) as usize
        }
        _ => 0,
    };
    let addresses = Call::ALL[..LOOKED_UP_STUBS.len()].iter().map(address).collect();
    // SAFETY: only clears the error of a missing symbol, which the program must not find.
    unsafe { libc::dlerror() };
    addresses
}

impl Backend {
    /// # Safety
    /// The arguments must be valid for `call`.
    #[inline(always)]
    pub unsafe fn forward(&self, call: Call, words: &Words, floats: [f64; 2]) -> Code {
        match self {
            Backend::Driver(addresses) => match addresses[call as usize] {
                0 => Code::NOT_FOUND,
                // SAFETY: the caller's promise.
                address => Code(unsafe { call_address(address, words, floats) }),
            },
            // SAFETY: the caller's promise.
            Backend::Simulator => unsafe { simulate(call, words) },
        }
    }

    /// A call of the shim's own, which the program does not hear of.
    ///
    /// # Safety
    /// The arguments must be valid for `call`.
    #[inline(always)]
    pub unsafe fn ask<const N: usize>(&self, call: Call, args: [u64; N]) -> Code {
        let words = std::array::from_fn(|i| args.get(i).copied().unwrap_or(0));
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Backend::Driver(_) => self.forward(call, &words, [0.0; 2]),
                Backend::Simulator => match cuexit_sim::call(call, &words) {
                    Answer::Code(code) => code,
                    _ => Code::NOT_SUPPORTED,
                },
            }
        }
    }

    /// Asked of the driver each time, since NVIDIA's libraries also switch contexts privately.
    #[inline(always)]
    pub fn current_context(&self) -> u64 {
        let mut context = 0u64;
        // SAFETY: the call takes one pointer to a handle.
        unsafe { self.ask(Call::cuCtxGetCurrent, [&raw mut context as u64]) };
        context
    }
}

/// Tells the lab of a gap in the simulator, and returns the program's answer.
pub fn not_modelled(what: &str) -> Code {
    process::get().notice(Notice::CannotJudge, format!("the simulator does not model {what}"));
    Code::NOT_SUPPORTED
}

unsafe fn simulate(call: Call, words: &Words) -> Code {
    // SAFETY: the caller's promise.
    match process::guarded(|| unsafe { cuexit_sim::call(call, words) }) {
        Some(Answer::Code(code)) => code,
        Some(Answer::KernelSkipped) => {
            process::get().notice(Notice::KernelSkipped, String::new());
            Code::SUCCESS
        }
        Some(Answer::NotModelled(what)) => not_modelled(&what),
        None => Code::UNKNOWN,
    }
}
