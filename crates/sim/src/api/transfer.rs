//! The bytes that a copy names: where they are, whether they exist, and the work that moves them.

use cuexit_calls::Code;

use crate::abi::{FromWord, In};
use crate::address_space::is_device_address;
use crate::driver::{Driver, Handle, Stop, require};
use crate::queue::Work;

/// One side of a copy: its first byte, and the steps from row to row and from layer to layer.
#[derive(Clone, Copy)]
pub struct Side {
    pub start: u64,
    steps: [u64; 2],
    pub named_as_device: bool,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub target: Side,
    pub source: Side,
    /// Bytes in a row, rows, and layers.
    pub extent: [u64; 3],
}

impl Side {
    fn at(self, [row, layer]: [u64; 2]) -> u64 {
        self.start
            .wrapping_add(row.wrapping_mul(self.steps[0]))
            .wrapping_add(layer.wrapping_mul(self.steps[1]))
    }

    /// `memory` is a memory type, a host pointer, a device pointer and an array.
    fn of(
        driver: &Driver,
        origin: [u64; 3],
        memory: &[u64],
        [pitch, rows]: [u64; 2],
        extent: [u64; 3],
    ) -> Result<Side, Stop> {
        let (base, named_as_device, [pitch, rows]) = match memory[0] as u32 {
            1 => (memory[1], false, [pitch, rows]),
            kind @ (2 | 4) => (memory[2], kind == 2, [pitch, rows]),
            3 => {
                let [pitch, rows, _] = driver.array(memory[3])?.extent;
                (driver.array_holding(memory[3], origin, extent)?, true, [pitch, rows])
            }
            _ => return Err(Code::INVALID_VALUE.into()),
        };
        let side = Side {
            start: base.wrapping_add(origin[0]),
            steps: [pitch, pitch.wrapping_mul(rows)],
            named_as_device,
        };
        Ok(Side { start: side.at([origin[1], origin[2]]), ..side })
    }
}

impl Driver {
    /// The address of an array, if this box is whole elements of it.
    pub fn array_holding(
        &self,
        handle: Handle,
        origin: [u64; 3],
        extent: [u64; 3],
    ) -> Result<u64, Stop> {
        let array = self.array(handle)?;
        let inside =
            (0..3).all(|axis| origin[axis].saturating_add(extent[axis]) <= array.extent[axis]);
        let whole = (origin[0] | extent[0]).is_multiple_of(array.element_bytes);
        require(inside && whole, Code::INVALID_VALUE).map(|()| array.address)
    }
}

impl Transfer {
    pub fn line(target: u64, source: u64, len: u64) -> Transfer {
        let side = |start| Side { start, steps: [len; 2], named_as_device: false };
        Transfer { target: side(target), source: side(source), extent: [len, 1, 1] }
    }

    /// From a `CUDA_MEMCPY2D`.
    pub fn plane(driver: &Driver, words: [u64; 16]) -> Result<Transfer, Stop> {
        let extent = [words[14], words[15], 1];
        let side = |side: &[u64]| {
            Side::of(driver, [side[0], side[1], 0], &side[2..], [side[6], 0], extent)
        };
        Ok(Transfer { source: side(&words)?, target: side(&words[7..])?, extent })
    }

    /// From a `CUDA_MEMCPY3D`.
    pub fn volume(driver: &Driver, words: [u64; 25]) -> Result<Transfer, Stop> {
        let extent = [words[22], words[23], words[24]];
        let side = |side: &[u64]| {
            Side::of(driver, [side[0], side[1], side[2]], &side[4..], [side[9], side[10]], extent)
        };
        Ok(Transfer { source: side(&words)?, target: side(&words[11..])?, extent })
    }

    /// Whether a side is ordinary host memory. Fails if it is no memory at all.
    fn is_pageable(self, side: Side, driver: &Driver) -> Result<bool, Stop> {
        let [width, rows, layers] = self.extent;
        require(rows == 1 || side.steps[0] >= width, Code::INVALID_VALUE)?;
        let len = side.at([rows - 1, layers - 1]).wrapping_sub(side.start).saturating_add(width);
        if driver.memory.is_usable(side.start, len) {
            return Ok(false);
        }
        let on_host = side.start != 0 && !is_device_address(side.start);
        require(on_host && !side.named_as_device, Code::INVALID_VALUE).map(|()| true)
    }

    /// With `staged`, the source is read now and not when the copy runs.
    pub fn work(self, staged: bool) -> Result<Work, Stop> {
        let [len, rows, layers] = self.extent;
        let row = |index| {
            let place = [index % rows, index / rows];
            let (target, source) = (self.target.at(place), self.source.at(place));
            Ok(if staged {
                Work::Upload { target, bytes: In::from_word(source).bytes(len)?.into() }
            } else {
                Work::Copy { target, source, len }
            })
        };
        several(rows.saturating_mul(layers), row)
    }

    /// Whether the target and the source are pageable. Fails if either is no memory.
    pub fn check(self, driver: &Driver) -> Result<[bool; 2], Stop> {
        require(!self.extent.contains(&0), Code::INVALID_VALUE)?;
        Ok([self.is_pageable(self.target, driver)?, self.is_pageable(self.source, driver)?])
    }
}

pub fn several(count: u64, row: impl Fn(u64) -> Result<Work, Stop>) -> Result<Work, Stop> {
    if count == 1 {
        row(0)
    } else {
        Ok(Work::Several((0..count).map(row).collect::<Result<_, _>>()?))
    }
}
