//! Streams that write a value to memory, or wait for one.

use cuexit_calls::Code;

use crate::address_space::AddressSpace;
use crate::driver::{Driver, Handle, Outcome, require};
use crate::queue::Work;

#[derive(Clone, Copy)]
pub struct ValueWait {
    address: u64,
    width: usize,
    value: u64,
    comparison: u32,
}

impl ValueWait {
    pub fn at_least(address: u64, value: u64) -> ValueWait {
        ValueWait { address, width: 8, value, comparison: 0 }
    }

    pub fn is_over(self, memory: &AddressSpace) -> bool {
        let Some(found) = memory.word(self.address, self.width) else { return true };
        let unused_bits = 64 - 8 * self.width;
        let (found, value) = (found << unused_bits, self.value << unused_bits);
        match self.comparison {
            0 => found.wrapping_sub(value) as i64 >= 0,
            1 => found == value,
            2 => found & value != 0,
            _ => !(found | value) >> unused_bits != 0,
        }
    }
}

fn check<const WIDTH: usize>(driver: &Driver, address: u64) -> Outcome {
    require(
        address.is_multiple_of(WIDTH as u64) && driver.memory.is_usable(address, WIDTH as u64),
        Code::INVALID_VALUE,
    )
}

pub fn wait<const WIDTH: usize>(
    driver: &mut Driver,
    stream: Handle,
    address: u64,
    value: u64,
    flags: u32,
) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    check::<WIDTH>(driver, address)?;
    driver.submit(
        stream,
        Work::WaitForValue(ValueWait { address, width: WIDTH, value, comparison: flags & 3 }),
    )
}

pub fn write<const WIDTH: usize>(
    driver: &mut Driver,
    stream: Handle,
    target: u64,
    value: u64,
) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    check::<WIDTH>(driver, target)?;
    driver.submit_write(
        stream,
        target,
        Work::Upload { target, bytes: value.to_le_bytes()[..WIDTH].into() },
    )
}
