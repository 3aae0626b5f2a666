//! Which function serves which call.

pub mod array;
mod batch;
pub mod capture;
pub mod context;
mod context_event;
pub mod context_options;
mod copy;
pub mod device;
pub mod event;
pub mod function;
pub mod graph;
mod green;
pub mod ipc;
mod launch;
pub mod location;
mod memory;
pub mod messages;
pub mod module;
mod node;
mod node_params;
mod pointer;
pub mod pool;
pub mod resource;
mod stream;
mod tensor_map;
pub mod texture;
mod transfer;
pub mod user_object;
pub mod value;
pub mod virtual_memory;

use cuexit_calls::{Call, Code};

use crate::abi::{FromWord, Handler, Out};
use crate::api::copy::{ASYNC, PLAIN};
use crate::api::graph::NodeKind;
use crate::api::texture::ObjectKind;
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
    matches!(
        call,
        Call::cuEventQuery
            | Call::cuEventDestroy
            | Call::cuEventDestroy_v2
            | Call::cuStreamDestroy
            | Call::cuStreamDestroy_v2
            | Call::cuLibraryUnload
    )
}

fn works_in_callback(call: Call) -> bool {
    matches!(
        call.legacy_twin(),
        Call::cuStreamDestroy
            | Call::cuStreamDestroy_v2
            | Call::cuStreamQuery
            | Call::cuStreamSynchronize
            | Call::cuStreamIsCapturing
            | Call::cuEventDestroy
            | Call::cuEventDestroy_v2
            | Call::cuEventQuery
    )
}

