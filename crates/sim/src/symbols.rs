//! Which calls a CUDA version has, and which of them `cuGetProcAddress` means by a name.

use std::sync::OnceLock;

use cuexit_calls::Call;
use rustc_hash::FxHashMap;

/// The CUDA version that introduced a call. Up to 12.0, which is the oldest driver simulated, only
/// later forms of a call are listed, since a program may ask for the form of an older version.
fn introduced_in(call: Call) -> i32 {
    macro_rules! versions {
        ($($version:literal: $($name:ident)+;)*) => {
            match call.legacy_twin() {
                $($(Call::$name)|+ => $version,)*
                _ => 0,
            }
        };
    }
    versions! {
        11030: cuStreamGetCaptureInfo_v2;
        11040: cuCtxCreate_v3 cuDeviceGetUuid_v2;
        12000: cuGetProcAddress_v2 cuGraphAddKernelNode_v2 cuGraphExecKernelNodeSetParams_v2
            cuGraphExecUpdate_v2 cuGraphKernelNodeGetParams_v2 cuGraphKernelNodeSetParams_v2;
        12010: cuCoredumpGetAttribute cuCoredumpGetAttributeGlobal cuCoredumpSetAttribute
            cuCoredumpSetAttributeGlobal cuCtxSetFlags cuMulticastAddDevice cuMulticastBindAddr
            cuMulticastBindMem cuMulticastCreate cuMulticastGetGranularity cuMulticastUnbind;
        12020: cuGraphAddNode cuGraphExecNodeSetParams cuGraphNodeSetParams cuMemAdvise_v2
            cuMemPrefetchAsync_v2;
        12030: cuFuncGetName cuGraphAddDependencies_v2 cuGraphAddNode_v2
            cuGraphConditionalHandleCreate cuGraphGetEdges_v2 cuGraphNodeGetDependencies_v2
            cuGraphNodeGetDependentNodes_v2 cuGraphRemoveDependencies_v2 cuKernelGetName
            cuStreamBeginCaptureToGraph cuStreamGetCaptureInfo_v3
            cuStreamUpdateCaptureDependencies_v2;
        12040: cuCtxFromGreenCtx cuCtxGetDevResource cuDevResourceGenerateDesc
            cuDevSmResourceSplitByCount cuDeviceGetDevResource cuDeviceRegisterAsyncNotification
            cuDeviceUnregisterAsyncNotification cuFuncGetParamInfo cuFuncIsLoaded cuFuncLoad
            cuGreenCtxCreate cuGreenCtxDestroy cuGreenCtxGetDevResource cuGreenCtxRecordEvent
            cuGreenCtxWaitEvent cuKernelGetParamInfo cuLibraryEnumerateKernels
            cuLibraryGetKernelCount cuModuleEnumerateFunctions cuModuleGetFunctionCount
            cuStreamGetGreenCtx;
        12050: cuCtxCreate_v4 cuCtxRecordEvent cuCtxWaitEvent cuGreenCtxStreamCreate
            cuKernelGetLibrary cuStreamGetCtx_v2;
        12060: cuMemBatchDecompressAsync;
        12080: cuCheckpointProcessCheckpoint cuCheckpointProcessGetRestoreThreadId
            cuCheckpointProcessGetState cuCheckpointProcessLock cuCheckpointProcessRestore
            cuCheckpointProcessUnlock cuEventElapsedTime_v2 cuMemcpy3DBatchAsync cuMemcpyBatchAsync
            cuStreamGetDevice cuTensorMapEncodeIm2colWide;
        12090: cuGreenCtxGetId cuLogsCurrent cuLogsDumpToFile cuLogsDumpToMemory
            cuLogsRegisterCallback cuLogsUnregisterCallback;
        13000: cuCtxGetDevice_v2 cuCtxSynchronize_v2 cuDeviceGetHostAtomicCapabilities
            cuDeviceGetP2PAtomicCapabilities cuMemDiscardAndPrefetchBatchAsync
            cuMemDiscardBatchAsync cuMemGetDefaultMemPool cuMemGetMemPool cuMemPrefetchBatchAsync
            cuMemSetMemPool cuMemcpy3DBatchAsync_v2 cuMemcpyBatchAsync_v2;
        13010: cuDevSmResourceSplit cuGraphExecGetId cuGraphGetId cuGraphNodeGetContainingGraph
            cuGraphNodeGetLocalId cuGraphNodeGetToolsId cuLaunchHostFunc_v2 cuMulticastBindAddr_v2
            cuMulticastBindMem_v2 cuStreamBeginCaptureToCig cuStreamEndCaptureToCig
            cuStreamGetDevResource;
        13020: cuCoredumpDeregisterCompleteCallback cuCoredumpDeregisterStartCallback
            cuCoredumpRegisterCompleteCallback cuCoredumpRegisterStartCallback cuFuncGetParamCount
            cuGraphNodeGetParams cuKernelGetParamCount cuMemcpy3DWithAttributesAsync
            cuMemcpyWithAttributesAsync;
        13030: cuLogicalEndpointAddDevice cuLogicalEndpointBindAddr cuLogicalEndpointBindMem
            cuLogicalEndpointCreate cuLogicalEndpointDestroy cuLogicalEndpointExport
            cuLogicalEndpointGetLimits cuLogicalEndpointIdRelease cuLogicalEndpointIdReserve
            cuLogicalEndpointImport cuLogicalEndpointQuery cuLogicalEndpointUnbind
            cuStreamBeginRecaptureToGraph;
        13040: cuDeviceGetCliqueCount cuDeviceGetCliqueInfo cuDeviceGetFabricClusterUuid
            cuGraphAddNode_v3 cuGraphNodeSetParams_v2 cuMemGetLocationInfo;
    }
}

