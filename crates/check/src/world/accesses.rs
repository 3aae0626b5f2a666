//! The unfinished work on one allocation's bytes.

use cuexit_calls::{Operand, Region, Source, Span};

use super::Site;
use super::clock::Tick;

/// Unfinished accesses remembered for each allocation.
const MAX_ACCESSES: usize = 32;
/// A word whose low half is smaller than this may be a count, beside padding that once held an address.
const LEAST_LOW_HALF: u32 = 1 << 26;

/// From the least sure to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// A kernel was given a word that may only look like this address.
    Guess,
    /// A kernel was given this address. Which bytes it touches, and how, is unknown.
    Kernel,
    Read,
    Write,
}

impl Mode {
    /// How an operand touches the allocation that starts at `base`.
    #[inline]
    pub fn of(operand: &Operand, base: u64) -> Option<(Mode, Region)> {
        match *operand {
            Operand::Pointer(source, start) => {
                let is_address = match source {
                    Source::Argument => true,
                    Source::SmallStruct => start == base || start as u32 >= LEAST_LOW_HALF,
                    Source::LargeStruct => false,
                };
                Some((
                    if is_address { Mode::Kernel } else { Mode::Guess },
                    Span { start, len: 1 }.into(),
                ))
            }
            Operand::Read(region) => Some((Mode::Read, region)),
            Operand::Write(region) => Some((Mode::Write, region)),
            _ => None,
        }
    }
}

pub struct Access {
    pub tick: Tick,
    pub region: Region,
    pub mode: Mode,
    pub site: Site,
}

/// Oldest first.
#[derive(Default)]
pub struct Accesses(pub Vec<Access>);

impl Accesses {
    #[inline]
    pub fn add(&mut self, new: Access) {
        let is_replaced = |old: &Access| {
            old.tick.shares_stream(&new.tick)
                && old.mode <= new.mode
                && new.region.covers(old.region)
        };
        self.0.retain(|old| !is_replaced(old) && !old.tick.is_done());
        if self.0.len() >= MAX_ACCESSES {
            self.make_room(&new.tick);
        }
        self.0.push(new);
    }

    /// Forgets a guess, or joins two neighbouring accesses of this stream, or else forgets its oldest.
    /// A joined access counts as done with its older half, so that it shows no race that is not one.
    fn make_room(&mut self, stream: &Tick) {
        let all = &mut self.0;
        if let Some(guess) = all.iter().position(|access| access.mode == Mode::Guess) {
            return drop(all.remove(guess));
        }
        let mut own =
            all.iter().enumerate().filter(|(_, access)| access.tick.shares_stream(stream));
        let Some((oldest, first)) = own.next() else { return drop(all.remove(0)) };
        let span = first.region.bounds();
        let can_join = |next: &Access| {
            let touches =
                next.region.start() <= span.end() && span.start <= next.region.bounds().end();
            let are_plain = first.region.is_contiguous() && next.region.is_contiguous();
            next.mode == first.mode && next.mode >= Mode::Read && are_plain && touches
        };
        match own.find(|(_, next)| can_join(next)) {
            Some((index, next)) => {
                let (start, end) = (
                    span.start.min(next.region.start()),
                    span.end().max(next.region.bounds().end()),
                );
                all[oldest].region = Span { start, len: end - start }.into();
                all.remove(index);
            }
            None => _ = all.remove(oldest),
        }
    }
}
