//! Kernel launches and host callbacks.

use cuexit_calls::Code;
use cuexit_calls::settings::STORE_KERNEL;

use crate::abi::{FromWord, In};
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::host_thread::HostCall;
use crate::queue::Work;

const PROGRAMMATIC_EVENT: u32 = 7;
const LAUNCH_COMPLETION_EVENT: u32 = 12;
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

/// The start of `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Config {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
}

/// `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FullConfig {
    config: Config,
    attributes: u64,
    count: u32,
}

/// A `CUlaunchAttribute`, as the two that record an event lay it out.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attribute {
    id: u32,
    event: Handle,
    flags: u32,
    at_block_start: u32,
    unused: [u64; 6],
}

#[allow(clippy::too_many_arguments, reason = "mirrors cuLaunchKernel")]
pub fn kernel(
    driver: &mut Driver,
    function: Handle,
    gx: u32,
    gy: u32,
    gz: u32,
    bx: u32,
    by: u32,
    bz: u32,
    shared_bytes: u32,
    stream: Handle,
    params: In<u64>,
) -> Outcome {
    launch(
        driver,
        Config { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, stream },
        function,
        params,
    )
}

pub fn kernel_with_config(
    driver: &mut Driver,
    config: In<FullConfig>,
    function: Handle,
    params: In<u64>,
) -> Outcome {
    let FullConfig { config, attributes, count } = config.get()?;
    let (stream, owner) = driver.stream(config.stream)?;
    // A capture has no edge for "has started", so there the event follows the whole kernel.
    let capturing = driver.capture_of(stream)?.is_some();
    let (mut at_start, mut at_end) = (Vec::new(), Vec::new());
    for attribute in In::<Attribute>::from_word(attributes).list(count as usize)? {
        let fires_at_start = match attribute.id {
            PROGRAMMATIC_EVENT => attribute.at_block_start != 0,
            LAUNCH_COMPLETION_EVENT => true,
            _ => continue,
        };
        let event = driver.event(attribute.event)?;
        require(event.owner == owner, Code::INVALID_HANDLE)?;
        require(attribute.flags == 0, Code::INVALID_VALUE)?;
        if event.timed || event.counters.is_some() {
            return Err(Stop::NotModelled("with an event that is timed or shared".into()));
        }
        if fires_at_start && !capturing { &mut at_start } else { &mut at_end }
            .push(attribute.event);
    }
    let work = kernel_work(driver, owner, config, function, params)?;
    at_start.into_iter().try_for_each(|event| driver.record_event(event, stream))?;
    submit_kernel(driver, stream, work)?;
    at_end.into_iter().try_for_each(|event| driver.record_event(event, stream))
}

fn launch(driver: &mut Driver, config: Config, function: Handle, params: In<u64>) -> Outcome {
    let (stream, owner) = driver.stream(config.stream)?;
    driver.capture_of(stream)?;
    let work = kernel_work(driver, owner, config, function, params)?;
    submit_kernel(driver, stream, work)
}

fn submit_kernel(driver: &mut Driver, stream: Handle, work: Work) -> Outcome {
    let target = if let Work::Store { target, .. } = work { target } else { 0 };
    driver.submit_write(stream, target, work)
}

pub fn kernel_work(
    driver: &mut Driver,
    owner: Owner,
    config: Config,
    function: Handle,
    params: In<u64>,
) -> Result<Work, Stop> {
    let function =
        driver.functions.get(&function).filter(|it| it.owner.is_none_or(|it| it == owner));
    let function = function.ok_or(Code::INVALID_HANDLE)?;
    let fits = |shape: [u32; 3], max: [u32; 3]| (0..3).all(|i| (1..=max[i]).contains(&shape[i]));
    let valid = fits(config.grid, MAX_GRID) && fits(config.block, MAX_BLOCK);
    require(valid && config.block.iter().product::<u32>() <= 1024, Code::INVALID_VALUE)?;

    if function.name.as_bytes() != STORE_KERNEL.to_bytes() {
        driver.skipped_a_kernel = true;
        return Ok(Work::Kernel);
    }
    // The lab's own kernel is the one that runs: it stores a word, and faults on a bad address.
    if params.is_null() {
        return Err(Stop::NotModelled("for cuexit_store with packed parameters".into()));
    }
    let (target, value) =
        (In::from_word(params.at(0)?).get()?, In::from_word(params.at(1)?).get()?);
    Ok(Work::Store { target, value })
}

pub fn host_function(driver: &mut Driver, stream: Handle, function: u64, data: u64) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    require(function != 0, Code::INVALID_VALUE)?;
    driver.submit(stream, Work::Host(HostCall { function, data, stream: None }))
}

pub fn stream_callback(
    driver: &mut Driver,
    given: Handle,
    function: u64,
    data: u64,
    flags: u32,
) -> Outcome {
    let (stream, _) = driver.stream(given)?;
    require(function != 0 && flags == 0, Code::INVALID_VALUE)?;
    let capture = driver.capture_of(stream)?;
    driver.refuse_captures(|it| Some(it.id) == capture)?;
    driver.submit(stream, Work::Host(HostCall { function, data, stream: Some(given) }))
}
