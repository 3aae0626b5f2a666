//! What the driver says about an address.

use cuexit_calls::{Code, Kind};

use crate::abi::{FromWord, In, Out};
use crate::address_space::is_device_address;
use crate::driver::{Driver, Outcome, Stop, require};

const SYNC_MEMOPS: u32 = 6;
const DEVICE_ORDINAL: u32 = 9;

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

pub fn host_flags(driver: &mut Driver, out: Out<u32>, address: u64) -> Outcome {
    const DEVICE_MAPPED: u32 = 2;
    driver.current()?;
    let pinned = driver
        .memory
        .containing(address)
        .filter(|(_, it)| matches!(it.kind, Kind::PinnedMemory | Kind::RegisteredMemory));
    out.set(pinned.ok_or(Code::INVALID_VALUE)?.1.flags_or_pool as u32 | DEVICE_MAPPED)
}

pub fn attribute(driver: &mut Driver, out: Out<u64>, attribute: u32, address: u64) -> Outcome {
    require(driver.memory.containing(address).is_some(), Code::INVALID_VALUE)?;
    // Device memory has no host address to give.
    require(attribute != 4 || !driver.memory.is_on_device(address), Code::INVALID_VALUE)?;
    write_attribute(driver, out, attribute, address)
}

pub fn set_attribute(driver: &mut Driver, value: In<u32>, attribute: u32, address: u64) -> Outcome {
    require(attribute == SYNC_MEMOPS, Code::INVALID_VALUE)?;
    let (base, allocation) = driver.memory.containing(address).ok_or(Code::INVALID_VALUE)?;
    if allocation.kind == Kind::MappedMemory {
        return Err(Stop::NotModelled("for mapped memory".into()));
    }
    let wanted = value.get()? != 0;
    driver.memory.allocations.entry(base).and_modify(|memory| memory.syncs_operations = wanted);
    Ok(())
}

/// Unlike [`attribute`], this gives defaults for an address that is not CUDA's.
pub fn attributes(
    driver: &mut Driver,
    count: u32,
    wanted: In<u32>,
    outs: In<u64>,
    address: u64,
) -> Outcome {
    (0..count as usize).try_for_each(|index| {
        write_attribute(driver, Out::from_word(outs.at(index)?), wanted.at(index)?, address)
    })
}

fn write_attribute(driver: &Driver, out: Out<u64>, attribute: u32, address: u64) -> Outcome {
    let value = match driver.memory.containing(address) {
        None if attribute == DEVICE_ORDINAL => -2i64 as u64,
        None => 0,
        Some((base, it)) => match attribute {
            1 => it.owner.map_or(0, |owner| owner.context),
            2 => {
                if it.on_host || matches!(it.kind, Kind::PinnedMemory | Kind::RegisteredMemory) {
                    1
                } else {
                    2
                }
            }
            3 => address,
            4 => {
                if driver.memory.is_on_device(address) {
                    0
                } else {
                    address
                }
            }
            SYNC_MEMOPS => it.syncs_operations.into(),
            21 => 0,
            8 => (it.kind == Kind::ManagedMemory).into(),
            DEVICE_ORDINAL => it.device as u64,
            10 | 15 => (it.kind == Kind::Memory).into(),
            11 | 19 => base,
            12 | 18 => it.len,
            13 => it.usable.into(),
            16 => {
                if it.usable {
                    3
                } else {
                    0
                }
            }
            17 => {
                if it.kind == Kind::PooledMemory {
                    it.flags_or_pool
                } else {
                    0
                }
            }
            5 | 7 | 14 | 20 => return Err(Stop::NotModelled(format!("for attribute {attribute}"))),
            _ => return Err(Code::INVALID_VALUE.into()),
        },
    };
    match attribute {
        2 | 6 | 8..=10 | 13 | 15 | 16 | 21 => out.cast().set(value as u32),
        _ => out.set(value),
    }
}