/// Whether a driver of this CUDA version, such as 12040, exports the call.
pub fn has_call(call: Call, version: i32) -> bool {
    call.is_drivers() && introduced_in(call) <= version
}

pub fn find_call(name: &str, version: i32, per_thread: bool) -> Option<Call> {
    static FORMS: OnceLock<FxHashMap<&str, Vec<Call>>> = OnceLock::new();
    let forms = FORMS.get_or_init(|| {
        let mut forms = FxHashMap::<_, Vec<_>>::default();
        for call in Call::ALL.iter().filter(|call| call.is_drivers()) {
            forms.entry(call.name()).or_default().push(*call);
        }
        forms
    });
    let exported = forms.get(name)?.iter().copied().filter(|call| has_call(*call, version));
    let usable = exported.filter(|call| per_thread || !call.is_per_thread());
    // `_ptsz` sorts before `_v2`, and `_v2_ptsz` after it.
    usable.max_by_key(|call| call.symbol())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_form_that_the_version_has_is_chosen() {
        assert_eq!(find_call("cuCtxCreate", 11030, false), Some(Call::cuCtxCreate_v2));
        assert_eq!(find_call("cuCtxCreate", 12000, false), Some(Call::cuCtxCreate_v3));
        assert_eq!(find_call("cuCtxCreate", 13000, true), Some(Call::cuCtxCreate_v4));
        assert_eq!(find_call("cuMemcpyHtoD", 12000, true), Some(Call::cuMemcpyHtoD_v2_ptds));
        assert_eq!(find_call("cuLaunchKernel", 12000, false), Some(Call::cuLaunchKernel));
        assert_eq!(find_call("", 12000, false), None);
    }

    #[test]
    fn a_driver_has_no_call_of_a_later_version() {
        assert!(has_call(Call::cuMemAlloc_v2, 12000) && !has_call(Call::cudaMalloc, 13000));
        assert!(
            has_call(Call::cuGreenCtxCreate, 12040) && !has_call(Call::cuGreenCtxCreate, 12030)
        );
        assert!(!has_call(Call::cuMemcpyBatchAsync_v2_ptsz, 12090));
        assert_eq!(find_call("cuMemcpyBatchAsync", 12070, false), None);
        assert_eq!(find_call("cuMemcpyBatchAsync", 12080, false), Some(Call::cuMemcpyBatchAsync));
    }
}
