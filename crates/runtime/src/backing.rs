//! The arena's memory: one range of addresses, into which chunks are mapped as it grows.
//!
//! Blocks coalesce across chunks, so the arena wastes little, and a chunk that is wholly idle can
//! go back to the driver whatever lies around it.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::arena::Backend;
use crate::driver::{Driver, MemoryProperties, OUT_OF_MEMORY};
use crate::queue::Queue;
use crate::{Error, Result};

/// A small block pins its whole chunk, so chunks are kept this small.
const MAX_CHUNK: u64 = 32 << 20;
/// Addresses are free, and trimming leaves holes that a large buffer may not fit.
const ADDRESSES_PER_BYTE: u64 = 4;
const ON_DEVICE: i32 = 1;

#[derive(Default)]
pub struct Backing {
    addresses: Range<u64>,
    granularity: u64,
    device_bytes: u64,
    /// The end of each chunk, by its start.
    chunks: BTreeMap<u64, u64>,
    pub reserved: u64,
}

/// A backing, with the driver entered and the context current.
pub struct Attached<'a> {
    pub driver: &'a Driver<'a>,
    pub device: i32,
    pub backing: &'a mut Backing,
}

impl Attached<'_> {
    fn properties(&self) -> MemoryProperties {
        MemoryProperties {
            kind: 1,
            handle_types: 0,
            location: [ON_DEVICE, self.device],
            reserved: [0; 2],
        }
    }

    fn reserve_addresses(&mut self) -> Result<()> {
        let (properties, Attached { driver, device, backing }) = (self.properties(), self);
        let mut start = 0;
        // SAFETY: these take only references and numbers.
        unsafe {
            driver.cuMemGetAllocationGranularity(&mut backing.granularity, &properties, 0)?;
            driver.cuDeviceTotalMem_v2(&mut backing.device_bytes, *device)?;
            let len =
                (backing.device_bytes * ADDRESSES_PER_BYTE).next_multiple_of(backing.granularity);
            driver.cuMemAddressReserve(&mut start, len, 0, 0, 0)?;
            backing.addresses = start..start + len;
        }
        Ok(())
    }

    fn map(&mut self, range: Range<u64>) -> Result<()> {
        const READ_WRITE: i32 = 3;
        let step = MAX_CHUNK.next_multiple_of(self.backing.granularity);
        for start in range.clone().step_by(step as usize) {
            let (len, mut memory) = (step.min(range.end - start), 0);
            // SAFETY: the addresses are ours and unmapped. A mapping keeps its memory alive.
            unsafe {
                self.driver.cuMemCreate(&mut memory, len, &self.properties(), 0)?;
                let mapped = self.driver.cuMemMap(start, len, 0, memory, 0).inspect(|()| {
                    self.backing.chunks.insert(start, start + len);
                    self.backing.reserved += len;
                });
                self.driver.cuMemRelease(memory).and(mapped)?;
            }
        }
        // SAFETY: the range was mapped just now.
        unsafe {
            self.driver.cuMemSetAccess(
                range.start,
                range.end - range.start,
                &[ON_DEVICE, self.device, READ_WRITE],
                1,
            )
        }
    }

    /// Unmaps the chunks that lie wholly in this idle range, and returns the span that they covered.
    fn unmap_within(&mut self, range: Range<u64>) -> Result<Range<u64>> {
        let chunks = self.backing.chunks.range(range.clone()).filter(|(_, end)| **end <= range.end);
        let mut unmapped = range.end..range.end;
        for (start, end) in chunks.map(|(start, end)| (*start, *end)).collect::<Vec<_>>() {
            // SAFETY: a whole mapping of ours, on which no work is queued.
            unsafe { self.driver.cuMemUnmap(start, end - start) }?;
            self.backing.chunks.remove(&start);
            self.backing.reserved -= end - start;
            unmapped = unmapped.start.min(start)..end;
        }
        Ok(unmapped)
    }

    /// Gives the addresses back, if nothing is mapped any more.
    pub fn release_addresses(&mut self) -> Result<()> {
        if self.backing.addresses.is_empty() || !self.backing.chunks.is_empty() {
            return Ok(());
        }
        let addresses = std::mem::take(&mut self.backing.addresses);
        // SAFETY: our own reservation, with nothing in it.
        unsafe { self.driver.cuMemAddressFree(addresses.start, addresses.end - addresses.start) }
    }
}

impl Backend for Attached<'_> {
    type Stream = Queue;
    type Error = Error;

    fn order(&mut self, from: &Queue, to: &Queue) -> Result<bool> {
        Ok(!to.is_capturing(self.driver)? && from.order_outside_capture(self.driver, to)?)
    }

    fn drain(&mut self, queue: &Queue) -> Result<bool> {
        queue.drain(self.driver)
    }

    fn grow(
        &mut self,
        len: u64,
        free_below: &mut dyn FnMut(u64) -> u64,
    ) -> Result<Option<Range<u64>>> {
        if self.backing.addresses.is_empty() {
            self.reserve_addresses()?;
        }
        let Backing { addresses, granularity, device_bytes, chunks, .. } = &*self.backing;
        if len > *device_bytes {
            return Ok(None);
        }
        let gap_starts = [addresses.start].into_iter().chain(chunks.values().copied());
        let gaps = gap_starts.zip(chunks.keys().copied().chain([addresses.end]));
        let fit = gaps.filter(|(start, end)| start < end).find_map(|(start, end)| {
            let missing =
                len.saturating_sub(free_below(start)).max(1).next_multiple_of(*granularity);
            (start + missing <= end).then_some(start..start + missing)
        });
        let Some(range) = fit else { return Ok(None) };
        match self.map(range.clone()) {
            Ok(()) => Ok(Some(range)),
            Err(error) => match (self.unmap_within(range), error) {
                (undone, Error::Driver(call)) if call.code == OUT_OF_MEMORY => undone.map(|_| None),
                (_, error) => Err(error),
            },
        }
    }

    fn shrink(&mut self, idle: &mut Vec<Range<u64>>) -> Result<()> {
        idle.sort_unstable_by_key(|range| range.start);
        idle.dedup_by(|next, previous| {
            (previous.end == next.start).then(|| previous.end = next.end).is_some()
        });
        let mut kept = Vec::new();
        // If this fails part of the way, the range is forgotten: some of it may be unmapped.
        while let Some(range) = idle.pop() {
            let unmapped =
                self.unmap_within(range.clone()).inspect_err(|_| idle.append(&mut kept))?;
            kept.extend(
                [range.start..unmapped.start, unmapped.end..range.end]
                    .into_iter()
                    .filter(|it| !it.is_empty()),
            );
        }
        *idle = kept;
        Ok(())
    }

    fn reserved(&self) -> u64 {
        self.backing.reserved
    }
}
