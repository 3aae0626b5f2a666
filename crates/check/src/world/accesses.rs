//! The unfinished work on one allocation's bytes.

use std::collections::BTreeMap;

use cuexit_calls::{Operand, Region, Source, Span};

use super::Site;
use super::clock::Tick;

/// How many separate ranges, and how many strided regions, one lane keeps apart.
const MAX_RANGES: usize = 1 << 16;
const MAX_STRIDED: usize = 1 << 10;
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

#[derive(Clone)]
pub struct Access {
    pub tick: Tick,
    pub region: Region,
    pub mode: Mode,
    pub site: Site,
}

/// One stream's accesses in one mode. What follows a later one follows the earlier ones too, so only
/// the last access to each byte matters.
pub struct Lane {
    pub latest: Access,
    earlier: Option<Box<Earlier>>,
}

#[derive(Default)]
struct Earlier {
    /// By their starts. They do not overlap.
    ranges: BTreeMap<u64, Access>,
    strided: Vec<Access>,
    /// The bounds of the accesses that there was no room for, and the last of them.
    dropped: Option<(Span, Tick)>,
    len_after_pruning: usize,
}

#[derive(Default)]
pub struct Accesses(Vec<Lane>);

impl Accesses {
    #[inline]
    pub fn lanes(&self) -> &[Lane] {
        &self.0
    }

    #[inline]
    pub fn add(&mut self, new: Access) {
        self.0.retain(|lane| !lane.latest.tick.is_done());
        let is_own = |lane: &&mut Lane| {
            lane.latest.mode == new.mode && lane.latest.tick.shares_stream(&new.tick)
        };
        let Some(lane) = self.0.iter_mut().find(is_own) else {
            return self.0.push(Lane { latest: new, earlier: None });
        };
        let old = std::mem::replace(&mut lane.latest, new);
        // A guess is never part of a race, so its bytes do not matter.
        if old.mode != Mode::Guess && !lane.latest.region.covers(old.region) {
            lane.earlier.get_or_insert_default().add(old);
        }
    }
}

impl Lane {
    /// The last access that shares a byte with `region`, of those that `is_unordered` picks.
    pub fn conflict(
        &self,
        region: Region,
        is_unordered: impl Fn(&Tick) -> bool,
    ) -> Option<&Access> {
        let conflicts =
            |access: &&Access| is_unordered(&access.tick) && access.region.overlaps(region);
        Some(&self.latest).filter(conflicts).or_else(|| {
            let (earlier, bounds) = (self.earlier.as_ref()?, region.bounds());
            let ranges = earlier.ranges.range(..bounds.end()).rev().map(|(_, access)| access);
            let near = ranges.take_while(|access| access.region.bounds().end() > bounds.start);
            near.chain(&earlier.strided).filter(conflicts).max_by_key(|access| access.tick.time)
        })
    }

    /// The last of the accesses that were dropped, if one of them may share a byte with `region`.
    pub fn dropped_near(&self, region: Region) -> Option<&Tick> {
        let (bounds, tick) = self.earlier.as_ref()?.dropped.as_ref()?;
        bounds.overlaps(region.bounds()).then_some(tick)
    }
}

impl Earlier {
    fn add(&mut self, new: Access) {
        if new.region.is_contiguous() {
            self.clear(new.region.bounds());
            self.ranges.insert(new.region.start(), new);
        } else {
            self.strided.retain(|old| !old.tick.is_done() && !new.region.covers(old.region));
            self.strided.push(new);
        }
        if self.ranges.len() > 2 * self.len_after_pruning + 16 {
            self.ranges.retain(|_, access| !access.tick.is_done());
            self.len_after_pruning = self.ranges.len();
        }
        if self.strided.len() > MAX_STRIDED {
            let oldest = self.strided.remove(0);
            self.note_dropped(oldest);
        }
        if self.ranges.len() > MAX_RANGES {
            let all = std::mem::take(&mut self.ranges).into_values();
            all.filter(|access| !access.tick.is_done())
                .for_each(|access| self.note_dropped(access));
            self.len_after_pruning = 0;
        }
    }

    /// Cuts these bytes out of the ranges that have them.
    fn clear(&mut self, cut: Span) {
        while let Some((&start, last)) = self.ranges.range(..cut.end()).next_back()
            && last.region.bounds().overlaps(cut)
            && let Some(old) = self.ranges.remove(&start)
        {
            for (start, end) in [(start, cut.start), (cut.end(), old.region.bounds().end())] {
                if start < end {
                    let region = Span { start, len: end - start }.into();
                    self.ranges.insert(start, Access { region, ..old.clone() });
                }
            }
        }
    }

    fn note_dropped(&mut self, access: Access) {
        let (mut bounds, mut tick) = (access.region.bounds(), access.tick);
        if let Some((before, last)) = self.dropped.take().filter(|(_, last)| !last.is_done()) {
            (bounds, tick.time) = (bounds.hull(before), tick.time.max(last.time));
        }
        self.dropped = Some((bounds, tick));
    }
}
