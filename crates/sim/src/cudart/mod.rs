//! A stand-in for the documented runtime API, as a thin layer over driver calls.
//!
//! NVIDIA's cudart needs the driver's private tables, so it cannot run on the simulator.

mod code;
mod context;
mod memory;
mod messages;
mod properties;
mod same_as_driver;

use std::cell::Cell;

use cuexit_calls::{Call, Code};

use crate::abi::{Handler, Out};
use crate::driver::{Outcome, Stop};
use crate::stand_ins::DriverCall;

/// One call into the stand-in.
pub struct Runtime {
    /// The call being served, or its legacy twin.
    call: Call,
    per_thread: bool,
    /// 12 or 13.
    major: u8,
    driver: DriverCall,
}

thread_local! {
    static LAST_ERROR: Cell<Code> = const { Cell::new(Code::SUCCESS) };
}

impl Runtime {
    /// The per-thread form of `call` is taken if the runtime call is per-thread.
    fn driver<const N: usize>(&self, call: Call, args: [u64; N]) -> Outcome {
        let call = if self.per_thread { call.per_thread_twin() } else { call };
        // SAFETY: the arguments are locals, or the program's own for the same purpose.
        match unsafe {
            (self.driver)(call, &std::array::from_fn(|i| args.get(i).copied().unwrap_or(0)))
        } {
            Code::SUCCESS => Ok(()),
            code => Err(code.into()),
        }
    }

    /// For a call whose first parameter is its result.
    fn get<T: Default>(&self, call: Call, [a, b, c]: [u64; 3]) -> Result<T, Stop> {
        let mut value = T::default();
        self.driver(call, [&raw mut value as u64, a, b, c]).map(|()| value)
    }
}

/// Serves one runtime call, and gives what it returns. An error is what is not modelled.
///
/// # Safety
/// `words` must hold the call's arguments, and its pointers must be as the CUDA API requires.
pub unsafe fn call(
    call: Call,
    words: &[u64; 16],
    major: u8,
    driver: DriverCall,
) -> Result<u64, String> {
    let runtime =
        &mut Runtime { call: call.legacy_twin(), per_thread: call.is_per_thread(), major, driver };
    match call {
        Call::cudaGetLastError => {
            return Ok(LAST_ERROR.replace(Code::SUCCESS).0.into());
        }
        Call::cudaPeekAtLastError => {
            return Ok(LAST_ERROR.get().0.into());
        }
        Call::cudaGetErrorName => return Ok(messages::name(Code(words[0] as u32))),
        Call::cudaGetErrorString => return Ok(messages::text(Code(words[0] as u32))),
        Call::__cudaRegisterFatBinary => return Ok(words[0]),
        Call::__cudaInitModule => return Ok(code::init_managed(runtime, words[0]).is_ok().into()),
        _ => {}
    }
    match crate::process::answer(serve(runtime, words), call) {
        crate::Answer::NotModelled(what) => Err(what),
        crate::Answer::Code(code) => {
            if !matches!(code, Code::SUCCESS | Code::NOT_READY) {
                LAST_ERROR.set(code);
            }
            Ok(code.0.into())
        }
        crate::Answer::KernelSkipped => Ok(0),
    }
}

fn works_without_context(call: Call) -> bool {
    matches!(
        call,
        Call::cudaDriverGetVersion
            | Call::cudaDeviceGetAttribute
            | Call::cudaDeviceGetByPCIBusId
            | Call::cudaDeviceGetPCIBusId
            | Call::cudaDeviceCanAccessPeer
    )
}

fn serve(runtime: &mut Runtime, words: &[u64; 16]) -> Outcome {
    macro_rules! serve {
        ($($($name:ident)|+ => $handler:expr,)*) => {
            match runtime.call {
                $($(Call::$name)|+ => return $handler.serve(runtime, words),)*
                _ => {}
            }
        };
    }
    // What nvcc's generated code calls, and what else works after the runtime has gone.
    serve! {
        __cudaRegisterFunction | __cudaRegisterVar | __cudaRegisterManagedVar => code::register_symbol,
        __cudaRegisterFatBinaryEnd => |_: &mut Runtime| Ok(()),
        __cudaUnregisterFatBinary => code::unregister_binary,
        __cudaPushCallConfiguration => code::push_configuration,
        __cudaPopCallConfiguration => code::pop_configuration,
        cudaGetDeviceCount => context::count_devices,
        cudaRuntimeGetVersion => |runtime: &mut Runtime, out: Out<i32>| out.set(if runtime.major == 12 { 12090 } else { 13000 }),
        __cudaGetKernel => code::name_kernel,
    }
    runtime.start()?;
    serve! {
        cudaGetDevice => context::device,
        cudaSetDevice => context::set_device,
        cudaDeviceReset | cudaThreadExit => context::reset,
        cudaSetDeviceFlags => context::set_flags,
        cudaGetDeviceFlags => context::flags,
        cudaGetDeviceProperties | cudaGetDeviceProperties_v2 => properties::device,
        cudaPointerGetAttributes => memory::pointer_attributes,
    }
    if !works_without_context(runtime.call) {
        runtime.ensure_context()?;
    }
    serve! {
        cudaInitDevice => context::init_device,
        cudaDeviceSynchronize | cudaThreadSynchronize => |runtime: &mut Runtime| runtime.driver(Call::cuCtxSynchronize, []),
        cudaDeviceEnablePeerAccess | cudaDeviceDisablePeerAccess => context::switch_peer_access,
        cudaStreamCreate => |runtime: &mut Runtime, out: u64| runtime.driver(Call::cuStreamCreate, [out]),
        cudaEventCreate => |runtime: &mut Runtime, out: u64| runtime.driver(Call::cuEventCreate, [out]),
        cudaMalloc => memory::allocate,
        cudaMallocPitch => memory::allocate_rows,
        cudaMemcpy | cudaMemcpyAsync => memory::copy,
        cudaMemcpyPeer | cudaMemcpyPeerAsync => memory::copy_between_devices,
        cudaMemcpy2D | cudaMemcpy2DAsync => memory::copy_rows,
        cudaMemcpyToSymbol | cudaMemcpyToSymbolAsync => memory::copy_to_symbol,
        cudaMemcpyFromSymbol | cudaMemcpyFromSymbolAsync => memory::copy_from_symbol,
        cudaGetSymbolAddress => |runtime: &mut Runtime, out: Out<u64>, symbol: u64| out.set(runtime.variable(symbol)?.0),
        cudaGetSymbolSize => |runtime: &mut Runtime, out: Out<u64>, symbol: u64| out.set(runtime.variable(symbol)?.1),
        cudaGraphAddMemcpyNode1D => memory::add_copy_node,
        __cudaLaunchKernel | cudaLaunchKernel | cudaLaunchCooperativeKernel => code::launch,
        cudaLaunchKernelExC => code::launch_with_config,
        cudaGraphAddKernelNode => code::add_kernel_node,
        cudaGetKernel => |runtime: &mut Runtime, out: Out<u64>, stub: u64| out.set(runtime.kernel(stub)?),
        cudaGetFuncBySymbol => |runtime: &mut Runtime, out: Out<u64>, stub: u64| out.set(runtime.function(stub)?),
        cudaFuncGetAttributes => properties::function,
        cudaFuncSetAttribute | cudaFuncSetCacheConfig => code::configure,
        cudaOccupancyMaxActiveBlocksPerMultiprocessor
            | cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags => code::active_blocks,
    }
    let same = same_as_driver::find(runtime.call, runtime.major);
    runtime.driver(same.ok_or(Stop::NotModelled(String::new()))?, *words)
}
