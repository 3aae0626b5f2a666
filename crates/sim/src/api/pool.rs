//! Stream-ordered allocation. Pool memory belongs to a device and outlives contexts.

use cuexit_calls::{Code, Kind};

use crate::abi::{In, Out};
use crate::driver::{Driver, Handle, Outcome, Stop, require};
use crate::queue::Work;

pub struct Pool {
    pub device: usize,
}

/// The start of `CUmemPoolProps` and of `CUmemAllocationProp`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    location: i32,
}

impl Properties {
    pub fn device(self, driver: &Driver) -> Result<usize, Stop> {
        match (self.allocation_type, self.location_type) {
            (0, _) | (_, 0) => Err(Code::INVALID_VALUE.into()),
            (1, 1) => driver.device_index(self.location),
            _ => Err(Stop::NotModelled("for memory that is not on a device".into())),
        }
    }
}

pub fn create(driver: &mut Driver, out: Out<Handle>, properties: In<Properties>) -> Outcome {
    let (device, handle) = (properties.get()?.device(driver)?, driver.new_handle());
    out.set(handle)?;
    driver.pools.insert(handle, Pool { device });
    Ok(())
}

pub fn destroy(driver: &mut Driver, pool: Handle) -> Outcome {
    let is_default = driver.devices.iter().any(|device| device.default_pool == pool);
    require(!is_default && driver.pools.remove(&pool).is_some(), Code::INVALID_VALUE)
}

pub fn default_pool(driver: &mut Driver, out: Out<Handle>, device: i32) -> Outcome {
    out.set(driver.devices[driver.device_index(device)?].default_pool)
}

pub fn allocate(driver: &mut Driver, out: Out<u64>, len: u64, stream: Handle) -> Outcome {
    let (_, owner) = driver.stream(stream)?;
    let pool = driver.devices[driver.device_of(owner)].default_pool;
    allocate_from(driver, out, len, pool, stream)
}

pub fn allocate_from(
    driver: &mut Driver,
    out: Out<u64>,
    len: u64,
    pool: Handle,
    stream: Handle,
) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    let device = driver.pools.get(&pool).ok_or(Code::INVALID_VALUE)?.device;
    if driver.capture_of(stream)?.is_some() {
        return Err(Stop::NotModelled("during stream capture".into()));
    }
    driver.check_not_capturing()?;
    out.set(0)?;
    if len == 0 {
        return Ok(());
    }
    if len > driver.total_bytes() - driver.devices[device].used_bytes {
        // Queued frees may make room.
        driver.run_all(None)?;
    }
    out.set(driver.add_allocation(Kind::PooledMemory, len, device, None)?)
}

pub fn free(driver: &mut Driver, address: u64, stream: Handle) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    // A graph may free only what a graph allocated.
    require(driver.capture_of(stream)?.is_none(), Code::INVALID_VALUE)?;
    driver.check_not_capturing()?;
    if address == 0 {
        return Ok(());
    }
    let allocation = driver.memory.allocations.get_mut(&address).filter(|it| it.usable);
    let allocation = allocation.filter(|it| matches!(it.kind, Kind::PooledMemory | Kind::Memory));
    allocation.ok_or(Code::INVALID_VALUE)?.usable = false;
    if driver.streams[&stream].is_idle() && driver.implicit_waits(stream).is_empty() {
        driver.remove_allocation(address);
    } else {
        driver.enqueue(stream, Work::Free { address }, None);
    }
    Ok(())
}
