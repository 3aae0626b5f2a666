//! Which export `cuGetProcAddress` means by a name and a CUDA version.

use std::sync::OnceLock;

use cuexit_calls::Call;
use rustc_hash::FxHashMap;

/// The CUDA version that introduced a form of a call. Forms that are not listed predate 11.3, and
/// with it `cuGetProcAddress`.
const INTRODUCED: &[(&str, i32)] = &[
    ("cuCtxCreate_v3", 11040),
    ("cuCtxCreate_v4", 12050),
    ("cuCtxGetDevice_v2", 13000),
    ("cuCtxSynchronize_v2", 13000),
    ("cuDeviceGetUuid_v2", 11040),
    ("cuEventElapsedTime_v2", 12080),
    ("cuGetProcAddress_v2", 12000),
    ("cuGraphAddDependencies_v2", 12030),
    ("cuGraphAddKernelNode_v2", 12000),
    ("cuGraphAddNode_v2", 12030),
    ("cuGraphExecKernelNodeSetParams_v2", 12000),
    ("cuGraphExecUpdate_v2", 12000),
    ("cuGraphGetEdges_v2", 12030),
    ("cuGraphKernelNodeGetParams_v2", 12000),
    ("cuGraphKernelNodeSetParams_v2", 12000),
    ("cuGraphNodeGetDependencies_v2", 12030),
    ("cuGraphNodeGetDependentNodes_v2", 12030),
    ("cuGraphRemoveDependencies_v2", 12030),
    ("cuLaunchHostFunc_v2", 13020),
    ("cuMemAdvise_v2", 12020),
    ("cuMemPrefetchAsync_v2", 12020),
    ("cuMemcpy3DBatchAsync_v2", 13000),
    ("cuMemcpyBatchAsync_v2", 13000),
    ("cuStreamGetCaptureInfo_v2", 11030),
    ("cuStreamGetCaptureInfo_v3", 12030),
    ("cuStreamGetCtx_v2", 12050),
    ("cuStreamUpdateCaptureDependencies_v2", 12030),
];

pub fn find_call(name: &str, version: i32, per_thread: bool) -> Option<Call> {
    static FORMS: OnceLock<FxHashMap<&str, Vec<Call>>> = OnceLock::new();
    let forms = FORMS.get_or_init(|| {
        let mut forms = FxHashMap::<_, Vec<_>>::default();
        for call in Call::ALL.iter().filter(|call| !call.is_runtime_api()) {
            forms.entry(call.name()).or_default().push(*call);
        }
        forms
    });
    let exists = |call: &Call| {
        INTRODUCED.iter().all(|(form, since)| *since <= version || !call.symbol().starts_with(form))
    };
    let usable = forms
        .get(name)?
        .iter()
        .copied()
        .filter(exists)
        .filter(|it| per_thread || !it.is_per_thread());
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
}
