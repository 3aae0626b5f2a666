//! What a function or a kernel says about itself. Nothing is compiled, so it uses no registers and
//! no static memory, and only the device's own limits bound its occupancy.

use cuexit_calls::{Call, Code};

use crate::abi::Out;
use crate::api::messages::static_text;
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::image::Params;

const MAX_THREADS: usize = 0;
const PTX_VERSION: usize = 5;
const BINARY_VERSION: usize = 6;
const MAX_DYNAMIC_SHARED_BYTES: usize = 8;
const CARVEOUT: usize = 9;

pub const MULTIPROCESSORS: i32 = 132;
const THREADS_PER_MULTIPROCESSOR: u64 = 2048;
const SHARED_BYTES_PER_MULTIPROCESSOR: u64 = 233_472;
const RESERVED_SHARED_BYTES: u64 = 1024;

pub struct Function {
    module: Handle,
    pub name: String,
    /// None for a library's kernel, which runs in any context.
    pub owner: Option<Owner>,
    /// Not known for a binary that cannot be read.
    params: Option<Params>,
    attributes: [i32; 16],
}

impl Function {
    pub fn new(
        module: Handle,
        name: String,
        owner: Option<Owner>,
        params: Option<Params>,
    ) -> Function {
        let mut attributes = [0; 16];
        attributes[MAX_THREADS] = 1024;
        attributes[MAX_DYNAMIC_SHARED_BYTES] = 48 << 10;
        attributes[CARVEOUT] = -1;
        Function { module, name, owner, params, attributes }
    }
}

impl Driver {
    /// A call takes either a kernel or a function, and refuses the other.
    fn function(&self, handle: Handle) -> Result<&Function, Stop> {
        let wants_kernel = matches!(
            self.call,
            Call::cuKernelGetAttribute
                | Call::cuKernelGetFunction
                | Call::cuKernelGetLibrary
                | Call::cuKernelGetName
                | Call::cuKernelGetParamInfo
                | Call::cuKernelSetAttribute
                | Call::cuKernelSetCacheConfig
        );
        let function = self.functions.get(&handle).filter(|it| it.owner.is_none() == wants_kernel);
        let function = function.filter(|it| it.owner.is_none_or(|owner| self.is_alive(owner)));
        Ok(function.ok_or(Code::INVALID_HANDLE)?)
    }
}

pub fn of_kernel(driver: &mut Driver, out: Out<Handle>, kernel: Handle) -> Outcome {
    let (owner, kernel) = (driver.current()?, driver.function(kernel)?);
    let attributes = kernel.attributes;
    let handle = driver.find_function(kernel.module, kernel.name.clone(), Some(owner))?;
    driver.functions.entry(handle).and_modify(|function| function.attributes = attributes);
    out.set(handle)
}

/// A function's module, or a kernel's library.
pub fn container(driver: &mut Driver, out: Out<Handle>, handle: Handle) -> Outcome {
    let &Function { module, owner, .. } = driver.function(handle)?;
    out.set(owner.map_or(module, |owner| driver.module_in(module, owner)))
}

pub fn name(driver: &mut Driver, out: Out<u64>, handle: Handle) -> Outcome {
    out.set(static_text(&driver.function(handle)?.name))
}

pub fn param_info(
    driver: &mut Driver,
    handle: Handle,
    index: u64,
    offset: Out<u64>,
    size: Out<u64>,
) -> Outcome {
    let params = driver.function(handle)?.params.as_ref();
    let params = params.ok_or(Stop::NotModelled("for a binary that it cannot read".into()))?;
    let param = params.get(index as usize).ok_or(Code::INVALID_VALUE)?;
    size.offer(param.1);
    offset.set(param.0)
}

pub fn attribute(driver: &mut Driver, out: Out<i32>, attribute: u32, handle: Handle) -> Outcome {
    let (function, capability) = (driver.function(handle)?, driver.settings.compute_capability);
    out.set(match attribute as usize {
        PTX_VERSION | BINARY_VERSION => {
            i32::from(capability.major) * 10 + i32::from(capability.minor)
        }
        other => *function.attributes.get(other).ok_or(Code::INVALID_VALUE)?,
    })
}

pub fn set_attribute(driver: &mut Driver, handle: Handle, attribute: u32, value: i32) -> Outcome {
    driver.function(handle)?;
    let attribute = attribute as usize;
    let most = (SHARED_BYTES_PER_MULTIPROCESSOR - RESERVED_SHARED_BYTES) as i32;
    require(
        (MAX_DYNAMIC_SHARED_BYTES..16).contains(&attribute) && value <= most,
        Code::INVALID_VALUE,
    )?;
    driver.functions.entry(handle).and_modify(|function| function.attributes[attribute] = value);
    Ok(())
}

pub fn set_kernel_attribute(
    driver: &mut Driver,
    attribute: u32,
    value: i32,
    kernel: Handle,
    device: i32,
) -> Outcome {
    driver.device_index(device)?;
    set_attribute(driver, kernel, attribute, value)
}

/// A preference about caches or banks, which changes only speed.
pub fn prefer(driver: &mut Driver, handle: Handle, choice: u32) -> Outcome {
    driver.function(handle)?;
    require(choice <= 3, Code::INVALID_VALUE)
}

pub fn active_blocks(
    driver: &mut Driver,
    out: Out<i32>,
    handle: Handle,
    threads: i32,
    shared_bytes: u64,
) -> Outcome {
    driver.current()?;
    require(driver.functions.contains_key(&handle), Code::INVALID_HANDLE)?;
    require(threads > 0, Code::INVALID_VALUE)?;
    let by_threads = if threads > 1024 {
        0
    } else {
        THREADS_PER_MULTIPROCESSOR / (threads as u64).next_multiple_of(32)
    };
    let by_memory =
        SHARED_BYTES_PER_MULTIPROCESSOR / shared_bytes.saturating_add(RESERVED_SHARED_BYTES);
    out.set(by_threads.min(by_memory).min(32) as i32)
}

pub fn best_block_size(
    driver: &mut Driver,
    grid: Out<i32>,
    block: Out<i32>,
    handle: Handle,
    _shared_bytes_for: u64,
    shared_bytes: u64,
    limit: i32,
) -> Outcome {
    let threads = if (1..1024).contains(&limit) { limit } else { 1024 };
    active_blocks(driver, grid, handle, threads, shared_bytes)?;
    grid.set(grid.as_input().get()? * MULTIPROCESSORS)?;
    block.set(threads)
}
