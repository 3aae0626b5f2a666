//! The steps that a sequence can have. A handle's name starts with the letter of its kind.

use cuexit_calls::Call;

use Arg::*;

/// Arguments past the end of a list are 0.
#[derive(Clone, Copy, PartialEq)]
pub enum Arg {
    New(char),
    Use(char),
    /// A handle that the call releases.
    End(char),
    /// A handle, or `0`.
    Stream,
    Context,
    /// A fresh page of host memory, which becomes a handle of kind `r`.
    Page,
    N(u64),
    /// Room for a result, and the first word that an earlier call left there.
    Out,
    LastOut,
    Ptx,
    KernelName,
    Callback,
    PoolProperties,
}

impl Arg {
    pub fn is_named(self) -> bool {
        matches!(self, New(_) | Use(_) | End(_) | Stream | Context | Page)
    }
}

type Calls = &'static [(Call, &'static [Arg])];

pub struct Op {
    pub name: &'static str,
    /// How often it is drawn.
    pub weight: u32,
    /// Made in turn until one fails.
    pub calls: Calls,
}

impl Op {
    pub fn named_args(&self) -> impl Iterator<Item = Arg> {
        self.calls.iter().flat_map(|(_, args)| *args).copied().filter(|arg| arg.is_named())
    }
}

const fn op(name: &'static str, weight: u32, calls: Calls) -> Op {
    Op { name, weight, calls }
}

const SIZE: Arg = N(4096);
const LAUNCH: (Call, &[Arg]) =
    (Call::cuLaunchKernel, &[LastOut, N(1), N(1), N(1), N(1), N(1), N(1), N(0), Stream]);

pub fn find(name: &str) -> Option<&'static Op> {
    OPS.iter().find(|op| op.name == name)
}

