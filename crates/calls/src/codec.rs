//! Events as 64-bit words. The words come from another process, so decoding trusts none of them.

use crate::event::*;
use crate::{Call, Code, Kind, Operand, Place, Region, Source, Span};

/// Longer text is cut, so that any record fits the log.
const MAX_TEXT_BYTES: usize = 4096;
const MAX_OPERAND_WORDS: u64 = 5;
const MAX_ROW_LEN: u64 = u64::MAX >> 8;
/// Added to the tag of a read or a write that has its rows and layers after it.
const STRIDED: u8 = 0x80;

/// What can be written to the log. The two halves of a call are records by themselves, so that
/// writing them takes no detour through [`Event`].
pub trait Record: Copy {
    /// The first word is `tag | small << 8 | thread << 32`.
    fn encode(&self, put: &mut impl FnMut(u64));

    /// At least as many words as it takes.
    fn most_words(&self) -> u64 {
        let mut words = 0;
        self.encode(&mut |_| words += 1);
        words
    }
}

#[inline(always)]
fn head(tag: u64, small: u64, thread: u32) -> u64 {
    tag | small << 8 | u64::from(thread) << 32
}

impl Record for Enter<'_> {
    #[inline(always)]
    fn encode(&self, put: &mut impl FnMut(u64)) {
        let Enter { thread, call, origin, stack, context, operands } = *self;
        let flags = u64::from(origin.cudart) | u64::from(origin.callback) << 1;
        let context = match context {
            Current::None => 0,
            Current::OfStream => 1,
            Current::Context(value) => value,
        };
        put_all([head(0, u64::from(call.id()) | flags << 16, thread), stack, context], put);
        for operand in operands {
            operand.encode(put);
        }
    }

    #[inline(always)]
    fn most_words(&self) -> u64 {
        3 + MAX_OPERAND_WORDS * self.operands.len() as u64
    }
}

impl Record for Leave<'_> {
    #[inline(always)]
    fn encode(&self, put: &mut impl FnMut(u64)) {
        let Leave { thread, status, outputs, effects } = *self;
        let flags = u64::from(effects.context_born)
            | u64::from(effects.context_died) << 1
            | u64::from(effects.broke_capture) << 2
            | u64::from(effects.injected) << 3;
        put(head(1, u64::from(status.0.min(0xffff)) | flags << 16, thread));
        for operand in outputs {
            operand.encode(put);
        }
    }

    #[inline(always)]
    fn most_words(&self) -> u64 {
        1 + MAX_OPERAND_WORDS * self.outputs.len() as u64
    }
}

impl Record for &Event<'_> {
    fn encode(&self, put: &mut impl FnMut(u64)) {
        match **self {
            Event::Enter(enter) => enter.encode(put),
            Event::Leave(leave) => leave.encode(put),
            Event::Cancelled { thread } => put(head(14, 0, thread)),
            Event::DriverThread { thread } => put(head(15, 0, thread)),
            Event::Start { cuda_parent, simulated } => {
                put(head(2, simulated.into(), cuda_parent.unwrap_or(0)))
            }
            Event::Inputs { thread, operands } => {
                put(head(16, 0, thread));
                operands.iter().for_each(|operand| operand.encode(put));
            }
            Event::CallbackReturned { thread } => put(head(17, 0, thread)),
            Event::Survived { thread } => put(head(18, 0, thread)),
            Event::Alarm { millis } => put(head(19, 0, millis)),
            Event::Panic { thread, stack } => put_all([head(20, 0, thread), stack], put),
            Event::Thread { thread, number, pthread } => {
                put_all([head(3, 0, thread), number.into(), pthread], put)
            }
            Event::Joined { pthread } => put_all([head(4, 0, 0), pthread], put),
            Event::Phase { thread, phase } => put(head(5, phase as u64, thread)),
            Event::Callback { thread, token } => put_all([head(6, 0, thread), token], put),
            Event::SetAside { kind, value } => put_all([head(7, kind.id().into(), 0), value], put),
            Event::Signal { thread, number, handled, stack } => {
                put_all([head(8, number as u64 | u64::from(handled) << 16, thread), stack], put);
            }
            Event::ExitStatus(status) => put(head(12, status.into(), 0)),
            Event::Injected { thread, index, injection } => {
                let word = match injection {
                    Injection::Answer => 0,
                    Injection::Wait => 256,
                    Injection::Signal(number) => number.into(),
                };
                put_all([head(13, index.into(), thread), word], put);
            }
            Event::Object { span, bias, ref path } => {
                put_all([head(10, 0, 0), span.start, span.len, bias], put);
                put_text(path, put);
            }
            Event::Stack { id, ref frames, ref python } => {
                put_all([head(11, frames.len() as u64, 0), id], put);
                frames.iter().for_each(|frame| put(*frame));
                for line in python {
                    put(line.line.into());
                    put_text(&line.file, put);
                    put_text(&line.function, put);
                }
            }
            Event::Notice { notice, ref text } => {
                put(head(9, notice as u64, 0));
                put_text(text, put);
            }
        }
    }
}

