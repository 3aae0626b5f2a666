//! Turns a call's raw arguments into operands, as its row describes them.

use crate::{Action, Arg, Call, Kind, LEGACY_STREAM, Operand, PER_THREAD_STREAM, Region, Span};

/// How many operands fit in one record of the log. A call with more inputs takes several.
pub const MAX_OPERANDS: usize = 8192;
/// Readers of lists stop here, in case a count is garbage. A call that gets this far is not judged.
pub const MAX_INPUTS: usize = 1 << 22;
const CONTEXT_SYNC_MEMOPS: u64 = 0x80;

/// A call's integer arguments: six from registers, then those from the stack, then zeros.
pub type Words = [u64; 16];

/// What only the shim can do, inside the program.
pub trait Program {
    /// The `index`th eight bytes behind a pointer that the program gave, or 0 if that is null.
    fn word(&self, pointer: u64, index: usize) -> u64;
    /// The same for four bytes.
    fn int(&self, pointer: u64, index: usize) -> u32;
    /// Adds the pointers among a kernel's arguments, which are in `params` or packed in `extra`.
    fn kernel_pointers(&self, kernel: u64, params: u64, extra: u64, operands: &mut Vec<Operand>);
    /// Asks the driver for the allocation that holds an address.
    fn allocation_at(&self, address: u64) -> Option<Span>;
}

/// One call, as a row's reader sees it.
pub struct Reading<'a> {
    pub words: &'a Words,
    pub program: &'a dyn Program,
    pub operands: &'a mut Vec<Operand>,
    /// As the program gave it. It becomes the last operand.
    pub stream: Option<u64>,
}

impl Reading<'_> {
    #[inline]
    pub fn push(&mut self, operand: Operand) {
        self.operands.push(operand);
    }

    /// The `index`th word behind the pointer that is argument `arg`.
    #[inline]
    pub fn field(&self, arg: usize, index: usize) -> u64 {
        self.program.word(self.words[arg], index)
    }
}

impl Call {
    /// Appends what the call is given.
    #[inline(always)]
    pub fn read_inputs(self, words: &Words, program: &impl Program, operands: &mut Vec<Operand>) {
        let row = self.row();
        let mut stream = (row.action == Action::Queue).then_some(0);
        let (mut from, mut to, mut len, mut rows, mut pitch) = (None, None, None, 1, 0);
        for (arg, &word) in row.args.iter().zip(words) {
            match *arg {
                Arg::Use(Kind::Stream) => stream = Some(word),
                Arg::Use(kind) => operands.push(Operand::Handle(kind, word)),
                Arg::Size(unit) => len = Some(word.saturating_mul(unit.into())),
                Arg::Rows => rows = word,
                Arg::Pitch => pitch = word,
                Arg::From => from = Some(word),
                Arg::To => to = Some(word),
                Arg::Number => operands.push(Operand::Number(word as u32)),
                Arg::ContextFlags => {
                    operands.push(Operand::AlwaysWaits(0, word & CONTEXT_SYNC_MEMOPS != 0));
                }
                Arg::Recorded => operands.push(Operand::Records(word)),
                Arg::Awaited => operands.push(Operand::Awaits(word)),
                _ => {}
            }
        }
        match (from, to, len) {
            (None, None, Some(len)) => operands.push(Operand::Bytes(len)),
            (_, _, Some(len @ 1..)) if rows > 0 => {
                let region = |start| Region::from(Span { start, len }).repeated(rows, pitch);
                operands.extend(from.map(|start| Operand::Read(region(start))));
                operands.extend(to.map(|start| Operand::Write(region(start))));
            }
            _ => {}
        }
        if let Some(reader) = row.inputs {
            let mut reading = Reading { words, program, operands, stream };
            reader(&mut reading);
            stream = reading.stream;
        }
        if let Some(given) = stream {
            let default = if self.is_per_thread() { PER_THREAD_STREAM } else { LEGACY_STREAM };
            operands.push(Operand::Handle(Kind::Stream, if given == 0 { default } else { given }));
        }
    }

    /// Appends what the call handed out. It must have succeeded.
    #[inline(always)]
    pub fn read_outputs(self, words: &Words, program: &impl Program, operands: &mut Vec<Operand>) {
        let row = self.row();
        for (arg, &word) in row.args.iter().zip(words) {
            operands.push(match *arg {
                Arg::New(kind) => Operand::New(kind, program.word(word, 0)),
                Arg::Lent(kind) => Operand::Lent(kind, program.word(word, 0)),
                Arg::Adopt(kind) => Operand::New(kind, word),
                Arg::LengthOut if word != 0 => Operand::Bytes(program.word(word, 0)),
                _ => continue,
            });
        }
        if let Some(reader) = row.outputs {
            reader(&mut Reading { words, program, operands, stream: None });
        }
    }
}
