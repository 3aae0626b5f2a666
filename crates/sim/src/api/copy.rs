//! Copies and fills, of one row or of many.

use cuexit_calls::{Call, Code};

use crate::abi::{FromWord, In};
use crate::address_space::is_device_address;
use crate::driver::{Driver, Handle, Outcome, Stop, require};
use crate::queue::Work;

/// The two forms of a copy or fill. Only the `Async` one has a stream, as its last argument.
pub const PLAIN: bool = false;
pub const ASYNC: bool = true;

/// One side of a copy: its first byte, and the steps from row to row and from layer to layer.
#[derive(Clone, Copy)]
struct Side {
    start: u64,
    steps: [u64; 2],
    named_as_device: bool,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    target: Side,
    source: Side,
    /// Bytes in a row, rows, and layers.
    extent: [u64; 3],
}

impl Side {
    fn at(self, [row, layer]: [u64; 2]) -> u64 {
        self.start
            .wrapping_add(row.wrapping_mul(self.steps[0]))
            .wrapping_add(layer.wrapping_mul(self.steps[1]))
    }

    /// `memory` is a memory type, a host pointer and a device pointer.
    fn of(origin: [u64; 3], memory: &[u64], pitch: u64, rows: u64) -> Result<Side, Stop> {
        let (base, named_as_device) = match memory[0] as u32 {
            1 => (memory[1], false),
            kind @ (2 | 4) => (memory[2], kind == 2),
            3 => return Err(Stop::NotModelled("for an array".into())),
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

impl Transfer {
    fn line(driver: &Driver, target: u64, source: u64, len: u64) -> Transfer {
        let (from_device, to_device) = match driver.call {
            Call::cuMemcpyHtoD_v2 | Call::cuMemcpyHtoDAsync_v2 => (false, true),
            Call::cuMemcpyDtoH_v2 | Call::cuMemcpyDtoHAsync_v2 => (true, false),
            Call::cuMemcpyDtoD_v2 | Call::cuMemcpyDtoDAsync_v2 => (true, true),
            _ => (false, false),
        };
        let side = |start, named_as_device| Side { start, steps: [len; 2], named_as_device };
        Transfer {
            target: side(target, to_device),
            source: side(source, from_device),
            extent: [len, 1, 1],
        }
    }

    /// From a `CUDA_MEMCPY2D`.
    fn plane(words: [u64; 16]) -> Result<Transfer, Stop> {
        let side = |it: &[u64]| Side::of([it[0], it[1], 0], &it[2..], it[6], 0);
        Ok(Transfer {
            source: side(&words)?,
            target: side(&words[7..])?,
            extent: [words[14], words[15], 1],
        })
    }

    /// From a `CUDA_MEMCPY3D`.
    pub fn volume(words: [u64; 25]) -> Result<Transfer, Stop> {
        let side = |it: &[u64]| Side::of([it[0], it[1], it[2]], &it[4..], it[9], it[10]);
        Ok(Transfer {
            source: side(&words)?,
            target: side(&words[11..])?,
            extent: [words[22], words[23], words[24]],
        })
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

    pub fn check(self, driver: &Driver) -> Result<[bool; 2], Stop> {
        require(!self.extent.contains(&0), Code::INVALID_VALUE)?;
        Ok([self.is_pageable(self.target, driver)?, self.is_pageable(self.source, driver)?])
    }
}

fn several(count: u64, row: impl Fn(u64) -> Result<Work, Stop>) -> Result<Work, Stop> {
    if count == 1 {
        row(0)
    } else {
        Ok(Work::Several((0..count).map(row).collect::<Result<_, _>>()?))
    }
}

impl Driver {
    /// A copy with no stream blocks.
    fn copy_on(&mut self, given: Option<Handle>, copy: Transfer) -> Outcome {
        let (stream, owner) = self.stream(given.unwrap_or(0))?;
        let capturing = self.capture_of(stream)?.is_some();
        if copy.extent.contains(&0) {
            return Ok(());
        }
        let [to_pageable, from_pageable] = copy.check(self)?;
        let on_device =
            is_device_address(copy.target.start) && is_device_address(copy.source.start);
        if !capturing && (to_pageable || given.is_none() && !on_device) {
            self.run_stream(stream)?;
            self.check_usable(owner)?;
            return self.perform(&copy.work(false)?);
        }
        // A graph reads and writes host memory each time that it runs.
        self.submit_write(stream, copy.target.start, copy.work(from_pageable && !capturing)?)
    }

    pub fn submit_write(&mut self, stream: Handle, target: u64, work: Work) -> Outcome {
        if target != 0 && !is_device_address(target) {
            self.host_thread.flush_when_idle();
        }
        self.submit(stream, work)
    }

    /// `value` has `width` bytes, and is repeated `count` times in each row.
    pub fn fill_work(
        &self,
        target: u64,
        value: u32,
        width: usize,
        [count, rows, pitch]: [u64; 3],
    ) -> Result<Work, Stop> {
        require(matches!(width, 1 | 2 | 4), Code::INVALID_VALUE)?;
        let (len, pattern) = (
            count.saturating_mul(width as u64),
            std::array::from_fn(|i| value.to_le_bytes()[i % width]),
        );
        let all = pitch.saturating_mul(rows.saturating_sub(1)).saturating_add(len);
        let valid = (target | pitch).is_multiple_of(width as u64) && (rows <= 1 || pitch >= len);
        require(valid && self.memory.is_usable(target, all), Code::INVALID_VALUE)?;
        several(rows, |row| Ok(Work::Fill { target: target + row * pitch, len, pattern }))
    }

    /// With no stream, it waits only where the host can see the memory.
    fn fill_on(
        &mut self,
        given: Option<Handle>,
        target: u64,
        value: u32,
        width: usize,
        shape: [u64; 3],
    ) -> Outcome {
        let (stream, _) = self.stream(given.unwrap_or(0))?;
        self.capture_of(stream)?;
        let work = self.fill_work(target, value, width, shape)?;
        if given.is_some() || is_device_address(target) {
            return self.submit_write(stream, target, work);
        }
        self.run_stream(stream)?;
        self.perform(&work)
    }
}

pub fn line<const HAS_STREAM: bool>(
    driver: &mut Driver,
    target: u64,
    source: u64,
    len: u64,
    stream: Handle,
) -> Outcome {
    driver.copy_on(HAS_STREAM.then_some(stream), Transfer::line(driver, target, source, len))
}

pub fn between_peers<const HAS_STREAM: bool>(
    driver: &mut Driver,
    target: u64,
    to: Handle,
    source: u64,
    from: Handle,
    len: u64,
    stream: Handle,
) -> Outcome {
    driver.given_or_current(to).and(driver.given_or_current(from))?;
    line::<HAS_STREAM>(driver, target, source, len, stream)
}

pub fn plane<const HAS_STREAM: bool>(
    driver: &mut Driver,
    copy: In<[u64; 16]>,
    stream: Handle,
) -> Outcome {
    driver.copy_on(HAS_STREAM.then_some(stream), Transfer::plane(copy.get()?)?)
}

pub fn volume<const HAS_STREAM: bool>(
    driver: &mut Driver,
    copy: In<[u64; 25]>,
    stream: Handle,
) -> Outcome {
    driver.copy_on(HAS_STREAM.then_some(stream), Transfer::volume(copy.get()?)?)
}

pub fn fill<const WIDTH: usize, const HAS_STREAM: bool>(
    driver: &mut Driver,
    target: u64,
    value: u32,
    count: u64,
    stream: Handle,
) -> Outcome {
    driver.fill_on(HAS_STREAM.then_some(stream), target, value, WIDTH, [count, 1, 0])
}

pub fn fill_rows<const WIDTH: usize, const HAS_STREAM: bool>(
    driver: &mut Driver,
    target: u64,
    pitch: u64,
    value: u32,
    count: u64,
    rows: u64,
    stream: Handle,
) -> Outcome {
    driver.fill_on(HAS_STREAM.then_some(stream), target, value, WIDTH, [count, rows, pitch])
}
