//! The event log: a ring of words in shared memory, with many writers and one reader.
//!
//! A writer reserves words by advancing `HEAD`, fills them, and stores the record's header last.
//! The header is stamped with its own position, so the reader can tell a finished record from old
//! data without clearing anything, and can find the next record after one that was torn. It also
//! holds a checksum, since the program can write to this memory too.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::{Event, Operand};

// Each control word has its own cache lines.
const HEAD: usize = 0;
const TAIL: usize = 16;
/// Beside `HEAD`, so that what overwrites one overwrites both. The reader clears it to give up.
const GUARD: usize = HEAD + 1;
const INTACT: u64 = u64::from_le_bytes(*b"cuexit\0\x01");
const DRAIN: usize = 32;
const DATA: usize = 512;
const CAPACITY: u64 = 1 << 18;
/// A header is `stamp | checksum | length`.
const STAMP_MASK: u64 = u64::MAX << 32;
const CHECKSUM_MASK: u64 = 0xffff << 16;
const LEN_MASK: u64 = 0xffff;
const MIX: u64 = 0x9e37_79b9_7f4a_7c15;
/// The reader frees space in steps, to keep the writers' copy of `TAIL` in their caches.
const RELEASE_STEP: u64 = 4096;

pub type Memory = [AtomicU64; DATA + CAPACITY as usize];

/// How the lab has a process finish its GPU work before it is killed.
pub struct Drain<'a>(pub &'a Memory);

impl Drain<'_> {
    pub fn request(&self) {
        self.0[DRAIN].fetch_or(1, Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0[DRAIN].load(Relaxed) & 1 != 0
    }

    pub fn finish(&self) {
        self.0[DRAIN].fetch_or(2, Relaxed);
    }

    pub fn is_finished(&self) -> bool {
        self.0[DRAIN].load(Relaxed) & 2 != 0
    }
}

fn word(memory: &Memory, position: u64) -> &AtomicU64 {
    &memory[DATA + (position % CAPACITY) as usize]
}

fn stamp(position: u64) -> u64 {
    position.wrapping_add(1).wrapping_mul(MIX) & STAMP_MASK
}

fn add_to_sum(sum: u64, value: u64) -> u64 {
    sum.rotate_left(7) ^ value
}

fn checksum(sum: u64) -> u64 {
    sum.wrapping_mul(MIX) >> 32 & CHECKSUM_MASK
}

/// Makes zeroed memory an empty log.
pub fn prepare(memory: &Memory) {
    memory[GUARD].store(INTACT, Release);
}

fn is_intact(memory: &Memory) -> bool {
    memory[GUARD].load(Relaxed) == INTACT
}

/// Appends an event. While the log is full it calls `wait`, and drops the event if that says false.
#[inline(always)]
pub fn write(memory: &Memory, event: &Event<'_>, mut wait: impl FnMut() -> bool) {
    let mut len = 1;
    event.encode(&mut |_| len += 1);
    let start = memory[HEAD].fetch_add(len, Relaxed);
    while start.wrapping_add(len).wrapping_sub(memory[TAIL].load(Acquire)) > CAPACITY {
        if !is_intact(memory) || !wait() {
            return;
        }
    }
    let (mut position, mut sum) = (start, len);
    event.encode(&mut |value| {
        (position, sum) = (position.wrapping_add(1), add_to_sum(sum, value));
        word(memory, position).store(value, Relaxed);
    });
    word(memory, start).store(stamp(start) | checksum(sum) | len, Release);
}

#[derive(Default)]
pub struct Reader {
    position: u64,
    words: Vec<u64>,
    operands: Vec<Operand>,
    damaged: bool,
}

