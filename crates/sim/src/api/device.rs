//! Devices and what they say about themselves.

use cuexit_calls::Code;

use crate::abi::{In, Out};
use crate::api::context::Context;
use crate::api::location::Location;
use crate::api::pool::Pool;
use crate::driver::{Driver, Handle, Outcome, Stop, require};

/// What a Hopper GPU answered for attributes 1 and up.
const ATTRIBUTES: [i32; 147] = [
    1024, 1024, 1024, 64, 2147483647, 65535, 65535, 49152, 65536, 32, 2147483647, 65536, 1980000,
    512, 1, 132, 0, 0, 1, 0, 131072, 131072, 65536, 16384, 16384, 16384, 32768, 32768, 2048, 512,
    1, 1, 0, 6, 0, 3201000, 6016, 62914560, 2048, 3, 1, 32768, 2048, 1, 32768, 32768, 8192, 8192,
    32768, 0, 32, 32768, 32768, 2046, 32768, 131072, 65536, 16384, 16384, 16384, 32768, 2048,
    32768, 32768, 2048, 32768, 32768, 2046, 268435456, 131072, 65000, 2097120, 32768, 32768, 9, 0,
    32768, 1, 1, 1, 233472, 65536, 1, 0, 0, 0, 2, 0, 1, 1, 1, 0, 0, 0, 1, 1, 232448, 0, 1, 0, 0, 1,
    1, 0, 0, 32, 1, 39321600, 134217728, 1, 1024, 1, 1, 1, 1, 1, 1, 100, 9, 1, 1, 1, 1, 1, 1, 4, 1,
    1, 1, 0, -1, 0, 0, 0, 0, 0, 0, 0, 590680286, 415174878, 1, 1, 0, 1, 1, 0, 0,
];
const PCI_BUS_ID: i32 = 33;
const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
const COMPUTE_CAPABILITY_MINOR: i32 = 76;
const TENSOR_MAP_ACCESS_SUPPORTED: i32 = 127;

pub struct Device {
    pub primary: Handle,
    pub retains: u32,
    pub default_pool: Handle,
    pub current_pool: Handle,
    pub used_bytes: u64,
}

impl Driver {
    pub fn add_device(&mut self) {
        let (device, primary, default_pool) =
            (self.devices.len(), self.new_handle(), self.new_handle());
        self.contexts.insert(primary, Context::new(device));
        self.pools.insert(default_pool, Pool::new(Location::Device(device)));
        self.devices.push(Device {
            primary,
            retains: 0,
            default_pool,
            current_pool: default_pool,
            used_bytes: 0,
        });
    }

    pub fn device_index(&self, ordinal: i32) -> Result<usize, Stop> {
        let index = usize::try_from(ordinal).ok().filter(|index| *index < self.devices.len());
        Ok(index.ok_or(Code::INVALID_DEVICE)?)
    }

    pub fn total_bytes(&self) -> u64 {
        u64::from(self.settings.memory_mib) << 20
    }

    pub fn charge(&mut self, device: usize, len: u64) -> Outcome {
        require(len <= self.total_bytes() - self.devices[device].used_bytes, Code::OUT_OF_MEMORY)?;
        self.devices[device].used_bytes += len;
        Ok(())
    }
}

pub fn get(driver: &mut Driver, out: Out<i32>, ordinal: i32) -> Outcome {
    driver.device_index(ordinal)?;
    out.set(ordinal)
}

pub fn count(driver: &mut Driver, out: Out<i32>) -> Outcome {
    out.set(driver.devices.len() as i32)
}

pub fn name(driver: &mut Driver, out: Out<u8>, room: i32, device: i32) -> Outcome {
    driver.device_index(device)?;
    out.set_text("cuexit simulator", room)
}

pub fn uuid(driver: &mut Driver, out: Out<[u8; 16]>, device: i32) -> Outcome {
    let mut uuid = *b"cuexit-sim-gpu-0";
    uuid[15] = driver.device_index(device)? as u8;
    out.set(uuid)
}

pub fn total_memory(driver: &mut Driver, out: Out<u64>, device: i32) -> Outcome {
    driver.device_index(device)?;
    out.set(driver.total_bytes())
}

pub fn attribute(driver: &mut Driver, out: Out<i32>, attribute: i32, device: i32) -> Outcome {
    driver.device_index(device)?;
    let capability = driver.settings.compute_capability;
    out.set(match attribute {
        PCI_BUS_ID => device + 1,
        // Attributes that came after CUDA 13.0 are all of features that the simulator lacks.
        148.. if driver.settings.cuda.to_driver() > 13000 => 0,
        COMPUTE_CAPABILITY_MAJOR => capability.major.into(),
        COMPUTE_CAPABILITY_MINOR => capability.minor.into(),
        TENSOR_MAP_ACCESS_SUPPORTED => (capability.major >= 9).into(),
        _ => *ATTRIBUTES.get((attribute as usize).wrapping_sub(1)).ok_or(Code::INVALID_VALUE)?,
    })
}

pub fn compute_capability(
    driver: &mut Driver,
    major: Out<i32>,
    minor: Out<i32>,
    device: i32,
) -> Outcome {
    attribute(driver, major, COMPUTE_CAPABILITY_MAJOR, device)?;
    attribute(driver, minor, COMPUTE_CAPABILITY_MINOR, device)
}

pub fn bus_id(driver: &mut Driver, out: Out<u8>, room: i32, device: i32) -> Outcome {
    out.set_text(&format!("0000:{:02X}:00.0", driver.device_index(device)? + 1), room)
}

pub fn by_bus_id(driver: &mut Driver, out: Out<i32>, id: In<u8>) -> Outcome {
    let bus = id.text()?.rsplit(':').nth(1).and_then(|bus| i32::from_str_radix(bus, 16).ok());
    get(driver, out, bus.ok_or(Code::INVALID_VALUE)? - 1)
}

/// All simulated devices are peers.
pub fn can_access_peer(driver: &mut Driver, out: Out<i32>, device: i32, peer: i32) -> Outcome {
    out.set((driver.device_index(device)? != driver.device_index(peer)?).into())
}