impl<'a> Event<'a> {
    #[inline(always)]
    pub(crate) fn decode(words: &[u64], operands: &'a mut Vec<Operand>) -> Option<Event<'a>> {
        let mut words = Words(words);
        let head = words.next()?;
        let (small, thread) = ((head >> 8) as u16 as usize, (head >> 32) as u32);
        let flag = |bit: u32| head >> (24 + bit) & 1 == 1;
        Some(match head as u8 {
            0 => {
                let stack = words.next()?;
                let context = match words.next()? {
                    0 => Current::None,
                    1 => Current::OfStream,
                    value => Current::Context(value),
                };
                let operands = words.operands(operands)?;
                let origin = Origin { cudart: flag(0), callback: flag(1) };
                let call = Call::from_id(small as u16)?;
                Event::Enter(Enter { thread, call, origin, stack, context, operands })
            }
            1 => {
                let effects = Effects {
                    context_born: flag(0),
                    context_died: flag(1),
                    broke_capture: flag(2),
                    injected: flag(3),
                };
                let outputs = words.operands(operands)?;
                Event::Leave(Leave { thread, status: Code(small as u32), outputs, effects })
            }
            2 => {
                Event::Start { cuda_parent: (thread != 0).then_some(thread), simulated: small != 0 }
            }
            3 => Event::Thread { thread, number: words.next()? as u32, pthread: words.next()? },
            4 => Event::Joined { pthread: words.next()? },
            5 => Event::Phase { thread, phase: *Phase::ALL.get(small)? },
            6 => Event::Callback { thread, token: words.next()? },
            7 => Event::SetAside { kind: Kind::from_id(small as u16)?, value: words.next()? },
            8 => Event::Signal {
                thread,
                number: small as i32,
                handled: flag(0),
                stack: words.next()?,
            },
            10 => {
                let span = Span { start: words.next()?, len: words.next()? };
                Event::Object { span, bias: words.next()?, path: words.text()?.into() }
            }
            11 => {
                let (id, frames) = (words.next()?, words.0.split_off(..small)?.to_vec().into());
                let mut python = Vec::new();
                while let Some(line) = words.next() {
                    let (file, function) = (words.text()?, words.text()?);
                    python.push(PythonLine { file, function, line: line as u32 });
                }
                Event::Stack { id, frames, python }
            }
            9 => Event::Notice { notice: *Notice::ALL.get(small)?, text: words.text()? },
            12 => Event::ExitStatus(small as u8),
            13 => {
                let injection = match words.next()? {
                    0 => Injection::Answer,
                    256 => Injection::Wait,
                    number => Injection::Signal(number as u8),
                };
                Event::Injected { thread, index: small as u16, injection }
            }
            14 => Event::Cancelled { thread },
            15 => Event::DriverThread { thread },
            16 => Event::Inputs { thread, operands: words.operands(operands)? },
            17 => Event::CallbackReturned { thread },
            18 => Event::Survived { thread },
            19 => Event::Alarm { millis: thread },
            20 => Event::Panic { thread, stack: words.next()? },
            _ => return None,
        })
    }
}

impl Operand {
    /// The first word is `tag | small << 8`, and the second is the value.
    #[inline(always)]
    fn encode(&self, put: &mut impl FnMut(u64)) {
        let (tag, small, value): (u8, u64, u64) = match *self {
            Operand::Handle(kind, value) => (0, kind.id().into(), value),
            Operand::Read(region) => return put_region(1, region, put),
            Operand::Write(region) => return put_region(2, region, put),
            Operand::Pointer(source, address) => (3, source as u64, address),
            Operand::Bytes(bytes) => (4, 0, bytes),
            Operand::Number(number) => (5, 0, number.into()),
            Operand::Callback(token) => (6, 0, token),
            Operand::New(kind, value) => (7, kind.id().into(), value),
            Operand::Lent(kind, value) => (8, kind.id().into(), value),
            Operand::Place(place) => (9, place as u64, 0),
            Operand::Records(event) => (10, 0, event),
            Operand::RecordsAtStart(event) => (11, 0, event),
            Operand::Awaits(event) => (12, 0, event),
            Operand::Signals => (13, 0, 0),
            Operand::HidesOrder => (14, 0, 0),
            Operand::AlwaysWaits(address, on) => (15, on.into(), address),
            Operand::SharedAs(hash) => (16, 0, hash),
        };
        put_all([u64::from(tag) | small << 8, value], put);
    }

