//! Wraps host callbacks that are queued on a stream, to see when they run. One that goes into a
//! graph is left alone, since the program can read it back.

use std::sync::atomic::{AtomicU64, Ordering};

use cuexit_calls::{Arg, Code, Event, Kind, Operand, Words};

use crate::forward::{Forward, NO_FLOATS};
use crate::x86_64::call_address;
use crate::{captures, process, thread};

struct Wrapped {
    function: usize,
    data: u64,
    token: u64,
}

#[inline(always)]
pub fn wrap<const ID: u16>(forward: &mut Forward<'_, ID>, inputs: &mut Vec<Operand>) {
    match forward.row().args {
        [_, Arg::HostFn] => replace(forward.words, inputs, host_fn as *const () as u64),
        [_, Arg::StreamFn] => replace(forward.words, inputs, stream_fn as *const () as u64),
        _ => {}
    }
}

fn replace(words: &mut Words, inputs: &mut Vec<Operand>, wrapper: u64) {
    static NEXT_TOKEN: AtomicU64 = AtomicU64::new(1);
    let [_, function, data, ..] = words;
    let [Operand::Handle(Kind::Stream, stream)] = inputs[..] else { return };
    if *function == 0 || captures::status(stream) != 0 {
        return inputs.push(Operand::Signals);
    }
    let token = NEXT_TOKEN.fetch_add(1, Ordering::Relaxed);
    let wrapped = Box::new(Wrapped { function: *function as usize, data: *data, token });
    (*function, *data) = (wrapper, Box::into_raw(wrapped) as u64);
    inputs.push(Operand::Callback(token));
}

/// What an injected fault has done to the context that the callback was queued in.
fn poison() -> Option<Code> {
    process::existing()?.faults.as_ref()?.poison()
}

/// The driver does not call a `CUhostFn` once its context has faulted.
unsafe extern "C-unwind" fn host_fn(wrapped: *mut Wrapped) {
    // SAFETY: the driver passes back the pointer that `replace` gave it.
    unsafe { run(wrapped, |data| poison().is_none().then_some([data, 0, 0])) }
}

unsafe extern "C-unwind" fn stream_fn(stream: u64, status: Code, wrapped: *mut Wrapped) {
    // SAFETY: as in `host_fn`.
    unsafe { run(wrapped, |data| Some([stream, poison().unwrap_or(status).0.into(), data])) }
}

unsafe fn run(wrapped: *mut Wrapped, arguments: impl FnOnce(u64) -> Option<[u64; 3]>) {
    // SAFETY: the driver runs a queued callback once, so this is the box's last use.
    let Wrapped { function, data, token } = unsafe { *Box::from_raw(wrapped) };
    let thread = thread::id();
    process::log(&Event::Callback { thread, token });
    if let Some(arguments) = arguments(data) {
        let mut words = [0; 16];
        words[..3].copy_from_slice(&arguments);
        let was_in_callback = thread::local().in_callback.replace(true);
        // SAFETY: the program's own function, with the arguments that it asked for.
        unsafe { call_address(function, &words, NO_FLOATS, false) };
        thread::local().in_callback.set(was_in_callback);
    }
    process::log(&Event::CallbackReturned { thread });
}
