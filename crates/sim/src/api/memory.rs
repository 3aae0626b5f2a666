//! Device, managed, pinned and registered memory.

use cuexit_calls::{Call, Code, Kind};

use crate::abi::Out;
use crate::address_space::{Allocation, Backing, is_device_address};
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::pages::Pages;
use crate::queue::Work;

const HOST_PAGE: u64 = 4096;

fn uses_device_memory(kind: Kind) -> bool {
    matches!(kind, Kind::Memory | Kind::PooledMemory | Kind::Global)
}

impl Driver {
    pub fn add_allocation(
        &mut self,
        kind: Kind,
        len: u64,
        device: usize,
        owner: Option<Owner>,
    ) -> Result<u64, Stop> {
        self.add_allocation_with(kind, len, device, owner, 0)
    }

    pub fn add_allocation_with(
        &mut self,
        kind: Kind,
        len: u64,
        device: usize,
        owner: Option<Owner>,
        flags_or_pool: u64,
    ) -> Result<u64, Stop> {
        let mut pages = Pages::new(len);
        let address = if uses_device_memory(kind) {
            self.charge(device, len)?;
            self.memory
                .take_addresses(len)
                .inspect_err(|_| self.devices[device].used_bytes -= len)?
        } else {
            pages
                .start_near(self.memory.addresses.host_hint(len))
                .map_err(|_| Code::OUT_OF_MEMORY)?
        };
        if let Some(shared) = self.memory.still_shared.remove(&address).filter(|it| it.len() >= len)
        {
            pages = shared;
        }
        let allocation = Allocation::new(kind, len, device, owner, Backing::Own(pages));
        self.memory.allocations.insert(address, Allocation { flags_or_pool, ..allocation });
        Ok(address)
    }

    /// Its pages are at one of the driver's addresses, so work that a free overtakes finds no memory
    /// there instead of crashing the host.
    pub fn add_host_pool_memory(&mut self, len: u64, pool: Handle) -> Result<u64, Stop> {
        let address = self.memory.take_addresses(len.max(HOST_PAGE))?;
        let pages = Pages::new_at(address, len)?;
        let allocation = Allocation::new(Kind::PooledMemory, len, 0, None, Backing::Own(pages));
        self.memory
            .allocations
            .insert(address, Allocation { flags_or_pool: pool, on_host: true, ..allocation });
        Ok(address)
    }

    pub fn remove_allocation(&mut self, address: u64) {
        self.imports.remove(&address);
        let Some(Allocation {
            len,
            kind,
            device,
            backing: Backing::Own(pages),
            flags_or_pool,
            on_host,
            ..
        }) = self.memory.allocations.remove(&address)
        else {
            return;
        };
        if on_host {
            self.memory.addresses.give_back(address);
        } else if uses_device_memory(kind) {
            self.devices[device].used_bytes -= len;
            self.memory.addresses.give_back(address);
            if pages.is_shared() && self.memory.addresses.reuses() {
                self.memory.still_shared.insert(address, pages);
            }
        }
        if kind == Kind::PooledMemory {
            self.pools.entry(flags_or_pool).and_modify(|pool| pool.used -= len);
        }
    }

    fn allocate_in_context(&mut self, kind: Kind, out: Out<u64>, len: u64, flags: u32) -> Outcome {
        let owner = self.current()?;
        self.check_not_capturing()?;
        out.set(0)?;
        if len == 0 {
            return require(kind == Kind::PinnedMemory, Code::INVALID_VALUE);
        }
        out.set(self.add_allocation_with(
            kind,
            len,
            self.device_of(owner),
            Some(owner),
            flags.into(),
        )?)
    }

    /// Waits for the allocation's context first. Pool memory has none, so its free does not wait.
    pub fn free_now(&mut self, address: u64, kinds: &[Kind], unknown: Code) -> Outcome {
        self.check_not_capturing()?;
        self.check_current_if_any()?;
        if address == 0 {
            return Ok(());
        }
        let allocation = self.memory.allocations.get(&address);
        let allocation = allocation.filter(|it| it.usable && kinds.contains(&it.kind));
        if let Some(owner) = allocation.ok_or(unknown)?.owner {
            // Host pages go for good, so no context may still have work for them.
            self.run_all(is_device_address(address).then_some(owner))?;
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
    driver.allocate_in_context(Kind::Memory, out, len, 0)
}

pub fn allocate_managed(driver: &mut Driver, out: Out<u64>, len: u64, flags: u32) -> Outcome {
    require(matches!(flags, 1 | 2), Code::INVALID_VALUE)?;
    driver.allocate_in_context(Kind::ManagedMemory, out, len, flags)
}

pub fn allocate_pinned(driver: &mut Driver, out: Out<u64>, len: u64, flags: u32) -> Outcome {
    let flags = if driver.call == Call::cuMemHostAlloc { flags } else { 0 };
    require(flags < 8, Code::INVALID_VALUE)?;
    driver.allocate_in_context(Kind::PinnedMemory, out, len, flags)
}

pub fn allocate_rows(
    driver: &mut Driver,
    out: Out<u64>,
    pitch: Out<u64>,
    width: u64,
    rows: u64,
    element: u32,
) -> Outcome {
    require(matches!(element, 4 | 8 | 16), Code::INVALID_VALUE)?;
    let padded = width.checked_next_multiple_of(512).ok_or(Code::INVALID_VALUE)?;
    pitch.set(padded)?;
    allocate(driver, out, padded.saturating_mul(rows))
}

pub fn register(driver: &mut Driver, address: u64, len: u64) -> Outcome {
    let owner = driver.current()?;
    driver.check_not_capturing()?;
    require(address != 0 && len != 0 && !is_device_address(address), Code::INVALID_VALUE)?;
    let before_end = driver.memory.allocations.range(..address.saturating_add(len)).next_back();
    let overlaps = before_end.is_some_and(|(base, it)| base + it.len > address);
    require(!overlaps, Code::HOST_MEMORY_ALREADY_REGISTERED)?;
    let allocation = Allocation::new(
        Kind::RegisteredMemory,
        len,
        driver.device_of(owner),
        Some(owner),
        Backing::Registered,
    );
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

/// Advice about where managed memory should live, which changes only speed.
pub fn advise(driver: &mut Driver, address: u64, len: u64) -> Outcome {
    driver.current()?;
    let managed =
        driver.memory.containing(address).is_some_and(|(_, it)| it.kind == Kind::ManagedMemory);
    require(managed && driver.memory.is_usable(address, len), Code::INVALID_VALUE)
}

pub fn prefetch(
    driver: &mut Driver,
    address: u64,
    len: u64,
    _to: u64,
    third: u64,
    fourth: u64,
) -> Outcome {
    let has_flags = driver.call == Call::cuMemPrefetchAsync_v2;
    attach(driver, if has_flags { fourth } else { third }, address, len)
}

pub fn attach(driver: &mut Driver, stream: Handle, address: u64, len: u64) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    advise(driver, address, len)?;
    driver.submit(stream, Work::Nothing)
}