#[rustfmt::skip]
pub const OPS: &[Op] = &[
    op("retain", 3, &[(Call::cuDevicePrimaryCtxRetain, &[New('p'), N(0)])]),
    op("release", 2, &[(Call::cuDevicePrimaryCtxRelease_v2, &[N(0)])]),
    op("ctx_create", 1, &[(Call::cuCtxCreate_v2, &[New('c')])]),
    op("ctx_destroy", 2, &[(Call::cuCtxDestroy_v2, &[End('c')])]),
    op("ctx_set", 4, &[(Call::cuCtxSetCurrent, &[Context])]),
    op("ctx_push", 2, &[(Call::cuCtxPushCurrent_v2, &[Context])]),
    op("ctx_pop", 2, &[(Call::cuCtxPopCurrent_v2, &[Out])]),
    op("ctx_device", 1, &[(Call::cuCtxGetDevice, &[Out])]),
    op("ctx_flags", 1, &[(Call::cuCtxGetFlags, &[Out])]),
    op("ctx_limit", 1, &[(Call::cuCtxGetLimit, &[Out])]),
    op("ctx_sync", 3, &[(Call::cuCtxSynchronize, &[])]),
    op("mem_info", 1, &[(Call::cuMemGetInfo_v2, &[Out, Out])]),
    op("alloc", 6, &[(Call::cuMemAlloc_v2, &[New('m'), SIZE])]),
    op("managed_alloc", 2, &[(Call::cuMemAllocManaged, &[New('m'), SIZE, N(1)])]),
    op("free", 5, &[(Call::cuMemFree_v2, &[End('m')])]),
    op("memset", 5, &[(Call::cuMemsetD8Async, &[Use('m'), N(1), SIZE, Stream])]),
    op("memset_sync", 2, &[(Call::cuMemsetD8_v2, &[Use('m'), N(1), SIZE])]),
    op("copy", 2, &[(Call::cuMemcpyDtoDAsync_v2, &[Use('m'), Use('m'), SIZE, Stream])]),
    op("upload", 2, &[(Call::cuMemcpyHtoD_v2, &[Use('m'), Out, N(64)])]),
    op("download", 2, &[(Call::cuMemcpyDtoH_v2, &[Out, Use('m'), N(64)])]),
    op("address_range", 1, &[(Call::cuMemGetAddressRange_v2, &[Out, Out, Use('m')])]),
    op("pointer_type", 1, &[(Call::cuPointerGetAttribute, &[Out, N(2), Use('m')])]),
    op("host_alloc", 2, &[(Call::cuMemAllocHost_v2, &[New('h'), SIZE])]),
    op("host_free", 2, &[(Call::cuMemFreeHost, &[End('h')])]),
    op("host_register", 2, &[(Call::cuMemHostRegister_v2, &[Page, SIZE])]),
    op("host_unregister", 2, &[(Call::cuMemHostUnregister, &[End('r')])]),
    op("pool_create", 1, &[(Call::cuMemPoolCreate, &[New('o'), PoolProperties])]),
    op("pool_destroy", 1, &[(Call::cuMemPoolDestroy, &[End('o')])]),
    op("pool_alloc", 2, &[(Call::cuMemAllocFromPoolAsync, &[New('a'), SIZE, Use('o'), Stream])]),
    op("async_alloc", 3, &[(Call::cuMemAllocAsync, &[New('a'), SIZE, Stream])]),
    op("async_free", 3, &[(Call::cuMemFreeAsync, &[End('a'), Stream])]),
    op("pool_free", 1, &[(Call::cuMemFree_v2, &[End('a')])]),
    op("stream_create", 5, &[(Call::cuStreamCreate, &[New('s'), N(1)])]),
    op("blocking_create", 2, &[(Call::cuStreamCreate, &[New('s')])]),
    op("stream_sync", 3, &[(Call::cuStreamSynchronize, &[Stream])]),
    op("stream_query", 2, &[(Call::cuStreamQuery, &[Stream])]),
    op("stream_wait", 4, &[(Call::cuStreamWaitEvent, &[Stream, Use('e')])]),
    op("stream_destroy", 2, &[(Call::cuStreamDestroy_v2, &[End('s')])]),
    op("host_func", 2, &[(Call::cuLaunchHostFunc, &[Stream, Callback])]),
    op("capture_begin", 4, &[(Call::cuStreamBeginCapture_v2, &[Use('s')])]),
    op("capture_relaxed", 1, &[(Call::cuStreamBeginCapture_v2, &[Use('s'), N(2)])]),
    op("capture_status", 1, &[(Call::cuStreamIsCapturing, &[Stream, Out])]),
    op("capture_end", 0, &[(Call::cuStreamEndCapture, &[Use('s'), Out])]),
    op("capture_graph", 6, &[(Call::cuStreamEndCapture, &[Use('s'), New('g')])]),
    op("graph_instantiate", 5, &[(Call::cuGraphInstantiateWithFlags, &[New('x'), Use('g')])]),
    op("graph_launch", 5, &[(Call::cuGraphLaunch, &[Use('x'), Stream])]),
    op("graph_destroy", 2, &[(Call::cuGraphDestroy, &[End('g')])]),
    op("exec_destroy", 2, &[(Call::cuGraphExecDestroy, &[End('x')])]),
    op("event_create", 4, &[(Call::cuEventCreate, &[New('e'), N(2)])]),
    op("event_record", 5, &[(Call::cuEventRecord, &[Use('e'), Stream])]),
    op("event_sync", 2, &[(Call::cuEventSynchronize, &[Use('e')])]),
    op("event_query", 2, &[(Call::cuEventQuery, &[Use('e')])]),
    op("event_destroy", 2, &[(Call::cuEventDestroy_v2, &[End('e')])]),
    op("module_load", 3, &[(Call::cuModuleLoadData, &[New('u'), Ptx])]),
    op("module_launch", 4, &[(Call::cuModuleGetFunction, &[Out, Use('u'), KernelName]), LAUNCH]),
    op("module_unload", 2, &[(Call::cuModuleUnload, &[End('u')])]),
    op("library_load", 2, &[(Call::cuLibraryLoadData, &[New('l'), Ptx])]),
    op("library_launch", 4, &[(Call::cuLibraryGetKernel, &[Out, Use('l'), KernelName]), LAUNCH]),
    op("library_unload", 2, &[(Call::cuLibraryUnload, &[End('l')])]),
];
