//! Hands out the addresses of memory.
//!
//! Like the real driver, it can give a freed address out again at once. That hides a stale use, so
//! for a program under test it goes on through the address space instead, and starts over at the end.

use std::collections::BTreeMap;
use std::ops::Range;

/// As on a GPU, the low half of an address seldom looks like a small number.
pub const DEVICE: Range<u64> = 0x2000_4000_0000..0x5000_0000_0000;
/// For pinned and managed memory. Linux maps nothing here unless it is asked to.
const HOST: Range<u64> = DEVICE.end..0x5500_0000_0000;
const ALIGNMENT: u64 = 512;

pub struct Addresses {
    is_fresh: bool,
    next: u64,
    next_on_host: u64,
    /// The end of each span that is in use, by its start.
    taken: BTreeMap<u64, u64>,
    /// Addresses to give out again, by the power of two that they span.
    free: BTreeMap<u64, Vec<u64>>,
}

fn span_for(len: u64) -> Option<u64> {
    len.max(ALIGNMENT).checked_next_power_of_two().filter(|span| *span < DEVICE.end)
}

impl Addresses {
    pub fn new(is_fresh: bool) -> Addresses {
        let (taken, free) = Default::default();
        Addresses { is_fresh, next: DEVICE.start, next_on_host: HOST.start, taken, free }
    }

    pub fn reuses(&self) -> bool {
        !self.is_fresh
    }

    pub fn take(&mut self, len: u64) -> Option<u64> {
        let span = span_for(len)?;
        if let Some(address) = self.free.get_mut(&span).and_then(Vec::pop) {
            return Some(address);
        }
        let gap = self.gap_from(self.next, span).or_else(|| self.gap_from(DEVICE.start, span))?;
        // With room between them, the end of one allocation is never the start of the next.
        self.next = gap + span + u64::from(self.is_fresh);
        self.taken.insert(gap, gap + span);
        Some(gap)
    }

    fn gap_from(&self, mut start: u64, span: u64) -> Option<u64> {
        loop {
            start = start.next_multiple_of(span);
            let end = Some(start + span).filter(|end| *end <= DEVICE.end)?;
            match self.taken.range(..end).next_back() {
                Some((_, &in_the_way)) if in_the_way > start => start = in_the_way,
                _ => return Some(start),
            }
        }
    }

    pub fn give_back(&mut self, address: u64) {
        if self.is_fresh {
            self.taken.remove(&address);
        } else if let Some(end) = self.taken.get(&address) {
            self.free.entry(end - address).or_default().push(address);
        }
    }

    /// Where to ask the host for pages, or 0 for anywhere. It picks another place if this is taken.
    pub fn host_hint(&mut self, len: u64) -> u64 {
        const PAGE: u64 = 4096;
        let len = len.min(HOST.end - HOST.start).next_multiple_of(PAGE);
        let start =
            if self.next_on_host + len <= HOST.end { self.next_on_host } else { HOST.start };
        self.next_on_host = start + len;
        if self.is_fresh { start } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fresh_addresses_come_again_only_when_the_space_is_used_up() {
        const TIB: u64 = 1 << 40;
        let mut addresses = Addresses::new(true);
        let kept = addresses.take(TIB).unwrap();
        let mut cycle = || addresses.take(TIB).inspect(|it| addresses.give_back(*it)).unwrap();
        let round: Vec<_> = (0..23).map(|_| cycle()).collect();
        assert!(round.is_sorted_by(|a, b| a < b) && round[0] > kept);
        assert!((kept + TIB..round[0]).contains(&cycle()));
    }
}
