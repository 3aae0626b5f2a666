//! Where a pool or physical memory is.

use cuexit_calls::Code;

use crate::driver::{Driver, Stop};

const PINNED: u32 = 1;
pub const DEVICE: u32 = 1;
const HOST: u32 = 2;
const HOST_NODE: u32 = 3;
const CURRENT_HOST_NODE: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Location {
    Device(usize),
    Host,
    HostNode,
}

impl Location {
    pub fn device(self) -> Option<usize> {
        if let Location::Device(device) = self { Some(device) } else { None }
    }

    /// As a `CUmemLocation`.
    pub fn type_and_id(self) -> [u32; 2] {
        match self {
            Location::Device(device) => [DEVICE, device as u32],
            Location::Host => [HOST, 0],
            Location::HostNode => [HOST_NODE, 0],
        }
    }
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
    pub fn location(self, driver: &Driver) -> Result<Location, Stop> {
        match (self.allocation_type, self.location_type) {
            (0, _) | (_, 0) => Err(Code::INVALID_VALUE.into()),
            (PINNED, DEVICE) => driver.device_index(self.location).map(Location::Device),
            (PINNED, HOST) => Ok(Location::Host),
            // The simulated host has one node.
            (PINNED, HOST_NODE) if self.location == 0 => Ok(Location::HostNode),
            (PINNED, HOST_NODE | CURRENT_HOST_NODE) => Err(Code::INVALID_VALUE.into()),
            _ => Err(Stop::NotModelled("for this type or location of memory".into())),
        }
    }
}
