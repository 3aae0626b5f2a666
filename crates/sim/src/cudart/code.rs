//! The kernels and variables that nvcc registers, which are loaded on first use, and launches.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cuexit_calls::{Call, Code};

use super::Runtime;
use crate::abi::{FromWord, In, Out};
use crate::driver::{Handle, Outcome, Stop};

const INVALID_CONFIGURATION: Code = Code(9);
const INVALID_SYMBOL: Code = Code(13);
const MISSING_CONFIGURATION: Code = Code(52);

#[derive(Clone, Copy)]
struct Symbol {
    /// The address of its fatbin's wrapper, which also serves as that one's handle.
    binary: u64,
    /// A C string in the program.
    name: u64,
    /// For a managed variable, the host's variable is a pointer to it.
    managed: bool,
    kernel: Handle,
}

struct Registry {
    /// The library of each fatbin that has been loaded.
    libraries: BTreeMap<u64, Handle>,
    /// By the address of the host's stub or variable.
    symbols: BTreeMap<u64, Symbol>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> =
        Mutex::new(Registry { libraries: BTreeMap::new(), symbols: BTreeMap::new() });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    /// The grid, block, shared bytes and stream of each `<<<...>>>` whose arguments are being worked out.
    static CONFIGURATIONS: RefCell<ManuallyDrop<Vec<[u64; 6]>>> = RefCell::default();
}

impl Runtime {
    fn library(&self, binary: u64) -> Result<Handle, Stop> {
        let libraries = &mut registry().libraries;
        if let Some(library) = libraries.get(&binary) {
            return Ok(*library);
        }
        let library = self.get(Call::cuLibraryLoadData, [binary, 0, 0])?;
        Ok(*libraries.entry(binary).or_insert(library))
    }

    /// What was never registered is taken to be a handle already.
    pub fn kernel(&self, stub: u64) -> Result<Handle, Stop> {
        let Some(symbol) = registry().symbols.get(&stub).copied() else { return Ok(stub) };
        if symbol.kernel != 0 {
            return Ok(symbol.kernel);
        }
        let kernel =
            self.get(Call::cuLibraryGetKernel, [self.library(symbol.binary)?, symbol.name, 0])?;
        registry().symbols.insert(stub, Symbol { kernel, ..symbol });
        Ok(kernel)
    }

    pub fn function(&self, stub: u64) -> Result<Handle, Stop> {
        self.get(Call::cuKernelGetFunction, [self.kernel(stub)?, 0, 0])
    }

    /// Its address and size on the current device.
    pub fn variable(&self, host: u64) -> Result<(u64, u64), Stop> {
        let (symbol, mut len) = (registry().symbols.get(&host).copied(), 0u64);
        let Some(symbol) = symbol else {
            // The host names a managed variable by its real address.
            let mut base = 0u64;
            let range = self.driver(
                Call::cuMemGetAddressRange_v2,
                [&raw mut base as u64, &raw mut len as u64, host],
            );
            return range.map(|()| (base, len)).map_err(|_| INVALID_SYMBOL.into());
        };
        let args = [&raw mut len as u64, self.library(symbol.binary)?, symbol.name];
        Ok((self.get(Call::cuLibraryGetGlobal, args)?, len))
    }

    fn launch_error(&self, stop: Stop) -> Stop {
        if matches!(stop, Stop::Code(Code::INVALID_VALUE)) && self.major == 12 {
            INVALID_CONFIGURATION.into()
        } else {
            stop
        }
    }
}

pub fn register_symbol(
    runtime: &mut Runtime,
    binary: u64,
    host: u64,
    _: u64,
    name: u64,
) -> Outcome {
    let managed = runtime.call == Call::__cudaRegisterManagedVar;
    registry().symbols.insert(host, Symbol { binary, name, managed, kernel: 0 });
    Ok(())
}

pub fn init_managed(runtime: &mut Runtime, binary: u64) -> Outcome {
    runtime.start()?;
    runtime.ensure_context()?;
    let is_wanted = |(_, it): &(&u64, &Symbol)| it.managed && it.binary == binary;
    let hosts: Vec<u64> = registry().symbols.iter().filter(is_wanted).map(|it| *it.0).collect();
    hosts.into_iter().try_for_each(|host| Out::from_word(host).set(runtime.variable(host)?.0))
}

