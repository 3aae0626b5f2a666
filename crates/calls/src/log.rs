//! The event log: rings of words in shared memory, each with one writer, and one reader for all.
//!
//! A writer fills a record and then moves its ring's head, so a crash never leaves half a record.
//! Each record carries a turn. A writer takes a new turn only if another has taken one since its
//! own, so a lone thread shares no cache line, and sorting by turn keeps the order in which threads
//! saw each other. A record also has a checksum, since the program can write to this memory too.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, compiler_fence};

pub use crate::codec::Record;
use crate::{Event, Operand};

const RINGS: usize = 128;
/// Words in a ring. The longest record fits.
const CAPACITY: u64 = 1 << 16;

// Each control word has its own cache lines.
/// The reader clears it to give up.
const GUARD: usize = 0;
const RINGS_IN_USE: usize = 1;
const TURN: usize = 16;
const DRAIN: usize = 32;
const HEADS_AND_TAILS: usize = 64;
const DATA: usize = 8192;

const INTACT: u64 = u64::from_le_bytes(*b"cuexit\0\x02");
/// A header is `turn << 32 | checksum | length`.
const CHECKSUM_MASK: u64 = 0xffff << 16;
const LEN_MASK: u64 = 0xffff;
/// The reader frees space in steps, to leave the writer's cache lines alone.
const RELEASE_STEP: u64 = 4096;

pub type Memory = [AtomicU64; DATA + RINGS * CAPACITY as usize];

#[derive(Clone, Copy)]
struct Ring<'a> {
    head: &'a AtomicU64,
    tail: &'a AtomicU64,
    words: &'a [AtomicU64; CAPACITY as usize],
}

impl<'a> Ring<'a> {
    #[inline(always)]
    fn new(memory: &'a Memory, index: usize) -> Ring<'a> {
        let control = &memory[HEADS_AND_TAILS + 32 * index..];
        Ring { head: &control[0], tail: &control[16], words: &memory[DATA..].as_chunks().0[index] }
    }

    #[inline(always)]
    fn word(self, position: u64) -> &'a AtomicU64 {
        &self.words[(position % CAPACITY) as usize]
    }
}

#[inline(always)]
fn add_to_sum(sum: u64, value: u64) -> u64 {
    sum.rotate_left(7) ^ value
}

#[inline(always)]
fn header(turn: u32, len: u64, sum: u64) -> u64 {
    let unchecked = u64::from(turn) << 32 | len;
    unchecked | add_to_sum(sum, unchecked).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32 & CHECKSUM_MASK
}

/// Makes zeroed memory an empty log.
pub fn prepare(memory: &Memory) {
    // Above a new writer's, so that its first record takes a turn.
    memory[TURN].store(1, Relaxed);
    memory[GUARD].store(INTACT, Release);
}

fn is_intact(memory: &Memory) -> bool {
    memory[GUARD].load(Relaxed) == INTACT
}

/// Whether a record must come after what other threads logged before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    AfterOthers,
    /// It only has to follow its own ring's last record, which saves taking a turn.
    AfterOwn,
}

/// A signal handler interrupted this writer, and must use another.
#[derive(Debug)]
pub struct Interrupted;

/// The writing end of one ring, for one thread at a time. Its fields are atomic for the sake of
/// that thread's signal handlers.
pub struct Writer<'a> {
    memory: &'a Memory,
    ring: Ring<'a>,
    head: AtomicU64,
    /// How far there was room when the tail was last read.
    limit: AtomicU64,
    turn: AtomicU32,
    writing: AtomicBool,
}

