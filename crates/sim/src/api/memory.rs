//! Device, managed, pinned and registered memory.

use cuexit_calls::{Code, Kind};

use crate::abi::Out;
use crate::address_space::{Allocation, Backing, Pages, is_device_address};
use crate::driver::{Driver, Outcome, Owner, Stop, require};

fn uses_device_memory(kind: Kind) -> bool {
    matches!(kind, Kind::Memory | Kind::PooledMemory)
}

impl Driver {
    pub fn add_allocation(
        &mut self,
        kind: Kind,
        len: u64,
        device: usize,
        owner: Option<Owner>,
    ) -> Result<u64, Stop> {
        let pages = Pages::new(len);
        let address = if uses_device_memory(kind) {
            self.charge(device, len)?;
            self.memory
                .take_addresses(len)
                .inspect_err(|_| self.devices[device].used_bytes -= len)?
        } else {
            pages.start().map_err(|_| Code::OUT_OF_MEMORY)?
        };
        let allocation =
            Allocation { len, kind, device, owner, backing: Backing::Own(pages), usable: true };
        self.memory.allocations.insert(address, allocation);
        Ok(address)
    }

    pub fn remove_allocation(&mut self, address: u64) {
        if let Some(allocation) = self.memory.allocations.remove(&address)
            && uses_device_memory(allocation.kind)
        {
            self.devices[allocation.device].used_bytes -= allocation.len;
            self.memory.return_addresses(address, allocation.len);
        }
    }

    fn allocate_in_context(&mut self, kind: Kind, out: Out<u64>, len: u64) -> Outcome {
        let owner = self.current()?;
        self.check_not_capturing()?;
        out.set(0)?;
        if len == 0 {
            return require(kind == Kind::PinnedMemory, Code::INVALID_VALUE);
        }
        out.set(self.add_allocation(kind, len, self.device_of(owner), Some(owner))?)
    }

    /// Waits for the allocation's context first. Pool memory has none, so its free does not wait.
    fn free_now(&mut self, address: u64, kinds: &[Kind], unknown: Code) -> Outcome {
        self.check_current_if_any()?;
        self.check_not_capturing()?;
        if address == 0 {
            return Ok(());
        }
        let allocation = self.memory.allocations.get(&address);
        let allocation = allocation.filter(|it| it.usable && kinds.contains(&it.kind));
        if let Some(owner) = allocation.ok_or(unknown)?.owner {
            self.run_all(Some(owner))?;
            self.check_usable(owner)?;
        }
        self.remove_allocation(address);
        Ok(())
    }
}

pub fn info(driver: &mut Driver, free: Out<u64>, total: Out<u64>) -> Outcome {
    let device = driver.device_of(driver.current()?);
    free.offer(driver.total_bytes() - driver.devices[device].used_bytes);
    total.offer(driver.total_bytes());
    Ok(())
}

pub fn allocate(driver: &mut Driver, out: Out<u64>, len: u64) -> Outcome {
    driver.allocate_in_context(Kind::Memory, out, len)
}

pub fn allocate_managed(driver: &mut Driver, out: Out<u64>, len: u64, flags: u32) -> Outcome {
    require(matches!(flags, 1 | 2), Code::INVALID_VALUE)?;
    driver.allocate_in_context(Kind::ManagedMemory, out, len)
}

pub fn allocate_pinned(driver: &mut Driver, out: Out<u64>, len: u64) -> Outcome {
    driver.allocate_in_context(Kind::PinnedMemory, out, len)
}

pub fn register(driver: &mut Driver, address: u64, len: u64) -> Outcome {
    let owner = driver.current()?;
    driver.check_not_capturing()?;
    require(address != 0 && len != 0 && !is_device_address(address), Code::INVALID_VALUE)?;
    let before_end = driver.memory.allocations.range(..address.saturating_add(len)).next_back();
    let overlaps = before_end.is_some_and(|(base, it)| base + it.len > address);
    require(!overlaps, Code::HOST_MEMORY_ALREADY_REGISTERED)?;
    let (kind, device, backing) =
        (Kind::RegisteredMemory, driver.device_of(owner), Backing::Registered);
    let allocation = Allocation { len, kind, device, owner: Some(owner), backing, usable: true };
    driver.memory.allocations.insert(address, allocation);
    Ok(())
}

pub fn free(driver: &mut Driver, address: u64) -> Outcome {
    let kinds = [Kind::Memory, Kind::ManagedMemory, Kind::PooledMemory];
    driver.free_now(address, &kinds, Code::INVALID_VALUE)
}

pub fn free_pinned(driver: &mut Driver, address: u64) -> Outcome {
    driver.free_now(address, &[Kind::PinnedMemory], Code::INVALID_VALUE)
}

pub fn unregister(driver: &mut Driver, address: u64) -> Outcome {
    driver.free_now(address, &[Kind::RegisteredMemory], Code::HOST_MEMORY_NOT_REGISTERED)
}

pub fn device_pointer(driver: &mut Driver, out: Out<u64>, address: u64) -> Outcome {
    driver.current()?;
    let pinned = !is_device_address(address) && driver.memory.is_usable(address, 1);
    require(pinned, Code::INVALID_VALUE)?;
    out.set(address)
}

pub fn address_range(driver: &mut Driver, base: Out<u64>, len: Out<u64>, address: u64) -> Outcome {
    driver.current()?;
    let (start, allocation) = driver.memory.containing(address).ok_or(Code::NOT_FOUND)?;
    base.offer(start);
    len.offer(allocation.len);
    Ok(())
}