pub fn unregister_binary(runtime: &mut Runtime, binary: u64) -> Outcome {
    registry().symbols.retain(|_, symbol| symbol.binary != binary);
    let library = registry().libraries.remove(&binary);
    // At exit this is too late, which is no error of the program's.
    let _ = library.map(|library| runtime.driver(Call::cuLibraryUnload, [library]));
    Ok(())
}

/// Generated code asks once and keeps the answer, so it gets one that is looked up at each launch.
pub fn name_kernel(_: &mut Runtime, out: Out<u64>, stub: u64) -> Outcome {
    out.set(stub)
}

/// A `dim3` takes two registers: x and y, then z.
pub fn push_configuration(
    _: &mut Runtime,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    shared: u64,
    stream: u64,
) -> Outcome {
    CONFIGURATIONS.with_borrow_mut(|stack| stack.push([a, b, c, d, shared, stream]));
    Ok(())
}

pub fn pop_configuration(
    _: &mut Runtime,
    grid: Out<[u32; 3]>,
    block: Out<[u32; 3]>,
    shared: Out<u64>,
    stream: Out<u64>,
) -> Outcome {
    let it = CONFIGURATIONS.with_borrow_mut(|stack| stack.pop()).ok_or(MISSING_CONFIGURATION)?;
    let shape = |xy: u64, z: u64| [xy as u32, (xy >> 32) as u32, z as u32];
    grid.set(shape(it[0], it[1]))
        .and(block.set(shape(it[2], it[3])))
        .and(shared.set(it[4]))
        .and(stream.set(it[5]))
}

#[allow(clippy::too_many_arguments, reason = "mirrors cudaLaunchKernel")]
pub fn launch(
    runtime: &mut Runtime,
    stub: u64,
    grid: u64,
    gz: u64,
    block: u64,
    bz: u64,
    params: u64,
    shared: u64,
    stream: u64,
) -> Outcome {
    let args = [
        runtime.kernel(stub)?,
        grid,
        grid >> 32,
        gz,
        block,
        block >> 32,
        bz,
        shared,
        stream,
        params,
    ];
    runtime.driver(Call::cuLaunchKernel, args).map_err(|stop| runtime.launch_error(stop))
}

/// The two APIs' configurations differ only in the width of a field that has padding after it.
pub fn launch_with_config(runtime: &mut Runtime, config: u64, stub: u64, params: u64) -> Outcome {
    runtime
        .driver(Call::cuLaunchKernelEx, [config, runtime.kernel(stub)?, params])
        .map_err(|stop| runtime.launch_error(stop))
}

pub fn add_kernel_node(
    runtime: &mut Runtime,
    out: u64,
    graph: u64,
    after: u64,
    count: u64,
    params: In<[u64; 7]>,
) -> Outcome {
    let mut params = params.get()?;
    params[0] = runtime.function(params[0])?;
    runtime.driver(Call::cuGraphAddKernelNode, [out, graph, after, count, &raw const params as u64])
}

pub fn configure(runtime: &mut Runtime, stub: u64, first: u64, second: u64) -> Outcome {
    let (kernel, device) =
        (runtime.kernel(stub)?, runtime.get::<u32>(Call::cuCtxGetDevice, [0; 3])?.into());
    match runtime.call {
        Call::cudaFuncSetAttribute => {
            runtime.driver(Call::cuKernelSetAttribute, [first, second, kernel, device])
        }
        _ => runtime.driver(Call::cuKernelSetCacheConfig, [kernel, first, device]),
    }
}

pub fn active_blocks(
    runtime: &mut Runtime,
    out: u64,
    stub: u64,
    threads: u64,
    shared: u64,
) -> Outcome {
    runtime.driver(
        Call::cuOccupancyMaxActiveBlocksPerMultiprocessor,
        [out, runtime.function(stub)?, threads, shared],
    )
}