impl Reader {
    /// Hands over the finished records, one lap's worth at most, and none after damage. Returns
    /// whether there were any.
    pub fn drain(&mut self, memory: &Memory, mut sink: impl FnMut(&Event<'_>)) -> bool {
        let start = self.position;
        let mut released = start;
        while let Some(len) = record_len(memory, self.position)
            && self.position - start < CAPACITY
            && !self.damaged
        {
            self.words.clear();
            self.words.extend((1..len).map(|i| word(memory, self.position + i).load(Relaxed)));
            let is_whole = word(memory, self.position).load(Relaxed) & CHECKSUM_MASK
                == checksum(self.words.iter().copied().fold(len, add_to_sum));
            match Event::decode(&self.words, &mut self.operands).filter(|_| is_whole) {
                Some(event) => sink(&event),
                None => self.damaged = true,
            }
            self.position += len;
            if self.position - released >= RELEASE_STEP {
                released = self.position;
                memory[TAIL].store(released, Release);
            }
        }
        if self.position != released {
            memory[TAIL].store(self.position, Release);
        }
        self.damaged |= !is_intact(memory);
        if self.damaged {
            memory[GUARD].store(0, Relaxed);
        }
        self.position != start
    }

    /// Whether space was reserved that has not been read.
    pub fn is_behind(&self, memory: &Memory) -> bool {
        memory[HEAD].load(Relaxed) != self.position
    }

    /// Steps over a record whose writer will never finish it. Returns whether a later one exists.
    pub fn skip_torn(&mut self, memory: &Memory) -> bool {
        let reserved = memory[HEAD].load(Relaxed).wrapping_sub(self.position);
        // Writers that wait for space have reserved past the end, but by a record each at most.
        self.damaged |= reserved > 2 * CAPACITY;
        let next = (self.position..self.position + reserved.min(CAPACITY))
            .find(|position| record_len(memory, *position).is_some());
        let skipped = next.map_or(reserved, |next| next - self.position);
        self.damaged |= skipped > LEN_MASK;
        self.position = next.unwrap_or(self.position);
        memory[TAIL].store(self.position, Release);
        next.is_some() && !self.damaged
    }

    /// Whether something other than the shim has written to the log.
    pub fn is_damaged(&self) -> bool {
        self.damaged
    }
}

fn record_len(memory: &Memory, position: u64) -> Option<u64> {
    let header = word(memory, position).load(Acquire);
    (header & STAMP_MASK == stamp(position) && header & LEN_MASK != 0).then_some(header & LEN_MASK)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::*;

    fn memory() -> Box<Memory> {
        let words: Box<[_]> = (0..DATA + CAPACITY as usize).map(|_| AtomicU64::new(0)).collect();
        let memory: Box<Memory> = words.try_into().unwrap();
        prepare(&memory);
        memory
    }

    fn tokens(reader: &mut Reader, memory: &Memory) -> Vec<u64> {
        let mut tokens = Vec::new();
        reader.drain(memory, |event| match event {
            Event::Callback { token } => tokens.push(*token),
            other => panic!("{other:?}"),
        });
        tokens
    }

    #[test]
    fn every_event_comes_back_as_written() {
        let span = Span { start: 1 << 45, len: 80 << 30 };
        let operands = [
            Operand::Handle(Kind::GraphExec, u64::MAX),
            Operand::Read(span),
            Operand::Write(span),
            Operand::Pointer(7),
            Operand::Bytes(8),
            Operand::Number(9),
            Operand::Callback(10),
        ];
        let (thread, call) = (u32::MAX, *Call::ALL.last().unwrap());
        let origin = Origin { cudart: false, callback: true };
        let effects = Effects { context_born: true, context_died: false, broke_capture: true };
        let python = vec![PythonLine { file: "é.py".into(), function: "main".into(), line: 3 }];
        let events = [
            Event::Enter(Enter { thread, call, origin, stack: 1, context: 2, operands: &operands }),
            Event::Leave(Leave { thread, code: Code::UNKNOWN, made: 5, effects }),
            Event::Start { cuda_parent: Some(4) },
            Event::Thread { thread, number: 2, pthread: 6 },
            Event::Joined { pthread: 6 },
            Event::Phase { thread, phase: Phase::DriverGone },
            Event::SetAside { kind: Kind::Stream, value: 3 },
            Event::Signal { thread, number: 11, stack: 1 },
            Event::ExitStatus(255),
            Event::Injected { thread, index: 63, injection: Injection::Signal(2) },
            Event::Object { span, bias: 1, path: "/lib/a.so".into() },
            Event::Stack { id: 1, frames: vec![1, 2].into(), python },
            Event::Notice { notice: Notice::Name, text: String::new() },
        ];
        let memory = memory();
        events.iter().for_each(|event| write(&memory, event, || false));
        let mut expected = events.iter();
        Reader::default().drain(&memory, |event| assert_eq!(Some(event), expected.next()));
        assert_eq!(expected.next(), None);
    }

    #[test]
    fn racing_writers_lose_nothing_over_many_laps() {
        const EACH: u64 = 200_000;
        let (memory, mut reader) = (memory(), Reader::default());
        let mut next = [0; 3];
        std::thread::scope(|scope| {
            for writer in 0..3 {
                let memory = &memory;
                scope.spawn(move || {
                    for count in 0..EACH {
                        write(memory, &Event::Callback { token: count * 3 + writer }, || {
                            std::thread::yield_now();
                            true
                        });
                    }
                });
            }
            while next != [EACH; 3] {
                for token in tokens(&mut reader, &memory) {
                    assert_eq!(token / 3, next[token as usize % 3]);
                    next[token as usize % 3] += 1;
                }
            }
        });
    }

    #[test]
    fn a_torn_record_is_stepped_over() {
        let (memory, mut reader) = (memory(), Reader::default());
        write(&memory, &Event::Callback { token: 1 }, || false);
        memory[HEAD].fetch_add(5, Relaxed);
        write(&memory, &Event::Callback { token: 2 }, || false);
        assert_eq!(tokens(&mut reader, &memory), [1]);
        assert!(reader.skip_torn(&memory));
        assert_eq!(tokens(&mut reader, &memory), [2]);
        assert!(!reader.is_behind(&memory) && !reader.is_damaged());
    }

    #[test]
    fn a_changed_record_that_still_decodes_is_reported() {
        let (memory, mut reader) = (memory(), Reader::default());
        write(&memory, &Event::Callback { token: 1 }, || false);
        word(&memory, 2).store(2, Relaxed);
        assert!(tokens(&mut reader, &memory).is_empty() && reader.is_damaged());
    }

    #[test]
    fn a_scribbled_log_is_reported() {
        let (memory, mut reader) = (memory(), Reader::default());
        memory.iter().for_each(|word| word.store(0xabab_abab_abab_abab, Relaxed));
        assert!(tokens(&mut reader, &memory).is_empty());
        assert!(!reader.skip_torn(&memory));
        assert!(reader.is_damaged());
    }
}
