//! Copies and fills.

use cuexit_calls::Code;

use crate::abi::{FromWord, In};
use crate::address_space::is_device_address;
use crate::driver::{Driver, Handle, Outcome, Stop, require};
use crate::queue::Work;

impl Driver {
    /// Whether these bytes are ordinary host memory. Fails if they are no memory at all.
    fn is_pageable(&self, address: u64, len: u64, named_as_device: bool) -> Result<bool, Stop> {
        if self.memory.is_usable(address, len) {
            return Ok(false);
        }
        let on_host = address != 0 && !is_device_address(address);
        require(on_host && !named_as_device, Code::INVALID_VALUE).map(|()| true)
    }

    fn copy_on(
        &mut self,
        stream: Handle,
        target: u64,
        source: u64,
        len: u64,
        blocking: bool,
    ) -> Outcome {
        let (stream, owner) = self.stream(stream)?;
        let capturing = self.capture_of(stream)?.is_some();
        if len == 0 {
            return Ok(());
        }
        let name = self.call.symbol();
        let to_pageable = self.is_pageable(target, len, name.contains("toD"))?;
        let from_pageable = self.is_pageable(source, len, name.contains("Dto"))?;
        let mut work = Work::Copy { target, source, len };
        if capturing {
            // A graph reads and writes host memory each time that it runs.
        } else if to_pageable
            || blocking && !(is_device_address(target) && is_device_address(source))
        {
            self.run_stream(stream)?;
            self.check_usable(owner)?;
            return self.perform(&work);
        } else if from_pageable {
            work = Work::Upload { target, bytes: In::from_word(source).list(len as usize)?.into() };
        }
        self.submit_write(stream, target, work)
    }

    pub fn submit_write(&mut self, stream: Handle, target: u64, work: Work) -> Outcome {
        if target != 0 && !is_device_address(target) {
            self.host_thread.flush_when_idle();
        }
        self.submit(stream, work)
    }
}

pub fn copy(driver: &mut Driver, target: u64, source: u64, len: u64) -> Outcome {
    driver.copy_on(0, target, source, len, true)
}

pub fn copy_async(
    driver: &mut Driver,
    target: u64,
    source: u64,
    len: u64,
    stream: Handle,
) -> Outcome {
    driver.copy_on(stream, target, source, len, false)
}

/// Despite its name, this waits only where the host can see the memory.
pub fn fill<const WIDTH: usize>(
    driver: &mut Driver,
    target: u64,
    value: u32,
    count: u64,
) -> Outcome {
    let (stream, _) = driver.stream(0)?;
    if is_device_address(target) {
        return fill_async::<WIDTH>(driver, target, value, count, 0);
    }
    driver.run_stream(stream)?;
    driver.perform(&fill_work::<WIDTH>(driver, target, value, count)?)
}

pub fn fill_async<const WIDTH: usize>(
    driver: &mut Driver,
    target: u64,
    value: u32,
    count: u64,
    stream: Handle,
) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    driver.capture_of(stream)?;
    driver.submit_write(stream, target, fill_work::<WIDTH>(driver, target, value, count)?)
}

fn fill_work<const WIDTH: usize>(
    driver: &Driver,
    target: u64,
    value: u32,
    count: u64,
) -> Result<Work, Stop> {
    let len = count.saturating_mul(WIDTH as u64);
    let valid = target.is_multiple_of(WIDTH as u64) && driver.memory.is_usable(target, len);
    require(valid, Code::INVALID_VALUE)?;
    Ok(Work::Fill { target, len, pattern: std::array::from_fn(|i| value.to_le_bytes()[i % WIDTH]) })
}
