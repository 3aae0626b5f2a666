//! Which addresses are memory, and the bytes behind them.
//!
//! Device addresses come from a range that Linux does not hand out, so a host access to one
//! faults. Their bytes are mapped on first use, which lets an 80 GB device fit on a laptop.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use cuexit_calls::{Code, Kind};

use crate::driver::{Owner, Stop};

const DEVICE_ADDRESSES: Range<u64> = 0x2000_0000_0000..0x5000_0000_0000;
const ALIGNMENT: u64 = 512;

pub fn is_device_address(address: u64) -> bool {
    DEVICE_ADDRESSES.contains(&address)
}

/// Zeroed host pages that are mapped when first asked for.
pub struct Pages {
    len: u64,
    start: OnceLock<u64>,
}

impl Pages {
    pub fn new(len: u64) -> Pages {
        Pages { len, start: OnceLock::new() }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn start(&self) -> Result<u64, Stop> {
        if let Some(start) = self.start.get() {
            return Ok(*start);
        }
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new anonymous mapping touches no existing memory.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), self.len as _, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(Stop::NotModelled(format!("on {} bytes: the host refused them", self.len)));
        }
        Ok(*self.start.get_or_init(|| start as u64))
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if let Some(start) = self.start.get() {
            // SAFETY: this value made the mapping and is its only owner.
            unsafe { libc::munmap(*start as *mut _, self.len as _) };
        }
    }
}

pub enum Backing {
    Own(Pages),
    Physical(Arc<Pages>),
    /// The program's own memory, at the allocation's address.
    Registered,
}

pub struct Allocation {
    pub len: u64,
    pub kind: Kind,
    pub device: usize,
    pub owner: Option<Owner>,
    pub backing: Backing,
    /// False for a mapping with no access yet, and for pool memory whose free is queued.
    pub usable: bool,
}

/// Bytes that the host can touch.
#[derive(Clone, Copy)]
struct Piece {
    start: *mut u8,
    len: usize,
}

#[derive(Default)]
pub struct AddressSpace {
    pub allocations: BTreeMap<u64, Allocation>,
    used: u64,
    /// Freed addresses by the power of two that they span. Like the real driver, it reuses them.
    free: BTreeMap<u64, Vec<u64>>,
}

impl AddressSpace {
    pub fn take_addresses(&mut self, len: u64) -> Result<u64, Stop> {
        let span = span_for(len).ok_or(Code::OUT_OF_MEMORY)?;
        if let Some(address) = self.free.get_mut(&span).and_then(Vec::pop) {
            return Ok(address);
        }
        let address = (DEVICE_ADDRESSES.start + self.used).next_multiple_of(span);
        if address.saturating_add(span) > DEVICE_ADDRESSES.end {
            return Err(Code::OUT_OF_MEMORY.into());
        }
        self.used = address + span - DEVICE_ADDRESSES.start;
        Ok(address)
    }

    pub fn return_addresses(&mut self, address: u64, len: u64) {
        if let Some(span) = span_for(len) {
            self.free.entry(span).or_default().push(address);
        }
    }

    pub fn containing(&self, address: u64) -> Option<(u64, &Allocation)> {
        let (base, allocation) = self.allocations.range(..=address).next_back()?;
        (address - base < allocation.len).then_some((*base, allocation))
    }

    /// Whether a call may name these bytes: all in one allocation, or in adjacent mappings.
    pub fn is_usable(&self, mut address: u64, len: u64) -> bool {
        let Some(end) = address.checked_add(len) else { return false };
        while let Some((base, allocation)) = self.containing(address).filter(|(_, it)| it.usable) {
            address = base + allocation.len;
            if address >= end || allocation.kind != Kind::MappedMemory {
                break;
            }
        }
        address >= end
    }

    /// Where the bytes at `address` really are, up to the end of their allocation.
    fn piece(&self, address: u64, len: u64) -> Result<Piece, Stop> {
        if !is_device_address(address) {
            return Ok(Piece { start: address as *mut u8, len: len as usize });
        }
        let (base, allocation) = self.containing(address).ok_or(Code::ILLEGAL_ADDRESS)?;
        let start = match &allocation.backing {
            Backing::Own(pages) => pages.start()?,
            Backing::Physical(pages) => pages.start()?,
            Backing::Registered => base,
        };
        let offset = address - base;
        Ok(Piece { start: (start + offset) as _, len: len.min(allocation.len - offset) as usize })
    }

    /// Host addresses are the program's to get right, as with the real driver.
    pub fn copy(&self, target: u64, source: u64, len: u64) -> Result<(), Stop> {
        let mut done = 0;
        while done < len {
            let from = self.piece(source + done, len - done)?;
            let to = self.piece(target + done, from.len as u64)?;
            // SAFETY: each piece lies in a live mapping, or is host memory that the program named.
            unsafe { std::ptr::copy(from.start, to.start, to.len) };
            done += to.len as u64;
        }
        Ok(())
    }

    /// Repeats a four-byte pattern.
    pub fn fill(&self, target: u64, len: u64, pattern: [u8; 4]) -> Result<(), Stop> {
        let mut done = 0;
        while done < len {
            let piece = self.piece(target + done, len - done)?;
            // SAFETY: as in `copy`.
            let bytes = unsafe { std::slice::from_raw_parts_mut(piece.start, piece.len) };
            let (words, rest) = bytes.as_chunks_mut();
            // Pieces meet at page boundaries, and a pattern repeats within its target's alignment.
            words.fill(pattern);
            rest.copy_from_slice(&pattern[..rest.len()]);
            done += piece.len as u64;
        }
        Ok(())
    }
}

fn span_for(len: u64) -> Option<u64> {
    len.max(ALIGNMENT).checked_next_power_of_two().filter(|span| *span < DEVICE_ADDRESSES.end)
}
