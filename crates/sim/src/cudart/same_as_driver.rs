//! The runtime calls that take the same arguments as a driver call.

use std::sync::OnceLock;

use cuexit_calls::Call;

use crate::find_call;

/// These differ from the driver's by more than their prefix.
const RENAMED: &[(&str, &str)] = &[
    ("cudaDeviceGetLimit", "cuCtxGetLimit"),
    ("cudaDeviceSetLimit", "cuCtxSetLimit"),
    ("cudaDeviceGetCacheConfig", "cuCtxGetCacheConfig"),
    ("cudaDeviceSetCacheConfig", "cuCtxSetCacheConfig"),
    ("cudaDeviceGetStreamPriorityRange", "cuCtxGetStreamPriorityRange"),
    ("cudaFree", "cuMemFree"),
    ("cudaFreeHost", "cuMemFreeHost"),
    ("cudaFreeAsync", "cuMemFreeAsync"),
    ("cudaMallocHost", "cuMemAllocHost"),
    ("cudaHostAlloc", "cuMemHostAlloc"),
    ("cudaMallocManaged", "cuMemAllocManaged"),
    ("cudaMallocAsync", "cuMemAllocAsync"),
    ("cudaMallocFromPoolAsync", "cuMemAllocFromPoolAsync"),
    ("cudaHostRegister", "cuMemHostRegister"),
    ("cudaHostUnregister", "cuMemHostUnregister"),
    ("cudaHostGetDevicePointer", "cuMemHostGetDevicePointer"),
    ("cudaHostGetFlags", "cuMemHostGetFlags"),
    ("cudaMemset", "cuMemsetD8"),
    ("cudaMemsetAsync", "cuMemsetD8Async"),
    ("cudaMemset2D", "cuMemsetD2D8"),
    ("cudaMemset2DAsync", "cuMemsetD2D8Async"),
    ("cudaStreamCreateWithFlags", "cuStreamCreate"),
    ("cudaEventCreateWithFlags", "cuEventCreate"),
    ("cudaGraphInstantiate", "cuGraphInstantiateWithFlags"),
];

/// In these families, `cudaX` is `cuX` wherever the simulator has that.
const FAMILIES: [&str; 16] = [
    "DriverGetVersion",
    "DeviceGet",
    "DeviceCan",
    "DeviceSetMemPool",
    "Ctx",
    "Stream",
    "Event",
    "Ipc",
    "Graph",
    "UserObject",
    "Library",
    "MemPool",
    "MemGetInfo",
    "MemAdvise",
    "MemPrefetchAsync",
    "Profiler",
];
const ALONE: [&str; 2] = ["LaunchHostFunc", "ThreadExchangeStreamCaptureMode"];

fn resolve(call: Call, major: u8) -> Option<Call> {
    let rest = call.name().strip_prefix("cuda")?;
    let in_family = FAMILIES.iter().chain(&ALONE).any(|start| rest.starts_with(start));
    let name = match RENAMED.iter().find(|(runtime, _)| *runtime == call.name()) {
        Some((_, driver)) => driver.to_string(),
        // Its parameters are a struct of the runtime's own.
        None => (in_family && rest != "GraphAddMemcpyNode").then(|| format!("cu{rest}"))?,
    };
    // cudart 12 gave newer forms a suffix, and 13 made them the only ones.
    let is_newer = call.symbol().contains("_v") && !call.symbol().contains("CaptureInfo_v2");
    let version = if major > 12 {
        13000
    } else if is_newer {
        12090
    } else {
        12000
    };
    find_call(&name, version, call.is_per_thread())
}

pub fn find(call: Call, major: u8) -> Option<Call> {
    type Cache = [OnceLock<Option<Call>>; Call::ALL.len()];
    static FOUND: [Cache; 2] = [const { [const { OnceLock::new() }; Call::ALL.len()] }; 2];
    *FOUND[usize::from(major > 12)][call as usize].get_or_init(|| resolve(call, major))
}