    #[inline(always)]
    fn decode(words: &mut Words<'_>) -> Option<Operand> {
        let (head, value) = (words.next()?, words.next()?);
        let (tag, small) = (head as u8, head >> 8);
        let kind = || Kind::from_id(small as u16);
        let mut region = || {
            let row = Region::from(Span { start: value, len: small });
            if tag & STRIDED == 0 {
                return Some(row);
            }
            let counts = words.next()?;
            Some(
                row.repeated(counts & 0xffff_ffff, words.next()?)
                    .repeated(counts >> 32, words.next()?),
            )
        };
        const SOURCES: [Source; 3] = [Source::LargeStruct, Source::SmallStruct, Source::Argument];
        Some(match tag & !STRIDED {
            0 => Operand::Handle(kind()?, value),
            1 => Operand::Read(region()?),
            2 => Operand::Write(region()?),
            3 => Operand::Pointer(*SOURCES.get(small as usize)?, value),
            4 => Operand::Bytes(value),
            5 => Operand::Number(value as u32),
            6 => Operand::Callback(value),
            7 => Operand::New(kind()?, value),
            8 => Operand::Lent(kind()?, value),
            9 => Operand::Place(*[Place::Device, Place::Host, Place::Managed].get(small as usize)?),
            10 => Operand::Records(value),
            11 => Operand::RecordsAtStart(value),
            12 => Operand::Awaits(value),
            13 => Operand::Signals,
            14 => Operand::HidesOrder,
            15 => Operand::AlwaysWaits(value, small != 0),
            16 => Operand::SharedAs(value),
            _ => return None,
        })
    }
}

#[inline(always)]
fn put_region(tag: u8, region: Region, put: &mut impl FnMut(u64)) {
    let Region { first_row, counts: [rows, layers], steps } = region;
    let tag = if region.is_contiguous() { tag } else { tag | STRIDED };
    put_all([u64::from(tag) | first_row.len.min(MAX_ROW_LEN) << 8, first_row.start], put);
    if !region.is_contiguous() {
        put_all([u64::from(rows) | u64::from(layers) << 32, steps[0], steps[1]], put);
    }
}

#[inline(always)]
fn put_all<const N: usize>(words: [u64; N], put: &mut impl FnMut(u64)) {
    for word in words {
        put(word);
    }
}

fn put_text(text: &str, put: &mut impl FnMut(u64)) {
    let bytes = &text.as_bytes()[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    put(bytes.len() as u64);
    for chunk in bytes.chunks(8) {
        let mut word = [0; 8];
        word[..chunk.len()].copy_from_slice(chunk);
        put(u64::from_le_bytes(word));
    }
}

struct Words<'a>(&'a [u64]);

impl Words<'_> {
    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    #[inline(always)]
    fn operands<'a>(&mut self, operands: &'a mut Vec<Operand>) -> Option<&'a [Operand]> {
        operands.clear();
        while !self.0.is_empty() {
            operands.push(Operand::decode(self)?);
        }
        Some(operands)
    }

    fn text(&mut self) -> Option<String> {
        let len = self.next()? as usize;
        let words = self.0.split_off(..len.div_ceil(8))?;
        String::from_utf8(words.iter().flat_map(|word| word.to_le_bytes()).take(len).collect()).ok()
    }
}
