//! The CUDA runtime API, up to 13.5. `ci/table.py` holds it against NVIDIA's headers.
//!
//! Its driver calls show what it does, so these rows serve only to see the calls that cudart
//! refuses by itself, and to aim faults.

use super::driver::kinds::*;

crate::api::api! {
    name: runtime,
    libraries: ["libcudart.so.13", "libcudart.so.12"],
    statuses: Statuses::Drivers,
    logged: Logged::InTeardown,

    kinds {}

    rows {
        Lookup []:
            cudaGetErrorName cudaGetErrorString cudaRuntimeGetVersion cudaCreateChannelDesc cudaGetExportTable
            cudaGetDriverEntryPoint/cudaGetDriverEntryPoint_ptsz
            cudaGetDriverEntryPointByVersion/cudaGetDriverEntryPointByVersion_ptsz __cudaGetKernel
            __cudaGetProcAddress __cudaInitModule __cudaPopCallConfiguration __cudaPushCallConfiguration
            __cudaRegisterFatBinary __cudaRegisterFatBinaryEnd __cudaRegisterFunction+4 __cudaRegisterHostVar
            __cudaRegisterManagedVar+2 __cudaRegisterUnifiedTable __cudaRegisterVar+2
            __cudaUnregisterFatBinary;
        Lookup [] with [ReadsLastError, ClearsLastError]: cudaGetLastError;
        Lookup [] with [ReadsLastError]: cudaPeekAtLastError;

        // Allocations
        Other [] with [Allocates(Device)]:
            cudaMalloc cudaMalloc3D+3 cudaMalloc3DArray+3 cudaMallocArray cudaMallocAsync/cudaMallocAsync_ptsz
            cudaMallocFromPoolAsync/cudaMallocFromPoolAsync_ptsz cudaMallocMipmappedArray+3 cudaMallocPitch
            cudaGraphAddMemAllocNode;
        Other [] with [Allocates(Host)]: cudaHostAlloc cudaMallocHost;
        Other [] with [Allocates(Managed)]: cudaMallocManaged;

        // Releases
        Release [Use(Memory)]: cudaFree cudaFreeHost cudaHostUnregister cudaIpcCloseMemHandle;
        Release [Use(Memory), Use(Stream)]: cudaFreeAsync/cudaFreeAsync_ptsz;
        Release [Use(Array)]: cudaFreeArray;
        Release [Use(MipmappedArray)]: cudaFreeMipmappedArray;
        Release [Use(Texture)]: cudaDestroyTextureObject;
        Release [Use(Surface)]: cudaDestroySurfaceObject;
        Release [Use(Stream)]: cudaStreamDestroy;
        Release [Use(Event)]: cudaEventDestroy;
        Release [Use(Graph)] with [NeedsNoContext]: cudaGraphDestroy;
        Release [Use(GraphExec)]: cudaGraphExecDestroy;
        Release [Use(Pool)] with [NeedsNoContext]: cudaMemPoolDestroy;
        Release [Use(Library)] with [NeedsNoContext]: cudaLibraryUnload;
        Release [] with [NeedsNoContext]: cudaExecutionCtxDestroy;
        Release []: cudaDeviceReset cudaThreadExit cudaDestroyExternalMemory cudaDestroyExternalSemaphore;

        // Waits
        Wait []: cudaDeviceSynchronize cudaThreadSynchronize cudaExecutionCtxSynchronize;
        Wait [Use(Stream)]: cudaStreamSynchronize/cudaStreamSynchronize_ptsz;
        Wait [Use(Event)]: cudaEventSynchronize;
        Poll [Use(Stream)]: cudaStreamQuery/cudaStreamQuery_ptsz;
        Poll [Use(Event)]: cudaEventQuery;

        // Queries that take no tracked handle
        Query [] with [NeedsNoContext]:
            cudaDeviceCanAccessPeer cudaDeviceGetAttribute cudaDeviceGetByPCIBusId cudaDeviceGetDefaultMemPool
            cudaDeviceGetHostAtomicCapabilities cudaDeviceGetMemPool cudaDeviceGetP2PAtomicCapabilities
            cudaDeviceGetP2PAttribute cudaDeviceGetPCIBusId cudaDriverGetVersion cudaGetDevice
            cudaGetDeviceCount cudaGetDeviceFlags cudaGetDeviceProperties cudaGetDeviceProperties_v2
            cudaMemPoolGetAccess cudaMemPoolGetAttribute cudaThreadExchangeStreamCaptureMode;
        Query []:
            cudaArrayGetInfo cudaArrayGetMemoryRequirements cudaArrayGetPlane cudaArrayGetSparseProperties
            cudaDeviceGetCacheConfig cudaDeviceGetDevResource cudaDeviceGetExecutionCtx
            cudaDeviceGetGraphMemAttribute cudaDeviceGetLimit cudaDeviceGetNvSciSyncAttributes
            cudaDeviceGetSharedMemConfig cudaDeviceGetStreamPriorityRange cudaDeviceGetTexture1DLinearMaxWidth
            cudaExecutionCtxGetDevice cudaExecutionCtxGetDevResource cudaExecutionCtxGetId
            cudaExternalMemoryGetMappedBuffer cudaExternalMemoryGetMappedMipmappedArray cudaFuncGetAttributes
            cudaFuncGetName cudaFuncGetParamCount cudaFuncGetParamInfo cudaGetChannelDesc cudaGetFuncBySymbol
            cudaGetKernel cudaGetMipmappedArrayLevel cudaGetSurfaceObjectResourceDesc cudaGetSymbolAddress
            cudaGetSymbolSize cudaGetTextureObjectResourceDesc cudaGetTextureObjectResourceViewDesc
            cudaGetTextureObjectTextureDesc cudaGraphChildGraphNodeGetGraph cudaGraphEventRecordNodeGetEvent
            cudaGraphEventWaitNodeGetEvent cudaGraphExecGetFlags cudaGraphExecGetId
            cudaGraphExternalSemaphoresSignalNodeGetParams cudaGraphExternalSemaphoresWaitNodeGetParams
            cudaGraphGetEdges cudaGraphGetEdges_v2 cudaGraphGetId cudaGraphGetNodes cudaGraphGetRootNodes
            cudaGraphHostNodeGetParams cudaGraphKernelNodeGetAttribute cudaGraphKernelNodeGetParams
            cudaGraphMemAllocNodeGetParams cudaGraphMemcpyNodeGetParams cudaGraphMemFreeNodeGetParams
            cudaGraphMemsetNodeGetParams cudaGraphNodeGetContainingGraph cudaGraphNodeGetDependencies
            cudaGraphNodeGetDependencies_v2 cudaGraphNodeGetDependentNodes cudaGraphNodeGetDependentNodes_v2
            cudaGraphNodeGetEnabled cudaGraphNodeGetLocalId cudaGraphNodeGetParams cudaGraphNodeGetToolsId
            cudaGraphNodeGetType cudaHostGetDevicePointer cudaHostGetFlags cudaIpcGetEventHandle
            cudaIpcGetMemHandle cudaLibraryGetGlobal cudaLibraryGetKernel cudaLibraryGetKernelCount
            cudaLibraryGetManaged cudaLibraryGetUnifiedFunction cudaMemGetDefaultMemPool cudaMemGetInfo
            cudaMemGetLocationInfo cudaMemGetMemPool cudaMemRangeGetAttribute cudaMemRangeGetAttributes
            cudaMipmappedArrayGetMemoryRequirements cudaMipmappedArrayGetSparseProperties
            cudaOccupancyAvailableDynamicSMemPerBlock cudaOccupancyMaxActiveBlocksPerMultiprocessor
            cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags cudaOccupancyMaxActiveClusters
            cudaOccupancyMaxPotentialClusterSize cudaPointerGetAttributes
            cudaStreamGetAttribute/cudaStreamGetAttribute_ptsz
            cudaStreamGetCaptureInfo/cudaStreamGetCaptureInfo_ptsz+1
            cudaStreamGetCaptureInfo_v2/cudaStreamGetCaptureInfo_v2_ptsz
            cudaStreamGetCaptureInfo_v3/cudaStreamGetCaptureInfo_v3_ptsz+1
            cudaStreamGetDevice/cudaStreamGetDevice_ptsz
            cudaStreamGetDevResource/cudaStreamGetDevResource_ptsz cudaStreamGetFlags/cudaStreamGetFlags_ptsz
            cudaStreamGetId/cudaStreamGetId_ptsz cudaStreamGetPriority/cudaStreamGetPriority_ptsz
            cudaStreamIsCapturing/cudaStreamIsCapturing_ptsz cudaThreadGetCacheConfig cudaThreadGetLimit;

        // The rest
        Other [] with [NeedsNoContext]:
            cudaChooseDevice cudaDevResourceGenerateDesc cudaDevSmResourceSplit cudaDevSmResourceSplitByCount
            cudaGraphCreate cudaLogsCurrent cudaLogsDumpToFile cudaLogsDumpToMemory cudaLogsRegisterCallback
            cudaLogsUnregisterCallback cudaMemPoolCreate cudaMemPoolExportPointer
            cudaMemPoolExportToShareableHandle cudaMemPoolImportFromShareableHandle cudaMemPoolImportPointer
            cudaMemPoolSetAccess cudaMemPoolSetAttribute cudaMemPoolTrimTo cudaUserObjectCreate
            cudaUserObjectRelease cudaUserObjectRetain;
        Other []:
            __cudaLaunchKernel/__cudaLaunchKernel_ptsz+2 cudaCreateSurfaceObject cudaCreateTextureObject
            cudaCtxResetPersistingL2Cache cudaDeviceDisablePeerAccess cudaDeviceEnablePeerAccess
            cudaDeviceFlushGPUDirectRDMAWrites cudaDeviceGraphMemTrim cudaDeviceRegisterAsyncNotification
            cudaDeviceSetCacheConfig cudaDeviceSetGraphMemAttribute cudaDeviceSetLimit cudaDeviceSetMemPool
            cudaDeviceSetSharedMemConfig cudaDeviceUnregisterAsyncNotification
            cudaEGLStreamConsumerAcquireFrame cudaEGLStreamConsumerConnect
            cudaEGLStreamConsumerConnectWithFlags cudaEGLStreamConsumerDisconnect
            cudaEGLStreamConsumerReleaseFrame cudaEGLStreamProducerConnect cudaEGLStreamProducerDisconnect
            cudaEGLStreamProducerPresentFrame cudaEGLStreamProducerReturnFrame cudaEventCreate
            cudaEventCreateFromEGLSync cudaEventCreateWithFlags cudaEventElapsedTime cudaEventElapsedTime_v2
            cudaEventRecord/cudaEventRecord_ptsz cudaEventRecordWithFlags/cudaEventRecordWithFlags_ptsz
            cudaExecutionCtxRecordEvent cudaExecutionCtxStreamCreate cudaExecutionCtxWaitEvent
            cudaFuncSetAttribute cudaFuncSetCacheConfig cudaFuncSetSharedMemConfig cudaGLGetDevices
            cudaGLMapBufferObject cudaGLMapBufferObjectAsync cudaGLRegisterBufferObject
            cudaGLSetBufferObjectMapFlags cudaGLSetGLDevice cudaGLUnmapBufferObject
            cudaGLUnmapBufferObjectAsync cudaGLUnregisterBufferObject cudaGraphAddChildGraphNode
            cudaGraphAddDependencies cudaGraphAddDependencies_v2 cudaGraphAddEmptyNode
            cudaGraphAddEventRecordNode cudaGraphAddEventWaitNode cudaGraphAddExternalSemaphoresSignalNode
            cudaGraphAddExternalSemaphoresWaitNode cudaGraphAddHostNode cudaGraphAddKernelNode
            cudaGraphAddMemcpyNode cudaGraphAddMemcpyNode1D+2 cudaGraphAddMemcpyNodeFromSymbol+3
            cudaGraphAddMemcpyNodeToSymbol+3 cudaGraphAddMemFreeNode cudaGraphAddMemsetNode cudaGraphAddNode
            cudaGraphAddNode_v2 cudaGraphClone cudaGraphConditionalHandleCreate
            cudaGraphConditionalHandleCreate_v2 cudaGraphDebugDotPrint cudaGraphDestroyNode
            cudaGraphEventRecordNodeSetEvent cudaGraphEventWaitNodeSetEvent
            cudaGraphExecChildGraphNodeSetParams cudaGraphExecEventRecordNodeSetEvent
            cudaGraphExecEventWaitNodeSetEvent cudaGraphExecExternalSemaphoresSignalNodeSetParams
            cudaGraphExecExternalSemaphoresWaitNodeSetParams cudaGraphExecHostNodeSetParams
            cudaGraphExecKernelNodeSetParams cudaGraphExecMemcpyNodeSetParams
            cudaGraphExecMemcpyNodeSetParams1D cudaGraphExecMemcpyNodeSetParamsFromSymbol+1
            cudaGraphExecMemcpyNodeSetParamsToSymbol+1 cudaGraphExecMemsetNodeSetParams
            cudaGraphExecNodeSetParams cudaGraphExecUpdate cudaGraphExternalSemaphoresSignalNodeSetParams
            cudaGraphExternalSemaphoresWaitNodeSetParams cudaGraphHostNodeSetParams
            cudaGraphicsEGLRegisterImage cudaGraphicsGLRegisterBuffer cudaGraphicsGLRegisterImage
            cudaGraphicsMapResources cudaGraphicsResourceGetMappedEglFrame
            cudaGraphicsResourceGetMappedMipmappedArray cudaGraphicsResourceGetMappedPointer
            cudaGraphicsResourceSetMapFlags cudaGraphicsSubResourceGetMappedArray cudaGraphicsUnmapResources
            cudaGraphicsUnregisterResource cudaGraphicsVDPAURegisterOutputSurface
            cudaGraphicsVDPAURegisterVideoSurface cudaGraphInstantiate cudaGraphInstantiateWithFlags
            cudaGraphInstantiateWithParams/cudaGraphInstantiateWithParams_ptsz
            cudaGraphKernelNodeCopyAttributes cudaGraphKernelNodeSetAttribute cudaGraphKernelNodeSetParams
            cudaGraphLaunch/cudaGraphLaunch_ptsz cudaGraphMemcpyNodeSetParams cudaGraphMemcpyNodeSetParams1D
            cudaGraphMemcpyNodeSetParamsFromSymbol cudaGraphMemcpyNodeSetParamsToSymbol
            cudaGraphMemsetNodeSetParams cudaGraphNodeFindInClone cudaGraphNodeSetEnabled
            cudaGraphNodeSetParams cudaGraphReleaseUserObject cudaGraphRemoveDependencies
            cudaGraphRemoveDependencies_v2 cudaGraphRetainUserObject cudaGraphUpload/cudaGraphUpload_ptsz
            cudaGreenCtxCreate cudaHostRegister cudaImportExternalMemory cudaImportExternalSemaphore
            cudaInitDevice cudaIpcOpenEventHandle+8 cudaIpcOpenMemHandle+8 cudaKernelSetAttributeForDevice
            cudaLaunchCooperativeKernel/cudaLaunchCooperativeKernel_ptsz+2
            cudaLaunchCooperativeKernelMultiDevice cudaLaunchHostFunc/cudaLaunchHostFunc_ptsz
            cudaLaunchHostFunc_v2/cudaLaunchHostFunc_v2_ptsz cudaLaunchKernel/cudaLaunchKernel_ptsz+2
            cudaLaunchKernelExC/cudaLaunchKernelExC_ptsz cudaLibraryEnumerateKernels cudaLibraryLoadData+2
            cudaLibraryLoadFromFile+2 cudaMemAdvise cudaMemAdvise_v2 cudaMemcpy/cudaMemcpy_ptds
            cudaMemcpy2D/cudaMemcpy2D_ptds+1 cudaMemcpy2DArrayToArray/cudaMemcpy2DArrayToArray_ptds+3
            cudaMemcpy2DAsync/cudaMemcpy2DAsync_ptsz+2 cudaMemcpy2DFromArray/cudaMemcpy2DFromArray_ptds+2
            cudaMemcpy2DFromArrayAsync/cudaMemcpy2DFromArrayAsync_ptsz+3
            cudaMemcpy2DToArray/cudaMemcpy2DToArray_ptds+2
            cudaMemcpy2DToArrayAsync/cudaMemcpy2DToArrayAsync_ptsz+3 cudaMemcpy3D/cudaMemcpy3D_ptds
            cudaMemcpy3DAsync/cudaMemcpy3DAsync_ptsz cudaMemcpy3DBatchAsync/cudaMemcpy3DBatchAsync_ptsz
            cudaMemcpy3DPeer/cudaMemcpy3DPeer_ptds cudaMemcpy3DPeerAsync/cudaMemcpy3DPeerAsync_ptsz
            cudaMemcpy3DWithAttributesAsync/cudaMemcpy3DWithAttributesAsync_ptsz
            cudaMemcpyArrayToArray/cudaMemcpyArrayToArray_ptds+2 cudaMemcpyAsync/cudaMemcpyAsync_ptsz
            cudaMemcpyBatchAsync/cudaMemcpyBatchAsync_ptsz+3 cudaMemcpyFromArray/cudaMemcpyFromArray_ptds
            cudaMemcpyFromArrayAsync/cudaMemcpyFromArrayAsync_ptsz+1
            cudaMemcpyFromSymbol/cudaMemcpyFromSymbol_ptds
            cudaMemcpyFromSymbolAsync/cudaMemcpyFromSymbolAsync_ptsz cudaMemcpyPeer cudaMemcpyPeerAsync
            cudaMemcpyToArray/cudaMemcpyToArray_ptds cudaMemcpyToArrayAsync/cudaMemcpyToArrayAsync_ptsz+1
            cudaMemcpyToSymbol/cudaMemcpyToSymbol_ptds cudaMemcpyToSymbolAsync/cudaMemcpyToSymbolAsync_ptsz
            cudaMemcpyWithAttributesAsync/cudaMemcpyWithAttributesAsync_ptsz
            cudaMemDiscardAndPrefetchBatchAsync/cudaMemDiscardAndPrefetchBatchAsync_ptsz+2
            cudaMemDiscardBatchAsync/cudaMemDiscardBatchAsync_ptsz
            cudaMemPrefetchAsync/cudaMemPrefetchAsync_ptsz
            cudaMemPrefetchAsync_v2/cudaMemPrefetchAsync_v2_ptsz
            cudaMemPrefetchBatchAsync/cudaMemPrefetchBatchAsync_ptsz+2 cudaMemset/cudaMemset_ptds
            cudaMemset2D/cudaMemset2D_ptds cudaMemset2DAsync/cudaMemset2DAsync_ptsz
            cudaMemset3D/cudaMemset3D_ptds+7 cudaMemset3DAsync/cudaMemset3DAsync_ptsz+7
            cudaMemsetAsync/cudaMemsetAsync_ptsz cudaMemSetMemPool cudaProfilerStart cudaProfilerStop
            cudaSetDevice cudaSetDeviceFlags cudaSetDoubleForDevice cudaSetDoubleForHost cudaSetValidDevices
            cudaSignalExternalSemaphoresAsync/cudaSignalExternalSemaphoresAsync_ptsz
            cudaSignalExternalSemaphoresAsync_v2/cudaSignalExternalSemaphoresAsync_v2_ptsz
            cudaStreamAddCallback/cudaStreamAddCallback_ptsz
            cudaStreamAttachMemAsync/cudaStreamAttachMemAsync_ptsz
            cudaStreamBeginCapture/cudaStreamBeginCapture_ptsz
            cudaStreamBeginCaptureToGraph/cudaStreamBeginCaptureToGraph_ptsz
            cudaStreamBeginRecaptureToGraph/cudaStreamBeginRecaptureToGraph_ptsz
            cudaStreamCopyAttributes/cudaStreamCopyAttributes_ptsz cudaStreamCreate cudaStreamCreateWithFlags
            cudaStreamCreateWithPriority cudaStreamEndCapture/cudaStreamEndCapture_ptsz
            cudaStreamSetAttribute/cudaStreamSetAttribute_ptsz
            cudaStreamUpdateCaptureDependencies/cudaStreamUpdateCaptureDependencies_ptsz
            cudaStreamUpdateCaptureDependencies_v2/cudaStreamUpdateCaptureDependencies_v2_ptsz
            cudaStreamWaitEvent/cudaStreamWaitEvent_ptsz cudaThreadSetCacheConfig cudaThreadSetLimit
            cudaVDPAUGetDevice cudaVDPAUSetVDPAUDevice
            cudaWaitExternalSemaphoresAsync/cudaWaitExternalSemaphoresAsync_ptsz
            cudaWaitExternalSemaphoresAsync_v2/cudaWaitExternalSemaphoresAsync_v2_ptsz;
    }
}
