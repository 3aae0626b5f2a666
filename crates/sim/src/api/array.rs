//! CUDA arrays. Each keeps its rows end to end, in device memory whose address is never given out.

use cuexit_calls::{Code, Kind};

use crate::abi::{In, Out};
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};

const LAYERED: u32 = 1;
const SURFACE: u32 = 2;
const CUBEMAP: u32 = 4;
const GATHER: u32 = 8;

/// `CUDA_ARRAY_DESCRIPTOR`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FlatShape {
    width: u64,
    height: u64,
    format: u32,
    channels: u32,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`. A dimension that the array lacks is 0.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shape {
    width: u64,
    height: u64,
    depth: u64,
    format: u32,
    channels: u32,
    flags: u32,
}

#[derive(Clone, Copy)]
pub struct Array {
    owner: Owner,
    shape: Shape,
    pub address: u64,
    pub element_bytes: u64,
    /// Bytes in a row, rows, and layers.
    pub extent: [u64; 3],
}

impl Array {
    pub fn can_be_surface(&self) -> bool {
        self.shape.flags & SURFACE != 0
    }
}

pub fn element_bytes(format: u32, channels: u32) -> Result<u64, Stop> {
    let channel_bytes = match format {
        0x01 | 0x08 => 1,
        0x02 | 0x09 | 0x10 => 2,
        0x03 | 0x0a | 0x20 => 4,
        0x50..=0xcb => return Err(Stop::NotModelled(format!("for format {format:#x}"))),
        _ => return Err(Code::INVALID_VALUE.into()),
    };
    require(matches!(channels, 1 | 2 | 4), Code::INVALID_VALUE)?;
    Ok(channel_bytes * u64::from(channels))
}

impl Shape {
    /// The bounds are those of the device's texture attributes.
    fn is_valid(self) -> bool {
        let Shape { width, height, depth, flags, .. } = self;
        let (layered, cubemap) = (flags & LAYERED != 0, flags & CUBEMAP != 0);
        let cube = width == height && width <= 32768;
        let fits = match (layered, cubemap) {
            (false, false) if depth == 0 => width <= 131072 && height <= 65536,
            (false, false) => height != 0 && width.max(height).max(depth) <= 16384,
            (true, false) => width.max(height) <= 32768 && (1..=2048).contains(&depth),
            (false, true) => cube && depth == 6,
            (true, true) => cube && (1..=2046).contains(&depth) && depth.is_multiple_of(6),
        };
        width != 0 && fits && (flags & GATHER == 0 || height != 0 && depth == 0)
    }
}

impl Driver {
    pub fn array(&self, handle: Handle) -> Result<Array, Stop> {
        let array = *self.arrays.get(&handle).ok_or(Code::INVALID_HANDLE)?;
        self.check_usable(array.owner).map(|()| array)
    }

    fn add_array(&mut self, out: Out<Handle>, shape: Shape) -> Outcome {
        let owner = self.current()?;
        self.check_not_capturing()?;
        if shape.flags & !(LAYERED | SURFACE | CUBEMAP | GATHER) != 0 {
            return Err(Stop::NotModelled(format!("with flags {:#x}", shape.flags)));
        }
        let element_bytes = element_bytes(shape.format, shape.channels)?;
        require(shape.is_valid() && !out.is_null(), Code::INVALID_VALUE)?;
        let extent = [shape.width * element_bytes, shape.height.max(1), shape.depth.max(1)];
        let (len, device) = (extent.iter().product(), self.device_of(owner));
        let address = self.add_allocation(Kind::Global, len, device, Some(owner))?;
        let handle = self.new_handle();
        self.arrays.insert(handle, Array { owner, shape, address, element_bytes, extent });
        out.set(handle)
    }
}

pub fn create(driver: &mut Driver, out: Out<Handle>, shape: In<Shape>) -> Outcome {
    driver.add_array(out, shape.get()?)
}

pub fn create_flat(driver: &mut Driver, out: Out<Handle>, shape: In<FlatShape>) -> Outcome {
    let FlatShape { width, height, format, channels } = shape.get()?;
    driver.add_array(out, Shape { width, height, depth: 0, format, channels, flags: 0 })
}

/// Waits for the array's context first, as a free does.
pub fn destroy(driver: &mut Driver, handle: Handle) -> Outcome {
    let address = driver.array(handle)?.address;
    driver.free_now(address, &[Kind::Global], Code::INVALID_HANDLE)?;
    driver.arrays.remove(&handle);
    Ok(())
}

pub fn shape(driver: &mut Driver, out: Out<Shape>, handle: Handle) -> Outcome {
    out.set(driver.array(handle)?.shape)
}

pub fn flat_shape(driver: &mut Driver, out: Out<FlatShape>, handle: Handle) -> Outcome {
    let Shape { width, height, depth, format, channels, .. } = driver.array(handle)?.shape;
    require(depth == 0, Code::INVALID_VALUE)?;
    out.set(FlatShape { width, height, format, channels })
}
