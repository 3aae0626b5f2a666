//! Where calls go: the real driver or the simulator.

use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use cuexit_calls::settings::{self, DRIVER_VAR, SIM_VAR, SimSettings};
use cuexit_calls::{Call, Code, Current, Notice, Words, apis};
use cuexit_sim::Answer;

use crate::forward::NO_FLOATS;
use crate::guard::guarded;
use crate::stack::objects::Objects;
use crate::x86_64::{Floats, call_address};
use crate::{process, symbols};

pub enum Backend {
    /// The address of each call by `Call::index`, or 0 where this driver lacks it.
    Driver(Box<[usize]>),
    Simulator,
}

static BACKEND: OnceLock<Backend> = OnceLock::new();

#[inline(always)]
pub fn get() -> &'static Backend {
    BACKEND.get_or_init(|| match is_real() {
        true => Backend::Driver(guarded(load).unwrap_or_default()),
        false => Backend::Simulator,
    })
}

fn driver_path() -> Option<CString> {
    CString::new(settings::var(DRIVER_VAR)?.into_vec()).ok().filter(|path| !path.is_empty())
}

/// Known without loading the driver.
pub fn is_real() -> bool {
    driver_path().is_some()
}

/// None on the simulator, or if the driver does not load.
pub fn open_driver() -> Option<*mut c_void> {
    let path = driver_path()?;
    // SAFETY: this is the library that the program would have loaded itself.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL) };
    (!library.is_null()).then_some(library)
}

fn address_of(library: *mut c_void, call: Call) -> usize {
    CString::new(call.symbol()).map_or(0, |symbol| symbols::find(library, &symbol))
}

fn load() -> Box<[usize]> {
    let Some(library) = open_driver() else {
        let why = format!("the driver {:?} did not load", driver_path().unwrap_or_default());
        process::get().notice(Notice::CannotJudge, why);
        return Box::default();
    };
    Call::of(&apis::driver::API).map(|call| address_of(library, call)).collect()
}

/// Whether the driver exports a call. A driver that does not load is reported when it is called.
pub fn has(call: Call) -> bool {
    if is_real() {
        return open_driver().is_none_or(|library| address_of(library, call) != 0);
    }
    let settings =
        settings::var(SIM_VAR).unwrap_or_default().to_string_lossy().parse::<SimSettings>();
    cuexit_sim::has_call(call, settings.unwrap_or_default().cuda.to_driver())
}

/// Whether this is code of the driver. The simulator's is in the shim.
pub fn holds(address: u64) -> bool {
    let in_driver = |addresses: &[usize]| {
        let init = addresses.get(Call::cuInit.index());
        let driver = init.and_then(|init| Objects::Locked.containing(*init as u64));
        driver.is_some_and(|driver| driver.span.contains(address))
    };
    matches!(BACKEND.get(), Some(Backend::Driver(addresses)) if in_driver(addresses))
        || crate::stack::objects::is_in_shim(address)
}

impl Backend {
    /// # Safety
    /// The arguments must be valid for `call`.
    #[inline(always)]
    pub unsafe fn forward(&self, call: Call, words: &Words, floats: &Floats) -> Code {
        match self {
            Backend::Driver(addresses) => match addresses.get(call.index()) {
                None | Some(0) => Code::NOT_FOUND,
                Some(address) => {
                    let uses_stack = call.stack_words() > 0;
                    // SAFETY: the caller's promise.
                    Code(unsafe { call_address(*address, words, floats, uses_stack) } as u32)
                }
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
                Backend::Driver(_) => self.forward(call, &words, NO_FLOATS),
                Backend::Simulator => match cuexit_sim::call(call, &words) {
                    Answer::Code(code) => code,
                    _ => Code::NOT_SUPPORTED,
                },
            }
        }
    }

    /// Asked of the driver each time, since NVIDIA's libraries also switch contexts privately.
    #[inline(always)]
    pub fn current_context(&self) -> Current {
        let mut context = 0u64;
        // SAFETY: the call takes one pointer to a handle.
        unsafe { self.ask(Call::cuCtxGetCurrent, [&raw mut context as u64]) };
        if context == 0 { Current::None } else { Current::Context(context) }
    }
}

/// Tells the lab of a gap in the simulator, and returns the program's answer.
pub fn not_modelled(what: &str) -> Code {
    process::get().notice(Notice::CannotJudge, format!("the simulator does not model {what}"));
    Code::NOT_SUPPORTED
}

#[inline(never)]
unsafe fn simulate(call: Call, words: &Words) -> Code {
    // SAFETY: the caller's promise.
    match guarded(|| unsafe { cuexit_sim::call(call, words) }) {
        Some(Answer::Code(code)) => code,
        Some(Answer::KernelSkipped) => {
            process::get().notice(Notice::KernelSkipped, String::new());
            Code::SUCCESS
        }
        Some(Answer::NotModelled(what)) => not_modelled(&what),
        None => Code::UNKNOWN,
    }
}
