//! Batches of copies.

use cuexit_calls::{Call, Code, Kind};

use crate::abi::{FromWord, In, Out};
use crate::api::transfer::Transfer;
use crate::driver::{Driver, Handle, Outcome, Stop, require};
use crate::queue::{StreamKind, Work};

/// When a copy may read its source.
const IN_STREAM_ORDER: u32 = 1;
const DURING_THE_CALL: u32 = 2;
const AT_ANY_TIME: u32 = 3;

/// `CUmemcpyAttributes`: the order in which the source is read, then hints that change only speed.
type Attributes = [u32; 6];

#[allow(clippy::too_many_arguments, reason = "mirrors cuMemcpyBatchAsync")]
pub fn copy(
    driver: &mut Driver,
    targets: In<u64>,
    sources: In<u64>,
    lens: In<u64>,
    count: u64,
    attributes: In<Attributes>,
    first_copies: In<u64>,
    attribute_count: u64,
    eighth: u64,
    ninth: u64,
) -> Outcome {
    let (failed_index, given): (u64, Handle) =
        if driver.call == Call::cuMemcpyBatchAsync { (eighth, ninth) } else { (0, eighth) };
    let failed_index = Out::from_word(failed_index);
    failed_index.offer(u64::MAX);
    let (stream, owner) = driver.stream(given)?;
    require(driver.streams[&stream].kind != StreamKind::Legacy, Code::INVALID_VALUE)?;
    if driver.capture_of(stream)?.is_some() {
        return Err(Stop::NotModelled("during a capture".into()));
    }
    require((1..=count).contains(&attribute_count), Code::INVALID_VALUE)?;
    let first_copies = first_copies.list(attribute_count as usize)?;
    let rising = first_copies.is_sorted_by(|earlier, later| earlier < later);
    require(
        rising && first_copies[0] == 0 && first_copies.last() < Some(&count),
        Code::INVALID_VALUE,
    )?;

    let (mut copies, mut must_wait) = (Vec::new(), false);
    // They have no order among themselves, and going backwards shows a program that relies on one.
    for index in (0..count as usize).rev() {
        let [order, ..] =
            attributes.at(first_copies.partition_point(|first| *first <= index as u64) - 1)?;
        let (target, source, len) = (targets.at(index)?, sources.at(index)?, lens.at(index)?);
        let transfer = Transfer::line(target, source, len);
        let [_, from_pageable] =
            require((IN_STREAM_ORDER..=AT_ANY_TIME).contains(&order), Code::INVALID_VALUE)
                .and(transfer.check(driver))
                .inspect_err(|_| failed_index.offer(index as u64))?;
        let to_device = driver.memory.is_on_device(target)
            || driver
                .memory
                .containing(target)
                .is_some_and(|(_, it)| it.kind == Kind::ManagedMemory);
        // The host must be there to stage the bytes when their turn comes.
        must_wait |= from_pageable && to_device && order == IN_STREAM_ORDER;
        let read_now = order == DURING_THE_CALL || from_pageable && order == AT_ANY_TIME;
        copies.push(match read_now {
            true => Work::Upload { target, bytes: driver.memory.read(source, len)?.into() },
            false => transfer.work(false)?,
        });
        driver.flush_if_host_sees(target);
    }
    let work = Work::Several(copies.into());
    if must_wait { driver.perform_after(stream, owner, &work) } else { driver.submit(stream, work) }
}
