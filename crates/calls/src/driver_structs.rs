//! The readers that the driver's irregular rows name. They know the layouts of cuda.h's structs,
//! and count their fields in eight-byte words. `ARG` is the argument that points to the struct.

use crate::{Kind, MAX_INPUTS, MAX_OPERANDS, Operand, Place, Reading, Region, Span};

/// The address of a struct's `index`th word.
fn at(pointer: u64, index: usize) -> u64 {
    if pointer == 0 { 0 } else { pointer.wrapping_add(8 * index as u64) }
}

/// How many items of a list are read.
fn items(count: u64) -> std::ops::Range<usize> {
    0..(count as usize).min(MAX_INPUTS)
}

fn line(start: u64, len: u64) -> Region {
    Span { start, len }.into()
}

// Launches

fn kernel(call: &mut Reading<'_>, function: u64, params: u64, extra: u64) {
    call.push(Operand::Handle(Kind::Function, function));
    call.program.kernel_pointers(function, params, extra, call.operands);
}

pub fn launch(call: &mut Reading<'_>) {
    call.stream = Some(call.words[8]);
    // A cooperative launch has no `extra`, so its word is 0.
    kernel(call, call.words[0], call.words[9], call.words[10]);
}

/// A `CUlaunchConfig` holds the stream, and attributes that can record events.
pub fn launch_with_config(call: &mut Reading<'_>) {
    const ATTRIBUTE_WORDS: usize = 9;
    const PROGRAMMATIC_EVENT: u32 = 7;
    const LAUNCH_COMPLETION_EVENT: u32 = 12;
    call.stream = Some(call.field(0, 4));
    kernel(call, call.words[1], call.words[2], call.words[3]);
    for index in items((call.field(0, 6) as u32).into()) {
        let attribute = at(call.field(0, 5), index * ATTRIBUTE_WORDS);
        match call.program.int(attribute, 0) {
            // The kernel says when it fires, which it does once its own results are ready.
            PROGRAMMATIC_EVENT => call.push(Operand::Records(call.program.word(attribute, 1))),
            LAUNCH_COMPLETION_EVENT => {
                call.push(Operand::RecordsAtStart(call.program.word(attribute, 1)));
            }
            _ => {}
        }
    }
}

// Copies

/// Where the fields of a strided copy are, from the start of one of its two sides.
struct CopyLayout {
    side: usize,
    memory_type: usize,
    pitch: usize,
    has_layers: bool,
}

const COPY_2D: CopyLayout = CopyLayout { side: 7, memory_type: 2, pitch: 6, has_layers: false };
const COPY_3D: CopyLayout = CopyLayout { side: 11, memory_type: 4, pitch: 9, has_layers: true };
const SIDES: [fn(Region) -> Operand; 2] = [Operand::Read, Operand::Write];

fn strided_copy(call: &mut Reading<'_>, copy: u64, layout: &CopyLayout) {
    let program = call.program;
    let extent = |axis| program.word(copy, 2 * layout.side + axis);
    let (width, rows, layers) =
        (extent(0), extent(1), if layout.has_layers { extent(2) } else { 1 });
    if [width, rows, layers].contains(&0) {
        return;
    }
    for (side, access) in SIDES.into_iter().enumerate() {
        let field = |index| program.word(copy, side * layout.side + index);
        let base = match field(layout.memory_type) as u32 {
            1 => field(layout.memory_type + 1),
            3 => {
                call.push(Operand::Handle(Kind::Array, field(layout.memory_type + 3)));
                continue;
            }
            _ => field(layout.memory_type + 2),
        };
        let pitch = field(layout.pitch);
        let (layer, layer_step) = match layout.has_layers {
            true => (field(2), pitch.wrapping_mul(field(layout.pitch + 1))),
            false => (0, 0),
        };
        let offsets = [field(0), field(1).wrapping_mul(pitch), layer.wrapping_mul(layer_step)];
        let first_row = line(offsets.into_iter().fold(base, u64::wrapping_add), width);
        call.push(access(first_row.repeated(rows, pitch).repeated(layers, layer_step)));
    }
}

pub fn copy_2d(call: &mut Reading<'_>) {
    strided_copy(call, call.words[0], &COPY_2D);
}

pub fn copy_3d<const ARG: usize>(call: &mut Reading<'_>) {
    strided_copy(call, call.words[ARG], &COPY_3D);
}

/// Under any other `CUmemcpySrcAccessOrder`, the source is not read in the stream's order.
const SOURCE_IN_STREAM_ORDER: u32 = 1;

