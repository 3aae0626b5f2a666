//! Which function serves which call.

pub mod capture;
pub mod context;
mod copy;
pub mod device;
pub mod event;
pub mod graph;
mod launch;
mod memory;
mod messages;
pub mod module;
pub mod pool;
mod stream;
mod tensor_map;
pub mod value;
pub mod virtual_memory;

use cuexit_calls::{Call, Code};

use crate::abi::{FromWord, Handler, Out};
use crate::driver::{self, Driver, Outcome, Stop};

/// The calls that work before `cuInit` and after `fork`.
pub fn serve_without_init(call: Call, words: &[u64; 16]) -> Option<Outcome> {
    let code = Code(words[0] as u32);
    Some(match call {
        Call::cuGetErrorName => messages::error_name(code, Out::from_word(words[1])),
        Call::cuGetErrorString => messages::error_string(code, Out::from_word(words[1])),
        Call::cuDriverGetVersion => crate::process::settings()
            .and_then(|settings| Out::from_word(words[0]).set(settings.cuda.to_driver())),
        _ => return None,
    })
}

pub fn checks_null_handle_first(call: Call) -> bool {
    use Call::*;
    matches!(
        call.first_in_row(),
        cuEventQuery | cuEventDestroy_v2 | cuStreamDestroy_v2 | cuLibraryUnload
    )
}

fn works_in_callback(call: Call) -> bool {
    use Call::*;
    matches!(
        call.first_in_row(),
        cuStreamDestroy_v2
            | cuStreamQuery
            | cuStreamSynchronize
            | cuStreamIsCapturing
            | cuEventDestroy_v2
            | cuEventQuery
    )
}

