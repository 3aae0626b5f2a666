//! Allocations and copies whose arguments differ from the driver's.

use cuexit_calls::{Call, Code};

use super::Runtime;
use crate::abi::Out;
use crate::driver::{Outcome, Stop, require};

const INVALID_PITCH: Code = Code(12);
const INVALID_DIRECTION: Code = Code(21);
const UNIFIED: u64 = 4;

impl Runtime {
    /// Addresses are unified, so the direction that the program gives is only checked.
    fn copy_call(&self, direction: u32, blocking: Call, queued: Call) -> Result<Call, Code> {
        let is_async = matches!(
            self.call,
            Call::cudaMemcpyAsync
                | Call::cudaMemcpyPeerAsync
                | Call::cudaMemcpy2DAsync
                | Call::cudaMemcpyToSymbolAsync
                | Call::cudaMemcpyFromSymbolAsync
        );
        let call = if is_async { queued } else { blocking };
        if direction <= 4 { Ok(call) } else { Err(INVALID_DIRECTION) }
    }
}

pub fn allocate(runtime: &mut Runtime, out: Out<u64>, len: u64) -> Outcome {
    out.set(0)?;
    if len == 0 { Ok(()) } else { out.set(runtime.get(Call::cuMemAlloc_v2, [len, 0, 0])?) }
}

pub fn allocate_rows(
    runtime: &mut Runtime,
    out: u64,
    pitch: u64,
    width: u64,
    rows: u64,
) -> Outcome {
    runtime.driver(Call::cuMemAllocPitch_v2, [out, pitch, width, rows, 4])
}

pub fn copy(
    runtime: &mut Runtime,
    target: u64,
    source: u64,
    len: u64,
    direction: u32,
    stream: u64,
) -> Outcome {
    runtime.driver(
        runtime.copy_call(direction, Call::cuMemcpy, Call::cuMemcpyAsync)?,
        [target, source, len, stream],
    )
}

pub fn copy_between_devices(
    runtime: &mut Runtime,
    target: u64,
    to: i32,
    source: u64,
    from: i32,
    len: u64,
    stream: u64,
) -> Outcome {
    let args = [target, runtime.primary(to)?, source, runtime.primary(from)?, len, stream];
    runtime.driver(runtime.copy_call(0, Call::cuMemcpyPeer, Call::cuMemcpyPeerAsync)?, args)
}

#[allow(clippy::too_many_arguments, reason = "mirrors cudaMemcpy2DAsync")]
pub fn copy_rows(
    runtime: &mut Runtime,
    target: u64,
    target_pitch: u64,
    source: u64,
    source_pitch: u64,
    width: u64,
    rows: u64,
    direction: u32,
    stream: u64,
) -> Outcome {
    require(rows <= 1 || width <= target_pitch.min(source_pitch), INVALID_PITCH)?;
    let side = |address, pitch| [0, 0, UNIFIED, 0, address, 0, pitch];
    let copy =
        [&side(source, source_pitch)[..], &side(target, target_pitch), &[width, rows]].concat();
    let call =
        runtime.copy_call(direction, Call::cuMemcpy2DUnaligned_v2, Call::cuMemcpy2DAsync_v2)?;
    runtime.driver(call, [copy.as_ptr() as u64, stream])
}

fn within_symbol(runtime: &Runtime, symbol: u64, offset: u64, len: u64) -> Result<u64, Stop> {
    let (address, size) = runtime.variable(symbol)?;
    require(offset.saturating_add(len) <= size, Code::INVALID_VALUE).map(|()| address + offset)
}

pub fn copy_to_symbol(
    runtime: &mut Runtime,
    symbol: u64,
    source: u64,
    len: u64,
    offset: u64,
    direction: u32,
    stream: u64,
) -> Outcome {
    copy(runtime, within_symbol(runtime, symbol, offset, len)?, source, len, direction, stream)
}

pub fn copy_from_symbol(
    runtime: &mut Runtime,
    target: u64,
    symbol: u64,
    len: u64,
    offset: u64,
    direction: u32,
    stream: u64,
) -> Outcome {
    copy(runtime, target, within_symbol(runtime, symbol, offset, len)?, len, direction, stream)
}

#[allow(clippy::too_many_arguments, reason = "mirrors cudaGraphAddMemcpyNode1D")]
pub fn add_copy_node(
    runtime: &mut Runtime,
    out: u64,
    graph: u64,
    after: u64,
    count: u64,
    target: u64,
    source: u64,
    len: u64,
) -> Outcome {
    let side = |address| [0, 0, 0, 0, UNIFIED, 0, address, 0, 0, len, 1];
    let copy = [&side(source)[..], &side(target), &[len, 1, 1]].concat();
    runtime.driver(Call::cuGraphAddMemcpyNode, [out, graph, after, count, copy.as_ptr() as u64])
}

/// The result starts with a type and a device in one word, then the device's and the host's pointers.
pub fn pointer_attributes(runtime: &mut Runtime, out: Out<[u64; 3]>, address: u64) -> Outcome {
    let mut values = [0u64; 5];
    let (wanted, outs) = ([2u32, 8, 9, 3, 4], values.each_mut().map(std::ptr::from_mut));
    runtime.driver(
        Call::cuPointerGetAttributes,
        [5, wanted.as_ptr() as u64, outs.as_ptr() as u64, address],
    )?;
    let [kind, managed, device, on_device, on_host] = values;
    out.set([
        if managed != 0 { 3 } else { kind } | device << 32,
        on_device,
        if kind == 0 { address } else { on_host },
    ])
}