impl<'a> Writer<'a> {
    /// None once every ring has a writer.
    pub fn claim(memory: &'a Memory) -> Option<Writer<'a>> {
        let next = |count| (count < RINGS as u64).then(|| count + 1);
        let index = memory[RINGS_IN_USE].try_update(AcqRel, Acquire, next).ok()?;
        let (head, limit, turn, writing) = Default::default();
        Some(Writer { memory, ring: Ring::new(memory, index as usize), head, limit, turn, writing })
    }

    /// Appends a record. While the ring is full it calls `wait`, and drops the record if that says
    /// false.
    #[inline(always)]
    pub fn write(
        &self,
        record: impl Record,
        order: Order,
        mut wait: impl FnMut() -> bool,
    ) -> Result<(), Interrupted> {
        if self.writing.load(Relaxed) {
            return Err(Interrupted);
        }
        self.writing.store(true, Relaxed);
        compiler_fence(AcqRel);
        let (ring, start) = (self.ring, self.head.load(Relaxed));
        let last_end = start + 1 + record.most_words();
        if last_end <= self.limit.load(Relaxed) || self.wait_for_room(last_end, &mut wait) {
            let (mut position, mut sum) = (start, 0);
            record.encode(&mut |value| {
                (position, sum) = (position + 1, add_to_sum(sum, value));
                ring.word(position).store(value, Relaxed);
            });
            let (len, mut turn) = (position + 1 - start, self.turn.load(Relaxed));
            if order == Order::AfterOthers && self.memory[TURN].load(Acquire) as u32 != turn {
                turn = (self.memory[TURN].fetch_add(1, AcqRel) as u32).wrapping_add(1);
                self.turn.store(turn, Relaxed);
            }
            ring.word(start).store(header(turn, len, sum), Relaxed);
            self.head.store(start + len, Relaxed);
            ring.head.store(start + len, Release);
        }
        compiler_fence(AcqRel);
        self.writing.store(false, Relaxed);
        Ok(())
    }

    #[cold]
    fn wait_for_room(&self, end: u64, wait: &mut dyn FnMut() -> bool) -> bool {
        loop {
            let limit = self.ring.tail.load(Acquire).saturating_add(CAPACITY);
            if end <= limit {
                self.limit.store(limit, Relaxed);
                return true;
            }
            if !is_intact(self.memory) || !wait() {
                return false;
            }
        }
    }

    /// A word that will be written soon. The reader's core may still hold its cache line.
    #[inline(always)]
    pub fn ahead(&self, words: u64) -> &AtomicU64 {
        self.ring.word(self.head.load(Relaxed) + words)
    }
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    position: u64,
    /// The head as it was first read in this pass, and as it was read again.
    early_head: u64,
    head: u64,
    /// The head in the pass before.
    old_head: u64,
}

#[derive(Default)]
pub struct Reader {
    cursors: Vec<Cursor>,
    words: Vec<u64>,
    operands: Vec<Operand>,
    damaged: bool,
}

impl Reader {
    /// Hands over the records that are there, in order, and none after damage. Returns whether there
    /// were any.
    ///
    /// What a record of an earlier turn follows was in its ring before the turn was read. What a
    /// record of the last turn follows may be newer, so the heads are read once more for its sake.
    pub fn drain(&mut self, memory: &Memory, mut sink: impl FnMut(&Event<'_>)) -> bool {
        let last_turn = memory[TURN].load(Acquire) as u32;
        let in_use = (memory[RINGS_IN_USE].load(Acquire) as usize).min(RINGS);
        self.cursors.resize(in_use.max(self.cursors.len()), Cursor::default());
        for (index, cursor) in self.cursors.iter_mut().enumerate() {
            cursor.early_head = Ring::new(memory, index).head.load(Acquire);
        }
        for (index, cursor) in self.cursors.iter_mut().enumerate() {
            (cursor.old_head, cursor.head) =
                (cursor.head, Ring::new(memory, index).head.load(Acquire));
            self.damaged |= cursor.head.wrapping_sub(cursor.position) > CAPACITY;
        }

        let mut waiting: Vec<_> = (0..self.cursors.len())
            .filter_map(|index| Some((self.next_age(memory, index, last_turn)?, index)))
            .collect();
        let any = !waiting.is_empty() && !self.damaged;
        while let Some(oldest) = (0..waiting.len()).max_by_key(|slot| waiting[*slot].0)
            && !self.damaged
        {
            let (age, index) = waiting[oldest];
            let mut next = Some(age);
            while next == Some(age) && !self.damaged {
                self.read_record(Ring::new(memory, index), index, &mut sink);
                next = self.next_age(memory, index, last_turn);
            }
            match next {
                Some(age) => waiting[oldest].0 = age,
                None => {
                    Ring::new(memory, index).tail.store(self.cursors[index].position, Release);
                    waiting.swap_remove(oldest);
                }
            }
        }
        self.damaged |= !is_intact(memory);
        if self.damaged {
            memory[GUARD].store(0, Relaxed);
        }
        any
    }

    /// How many turns ago a ring's next record was written, if it may be read in this pass.
    #[inline(always)]
    fn next_age(&mut self, memory: &Memory, index: usize, last_turn: u32) -> Option<i32> {
        let Cursor { position, early_head, head, old_head } = self.cursors[index];
        if position >= head {
            return None;
        }
        let turn = (Ring::new(memory, index).word(position).load(Relaxed) >> 32) as u32;
        let age = last_turn.wrapping_sub(turn) as i32;
        // A record that was there before the turn was read cannot have a later one.
        self.damaged |= age < 0 && position < old_head;
        (age > 0 || age == 0 && position < early_head).then_some(age)
    }

    #[inline(always)]
    fn read_record(&mut self, ring: Ring<'_>, index: usize, sink: &mut impl FnMut(&Event<'_>)) {
        let start = self.cursors[index].position;
        let found = ring.word(start).load(Relaxed);
        let len = found & LEN_MASK;
        self.words.clear();
        self.words.extend((1..len as usize).map(|i| ring.word(start + i as u64).load(Relaxed)));
        let sum = self.words.iter().copied().fold(0, add_to_sum);
        let is_whole = found == header((found >> 32) as u32, len, sum);
        match Event::decode(&self.words, &mut self.operands) {
            Some(ref event) if is_whole => sink(event),
            _ => self.damaged = true,
        }
        self.cursors[index].position += len;
        if start / RELEASE_STEP != (start + len) / RELEASE_STEP {
            ring.tail.store(start + len, Release);
        }
    }

    /// Whether something other than the shim has written to the log.
    pub fn is_damaged(&self) -> bool {
        self.damaged
    }
}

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