pub fn copy_with_attributes(call: &mut Reading<'_>) {
    if call.program.int(call.words[3], 0) == SOURCE_IN_STREAM_ORDER {
        call.push(Operand::Read(line(call.words[1], call.words[2])));
    }
}

/// Lists of targets, sources and sizes. Each set of attributes holds from an index of its own on.
pub fn copy_batch(call: &mut Reading<'_>) {
    const ATTRIBUTE_INTS: usize = 6;
    let mut set = 0;
    for index in items(call.words[3]) {
        while (set + 1) < call.words[6] as usize && call.field(5, set + 1) <= index as u64 {
            set += 1;
        }
        let len = call.field(2, index);
        if call.program.int(call.words[4], set * ATTRIBUTE_INTS) == SOURCE_IN_STREAM_ORDER {
            call.push(Operand::Read(line(call.field(1, index), len)));
        }
        call.push(Operand::Write(line(call.field(0, index), len)));
    }
}

/// A `CUDA_MEMCPY3D_BATCH_OP`: two sides of five words, an extent in elements, and an order.
fn batch_operation(call: &mut Reading<'_>, operation: u64) {
    const ARRAY: u32 = 2;
    let program = call.program;
    let field = |index| program.word(operation, index);
    let (width, rows, layers) = (field(10), field(11), field(12));
    let is_array = |side: usize| field(5 * side) as u32 == ARRAY;
    for (side, access) in SIDES.into_iter().enumerate() {
        let [start, row_len, layer_rows] = [1, 2, 3].map(|index| field(5 * side + index));
        if is_array(side) {
            call.push(Operand::Handle(Kind::Array, start));
        } else if side == 1 || field(13) as u32 == SOURCE_IN_STREAM_ORDER {
            // Only the array knows the size of an element, which is at least a byte.
            let (rows, layers) = if is_array(1 - side) { (1, 1) } else { (rows, layers) };
            let pitch = row_len.max(width);
            let layer_step = pitch.wrapping_mul(layer_rows.max(rows));
            call.push(access(
                line(start, width).repeated(rows, pitch).repeated(layers, layer_step),
            ));
        }
    }
}

pub fn copy_3d_batch(call: &mut Reading<'_>) {
    const OPERATION_WORDS: usize = 14;
    for index in items(call.words[0]) {
        batch_operation(call, at(call.words[1], index * OPERATION_WORDS));
    }
}

pub fn copy_3d_with_attributes(call: &mut Reading<'_>) {
    batch_operation(call, call.words[0]);
}

// Memory

/// A pitched allocation is as long as its padded rows.
pub fn pitched_length(call: &mut Reading<'_>) {
    call.push(Operand::Bytes(call.field(1, 0).saturating_mul(call.words[3])));
}

/// For memory whose length only the driver knows.
pub fn measured_length(call: &mut Reading<'_>) {
    let address = call.field(0, 0);
    if let Some(allocation) = call.program.allocation_at(address) {
        call.push(Operand::Bytes(allocation.end().saturating_sub(address)));
    }
}

pub fn external_buffer_length(call: &mut Reading<'_>) {
    call.push(Operand::Bytes(call.field(2, 1)));
}

/// Registered memory may have a second address on the device.
pub fn device_alias(call: &mut Reading<'_>) {
    if call.field(0, 0) != call.words[1] {
        call.push(Operand::Lent(Kind::RegisteredMemory, call.field(0, 0)));
        measured_length(call);
    }
}

/// From a `CUmemAllocationType` and a `CUmemLocationType`.
fn place(call: &mut Reading<'_>, allocation_type: u32, location_type: u32) {
    match (allocation_type, location_type) {
        (2, _) => call.push(Operand::Place(Place::Managed)),
        (_, 2..=4) => call.push(Operand::Place(Place::Host)),
        _ => {}
    }
}

/// `CUmemAllocationProp` and `CUmemPoolProps` start alike.
pub fn place_in_properties<const ARG: usize>(call: &mut Reading<'_>) {
    place(call, call.field(ARG, 0) as u32, call.field(ARG, 1) as u32);
}

pub fn place_of_pool(call: &mut Reading<'_>) {
    place(call, call.words[2] as u32, call.program.int(call.words[1], 0));
}

pub fn pointer_attribute(call: &mut Reading<'_>) {
    const SYNC_MEMOPS: u32 = 6;
    let [value, attribute, address, ..] = *call.words;
    if attribute as u32 == SYNC_MEMOPS && address != 0 {
        call.push(Operand::AlwaysWaits(address, call.program.int(value, 0) != 0));
    }
}

