//! Which tensor maps the driver accepts.
//!
//! The rules for compute capability 9.0 follow recordings. Those for packed types and atom swizzles
//! follow NVIDIA's documentation. `cuexit-runtime` has its own validator, written apart from this
//! one so that each tests the other.

use cuexit_calls::Code;
use cuexit_calls::settings::Version;

use crate::abi::{In, Out};
use crate::driver::{Driver, Outcome, Stop, require};

const ELEMENT_BITS: [u64; 16] = [8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 8, 8];
const FLOAT_TYPES: std::ops::RangeInclusive<u32> = 6..=12;
const U4_ALIGN8: u32 = 13;
const U4_ALIGN16: u32 = 14;
const U6_ALIGN16: u32 = 15;
const SHARED_MEMORY_BYTES: u64 = 228 << 10;

struct Tensor {
    data_type: u32,
    address: u64,
    dims: Vec<u64>,
    strides: Vec<u64>,
    steps: Vec<u32>,
    /// Interleave, swizzle, L2 promotion and out-of-bounds fill.
    options: [u32; 4],
}

fn valid(condition: bool) -> Outcome {
    require(condition, Code::INVALID_VALUE)
}

impl Tensor {
    fn read(
        data_type: u32,
        rank: u32,
        address: u64,
        lists: (In<u64>, In<u64>, In<u32>),
        options: [u32; 4],
    ) -> Result<Tensor, Stop> {
        valid((1..=5).contains(&rank))?;
        let rank = rank as usize;
        let (dims, strides, steps) =
            (lists.0.list(rank)?, lists.1.list(rank - 1)?, lists.2.list(rank)?);
        Ok(Tensor { data_type, address, dims, strides, steps, options })
    }

    /// Checks what both modes share, for a box of `total` elements in rows of `inner`.
    fn encode(&self, driver: &Driver, out: Out<[u64; 16]>, inner: u32, total: u64) -> Outcome {
        driver.current()?;
        let settings = driver.settings;
        require(settings.compute_capability.major >= 9, Code::NOT_SUPPORTED)?;
        let blackwell = settings.compute_capability.major >= 10
            && settings.cuda >= Version { major: 12, minor: 8 };
        let (last_type, last_swizzle) = if blackwell { (15, 6) } else { (12, 3) };
        let [interleave, swizzle, promotion, fill] = self.options;
        valid(
            self.data_type <= last_type
                && swizzle <= last_swizzle
                && interleave <= 2
                && promotion <= 3,
        )?;
        valid(fill == 0 || fill == 1 && FLOAT_TYPES.contains(&self.data_type))?;
        valid(interleave == 0 || self.dims.len() >= 3)?;

        let padded = matches!(self.data_type, U4_ALIGN16 | U6_ALIGN16);
        let alignment = if interleave == 2 || padded { 32 } else { 16 };
        valid(self.address.is_multiple_of(alignment))?;
        valid(self.dims.iter().all(|dim| (1..=1 << 32).contains(dim)))?;
        valid(
            self.strides.iter().all(|stride| stride.is_multiple_of(alignment) && *stride < 1 << 40),
        )?;
        valid(self.steps.iter().all(|step| (1..=8).contains(step)))?;
        valid(!padded || inner == 128 && self.dims[0].is_multiple_of(128))?;
        valid(match self.data_type {
            U4_ALIGN8 => self.dims[0].is_multiple_of(2),
            U4_ALIGN16 => matches!(swizzle, 0 | 3 | 4),
            U6_ALIGN16 => matches!(swizzle, 0 | 3 | 4 | 6) && interleave == 0,
            _ => true,
        })?;

        let bits = ELEMENT_BITS[self.data_type as usize];
        let inner_bits = u64::from(inner) * bits;
        valid((1..=256).contains(&inner) && inner_bits.is_multiple_of(128))?;
        valid(interleave != 0 || swizzle == 0 || inner_bits <= 128 << swizzle.min(3))?;
        valid(total * bits / 8 <= SHARED_MEMORY_BYTES)?;
        out.set(std::array::from_fn(|word| if word == 0 { self.address } else { 0 }))
    }
}

#[allow(clippy::too_many_arguments, reason = "mirrors cuTensorMapEncodeTiled")]
pub fn encode_tiled(
    driver: &mut Driver,
    out: Out<[u64; 16]>,
    data_type: u32,
    rank: u32,
    address: u64,
    dims: In<u64>,
    strides: In<u64>,
    tile: In<u32>,
    steps: In<u32>,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
) -> Outcome {
    let tensor = Tensor::read(
        data_type,
        rank,
        address,
        (dims, strides, steps),
        [interleave, swizzle, promotion, fill],
    )?;
    let tile = tile.list(rank as usize)?;
    valid(tile.iter().all(|side| (1..=256).contains(side)))?;
    let loaded = tile.iter().zip(&tensor.steps).map(|(side, step)| u64::from(side / step.max(&1)));
    tensor.encode(driver, out, tile[0], loaded.product())
}

#[allow(clippy::too_many_arguments, reason = "mirrors cuTensorMapEncodeIm2col")]
pub fn encode_im2col(
    driver: &mut Driver,
    out: Out<[u64; 16]>,
    data_type: u32,
    rank: u32,
    address: u64,
    dims: In<u64>,
    strides: In<u64>,
    lower: In<i32>,
    upper: In<i32>,
    channels: u32,
    pixels: u32,
    steps: In<u32>,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
) -> Outcome {
    let tensor = Tensor::read(
        data_type,
        rank,
        address,
        (dims, strides, steps),
        [interleave, swizzle, promotion, fill],
    )?;
    valid(rank >= 3 && (1..=1024).contains(&pixels))?;
    let limit = [1 << 15, 1 << 7, 1 << 4][rank as usize - 3];
    for axis in 0..rank as usize - 2 {
        let (lower, upper) = (lower.at(axis)?, upper.at(axis)?);
        valid([lower, upper].iter().all(|corner| (-limit..limit).contains(corner)))?;
        // The driver computes the extent in 32 bits.
        let side = tensor.dims[axis + usize::from(interleave == 0)] as i32;
        valid(side.wrapping_add(upper) > lower)?;
    }
    tensor.encode(driver, out, channels, u64::from(channels) * u64::from(pixels))
}
