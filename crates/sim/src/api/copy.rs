//! Copies and fills, of one row or of many.

use cuexit_calls::{Call, Code, Kind};

use crate::abi::In;
use crate::api::transfer::{Transfer, several};
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::queue::Work;

/// The two forms of a copy or fill. Only the `Async` one has a stream, as its last argument.
pub const PLAIN: bool = false;
pub const ASYNC: bool = true;

impl Driver {
    /// Whether a copy or fill with no stream makes the host wait, given the addresses that it names.
    /// It does not if they are all on a device, unless the program has asked that it always should.
    fn plain_form_waits(&self, owner: Owner, addresses: &[u64]) -> bool {
        let asks = |address| {
            self.memory.containing(address).is_some_and(|(_, memory)| memory.syncs_operations)
        };
        self.contexts[&owner.context].options.syncs_memory_operations()
            || addresses.iter().any(|&address| !self.memory.is_on_device(address) || asks(address))
    }

    /// Whether the driver copies these bytes on the host's side. Pool memory goes through a device.
    fn is_hosts(&self, address: u64) -> bool {
        let kind = self.memory.containing(address).map(|(_, memory)| memory.kind);
        !self.memory.is_on_device(address)
            && !matches!(kind, Some(Kind::PooledMemory | Kind::ManagedMemory))
    }

    fn copy_on(&mut self, given: Option<Handle>, copy: Transfer) -> Outcome {
        let (stream, owner) = self.stream(given.unwrap_or(0))?;
        let capturing = self.capture_of(stream)?.is_some();
        if copy.extent.contains(&0) {
            return Ok(());
        }
        let [to_pageable, from_pageable] = copy.check(self)?;
        let waits = to_pageable
            || self.is_hosts(copy.target.start) && self.is_hosts(copy.source.start)
            || given.is_none()
                && self.plain_form_waits(owner, &[copy.target.start, copy.source.start]);
        if waits && !capturing {
            return self.perform_after(stream, owner, &copy.work(false)?);
        }
        // A graph reads and writes host memory each time that it runs.
        self.submit_write(stream, copy.target.start, copy.work(from_pageable && !capturing)?)
    }

    /// The program may wait for a write to host memory by watching it.
    pub fn flush_if_host_sees(&mut self, target: u64) {
        if target != 0 && !self.memory.is_on_device(target) {
            self.host_thread.flush_when_idle();
        }
    }

    pub fn submit_write(&mut self, stream: Handle, target: u64, work: Work) -> Outcome {
        self.flush_if_host_sees(target);
        self.submit(stream, work)
    }

    /// The address of some bytes of an array of one row.
    fn within_row(&self, array: Handle, offset: u64, len: u64) -> Result<u64, Stop> {
        let [width, rows, layers] = self.array(array)?.extent;
        if rows * layers > 1 && offset.saturating_add(len) > width {
            return Err(Stop::NotModelled("beyond the first row of an array".into()));
        }
        Ok(self.array_holding(array, [offset, 0, 0], [len, 1, 1])? + offset)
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

    fn fill_on(
        &mut self,
        given: Option<Handle>,
        target: u64,
        value: u32,
        width: usize,
        shape: [u64; 3],
    ) -> Outcome {
        let (stream, owner) = self.stream(given.unwrap_or(0))?;
        let capturing = self.capture_of(stream)?.is_some();
        let work = self.fill_work(target, value, width, shape)?;
        if capturing || given.is_some() || !self.plain_form_waits(owner, &[target]) {
            return self.submit_write(stream, target, work);
        }
        self.perform_after(stream, owner, &work)
    }
}

pub fn line<const HAS_STREAM: bool>(
    driver: &mut Driver,
    target: u64,
    source: u64,
    len: u64,
    stream: Handle,
) -> Outcome {
    let mut copy = Transfer::line(target, source, len);
    (copy.source.named_as_device, copy.target.named_as_device) = match driver.call {
        Call::cuMemcpyHtoD_v2 | Call::cuMemcpyHtoDAsync_v2 | Call::cuMemcpyAtoD_v2 => (false, true),
        Call::cuMemcpyDtoH_v2 | Call::cuMemcpyDtoHAsync_v2 | Call::cuMemcpyDtoA_v2 => (true, false),
        Call::cuMemcpyDtoD_v2 | Call::cuMemcpyDtoDAsync_v2 => (true, true),
        _ => (false, false),
    };
    driver.copy_on(HAS_STREAM.then_some(stream), copy)
}

pub fn to_array<const HAS_STREAM: bool>(
    driver: &mut Driver,
    array: Handle,
    offset: u64,
    source: u64,
    len: u64,
    stream: Handle,
) -> Outcome {
    line::<HAS_STREAM>(driver, driver.within_row(array, offset, len)?, source, len, stream)
}

pub fn from_array<const HAS_STREAM: bool>(
    driver: &mut Driver,
    target: u64,
    array: Handle,
    offset: u64,
    len: u64,
    stream: Handle,
) -> Outcome {
    line::<HAS_STREAM>(driver, target, driver.within_row(array, offset, len)?, len, stream)
}

pub fn between_arrays(
    driver: &mut Driver,
    target: Handle,
    target_offset: u64,
    source: Handle,
    source_offset: u64,
    len: u64,
) -> Outcome {
    from_array::<PLAIN>(
        driver,
        driver.within_row(target, target_offset, len)?,
        source,
        source_offset,
        len,
        0,
    )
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
    driver.copy_on(HAS_STREAM.then_some(stream), Transfer::plane(driver, copy.get()?)?)
}

pub fn volume<const HAS_STREAM: bool>(
    driver: &mut Driver,
    copy: In<[u64; 25]>,
    stream: Handle,
) -> Outcome {
    driver.copy_on(HAS_STREAM.then_some(stream), Transfer::volume(driver, copy.get()?)?)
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
