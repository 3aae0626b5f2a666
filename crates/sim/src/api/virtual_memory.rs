//! Address ranges, physical memory, and the mappings between them.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use cuexit_calls::{Code, Kind};

use crate::abi::{In, Out};
use crate::address_space::{Allocation, Backing, Physical};
use crate::api::location::{DEVICE, Properties};
use crate::driver::{Driver, Handle, Outcome, Stop, Table, require};
use crate::pages::Pages;

const GRANULARITY: u64 = 2 << 20;

#[derive(Default)]
pub struct VirtualMemory {
    ranges: BTreeMap<u64, u64>,
    /// Each allocation, and how often its handle must yet be released.
    physical: Table<(Arc<Physical>, u32)>,
    /// The mappings that the host was given access to, by address.
    host_views: Table<Pages>,
}

fn check_size(len: u64) -> Outcome {
    require(len != 0 && len.is_multiple_of(GRANULARITY), Code::INVALID_VALUE)
}

impl Driver {
    fn drop_physical(&mut self, physical: Arc<Physical>) {
        if let Some(Physical { location, pages }) = Arc::into_inner(physical)
            && let Some(device) = location.device()
        {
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

    fn show_to_host(&mut self, address: u64, visible: bool) -> Outcome {
        let Allocation { on_host: true, backing: Backing::Physical(physical, _), .. } =
            &self.memory.allocations[&address]
        else {
            return Err(Stop::NotModelled("for the host's access to device memory".into()));
        };
        let views = &mut self.virtual_memory.host_views;
        if !visible {
            views.remove(&address);
        } else if let Entry::Vacant(slot) = views.entry(address) {
            slot.insert(physical.pages.view_at(address)?);
        }
        Ok(())
    }

    fn has_mapping_in(&self, start: u64, len: u64) -> bool {
        let last = self.memory.allocations.range(..start + len).next_back();
        last.is_some_and(|(base, mapping)| base + mapping.len > start)
    }
}

pub fn granularity(driver: &mut Driver, out: Out<u64>, properties: In<Properties>) -> Outcome {
    properties.get()?.location(driver)?;
    out.set(GRANULARITY)
}

pub fn reserve(driver: &mut Driver, out: Out<u64>, len: u64, alignment: u64) -> Outcome {
    check_size(len)?;
    require(alignment == 0 || alignment.is_power_of_two(), Code::INVALID_VALUE)?;
    let address = driver.memory.take_addresses(len.max(alignment))?;
    driver.virtual_memory.ranges.insert(address, len);
    out.set(address)
}

pub fn free_addresses(driver: &mut Driver, address: u64, len: u64) -> Outcome {
    let reserved = driver.virtual_memory.ranges.get(&address) == Some(&len);
    require(reserved && !driver.has_mapping_in(address, len), Code::INVALID_VALUE)?;
    driver.virtual_memory.ranges.remove(&address);
    driver.memory.addresses.give_back(address);
    Ok(())
}

pub fn create(
    driver: &mut Driver,
    out: Out<Handle>,
    len: u64,
    properties: In<Properties>,
) -> Outcome {
    check_size(len)?;
    let (location, handle) = (properties.get()?.location(driver)?, driver.new_handle());
    out.set(0)?;
    location.device().map_or(Ok(()), |device| driver.charge(device, len))?;
    let physical = Physical { location, pages: Pages::new(len) };
    driver.virtual_memory.physical.insert(handle, (Arc::new(physical), 1));
    out.set(handle)
}

pub fn release(driver: &mut Driver, handle: Handle) -> Outcome {
    match driver.virtual_memory.physical.remove(&handle).ok_or(Code::INVALID_VALUE)? {
        (physical, 1) => driver.drop_physical(physical),
        (physical, held) => _ = driver.virtual_memory.physical.insert(handle, (physical, held - 1)),
    }
    Ok(())
}

pub fn map(driver: &mut Driver, address: u64, len: u64, offset: u64, handle: Handle) -> Outcome {
    check_size(len)?;
    let state = &driver.virtual_memory;
    let (physical, _) = state.physical.get(&handle).cloned().ok_or(Code::INVALID_VALUE)?;
    let range = state.ranges.range(..=address).next_back();
    let reserved = range.is_some_and(|(base, size)| address.saturating_add(len) <= base + size);
    require(reserved && address.is_multiple_of(GRANULARITY), Code::INVALID_VALUE)?;
    require(offset == 0 && len == physical.pages.len(), Code::NOT_SUPPORTED)?;
    require(!driver.has_mapping_in(address, len), Code::INVALID_VALUE)?;
    let (device, backing) = (physical.location.device(), Backing::Physical(physical, handle));
    let mapping = Allocation::new(Kind::MappedMemory, len, device.unwrap_or(0), None, backing);
    driver
        .memory
        .allocations
        .insert(address, Allocation { usable: false, on_host: device.is_none(), ..mapping });
    Ok(())
}

/// Does not wait for queued work, and neither does the driver.
pub fn unmap(driver: &mut Driver, address: u64, len: u64) -> Outcome {
    for address in driver.mappings(address, len)? {
        driver.virtual_memory.host_views.remove(&address);
        if let Some(Allocation { backing: Backing::Physical(physical, _), .. }) =
            driver.memory.allocations.remove(&address)
        {
            driver.drop_physical(physical);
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
    let list = list.list(count as usize)?;
    let granted = |to_device: bool| {
        let mut about = list.iter().filter(|[kind, ..]| (*kind == DEVICE) == to_device).peekable();
        about.peek().is_some().then(|| about.any(|[_, _, flags]| *flags != 0))
    };
    for address in driver.mappings(address, len)? {
        if let Some(visible) = granted(false) {
            driver.show_to_host(address, visible)?;
        }
        if let Some(usable) = granted(true) {
            driver.memory.allocations.entry(address).and_modify(|mapping| mapping.usable = usable);
        }
    }
    Ok(())
}

pub fn access(driver: &mut Driver, out: Out<u64>, location: In<u32>, address: u64) -> Outcome {
    let mapping = driver.memory.containing(address).filter(|(_, it)| it.kind == Kind::MappedMemory);
    let (start, mapping) = mapping.ok_or(Code::INVALID_VALUE)?;
    let granted = match location.get()? {
        DEVICE => mapping.usable,
        _ => driver.virtual_memory.host_views.contains_key(&start),
    };
    out.set(if granted { 3 } else { 0 })
}

pub fn retain(driver: &mut Driver, out: Out<Handle>, address: u64) -> Outcome {
    let Some((_, Allocation { backing: Backing::Physical(physical, handle), .. })) =
        driver.memory.containing(address)
    else {
        return Err(Code::INVALID_VALUE.into());
    };
    out.set(*handle)?;
    driver.virtual_memory.physical.entry(*handle).or_insert((physical.clone(), 0)).1 += 1;
    Ok(())
}

pub fn properties(driver: &mut Driver, out: Out<[u32; 8]>, handle: Handle) -> Outcome {
    let (physical, _) = driver.virtual_memory.physical.get(&handle).ok_or(Code::INVALID_VALUE)?;
    let [kind, id] = physical.location.type_and_id();
    out.set([1, 0, kind, id, 0, 0, 0, 0])
}
