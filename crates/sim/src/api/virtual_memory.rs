//! Address ranges, physical memory, and the mappings between them.

use std::collections::BTreeMap;
use std::sync::Arc;

use cuexit_calls::{Code, Kind};

use crate::abi::{In, Out};
use crate::address_space::{Allocation, Backing, Pages};
use crate::api::pool::Properties;
use crate::driver::{Driver, Handle, Outcome, Stop, Table, require};

const GRANULARITY: u64 = 2 << 20;

#[derive(Default)]
pub struct VirtualMemory {
    ranges: BTreeMap<u64, u64>,
    /// The device and the bytes of each allocation whose handle has not been released.
    physical: Table<(usize, Arc<Pages>)>,
}

fn check_size(len: u64) -> Outcome {
    require(len != 0 && len.is_multiple_of(GRANULARITY), Code::INVALID_VALUE)
}

impl Driver {
    fn drop_physical(&mut self, device: usize, pages: Arc<Pages>) {
        if let Some(pages) = Arc::into_inner(pages) {
            self.devices[device].used_bytes -= pages.len();
        }
    }

    /// The mappings that tile these addresses exactly.
    fn mappings(&self, start: u64, len: u64) -> Result<Vec<u64>, Stop> {
        check_size(len)?;
        let (mut found, mut at) = (Vec::new(), start);
        while at - start < len {
            let mapping =
                self.memory.allocations.get(&at).filter(|it| it.kind == Kind::MappedMemory);
            found.push(at);
            at += mapping.ok_or(Code::INVALID_VALUE)?.len;
        }
        require(at - start == len, Code::INVALID_VALUE).map(|()| found)
    }

    fn has_mapping_in(&self, start: u64, len: u64) -> bool {
        let last = self.memory.allocations.range(..start + len).next_back();
        last.is_some_and(|(base, mapping)| base + mapping.len > start)
    }
}

pub fn granularity(driver: &mut Driver, out: Out<u64>, properties: In<Properties>) -> Outcome {
    properties.get()?.device(driver)?;
    out.set(GRANULARITY)
}

pub fn reserve(driver: &mut Driver, out: Out<u64>, len: u64, alignment: u64) -> Outcome {
    check_size(len)?;
    if alignment > len {
        return Err(Stop::NotModelled("with an alignment above its size".into()));
    }
    let address = driver.memory.take_addresses(len)?;
    driver.virtual_memory.ranges.insert(address, len);
    out.set(address)
}

pub fn free_addresses(driver: &mut Driver, address: u64, len: u64) -> Outcome {
    let reserved = driver.virtual_memory.ranges.get(&address) == Some(&len);
    require(reserved && !driver.has_mapping_in(address, len), Code::INVALID_VALUE)?;
    driver.virtual_memory.ranges.remove(&address);
    driver.memory.return_addresses(address, len);
    Ok(())
}

pub fn create(
    driver: &mut Driver,
    out: Out<Handle>,
    len: u64,
    properties: In<Properties>,
) -> Outcome {
    check_size(len)?;
    let (device, handle) = (properties.get()?.device(driver)?, driver.new_handle());
    out.set(0)?;
    driver.charge(device, len)?;
    driver.virtual_memory.physical.insert(handle, (device, Arc::new(Pages::new(len))));
    out.set(handle)
}

pub fn release(driver: &mut Driver, handle: Handle) -> Outcome {
    let (device, pages) =
        driver.virtual_memory.physical.remove(&handle).ok_or(Code::INVALID_VALUE)?;
    driver.drop_physical(device, pages);
    Ok(())
}

pub fn map(driver: &mut Driver, address: u64, len: u64, offset: u64, handle: Handle) -> Outcome {
    check_size(len)?;
    let state = &driver.virtual_memory;
    let (device, pages) = state.physical.get(&handle).cloned().ok_or(Code::INVALID_VALUE)?;
    let range = state.ranges.range(..=address).next_back();
    let reserved = range.is_some_and(|(base, size)| address.saturating_add(len) <= base + size);
    require(reserved && address.is_multiple_of(GRANULARITY), Code::INVALID_VALUE)?;
    require(offset == 0 && len == pages.len(), Code::NOT_SUPPORTED)?;
    require(!driver.has_mapping_in(address, len), Code::INVALID_VALUE)?;
    let (kind, backing) = (Kind::MappedMemory, Backing::Physical(pages));
    let mapping = Allocation { len, kind, device, owner: None, backing, usable: false };
    driver.memory.allocations.insert(address, mapping);
    Ok(())
}

/// Does not wait for queued work, and neither does the driver.
pub fn unmap(driver: &mut Driver, address: u64, len: u64) -> Outcome {
    for address in driver.mappings(address, len)? {
        if let Some(Allocation { device, backing: Backing::Physical(pages), .. }) =
            driver.memory.allocations.remove(&address)
        {
            driver.drop_physical(device, pages);
        }
    }
    Ok(())
}

/// Each descriptor is a location's type, its id, and the access flags.
pub fn set_access(
    driver: &mut Driver,
    address: u64,
    len: u64,
    list: In<[u32; 3]>,
    count: u64,
) -> Outcome {
    let usable = list.list(count as usize)?.iter().any(|[_, _, flags]| *flags != 0);
    for address in driver.mappings(address, len)? {
        driver.memory.allocations.entry(address).and_modify(|mapping| mapping.usable = usable);
    }
    Ok(())
}
