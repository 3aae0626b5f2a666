//! Calls that hand out addresses. The program must get the shim's, or its calls would go unseen.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use cuexit_calls::{Call, Code, Notice};
use rustc_hash::FxHashMap;

use crate::backend::{self, Backend};
use crate::exports::LOOKED_UP_STUBS;
use crate::forward::Forward;
use crate::stack::objects::Objects;
use crate::{library, process};

pub fn serve(forward: &Forward<'_>, caller: u64) -> Code {
    if process::existing().and_then(|it| it.faults.as_ref()).is_some_and(|it| it.has_shut_down()) {
        return Code::DEINITIALIZED;
    }
    match (forward.call(), backend::get()) {
        (Call::cuGetProcAddress | Call::cuGetProcAddress_v2, Backend::Driver(addresses)) => {
            let code = forward.run();
            if code.is_ok() {
                swap_for_stub(forward.words[1] as *mut usize, addresses);
            }
            code
        }
        (Call::cuGetProcAddress | Call::cuGetProcAddress_v2, Backend::Simulator) => {
            find_by_name(forward)
        }
        (Call::cuGetExportTable, Backend::Driver(_)) => {
            library::cudart_found_in(caller);
            forward.run()
        }
        (Call::cuGetExportTable, Backend::Simulator) => {
            refuse_private_tables(caller);
            Code::NOT_SUPPORTED
        }
        _ => forward.run(),
    }
}

fn refuse_private_tables(caller: u64) {
    // The compilers ask only for a cache, and work without it.
    const CAN_DO_WITHOUT: [&str; 3] = ["/libnvrtc", "/libnvJitLink", "/libnvvm"];
    let (process, object) = (process::get(), Objects::Locked.containing(caller));
    let path = object.as_ref().map(|it| process.stacks.path_of(it)).unwrap_or_default();
    if !CAN_DO_WITHOUT.iter().any(|name| path.contains(name)) {
        let why = format!(
            "{path} has NVIDIA's own cudart inside, which needs a real driver: \
             link with `-cudart shared` to get the simulator's stand-in, or use `--backend gpu`"
        );
        process.notice(Notice::CannotJudge, why);
    }
}

/// The driver picks the version. Each address that it returns is that of an export.
fn swap_for_stub(out: *mut usize, addresses: &[usize]) {
    static INDEX: OnceLock<FxHashMap<usize, usize>> = OnceLock::new();
    let index =
        INDEX.get_or_init(|| addresses.iter().copied().zip(0..).filter(|it| it.0 != 0).collect());
    // SAFETY: the driver has just written through this pointer.
    unsafe {
        if let Some(call) = index.get(&*out) {
            *out = LOOKED_UP_STUBS[*call] as usize;
        }
    }
}

fn find_by_name(forward: &Forward<'_>) -> Code {
    const PER_THREAD_DEFAULT_STREAM: u64 = 2;
    let [name, out, version, flags, status, ..] = *forward.words;
    if name == 0 || out == 0 {
        return Code::INVALID_VALUE;
    }
    // SAFETY: the API says that this is a C string.
    let name = unsafe { CStr::from_ptr(name as *const c_char) }.to_string_lossy();
    let call = cuexit_sim::find_call(&name, version as i32, flags & PER_THREAD_DEFAULT_STREAM != 0);
    let has_status = forward.call() == Call::cuGetProcAddress_v2;
    // SAFETY: the API says that both point to room for the result.
    unsafe {
        *(out as *mut usize) = call.map_or(0, |call| LOOKED_UP_STUBS[call.index()] as usize);
        if has_status && status != 0 {
            *(status as *mut u32) = call.is_none().into();
        }
    }
    if call.is_some() || has_status { Code::SUCCESS } else { Code::NOT_FOUND }
}
