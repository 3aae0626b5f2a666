//! One thread's recent stack walks. A walk depends only on the words that it read, so while those
//! are unchanged it would come out the same, and comparing them is much quicker.

use cuexit_calls::Span;

use super::{Objects, mix};
use crate::x86_64::unwind::{self, Input, Registers};

const SLOTS: usize = 1024;

#[derive(Default)]
pub struct Walk {
    /// The first frame, its stack pointer, the limit, and which code was loaded.
    key: [u64; 4],
    /// The frame pointer that it started with, if that mattered.
    bp: Option<u64>,
    /// Each address that mattered, and its value.
    reads: Vec<(u64, u64)>,
    pub frames: Vec<u64>,
    pub hash: u64,
    /// Whether the log has these frames as a stack with no Python lines.
    pub is_logged: bool,
}

pub struct Walks(Box<[Option<Box<Walk>>]>);

impl Default for Walks {
    fn default() -> Walks {
        Walks((0..SLOTS).map(|_| None).collect())
    }
}

impl Walks {
    /// `stack` must be the calling thread's, and the same each time.
    #[inline(always)]
    pub fn walk(
        &mut self,
        from: Registers,
        stack: Span,
        limit: usize,
        code_epoch: u64,
    ) -> &mut Walk {
        let slot = (mix(from.pc, from.sp) >> 40) as usize % SLOTS;
        let walk = self.0[slot].get_or_insert_default();
        let key = [from.pc, from.sp, limit as u64, code_epoch];
        let change = |&(address, value): &(u64, u64)| {
            // SAFETY: the addresses lie between this very stack pointer and the end of the stack.
            value ^ unsafe { (address as *const u64).read_unaligned() }
        };
        let is_same = walk.key.iter().zip(key).all(|(old, new)| *old == new)
            && walk.bp.is_none_or(|bp| bp == from.bp)
            && walk.reads.iter().fold(0, |changes, read| changes | change(read)) == 0;
        if !is_same {
            walk.redo(key, from, stack, limit);
        }
        walk
    }
}

impl Walk {
    #[inline(never)]
    fn redo(&mut self, key: [u64; 4], from: Registers, stack: Span, limit: usize) {
        (self.key, self.bp, self.is_logged) = (key, None, false);
        self.reads.clear();
        self.frames.clear();
        let note = |input| match input {
            Input::FirstBp => self.bp = Some(from.bp),
            Input::Word { address, value } => self.reads.push((address, value)),
        };
        unwind::walk(from, stack, limit, Objects::Locked, note, |frame| self.frames.push(frame));
        self.hash = self.frames.iter().copied().fold(0, mix);
    }
}
