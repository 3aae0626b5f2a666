//! Events as 64-bit words. The words come from another process, so decoding trusts none of them.

use crate::event::*;
use crate::{Call, Code, Kind};

/// Longer text is cut, so that any record fits the log.
const MAX_TEXT_BYTES: usize = 4096;
const MAX_SPAN_LEN: u64 = u64::MAX >> 8;

impl<'a> Event<'a> {
    /// The first word is `tag | small << 8 | thread << 32`.
    #[inline(always)]
    pub(crate) fn encode(&self, put: &mut impl FnMut(u64)) {
        let head = |tag: u64, small: u64, thread: u32| tag | small << 8 | u64::from(thread) << 32;
        match *self {
            Event::Enter(Enter { thread, call, origin, stack, context, operands }) => {
                let flags = u64::from(origin.cudart) | u64::from(origin.callback) << 1;
                put_all([head(0, call as u64 | flags << 16, thread), stack, context], put);
                for operand in operands {
                    put_all(operand.encode(), put);
                }
            }
            Event::Leave(Leave { thread, code, made, effects }) => {
                let flags = u64::from(effects.context_born)
                    | u64::from(effects.context_died) << 1
                    | u64::from(effects.broke_capture) << 2;
                put_all([head(1, u64::from(code.0.min(0xffff)) | flags << 16, thread), made], put);
            }
            Event::Start { cuda_parent } => put(head(2, 0, cuda_parent.unwrap_or(0))),
            Event::Thread { thread, number, pthread } => {
                put_all([head(3, 0, thread), number.into(), pthread], put)
            }
            Event::Joined { pthread } => put_all([head(4, 0, 0), pthread], put),
            Event::Phase { thread, phase } => put(head(5, phase as u64, thread)),
            Event::Callback { token } => put_all([head(6, 0, 0), token], put),
            Event::SetAside { kind, value } => put_all([head(7, kind as u64, 0), value], put),
            Event::Signal { thread, number, stack } => {
                put_all([head(8, number as u64, thread), stack], put);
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

    pub(crate) fn decode(words: &[u64], operands: &'a mut Vec<Operand>) -> Option<Event<'a>> {
        let mut words = Words(words);
        let head = words.next()?;
        let (small, thread) = ((head >> 8) as u16 as usize, (head >> 32) as u32);
        let flag = |bit: u32| head >> (24 + bit) & 1 == 1;
        Some(match head as u8 {
            0 => {
                let (stack, context) = (words.next()?, words.next()?);
                operands.clear();
                for pair in words.0.as_chunks().0 {
                    operands.push(Operand::decode(*pair)?);
                }
                let origin = Origin { cudart: flag(0), callback: flag(1) };
                let call = Call::from_index(small)?;
                Event::Enter(Enter { thread, call, origin, stack, context, operands })
            }
            1 => {
                let effects = Effects {
                    context_born: flag(0),
                    context_died: flag(1),
                    broke_capture: flag(2),
                };
                Event::Leave(Leave {
                    thread,
                    code: Code(small as u32),
                    made: words.next()?,
                    effects,
                })
            }
            2 => Event::Start { cuda_parent: (thread != 0).then_some(thread) },
            3 => Event::Thread { thread, number: words.next()? as u32, pthread: words.next()? },
            4 => Event::Joined { pthread: words.next()? },
            5 => Event::Phase { thread, phase: *Phase::ALL.get(small)? },
            6 => Event::Callback { token: words.next()? },
            7 => Event::SetAside { kind: *Kind::ALL.get(small)?, value: words.next()? },
            8 => Event::Signal { thread, number: small as i32, stack: words.next()? },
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
            _ => return None,
        })
    }
}

impl Operand {
    #[inline(always)]
    fn encode(self) -> [u64; 2] {
        match self {
            Operand::Handle(kind, value) => [(kind as u64) << 8, value],
            Operand::Read(span) => [1 | span.len.min(MAX_SPAN_LEN) << 8, span.start],
            Operand::Write(span) => [2 | span.len.min(MAX_SPAN_LEN) << 8, span.start],
            Operand::Pointer(address) => [3, address],
            Operand::Bytes(bytes) => [4, bytes],
            Operand::Number(number) => [5, number.into()],
            Operand::Callback(token) => [6, token],
        }
    }

    fn decode([head, value]: [u64; 2]) -> Option<Operand> {
        Some(match head as u8 {
            0 => Operand::Handle(*Kind::ALL.get((head >> 8) as usize)?, value),
            1 => Operand::Read(Span { start: value, len: head >> 8 }),
            2 => Operand::Write(Span { start: value, len: head >> 8 }),
            3 => Operand::Pointer(value),
            4 => Operand::Bytes(value),
            5 => Operand::Number(value as u32),
            6 => Operand::Callback(value),
            _ => return None,
        })
    }
}

#[inline(always)]
fn put_all<const N: usize>(words: [u64; N], put: &mut impl FnMut(u64)) {
    words.into_iter().for_each(put);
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
    fn next(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    fn text(&mut self) -> Option<String> {
        let len = self.next()? as usize;
        let words = self.0.split_off(..len.div_ceil(8))?;
        String::from_utf8(words.iter().flat_map(|word| word.to_le_bytes()).take(len).collect()).ok()
    }
}