pub fn serve(driver: &mut Driver, call: Call, words: &[u64; 16]) -> Outcome {
    if driver::thread(|thread| thread.in_callback) && !works_in_callback(call) {
        return Err(Code::NOT_PERMITTED.into());
    }
    driver.call = call;
    // A row that lists no arguments mixes calls with nothing in common but their role.
    let served_as = if call.args().is_empty() { call } else { call.first_in_row() };

    macro_rules! serve {
        ($($($name:ident)|+ => $handler:expr,)*) => {
            match served_as {
                $($(Call::$name)|+ => $handler.serve(driver, words),)*
                _ => Err(Stop::NotModelled(String::new())),
            }
        };
    }
    serve! {
        cuDeviceGet => device::get,
        cuDeviceGetCount => device::count,
        cuDeviceGetName => device::name,
        cuDeviceGetUuid | cuDeviceGetUuid_v2 => device::uuid,
        cuDeviceTotalMem_v2 => device::total_memory,
        cuDeviceGetAttribute => device::attribute,
        cuDeviceComputeCapability => device::compute_capability,

        cuDevicePrimaryCtxRetain => context::retain_primary,
        cuDevicePrimaryCtxRelease_v2 => context::release_primary,
        cuDevicePrimaryCtxReset_v2 => context::reset_primary,
        cuDevicePrimaryCtxGetState => context::primary_state,
        cuCtxCreate_v2 => context::create,
        cuCtxCreate_v3 => context::create_v3,
        cuCtxCreate_v4 => context::create_v4,
        cuCtxDestroy_v2 => context::destroy,
        cuCtxGetCurrent => context::get_current,
        cuCtxSetCurrent => context::set_current,
        cuCtxPushCurrent_v2 => context::push,
        cuCtxPopCurrent | cuCtxPopCurrent_v2 => context::pop,
        cuCtxGetDevice => context::current_device,
        cuCtxGetDevice_v2 => context::device,
        cuCtxGetId => context::id,
        cuCtxSynchronize => context::synchronize_current,
        cuCtxSynchronize_v2 => context::synchronize,

        cuModuleLoadData => module::load_module,
        cuModuleLoad => module::load_module_file,
        cuModuleUnload => module::unload_module,
        cuModuleGetFunction => module::get_function,
        cuLibraryLoadData => module::load_library,
        cuLibraryLoadFromFile => module::load_library_file,
        cuLibraryUnload => module::unload_library,
        cuLibraryGetKernel => module::get_kernel,
        cuKernelGetFunction => module::kernel_function,
        cuFuncGetParamInfo | cuKernelGetParamInfo => module::param_info,

        cuMemGetInfo_v2 => memory::info,
        cuMemAlloc_v2 => memory::allocate,
        cuMemAllocManaged => memory::allocate_managed,
        cuMemAllocHost_v2 => memory::allocate_pinned,
        cuMemHostRegister_v2 => memory::register,
        cuMemFree_v2 => memory::free,
        cuMemFreeHost => memory::free_pinned,
        cuMemHostUnregister => memory::unregister,
        cuMemHostGetDevicePointer_v2 => memory::device_pointer,
        cuMemGetAddressRange_v2 => memory::address_range,

        cuMemPoolCreate => pool::create,
        cuMemPoolDestroy => pool::destroy,
        cuDeviceGetDefaultMemPool => pool::default_pool,
        cuMemAllocAsync => pool::allocate,
        cuMemAllocFromPoolAsync => pool::allocate_from,
        cuMemFreeAsync => pool::free,

        cuMemGetAllocationGranularity => virtual_memory::granularity,
        cuMemAddressReserve => virtual_memory::reserve,
        cuMemAddressFree => virtual_memory::free_addresses,
        cuMemCreate => virtual_memory::create,
        cuMemRelease => virtual_memory::release,
        cuMemMap => virtual_memory::map,
        cuMemUnmap => virtual_memory::unmap,
        cuMemSetAccess => virtual_memory::set_access,

        cuMemcpy => copy::copy,
        cuMemcpyAsync => copy::copy_async,
        cuMemsetD8_v2 => copy::fill::<1>,
        cuMemsetD16_v2 => copy::fill::<2>,
        cuMemsetD32_v2 => copy::fill::<4>,
        cuMemsetD8Async => copy::fill_async::<1>,
        cuMemsetD16Async => copy::fill_async::<2>,
        cuMemsetD32Async => copy::fill_async::<4>,

        cuStreamCreate => stream::create,
        cuStreamCreateWithPriority => stream::create_with_priority,
        cuStreamDestroy_v2 => stream::destroy,
        cuStreamSynchronize => stream::synchronize,
        cuStreamQuery => stream::query,
        cuStreamGetCtx => stream::context,
        cuStreamGetFlags => stream::flags,
        cuStreamGetPriority => stream::priority,

        cuStreamWaitValue32_v2 => value::wait::<4>,
        cuStreamWaitValue64_v2 => value::wait::<8>,
        cuStreamWriteValue32_v2 => value::write::<4>,
        cuStreamWriteValue64_v2 => value::write::<8>,

        cuEventCreate => event::create,
        cuEventDestroy_v2 => event::destroy,
        cuEventRecord => event::record,
        cuEventSynchronize => event::synchronize,
        cuEventQuery => event::query,
        cuStreamWaitEvent => event::stream_wait,

        cuLaunchKernel => launch::kernel,
        cuLaunchKernelEx => launch::kernel_with_config,
        cuLaunchHostFunc => launch::host_function,
        cuStreamAddCallback => launch::stream_callback,

        cuStreamBeginCapture_v2 => capture::begin,
        cuStreamEndCapture => capture::end,
        cuStreamIsCapturing => capture::status,
        cuStreamGetCaptureInfo_v2 | cuStreamGetCaptureInfo_v3 => capture::info,
        cuThreadExchangeStreamCaptureMode => capture::exchange_mode,

        cuGraphCreate => graph::create,
        cuGraphDestroy => graph::destroy,
        cuGraphInstantiateWithFlags => graph::instantiate,
        cuGraphExecDestroy => graph::destroy_executable,
        cuGraphLaunch => graph::launch,
        cuUserObjectCreate => graph::create_user_object,
        cuUserObjectRelease => graph::release_user_object,
        cuGraphRetainUserObject => graph::retain_user_object,

        cuTensorMapEncodeTiled => tensor_map::encode_tiled,
        cuTensorMapEncodeIm2col => tensor_map::encode_im2col,
    }
}