/// A `CUDA_RESOURCE_DESC`, which a texture or a surface is a view of.
pub fn viewed_resource(call: &mut Reading<'_>) {
    let value = call.field(1, 1);
    call.push(match call.field(1, 0) as u32 {
        0 => Operand::Handle(Kind::Array, value),
        1 => Operand::Handle(Kind::MipmappedArray, value),
        _ => Operand::Read(line(value, 1)),
    });
}

// Sharing between processes

fn shared_as(call: &mut Reading<'_>, word: impl Fn(&Reading<'_>, usize) -> u64) {
    let mix = |hash: u64, index| {
        (hash.rotate_left(23) ^ word(call, index)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    let hash = (0..8).fold(0, mix);
    call.push(Operand::SharedAs(hash));
}

/// The 64 bytes that an argument points to.
pub fn shared_handle<const ARG: usize>(call: &mut Reading<'_>) {
    shared_as(call, |call, index| call.field(ARG, index));
}

/// The same bytes passed by value, which puts them on the stack.
pub fn shared_handle_on_stack(call: &mut Reading<'_>) {
    shared_as(call, |call, index| call.words[6 + index]);
}

// Graphs

/// A `CUDA_KERNEL_NODE_PARAMS`. All but its first version have a `CUkernel` to fall back on.
fn kernel_node_at(call: &mut Reading<'_>, node: u64, has_kernel: bool) {
    let program = call.program;
    let field = |index| program.word(node, index);
    let function = if field(0) == 0 && has_kernel { field(7) } else { field(0) };
    kernel(call, function, field(5), field(6));
}

pub fn kernel_node<const ARG: usize, const HAS_KERNEL: bool>(call: &mut Reading<'_>) {
    kernel_node_at(call, call.words[ARG], HAS_KERNEL);
}

fn fill_node_at(call: &mut Reading<'_>, node: u64) {
    let [start, pitch, element, width, rows] = [0, 1, 2, 3, 4].map(|i| call.program.word(node, i));
    call.push(Operand::Write(
        line(start, width.saturating_mul(element >> 32)).repeated(rows, pitch),
    ));
}

pub fn fill_node<const ARG: usize>(call: &mut Reading<'_>) {
    fill_node_at(call, call.words[ARG]);
}

/// A `CUDA_MEM_ALLOC_NODE_PARAMS` ends with its length and the address that the driver chose.
fn graph_memory_at(call: &mut Reading<'_>, node: u64) {
    call.push(Operand::Lent(Kind::PooledMemory, call.program.word(node, 14)));
    call.push(Operand::Bytes(call.program.word(node, 13)));
}

pub fn graph_memory(call: &mut Reading<'_>) {
    graph_memory_at(call, call.words[4]);
}

/// A `CUgraphNodeParams`: a `CUgraphNodeType`, and from its third word on that type's own struct.
pub fn any_node<const ARG: usize>(call: &mut Reading<'_>) {
    let node = at(call.words[ARG], 2);
    let first = call.program.word(node, 0);
    match call.field(ARG, 0) as u32 {
        0 => kernel_node_at(call, node, true),
        1 => strided_copy(call, at(node, 2), &COPY_3D),
        2 => fill_node_at(call, node),
        3 | 8 => call.push(Operand::Signals),
        4 => call.push(Operand::Handle(Kind::Graph, first)),
        5 | 10 | 11 | 13 | 14 => {}
        6 => call.push(Operand::Awaits(first)),
        7 => call.push(Operand::Records(first)),
        _ => call.push(Operand::HidesOrder),
    }
}

pub fn any_node_outputs<const ARG: usize>(call: &mut Reading<'_>) {
    const ALLOCATION: u32 = 10;
    const CONDITIONAL: u32 = 13;
    let node = at(call.words[ARG], 2);
    match call.field(ARG, 0) as u32 {
        ALLOCATION => graph_memory_at(call, node),
        CONDITIONAL => {
            let (count, bodies) = (call.program.int(node, 3), call.program.word(node, 2));
            for index in 0..(count as usize).min(MAX_OPERANDS) {
                call.push(Operand::Lent(Kind::Graph, call.program.word(bodies, index)));
            }
        }
        _ => {}
    }
}

/// The graph is stored only while the stream is capturing.
pub fn graph_being_captured(call: &mut Reading<'_>) {
    const ACTIVE: u32 = 1;
    if call.program.int(call.words[1], 0) == ACTIVE {
        call.push(Operand::Lent(Kind::Graph, call.field(3, 0)));
    }
}
