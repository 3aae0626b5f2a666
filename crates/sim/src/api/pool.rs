//! Stream-ordered allocation. Pool memory belongs to a device or the host, and outlives contexts.

use cuexit_calls::{Code, Kind};

use crate::abi::{In, Out};
use crate::address_space::{Allocation, Backing};
use crate::api::location::{Location, Properties};
use crate::driver::{Driver, Handle, Outcome, Stop, require};
use crate::pages::Pages;
use crate::queue::Work;

const GRANULARITY: u64 = 32 << 20;

pub struct Pool {
    location: Location,
    pub used: u64,
    most_used: u64,
    /// The three reuse policies, then the release threshold.
    options: [u64; 4],
}

impl Pool {
    pub fn new(location: Location) -> Pool {
        Pool { location, used: 0, most_used: 0, options: [1, 1, 1, 0] }
    }
}

impl Driver {
    fn pool(&mut self, handle: Handle) -> Result<&mut Pool, Stop> {
        Ok(self.pools.get_mut(&handle).ok_or(Code::INVALID_VALUE)?)
    }

    pub fn add_graph_memory(&mut self, address: u64, len: u64, device: usize) {
        let fresh = || {
            Allocation::new(Kind::PooledMemory, len, device, None, Backing::Graph(Pages::new(len)))
        };
        self.memory.allocations.entry(address).or_insert_with(fresh).usable = true;
    }
}

pub fn create(driver: &mut Driver, out: Out<Handle>, properties: In<Properties>) -> Outcome {
    driver.check_not_capturing()?;
    let (location, handle) = (properties.get()?.location(driver)?, driver.new_handle());
    out.set(handle)?;
    driver.pools.insert(handle, Pool::new(location));
    Ok(())
}

pub fn destroy(driver: &mut Driver, pool: Handle) -> Outcome {
    driver.check_not_capturing()?;
    let is_default = driver.devices.iter().any(|device| device.default_pool == pool);
    require(!is_default && driver.pools.remove(&pool).is_some(), Code::INVALID_VALUE)?;
    let users = driver.devices.iter_mut().filter(|device| device.current_pool == pool);
    users.for_each(|device| device.current_pool = device.default_pool);
    Ok(())
}

pub fn default_pool(driver: &mut Driver, out: Out<Handle>, device: i32) -> Outcome {
    out.set(driver.devices[driver.device_index(device)?].default_pool)
}

pub fn allocate(driver: &mut Driver, out: Out<u64>, len: u64, stream: Handle) -> Outcome {
    let (_, owner) = driver.stream(stream)?;
    let pool = driver.devices[driver.device_of(owner)].current_pool;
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
    let device = driver.pools.get(&pool).ok_or(Code::INVALID_VALUE)?.location.device();
    if driver.capture_of(stream)?.is_some() {
        let device =
            device.ok_or_else(|| Stop::NotModelled("from a host pool in a capture".into()))?;
        let address = driver.memory.take_addresses(len)?;
        out.set(address)?;
        driver.add_graph_memory(address, len, device);
        return driver.submit(stream, Work::Allocate { address, len, device });
    }
    driver.check_not_capturing()?;
    out.set(0)?;
    if len == 0 {
        return Ok(());
    }
    if device.is_some_and(|device| len > driver.total_bytes() - driver.devices[device].used_bytes) {
        // Queued frees may make room.
        driver.run_all(None)?;
    }
    out.set(match device {
        Some(device) => driver.add_allocation_with(Kind::PooledMemory, len, device, None, pool)?,
        None => driver.add_host_pool_memory(len, pool)?,
    })?;
    let pool = driver.pool(pool)?;
    pool.used += len;
    pool.most_used = pool.most_used.max(pool.used);
    Ok(())
}

pub fn free(driver: &mut Driver, address: u64, stream: Handle) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    if driver.capture_of(stream)?.is_some() {
        // A graph may free only what a graph allocated.
        let allocation = driver.memory.allocations.get(&address);
        require(
            allocation.is_some_and(|it| matches!(it.backing, Backing::Graph(_))),
            Code::INVALID_VALUE,
        )?;
        driver.remove_allocation(address);
        return driver.submit(stream, Work::Free { address });
    }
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

pub fn current_pool(driver: &mut Driver, out: Out<Handle>, device: i32) -> Outcome {
    out.set(driver.devices[driver.device_index(device)?].current_pool)
}

pub fn set_current_pool(driver: &mut Driver, device: i32, pool: Handle) -> Outcome {
    let device = driver.device_index(device)?;
    require(driver.pool(pool)?.location == Location::Device(device), Code::INVALID_VALUE)?;
    driver.devices[device].current_pool = pool;
    Ok(())
}

/// A simulated pool caches nothing, and every device can reach it.
pub fn trim_or_grant(driver: &mut Driver, pool: Handle) -> Outcome {
    driver.pool(pool).map(drop)
}

pub fn access(driver: &mut Driver, out: Out<u32>, pool: Handle) -> Outcome {
    driver.pool(pool)?;
    out.set(3)
}

pub fn attribute(driver: &mut Driver, pool: Handle, attribute: u32, out: Out<u64>) -> Outcome {
    let pool = driver.pool(pool)?;
    match attribute {
        1..=3 => out.cast().set(pool.options[attribute as usize - 1] as i32),
        4 => out.set(pool.options[3]),
        5 => out.set(pool.used.next_multiple_of(GRANULARITY)),
        6 => out.set(pool.most_used.next_multiple_of(GRANULARITY)),
        7 => out.set(pool.used),
        8 => out.set(pool.most_used),
        _ => Err(Code::INVALID_VALUE.into()),
    }
}

pub fn set_attribute(driver: &mut Driver, pool: Handle, attribute: u32, value: In<u64>) -> Outcome {
    let pool = driver.pool(pool)?;
    match attribute {
        1..=3 => pool.options[attribute as usize - 1] = value.cast::<u32>().get()?.into(),
        4 => pool.options[3] = value.get()?,
        6 | 8 if value.get()? == 0 => pool.most_used = pool.used,
        _ => return Err(Code::INVALID_VALUE.into()),
    }
    Ok(())
}
