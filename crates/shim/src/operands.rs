//! Reads a call's operands as its row in the table describes them.

use arrayvec::ArrayVec;
use cuexit_calls::{Arg, Kind, LEGACY_STREAM, Operand, PER_THREAD_STREAM, Role, Span};

use crate::intercept::Forward;
use crate::kernel_params;

/// Kernel pointers past this limit are left out.
pub type Operands = ArrayVec<Operand, 24>;

/// Reads the `index`th word behind a pointer that the program gave the driver.
pub fn word_at(pointer: u64, index: usize) -> u64 {
    if pointer == 0 {
        return 0;
    }
    // SAFETY: callers pass only pointers and offsets that the driver is about to use, or just has.
    unsafe { (pointer as *const u64).add(index).read_unaligned() }
}

#[inline(always)]
pub fn read(forward: &Forward, operands: &mut Operands) {
    const CONFIG_STREAM_WORD: usize = 4;
    let call = forward.call;
    let default_stream = if call.is_per_thread() { PER_THREAD_STREAM } else { LEGACY_STREAM };
    let (mut stream, mut source, mut target, mut len) = (None, None, None, None::<u64>);
    let (mut function, mut params, mut extra) = (0, 0, 0);
    for (arg, &word) in call.args().iter().zip(&forward.words) {
        match *arg {
            Arg::Use(Kind::Stream) => stream = Some(word),
            Arg::LaunchConfig => stream = Some(word_at(word, CONFIG_STREAM_WORD)),
            Arg::Use(kind) => {
                function = if kind == Kind::Function { word } else { function };
                operands.push(Operand::Handle(kind, word));
            }
            Arg::Size(unit) => len = Some(word.saturating_mul(unit.into())),
            Arg::Rows => len = len.map(|width| width.saturating_mul(word)),
            Arg::Source => source = Some(word),
            Arg::Target => target = Some(word),
            Arg::Number => operands.push(Operand::Number(word as u32)),
            Arg::KernelParams => params = word,
            Arg::KernelExtra => extra = word,
            Arg::Copy2D => (source, target, len) = COPY_2D.first_row(word),
            Arg::Copy3D => (source, target, len) = COPY_3D.first_row(word),
            Arg::Skip
            | Arg::New(_)
            | Arg::Adopt(_)
            | Arg::HostFn
            | Arg::StreamFn
            | Arg::UserData => {}
        }
    }
    if let Some(stream) =
        stream.or(matches!(call.role(), Role::Queue | Role::BlockingCopy).then_some(0))
    {
        operands
            .push(Operand::Handle(Kind::Stream, if stream == 0 { default_stream } else { stream }));
    }
    match (source, target, len) {
        (None, None, Some(len)) => operands.push(Operand::Bytes(len)),
        (_, _, Some(len @ 1..)) => {
            operands.extend(source.map(|start| Operand::Read(Span { start, len })));
            operands.extend(target.map(|start| Operand::Write(Span { start, len })));
        }
        _ => {}
    }
    if params != 0 || extra != 0 {
        kernel_params::read_pointers(function, params, extra, operands);
    }
}

/// The handle that a call made. The call must have succeeded.
#[inline(always)]
pub fn made(forward: &Forward) -> u64 {
    let mut args = forward.call.args().iter().zip(&forward.words);
    args.find_map(|(arg, word)| match arg {
        Arg::New(_) => Some(word_at(*word, 0)),
        Arg::Adopt(_) => Some(*word),
        _ => None,
    })
    .unwrap_or(0)
}

/// Where the fields of a strided copy are, in words from the start of one side.
struct CopyLayout {
    side: usize,
    memory_type: usize,
    pitch: usize,
    has_depth: bool,
}

const COPY_2D: CopyLayout = CopyLayout { side: 7, memory_type: 2, pitch: 6, has_depth: false };
const COPY_3D: CopyLayout = CopyLayout { side: 11, memory_type: 4, pitch: 9, has_depth: true };

impl CopyLayout {
    /// The source, target and length of the first row. Later rows have gaps between them.
    fn first_row(&self, copy: u64) -> (Option<u64>, Option<u64>, Option<u64>) {
        let start = |side: usize| {
            let field = |index| word_at(copy, side * self.side + index);
            let base = match field(self.memory_type) as u32 {
                1 => field(self.memory_type + 1),
                2 | 4 => field(self.memory_type + 2),
                _ => return None,
            };
            let skipped_rows =
                if self.has_depth { field(2).wrapping_mul(field(self.pitch + 1)) } else { 0 };
            let row = field(1).wrapping_add(skipped_rows);
            Some(base.wrapping_add(field(0)).wrapping_add(row.wrapping_mul(field(self.pitch))))
        };
        let extent = |axis| word_at(copy, 2 * self.side + axis);
        let is_empty = extent(1) == 0 || self.has_depth && extent(2) == 0;
        (start(0), start(1), (!is_empty).then(|| extent(0)))
    }
}