pub fn serve(driver: &mut Driver, call: Call, words: &[u64; 16]) -> Outcome {
    if driver::thread(|thread| thread.in_callback) && !works_in_callback(call) {
        return Err(Code::NOT_PERMITTED.into());
    }
    (driver.call, driver.call_is_per_thread) = (call.legacy_twin(), call.is_per_thread());

    match call {
        Call::cuIpcOpenMemHandle | Call::cuIpcOpenMemHandle_v2 => {
            return ipc::import_memory(driver, words);
        }
        Call::cuIpcOpenEventHandle => return ipc::import_event(driver, words),
        _ => {}
    }

    macro_rules! serve {
        ($($($name:ident)|+ => $handler:expr,)*) => {
            match driver.call {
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
        cuDeviceGetPCIBusId => device::bus_id,
        cuDeviceGetByPCIBusId => device::by_bus_id,
        cuDeviceCanAccessPeer => device::can_access_peer,

        cuDevicePrimaryCtxRetain => context::retain_primary,
        cuDevicePrimaryCtxRelease_v2 | cuDevicePrimaryCtxRelease => context::release_primary,
        cuDevicePrimaryCtxReset_v2 | cuDevicePrimaryCtxReset => context::reset_primary,
        cuDevicePrimaryCtxGetState => context::primary_state,
        cuCtxCreate_v2 | cuCtxCreate => context::create,
        cuCtxCreate_v3 => context::create_v3,
        cuCtxCreate_v4 => context::create_v4,
        cuCtxDestroy_v2 | cuCtxDestroy => context::destroy,
        cuCtxGetCurrent => context::get_current,
        cuCtxSetCurrent => context::set_current,
        cuCtxPushCurrent_v2 | cuCtxPushCurrent => context::push,
        cuCtxPopCurrent | cuCtxPopCurrent_v2 => context::pop,
        cuCtxGetDevice => context::current_device,
        cuCtxGetDevice_v2 => context::device,
        cuCtxGetId => context::id,
        cuCtxSynchronize => context::synchronize_current,
        cuCtxSynchronize_v2 => context::synchronize,
        cuCtxRecordEvent | cuGreenCtxRecordEvent => context_event::record,
        cuCtxWaitEvent | cuGreenCtxWaitEvent => context_event::wait,

        cuDeviceGetDevResource => resource::of_device,
        cuCtxGetDevResource | cuGreenCtxGetDevResource => resource::of_context,
        cuDevSmResourceSplitByCount => resource::split,
        cuDevResourceGenerateDesc => resource::make_descriptor,
        cuGreenCtxCreate => green::create,
        cuGreenCtxDestroy => green::destroy,
        cuCtxFromGreenCtx => green::as_context,
        cuGreenCtxStreamCreate => green::create_stream,
        cuStreamGetGreenCtx => green::of_stream,

        cuCtxGetFlags => context_options::flags,
        cuCtxSetFlags => context_options::set_flags,
        cuDevicePrimaryCtxSetFlags | cuDevicePrimaryCtxSetFlags_v2 => context_options::set_primary_flags,
        cuCtxGetLimit => context_options::limit,
        cuCtxSetLimit => context_options::set_limit,
        cuCtxGetCacheConfig => context_options::cache,
        cuCtxSetCacheConfig => context_options::set_cache,
        cuCtxGetApiVersion => context_options::api_version,
        cuCtxEnablePeerAccess | cuCtxDisablePeerAccess => context_options::switch_peer_access,
        cuCtxResetPersistingL2Cache | cuProfilerStart | cuProfilerStop => context_options::needs_context,

        cuModuleLoadData | cuModuleLoadDataEx | cuModuleLoadFatBinary => module::load_module,
        cuModuleLoad => module::load_module_file,
        cuModuleUnload => module::unload_module,
        cuModuleGetFunction | cuLibraryGetKernel => module::function,
        cuModuleGetFunctionCount | cuLibraryGetKernelCount => module::count_functions,
        cuModuleEnumerateFunctions | cuLibraryEnumerateKernels => module::list_functions,
        cuModuleGetGlobal_v2 | cuLibraryGetGlobal | cuLibraryGetManaged => module::global,
        cuModuleGetLoadingMode => module::loading_mode,
        cuLibraryLoadData => module::load_library,
        cuLibraryLoadFromFile => module::load_library_file,
        cuLibraryUnload => module::unload_library,
        cuLibraryGetModule => module::library_module,

        cuKernelGetFunction => function::of_kernel,
        cuFuncGetModule | cuKernelGetLibrary => function::container,
        cuFuncGetName | cuKernelGetName => function::name,
        cuFuncGetParamInfo | cuKernelGetParamInfo => function::param_info,
        cuFuncGetAttribute | cuKernelGetAttribute => function::attribute,
        cuFuncSetAttribute => function::set_attribute,
        cuKernelSetAttribute => function::set_kernel_attribute,
        cuFuncSetCacheConfig | cuFuncSetSharedMemConfig | cuKernelSetCacheConfig => function::prefer,
        cuOccupancyMaxActiveBlocksPerMultiprocessor
            | cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags => function::active_blocks,
        cuOccupancyMaxPotentialBlockSize | cuOccupancyMaxPotentialBlockSizeWithFlags => function::best_block_size,

        cuMemGetInfo_v2 => memory::info,
        cuMemAlloc_v2 => memory::allocate,
        cuMemAllocManaged => memory::allocate_managed,
        cuMemAllocHost_v2 | cuMemHostAlloc => memory::allocate_pinned,
        cuMemHostRegister_v2 | cuMemHostRegister => memory::register,
        cuMemFree_v2 => memory::free,
        cuMemFreeHost => memory::free_pinned,
        cuMemHostUnregister => memory::unregister,
        cuMemAllocPitch_v2 => memory::allocate_rows,
        cuMemAdvise | cuMemAdvise_v2 => memory::advise,
        cuMemPrefetchAsync | cuMemPrefetchAsync_v2 => memory::prefetch,
        cuStreamAttachMemAsync => memory::attach,

        cuMemHostGetDevicePointer_v2 => pointer::device_pointer,
        cuMemHostGetFlags => pointer::host_flags,
        cuMemGetAddressRange_v2 => pointer::address_range,
        cuPointerGetAttribute => pointer::attribute,
        cuPointerGetAttributes => pointer::attributes,
        cuPointerSetAttribute => pointer::set_attribute,

        cuArrayCreate_v2 => array::create_flat,
        cuArray3DCreate_v2 => array::create,
        cuArrayDestroy => array::destroy,
        cuArrayGetDescriptor_v2 => array::flat_shape,
        cuArray3DGetDescriptor_v2 => array::shape,
        cuTexObjectCreate => texture::create_texture,
        cuSurfObjectCreate => texture::create_surface,
        cuTexObjectDestroy => texture::destroy(ObjectKind::Texture),
        cuSurfObjectDestroy => texture::destroy(ObjectKind::Surface),

        cuIpcGetMemHandle => ipc::export_memory,
        cuIpcCloseMemHandle => ipc::close_memory,
        cuIpcGetEventHandle => ipc::export_event,

        cuMemPoolCreate => pool::create,
        cuMemPoolDestroy => pool::destroy,
        cuDeviceGetDefaultMemPool => pool::default_pool,
        cuMemAllocAsync => pool::allocate,
        cuMemAllocFromPoolAsync => pool::allocate_from,
        cuMemFreeAsync => pool::free,
        cuDeviceGetMemPool => pool::current_pool,
        cuDeviceSetMemPool => pool::set_current_pool,
        cuMemPoolTrimTo | cuMemPoolSetAccess => pool::trim_or_grant,
        cuMemPoolGetAccess => pool::access,
        cuMemPoolGetAttribute => pool::attribute,
        cuMemPoolSetAttribute => pool::set_attribute,

        cuMemGetAllocationGranularity => virtual_memory::granularity,
        cuMemAddressReserve => virtual_memory::reserve,
        cuMemAddressFree => virtual_memory::free_addresses,
        cuMemCreate => virtual_memory::create,
        cuMemRelease => virtual_memory::release,
        cuMemMap => virtual_memory::map,
        cuMemUnmap => virtual_memory::unmap,
        cuMemSetAccess => virtual_memory::set_access,
        cuMemGetAccess => virtual_memory::access,
        cuMemRetainAllocationHandle => virtual_memory::retain,
        cuMemGetAllocationPropertiesFromHandle => virtual_memory::properties,

        cuMemcpy | cuMemcpyHtoD_v2 | cuMemcpyDtoH_v2 | cuMemcpyDtoD_v2 => copy::line::<PLAIN>,
        cuMemcpyAsync | cuMemcpyHtoDAsync_v2 | cuMemcpyDtoHAsync_v2
            | cuMemcpyDtoDAsync_v2 => copy::line::<ASYNC>,
        cuMemcpyPeer => copy::between_peers::<PLAIN>,
        cuMemcpyPeerAsync => copy::between_peers::<ASYNC>,
        cuMemcpy2D_v2 | cuMemcpy2DUnaligned_v2 => copy::plane::<PLAIN>,
        cuMemcpy2DAsync_v2 => copy::plane::<ASYNC>,
        cuMemcpy3D_v2 | cuMemcpy3DPeer => copy::volume::<PLAIN>,
        cuMemcpy3DAsync_v2 | cuMemcpy3DPeerAsync => copy::volume::<ASYNC>,
        cuMemcpyHtoA_v2 | cuMemcpyDtoA_v2 => copy::to_array::<PLAIN>,
        cuMemcpyHtoAAsync_v2 => copy::to_array::<ASYNC>,
        cuMemcpyAtoH_v2 | cuMemcpyAtoD_v2 => copy::from_array::<PLAIN>,
        cuMemcpyAtoHAsync_v2 => copy::from_array::<ASYNC>,
        cuMemcpyAtoA_v2 => copy::between_arrays,
        cuMemcpyBatchAsync | cuMemcpyBatchAsync_v2 => batch::copy,
        cuMemsetD8_v2 => copy::fill::<1, PLAIN>,
        cuMemsetD8Async => copy::fill::<1, ASYNC>,
        cuMemsetD16_v2 => copy::fill::<2, PLAIN>,
        cuMemsetD16Async => copy::fill::<2, ASYNC>,
        cuMemsetD32_v2 => copy::fill::<4, PLAIN>,
        cuMemsetD32Async => copy::fill::<4, ASYNC>,
        cuMemsetD2D8_v2 => copy::fill_rows::<1, PLAIN>,
        cuMemsetD2D8Async => copy::fill_rows::<1, ASYNC>,
        cuMemsetD2D16_v2 => copy::fill_rows::<2, PLAIN>,
        cuMemsetD2D16Async => copy::fill_rows::<2, ASYNC>,
        cuMemsetD2D32_v2 => copy::fill_rows::<4, PLAIN>,
        cuMemsetD2D32Async => copy::fill_rows::<4, ASYNC>,

        cuStreamCreate => stream::create,
        cuStreamCreateWithPriority => stream::create_with_priority,
        cuStreamDestroy_v2 | cuStreamDestroy => stream::destroy,
        cuStreamSynchronize => stream::synchronize,
        cuStreamQuery => stream::query,
        cuStreamGetCtx => stream::context,
        cuStreamGetFlags => stream::flags,
        cuStreamGetPriority => stream::priority,
        cuStreamGetCtx_v2 => stream::contexts,
        cuStreamGetDevice => stream::device,
        cuStreamGetId => stream::id,
        cuCtxGetStreamPriorityRange => stream::priority_range,

        cuStreamWaitValue32_v2 | cuStreamWaitValue32 => value::wait::<4>,
        cuStreamWaitValue64_v2 | cuStreamWaitValue64 => value::wait::<8>,
        cuStreamWriteValue32_v2 | cuStreamWriteValue32 => value::write::<4>,
        cuStreamWriteValue64_v2 | cuStreamWriteValue64 => value::write::<8>,

        cuEventCreate => event::create,
        cuEventDestroy_v2 | cuEventDestroy => event::destroy,
        cuEventRecord => event::record,
        cuEventRecordWithFlags => event::record_with_flags,
        cuEventSynchronize => event::synchronize,
        cuEventQuery => event::query,
        cuEventElapsedTime_v2 | cuEventElapsedTime => event::elapsed,
        cuStreamWaitEvent => event::stream_wait,

        cuLaunchKernel | cuLaunchCooperativeKernel => launch::kernel,
        cuLaunchKernelEx => launch::kernel_with_config,
        cuLaunchHostFunc | cuLaunchHostFunc_v2 => launch::host_function,
        cuStreamAddCallback => launch::stream_callback,

        cuStreamBeginCapture_v2 => capture::begin,
        cuStreamEndCapture => capture::end,
        cuStreamIsCapturing => capture::status,
        cuStreamGetCaptureInfo | cuStreamGetCaptureInfo_v2
            | cuStreamGetCaptureInfo_v3 => capture::info,
        cuThreadExchangeStreamCaptureMode => capture::exchange_mode,

        cuGraphCreate => graph::create,
        cuGraphDestroy => graph::destroy,
        cuGraphInstantiateWithFlags | cuGraphInstantiate | cuGraphInstantiate_v2 => graph::instantiate,
        cuGraphExecDestroy => graph::destroy_executable,
        cuGraphLaunch => graph::launch,
        cuGraphClone => graph::clone,
        cuGraphInstantiateWithParams => graph::instantiate_with,
        cuGraphExecUpdate_v2 => graph::update,
        cuGraphUpload => graph::upload,

        cuGraphAddEmptyNode => node::add(NodeKind::Empty),
        cuGraphAddKernelNode | cuGraphAddKernelNode_v2 => node::add(NodeKind::Kernel),
        cuGraphAddMemcpyNode => node::add(NodeKind::Copy),
        cuGraphAddMemsetNode => node::add(NodeKind::Fill),
        cuGraphAddHostNode => node::add(NodeKind::Host),
        cuGraphAddChildGraphNode => node::add(NodeKind::Graph),
        cuGraphAddEventRecordNode => node::add(NodeKind::RecordEvent),
        cuGraphAddEventWaitNode => node::add(NodeKind::WaitEvent),
        cuGraphAddNode | cuGraphAddNode_v2 => node::add_generic,
        cuGraphAddDependencies | cuGraphAddDependencies_v2 => node::add_edges,
        cuGraphGetNodes | cuGraphGetRootNodes => node::list,
        cuGraphGetEdges | cuGraphGetEdges_v2 => node::edges,
        cuGraphNodeGetType => node::kind,

        cuGraphChildGraphNodeGetGraph => node_params::get(NodeKind::Graph),
        cuGraphHostNodeGetParams => node_params::get(NodeKind::Host),
        cuGraphHostNodeSetParams => node_params::set(NodeKind::Host),
        cuGraphExecHostNodeSetParams => node_params::set_in_executable(NodeKind::Host),
        cuGraphEventRecordNodeGetEvent => node_params::get(NodeKind::RecordEvent),
        cuGraphEventRecordNodeSetEvent => node_params::set(NodeKind::RecordEvent),
        cuGraphExecEventRecordNodeSetEvent => node_params::set_in_executable(NodeKind::RecordEvent),
        cuGraphEventWaitNodeGetEvent => node_params::get(NodeKind::WaitEvent),
        cuGraphEventWaitNodeSetEvent => node_params::set(NodeKind::WaitEvent),
        cuGraphExecEventWaitNodeSetEvent => node_params::set_in_executable(NodeKind::WaitEvent),

        cuUserObjectCreate => user_object::create,
        cuUserObjectRetain => user_object::retain,
        cuUserObjectRelease => user_object::release,
        cuGraphRetainUserObject => user_object::give_to_graph,
        cuGraphReleaseUserObject => user_object::take_from_graph,

        cuTensorMapEncodeTiled => tensor_map::encode_tiled,
        cuTensorMapEncodeIm2col => tensor_map::encode_im2col,
    }
}
