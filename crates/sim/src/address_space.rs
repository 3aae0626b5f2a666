//! Which addresses are memory, and the bytes behind them.
//!
//! Device addresses come from a range that Linux does not hand out, so a host access to one
//! faults. Their bytes are mapped on first use, which lets an 80 GB device fit on a laptop.

use std::collections::BTreeMap;
use std::sync::Arc;

use cuexit_calls::settings::{self, FRESH_VAR};
use cuexit_calls::{Code, Kind};

use crate::addresses::{self, Addresses};
use crate::api::location::Location;
use crate::driver::{Owner, Stop};
use crate::pages::Pages;

pub fn is_device_address(address: u64) -> bool {
    addresses::DEVICE.contains(&address)
}

/// What `cuMemCreate` makes.
pub struct Physical {
    pub location: Location,
    pub pages: Pages,
}

pub enum Backing {
    Own(Pages),
    /// With the handle that it was mapped from.
    Physical(Arc<Physical>, u64),
    /// A graph keeps the address for its next launch.
    Graph(Pages),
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
    /// What it was made with, or its pool.
    pub flags_or_pool: u64,
    /// A mapping or pool memory that is located on the host, though its address is the driver's.
    pub on_host: bool,
    /// `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`.
    pub syncs_operations: bool,
}

impl Allocation {
    pub fn new(
        kind: Kind,
        len: u64,
        device: usize,
        owner: Option<Owner>,
        backing: Backing,
    ) -> Self {
        Allocation {
            len,
            kind,
            device,
            owner,
            backing,
            usable: true,
            flags_or_pool: 0,
            on_host: false,
            syncs_operations: false,
        }
    }
}

/// Bytes that the host can touch.
#[derive(Clone, Copy)]
struct Piece {
    start: *mut u8,
    len: usize,
}

pub struct AddressSpace {
    pub allocations: BTreeMap<u64, Allocation>,
    pub addresses: Addresses,
    /// The bytes of freed memory that another process may still have open, by address. The next
    /// allocation there gets them, as it does when the driver carves both from one block.
    pub still_shared: BTreeMap<u64, Pages>,
}

impl AddressSpace {
    pub fn new() -> AddressSpace {
        let addresses = Addresses::new(settings::var(FRESH_VAR).is_some());
        AddressSpace { allocations: BTreeMap::new(), addresses, still_shared: BTreeMap::new() }
    }

    pub fn take_addresses(&mut self, len: u64) -> Result<u64, Stop> {
        Ok(self.addresses.take(len).ok_or(Code::OUT_OF_MEMORY)?)
    }

    pub fn containing(&self, address: u64) -> Option<(u64, &Allocation)> {
        let (base, allocation) = self.allocations.range(..=address).next_back()?;
        (address - base < allocation.len).then_some((*base, allocation))
    }

    pub fn is_on_device(&self, address: u64) -> bool {
        is_device_address(address)
            && self.containing(address).is_none_or(|(_, memory)| !memory.on_host)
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
            Backing::Own(pages) | Backing::Graph(pages) => pages.start()?,
            Backing::Physical(physical, _) => physical.pages.start()?,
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

    pub fn read(&self, address: u64, len: u64) -> Result<Vec<u8>, Stop> {
        let mut bytes = vec![0; len as usize];
        self.copy(bytes.as_mut_ptr() as u64, address, len).map(|()| bytes)
    }

    /// Reads a number of up to eight bytes.
    pub fn word(&self, address: u64, width: usize) -> Option<u64> {
        let mut found = 0u64;
        (self.is_usable(address, width as u64)
            && self.copy(&raw mut found as u64, address, width as u64).is_ok())
        .then_some(found)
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
