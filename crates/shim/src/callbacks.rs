//! Wraps host callbacks, to see when they run and what they call.

use std::sync::atomic::{AtomicU64, Ordering};

use cuexit_calls::{Arg, Call, Code, Event, Kind, Operand};

use crate::exports::call_address;
use crate::intercept::Forward;
use crate::operands::Operands;
use crate::{captures, process, thread};

struct Wrapped {
    function: usize,
    data: u64,
    token: u64,
    /// A graph may run it any number of times, so it is never freed.
    in_graph: bool,
}

#[inline(always)]
pub fn wrap(forward: &mut Forward, operands: &mut Operands) {
    match forward.call.args() {
        [_, Arg::HostFn, Arg::UserData] => {
            replace(forward, operands, (1, 2), host_fn as *const () as u64)
        }
        [_, Arg::StreamFn, Arg::UserData] => {
            replace(forward, operands, (1, 2), stream_fn as *const () as u64)
        }
        [_, Arg::UserData, Arg::HostFn] => {
            replace(forward, operands, (2, 1), host_fn as *const () as u64)
        }
        _ => {}
    }
}

fn replace(
    forward: &mut Forward,
    operands: &mut Operands,
    (function, data): (usize, usize),
    wrapper: u64,
) {
    static NEXT_TOKEN: AtomicU64 = AtomicU64::new(1);
    if forward.words[function] == 0 {
        return;
    }
    let token = NEXT_TOKEN.fetch_add(1, Ordering::Relaxed);
    let in_graph = forward.call.first_in_row() == Call::cuLaunchHostFunc
        && matches!(operands[..], [Operand::Handle(Kind::Stream, stream)] if captures::status(stream) != 0);
    let wrapped = Wrapped {
        function: forward.words[function] as usize,
        data: forward.words[data],
        token,
        in_graph,
    };
    forward.words[function] = wrapper;
    forward.words[data] = Box::into_raw(Box::new(wrapped)) as u64;
    operands.push(Operand::Callback(token));
}

unsafe extern "C-unwind" fn host_fn(wrapped: *mut Wrapped) {
    // SAFETY: the driver passes back the pointer that `replace` gave it.
    unsafe { run(wrapped, |data| [data, 0, 0]) }
}

unsafe extern "C-unwind" fn stream_fn(stream: u64, status: Code, wrapped: *mut Wrapped) {
    // SAFETY: as in `host_fn`.
    unsafe { run(wrapped, |data| [stream, status.0.into(), data]) }
}

unsafe fn run(wrapped: *mut Wrapped, arguments: impl FnOnce(u64) -> [u64; 3]) {
    // SAFETY: outside a graph the driver runs a callback once, so this is the box's last use.
    let Wrapped { function, data, token, .. } =
        unsafe { if (*wrapped).in_graph { wrapped.read() } else { *Box::from_raw(wrapped) } };
    if let Some(process) = process::existing() {
        process.log(&Event::Callback { token });
    }
    let mut words = [0; 16];
    words[..3].copy_from_slice(&arguments(data));
    let was_in_callback = thread::set_in_callback(true);
    // SAFETY: the program's own function, with the arguments that it asked for.
    unsafe { call_address(function, &words, [0.0; 2]) };
    thread::set_in_callback(was_in_callback);
}
