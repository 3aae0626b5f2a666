//! The one table of CUDA calls.

/// Hands the table to the macro `$consumer`.
///
/// A row is `Role [Arg, ...]: names;`. Where a row lists arguments, its names take the same leading
/// parameters and the simulator serves them all with one function. The 32-bit forms that `_v2`
/// replaced are forwarded unread, among "the rest".
#[macro_export]
macro_rules! with_call_table {
    ($consumer:ident) => {
        $consumer! {
            driver {
                // Symbols and messages
                Lookup []: cuGetProcAddress;
                Lookup []: cuGetProcAddress_v2;
                Lookup []: cuGetExportTable;
                Lookup []: cuGetErrorName;
                Lookup []: cuGetErrorString;
                Lookup []:
                    cudbgApiAttach cudbgApiDetach cudbgApiInit cudbgGetAPI cudbgGetAPIVersion cudbgMain
                    cudbgReportDriverApiError cudbgReportDriverInternalError;

                // Devices and contexts
                Init []: cuInit;
                RetainPrimary [New(Context), Number]: cuDevicePrimaryCtxRetain;
                ReleasePrimary [Number]: cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxRelease;
                ResetPrimary [Number]: cuDevicePrimaryCtxReset_v2 cuDevicePrimaryCtxReset;
                Create [New(Context)]: cuCtxCreate_v2 cuCtxCreate;
                Create [New(Context)]: cuCtxCreate_v3;
                Create [New(Context)]: cuCtxCreate_v4;
                Derive [New(Context)]: cuCtxFromGreenCtx;
                Release [Use(Context)]: cuCtxDestroy_v2 cuCtxDestroy;
                Other [Use(Context)]: cuCtxSetCurrent;
                Other [Use(Context)]: cuCtxPushCurrent_v2 cuCtxPushCurrent;
                Other []: cuCtxPopCurrent_v2 cuCtxPopCurrent;
                Wait []: cuCtxSynchronize;
                Wait [Use(Context)]: cuCtxSynchronize_v2;

                // Modules and libraries
                Create [New(Module)]: cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary;
                Create [New(Module)]: cuModuleLoad;
                Release [Use(Module)]: cuModuleUnload;
                Derive [New(Function), Use(Module)]: cuModuleGetFunction;
                Derive [New(Global), Skip, Use(Module)]: cuModuleGetGlobal_v2;
                Create [New(Library)]: cuLibraryLoadData;
                Create [New(Library)]: cuLibraryLoadFromFile;
                Release [Use(Library)]: cuLibraryUnload;
                Derive [New(Function), Use(Library)]: cuLibraryGetKernel;
                Derive [New(Module), Use(Library)]: cuLibraryGetModule;
                Derive [New(Global), Skip, Use(Library)]: cuLibraryGetGlobal cuLibraryGetManaged;
                Derive [New(Function), Use(Function)]: cuKernelGetFunction;

                // Memory
                Create [New(Memory), Size(1)]: cuMemAlloc_v2;
                Create [New(Memory), Skip, Size(1), Rows]: cuMemAllocPitch_v2;
                Create [New(ManagedMemory), Size(1)]: cuMemAllocManaged;
                Create [New(PinnedMemory), Size(1)]: cuMemAllocHost_v2 cuMemHostAlloc;
                Create [Adopt(RegisteredMemory), Size(1)]: cuMemHostRegister_v2 cuMemHostRegister;
                Create [New(ImportedMemory)]: cuIpcOpenMemHandle_v2 cuIpcOpenMemHandle cuMemPoolImportPointer;
                Release [Use(Memory)]: cuMemFree_v2;
                Release [Use(Memory)]: cuMemFreeHost;
                Release [Use(Memory)]: cuMemHostUnregister;
                Release [Use(Memory)]: cuIpcCloseMemHandle;
                Create [New(Pool)]: cuMemPoolCreate;
                Create [New(Pool)]: cuMemPoolImportFromShareableHandle;
                Release [Use(Pool)]: cuMemPoolDestroy;
                Other [Use(Pool)]: cuMemPoolTrimTo;
                Create [New(PooledMemory), Size(1), Use(Stream)]: cuMemAllocAsync cuMemAllocAsync_ptsz;
                Create [New(PooledMemory), Size(1), Use(Pool), Use(Stream)]:
                    cuMemAllocFromPoolAsync cuMemAllocFromPoolAsync_ptsz;
                Release [Use(Memory), Use(Stream)]: cuMemFreeAsync cuMemFreeAsync_ptsz;
                Create [New(AddressRange), Size(1)]: cuMemAddressReserve;
                Release [Use(AddressRange)]: cuMemAddressFree;
                Create [New(PhysicalMemory), Size(1)]: cuMemCreate;
                Derive [New(PhysicalMemory)]:
                    cuMemRetainAllocationHandle cuMemImportFromShareableHandle cuMulticastCreate;
                Release [Use(PhysicalMemory)]: cuMemRelease;
                Create [Adopt(MappedMemory), Size(1), Skip, Use(PhysicalMemory)]: cuMemMap;
                Release [Use(Memory), Size(1)]: cuMemUnmap;

                // Copies and fills
                BlockingCopy [Target, Source, Size(1)]:
                    cuMemcpy cuMemcpy_ptds cuMemcpyHtoD_v2 cuMemcpyHtoD_v2_ptds cuMemcpyDtoH_v2
                    cuMemcpyDtoH_v2_ptds cuMemcpyDtoD_v2 cuMemcpyDtoD_v2_ptds;
                Queue [Target, Source, Size(1), Use(Stream)]:
                    cuMemcpyAsync cuMemcpyAsync_ptsz cuMemcpyHtoDAsync_v2 cuMemcpyHtoDAsync_v2_ptsz
                    cuMemcpyDtoHAsync_v2 cuMemcpyDtoHAsync_v2_ptsz cuMemcpyDtoDAsync_v2
                    cuMemcpyDtoDAsync_v2_ptsz;
                BlockingCopy [Target, Skip, Source, Skip, Size(1)]: cuMemcpyPeer cuMemcpyPeer_ptds;
                Queue [Target, Skip, Source, Skip, Size(1), Use(Stream)]:
                    cuMemcpyPeerAsync cuMemcpyPeerAsync_ptsz;
                BlockingCopy [Copy2D]:
                    cuMemcpy2D_v2 cuMemcpy2D_v2_ptds cuMemcpy2DUnaligned_v2 cuMemcpy2DUnaligned_v2_ptds;
                Queue [Copy2D, Use(Stream)]: cuMemcpy2DAsync_v2 cuMemcpy2DAsync_v2_ptsz;
                BlockingCopy [Copy3D]: cuMemcpy3D_v2 cuMemcpy3D_v2_ptds cuMemcpy3DPeer cuMemcpy3DPeer_ptds;
                Queue [Copy3D, Use(Stream)]:
                    cuMemcpy3DAsync_v2 cuMemcpy3DAsync_v2_ptsz cuMemcpy3DPeerAsync cuMemcpy3DPeerAsync_ptsz;
                BlockingCopy []:
                    cuMemcpyAtoA_v2 cuMemcpyAtoA_v2_ptds cuMemcpyAtoD_v2 cuMemcpyAtoD_v2_ptds cuMemcpyAtoH_v2
                    cuMemcpyAtoH_v2_ptds cuMemcpyDtoA_v2 cuMemcpyDtoA_v2_ptds cuMemcpyHtoA_v2
                    cuMemcpyHtoA_v2_ptds;
                Queue [Target, Skip, Size(1)]: cuMemsetD8_v2 cuMemsetD8_v2_ptds;
                Queue [Target, Skip, Size(1), Use(Stream)]: cuMemsetD8Async cuMemsetD8Async_ptsz;
                Queue [Target, Skip, Skip, Size(1)]: cuMemsetD2D8_v2 cuMemsetD2D8_v2_ptds;
                Queue [Target, Skip, Skip, Size(1), Skip, Use(Stream)]:
                    cuMemsetD2D8Async cuMemsetD2D8Async_ptsz;
                Queue [Target, Skip, Size(2)]: cuMemsetD16_v2 cuMemsetD16_v2_ptds;
                Queue [Target, Skip, Size(2), Use(Stream)]: cuMemsetD16Async cuMemsetD16Async_ptsz;
                Queue [Target, Skip, Skip, Size(2)]: cuMemsetD2D16_v2 cuMemsetD2D16_v2_ptds;
                Queue [Target, Skip, Skip, Size(2), Skip, Use(Stream)]:
                    cuMemsetD2D16Async cuMemsetD2D16Async_ptsz;
                Queue [Target, Skip, Size(4)]: cuMemsetD32_v2 cuMemsetD32_v2_ptds;
                Queue [Target, Skip, Size(4), Use(Stream)]: cuMemsetD32Async cuMemsetD32Async_ptsz;
                Queue [Target, Skip, Skip, Size(4)]: cuMemsetD2D32_v2 cuMemsetD2D32_v2_ptds;
                Queue [Target, Skip, Skip, Size(4), Skip, Use(Stream)]:
                    cuMemsetD2D32Async cuMemsetD2D32Async_ptsz;

                // Streams and events
                Create [New(Stream), Number]: cuStreamCreate;
                Create [New(Stream), Number]: cuStreamCreateWithPriority;
                Derive [New(Stream)]: cuGreenCtxStreamCreate;
                Release [Use(Stream)]: cuStreamDestroy_v2 cuStreamDestroy;
                Wait [Use(Stream)]: cuStreamSynchronize cuStreamSynchronize_ptsz;
                Poll [Use(Stream)]: cuStreamQuery cuStreamQuery_ptsz;
                WaitEvent [Use(Stream), Use(Event)]: cuStreamWaitEvent cuStreamWaitEvent_ptsz;
                Query [Use(Stream)]: cuStreamIsCapturing cuStreamIsCapturing_ptsz;
                Query [Use(Stream)]: cuStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v2_ptsz;
                Query [Use(Stream)]: cuStreamGetCaptureInfo_v3 cuStreamGetCaptureInfo_v3_ptsz;
                Query [Use(Stream)]: cuStreamGetCaptureInfo cuStreamGetCaptureInfo_ptsz;
                Query [Use(Stream)]: cuStreamGetCtx cuStreamGetCtx_ptsz;
                Query [Use(Stream)]: cuStreamGetCtx_v2 cuStreamGetCtx_v2_ptsz;
                Query [Use(Stream)]: cuStreamGetDevice cuStreamGetDevice_ptsz;
                Query [Use(Stream)]: cuStreamGetFlags cuStreamGetFlags_ptsz;
                Query [Use(Stream)]: cuStreamGetId cuStreamGetId_ptsz;
                Query [Use(Stream)]: cuStreamGetPriority cuStreamGetPriority_ptsz;
                Create [New(Event), Number]: cuEventCreate;
                Derive [New(Event)]: cuIpcOpenEventHandle;
                Release [Use(Event)]: cuEventDestroy_v2 cuEventDestroy;
                RecordEvent [Use(Event), Use(Stream)]:
                    cuEventRecord cuEventRecord_ptsz cuEventRecordWithFlags cuEventRecordWithFlags_ptsz;
                Wait [Use(Event)]: cuEventSynchronize;
                Poll [Use(Event)]: cuEventQuery;
                Poll [Skip, Use(Event), Use(Event)]: cuEventElapsedTime_v2 cuEventElapsedTime;
                HiddenOrder [Use(Stream)]:
                    cuStreamWaitValue32_v2 cuStreamWaitValue32_v2_ptsz cuStreamWaitValue32
                    cuStreamWaitValue32_ptsz;
                HiddenOrder [Use(Stream)]:
                    cuStreamWaitValue64_v2 cuStreamWaitValue64_v2_ptsz cuStreamWaitValue64
                    cuStreamWaitValue64_ptsz;
                HiddenOrder [Use(Stream)]:
                    cuStreamWriteValue32_v2 cuStreamWriteValue32_v2_ptsz cuStreamWriteValue32
                    cuStreamWriteValue32_ptsz;
                HiddenOrder [Use(Stream)]:
                    cuStreamWriteValue64_v2 cuStreamWriteValue64_v2_ptsz cuStreamWriteValue64
                    cuStreamWriteValue64_ptsz;
                HiddenOrder []:
                    cuStreamBatchMemOp cuStreamBatchMemOp_ptsz cuStreamBatchMemOp_v2
                    cuStreamBatchMemOp_v2_ptsz cuSignalExternalSemaphoresAsync
                    cuSignalExternalSemaphoresAsync_ptsz cuWaitExternalSemaphoresAsync
                    cuWaitExternalSemaphoresAsync_ptsz cuCtxRecordEvent cuCtxWaitEvent cuGreenCtxRecordEvent
                    cuGreenCtxWaitEvent cuGraphAddBatchMemOpNode cuGraphAddEventRecordNode
                    cuGraphAddEventWaitNode cuGraphAddHostNode cuGraphAddExternalSemaphoresSignalNode
                    cuGraphAddExternalSemaphoresWaitNode;

                // Launches and callbacks
                Queue [Use(Function), Skip, Skip, Skip, Skip, Skip, Skip, Skip, Use(Stream), KernelParams, KernelExtra]:
                    cuLaunchKernel cuLaunchKernel_ptsz;
                Queue [Use(Function), Skip, Skip, Skip, Skip, Skip, Skip, Skip, Use(Stream), KernelParams]:
                    cuLaunchCooperativeKernel cuLaunchCooperativeKernel_ptsz;
                Queue [LaunchConfig, Use(Function), KernelParams, KernelExtra]:
                    cuLaunchKernelEx cuLaunchKernelEx_ptsz;
                Queue [Use(Stream), HostFn, UserData]:
                    cuLaunchHostFunc cuLaunchHostFunc_ptsz cuLaunchHostFunc_v2;
                Queue [Use(Stream), StreamFn, UserData]: cuStreamAddCallback cuStreamAddCallback_ptsz;
                Other [Skip, UserData, HostFn]: cuUserObjectCreate;

                // Graphs
                BeginCapture [Use(Stream)]: cuStreamBeginCapture_v2 cuStreamBeginCapture_v2_ptsz;
                BeginCapture [Use(Stream)]: cuStreamBeginCapture cuStreamBeginCapture_ptsz;
                BeginCapture [Use(Stream)]: cuStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph_ptsz;
                EndCapture [Use(Stream), New(Graph)]: cuStreamEndCapture cuStreamEndCapture_ptsz;
                Create [New(Graph)]: cuGraphCreate;
                Create [New(Graph), Use(Graph)]: cuGraphClone;
                Release [Use(Graph)]: cuGraphDestroy;
                Create [New(GraphExec), Use(Graph)]:
                    cuGraphInstantiateWithFlags cuGraphInstantiate cuGraphInstantiate_v2;
                Create [New(GraphExec), Use(Graph)]:
                    cuGraphInstantiateWithParams cuGraphInstantiateWithParams_ptsz;
                Release [Use(GraphExec)]: cuGraphExecDestroy;
                Queue [Use(GraphExec), Use(Stream)]: cuGraphLaunch cuGraphLaunch_ptsz;
                Queue [Skip, Use(Stream)]: cuGraphUpload cuGraphUpload_ptsz;
                EditGraph []:
                    cuGraphBatchMemOpNodeSetParams cuGraphExecBatchMemOpNodeSetParams
                    cuGraphExecChildGraphNodeSetParams cuGraphExecExternalSemaphoresSignalNodeSetParams
                    cuGraphExecExternalSemaphoresWaitNodeSetParams cuGraphExecHostNodeSetParams
                    cuGraphExecKernelNodeSetParams cuGraphExecKernelNodeSetParams_v2
                    cuGraphExecMemcpyNodeSetParams cuGraphExecMemsetNodeSetParams cuGraphExecNodeSetParams
                    cuGraphExternalSemaphoresSignalNodeSetParams cuGraphExternalSemaphoresWaitNodeSetParams
                    cuGraphHostNodeSetParams cuGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2
                    cuGraphMemcpyNodeSetParams cuGraphMemsetNodeSetParams cuGraphNodeSetParams
                    cuGraphNodeSetParams_v2 cuGraphExecUpdate cuGraphExecUpdate_v2 cuGraphDestroyNode
                    cuGraphNodeSetEnabled;

                // Queries that take no tracked handle
                Query []:
                    cuArray3DGetDescriptor cuArray3DGetDescriptor_v2 cuArrayGetDescriptor
                    cuArrayGetDescriptor_v2 cuArrayGetMemoryRequirements cuArrayGetPlane
                    cuArrayGetSparseProperties cuCheckpointProcessGetRestoreThreadId
                    cuCheckpointProcessGetState cuCoredumpGetAttribute cuCoredumpGetAttributeGlobal
                    cuCtxGetApiVersion cuCtxGetCacheConfig cuCtxGetCurrent cuCtxGetDevice cuCtxGetDevice_v2
                    cuCtxGetDevResource cuCtxGetExecAffinity cuCtxGetFlags cuCtxGetId cuCtxGetLimit
                    cuCtxGetSharedMemConfig cuCtxGetStreamPriorityRange cuDeviceCanAccessPeer
                    cuDeviceComputeCapability cuDeviceGet cuDeviceGetAttribute cuDeviceGetByPCIBusId
                    cuDeviceGetCliqueCount cuDeviceGetCliqueInfo cuDeviceGetCount cuDeviceGetDefaultMemPool
                    cuDeviceGetDevResource cuDeviceGetExecAffinitySupport cuDeviceGetFabricClusterUuid
                    cuDeviceGetGraphMemAttribute cuDeviceGetHostAtomicCapabilities cuDeviceGetLuid
                    cuDeviceGetMemPool cuDeviceGetName cuDeviceGetNvSciSyncAttributes
                    cuDeviceGetP2PAtomicCapabilities cuDeviceGetP2PAttribute cuDeviceGetPCIBusId
                    cuDeviceGetProperties cuDeviceGetTexture1DLinearMaxWidth cuDeviceGetUuid
                    cuDeviceGetUuid_v2 cuDevicePrimaryCtxGetState cuDeviceTotalMem cuDeviceTotalMem_v2
                    cuDriverGetVersion cuExternalMemoryGetMappedBuffer cuExternalMemoryGetMappedMipmappedArray
                    cuFuncGetAttribute cuFuncGetModule cuFuncGetName cuFuncGetParamCount cuFuncGetParamInfo
                    cuFuncIsLoaded cuGLGetDevices cuGLGetDevices_v2 cuGraphBatchMemOpNodeGetParams
                    cuGraphChildGraphNodeGetGraph cuGraphEventRecordNodeGetEvent cuGraphEventWaitNodeGetEvent
                    cuGraphExecGetFlags cuGraphExecGetId cuGraphExternalSemaphoresSignalNodeGetParams
                    cuGraphExternalSemaphoresWaitNodeGetParams cuGraphGetEdges cuGraphGetEdges_v2 cuGraphGetId
                    cuGraphGetNodes cuGraphGetRootNodes cuGraphHostNodeGetParams
                    cuGraphicsResourceGetMappedEglFrame cuGraphicsResourceGetMappedMipmappedArray
                    cuGraphicsResourceGetMappedPointer cuGraphicsResourceGetMappedPointer_v2
                    cuGraphicsSubResourceGetMappedArray cuGraphKernelNodeGetAttribute
                    cuGraphKernelNodeGetParams cuGraphKernelNodeGetParams_v2 cuGraphMemAllocNodeGetParams
                    cuGraphMemcpyNodeGetParams cuGraphMemFreeNodeGetParams cuGraphMemsetNodeGetParams
                    cuGraphNodeGetContainingGraph cuGraphNodeGetDependencies cuGraphNodeGetDependencies_v2
                    cuGraphNodeGetDependentNodes cuGraphNodeGetDependentNodes_v2 cuGraphNodeGetEnabled
                    cuGraphNodeGetLocalId cuGraphNodeGetParams cuGraphNodeGetToolsId cuGraphNodeGetType
                    cuGreenCtxGetDevResource cuGreenCtxGetId cuIpcGetEventHandle cuIpcGetMemHandle
                    cuKernelGetAttribute cuKernelGetLibrary cuKernelGetName cuKernelGetParamCount
                    cuKernelGetParamInfo cuLibraryGetKernelCount cuLibraryGetUnifiedFunction
                    cuLogicalEndpointGetLimits cuMemGetAccess cuMemGetAddressRange cuMemGetAddressRange_v2
                    cuMemGetAllocationGranularity cuMemGetAllocationPropertiesFromHandle cuMemGetAttribute
                    cuMemGetAttribute_v2 cuMemGetDefaultMemPool cuMemGetHandleForAddressRange cuMemGetInfo
                    cuMemGetInfo_v2 cuMemGetLocationInfo cuMemGetMemPool cuMemHostGetDevicePointer
                    cuMemHostGetDevicePointer_v2 cuMemHostGetFlags cuMemPoolGetAccess cuMemPoolGetAttribute
                    cuMemRangeGetAttribute cuMemRangeGetAttributes cuMipmappedArrayGetLevel
                    cuMipmappedArrayGetMemoryRequirements cuMipmappedArrayGetSparseProperties
                    cuModuleGetFunctionCount cuModuleGetGlobal cuModuleGetLoadingMode cuModuleGetSurfRef
                    cuModuleGetTexRef cuMulticastGetGranularity cuOccupancyAvailableDynamicSMemPerBlock
                    cuOccupancyMaxActiveBlocksPerMultiprocessor
                    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags cuOccupancyMaxActiveClusters
                    cuOccupancyMaxPotentialBlockSize cuOccupancyMaxPotentialBlockSizeWithFlags
                    cuOccupancyMaxPotentialClusterSize cuPointerGetAttribute cuPointerGetAttributes
                    cuStreamGetAttribute cuStreamGetAttribute_ptsz cuStreamGetDevResource cuStreamGetGreenCtx
                    cuSurfObjectGetResourceDesc cuSurfRefGetArray cuTexObjectGetResourceDesc
                    cuTexObjectGetResourceViewDesc cuTexObjectGetTextureDesc cuTexRefGetAddress
                    cuTexRefGetAddress_v2 cuTexRefGetAddressMode cuTexRefGetArray cuTexRefGetBorderColor
                    cuTexRefGetFilterMode cuTexRefGetFlags cuTexRefGetFormat cuTexRefGetMaxAnisotropy
                    cuTexRefGetMipmapFilterMode cuTexRefGetMipmapLevelBias cuTexRefGetMipmapLevelClamp
                    cuTexRefGetMipmappedArray cuVDPAUGetDevice cuThreadExchangeStreamCaptureMode;

                // The rest
                Other []:
                    cuArray3DCreate cuArray3DCreate_v2 cuArrayCreate cuArrayCreate_v2 cuArrayDestroy
                    cuCheckpointProcessCheckpoint cuCheckpointProcessLock cuCheckpointProcessRestore
                    cuCheckpointProcessUnlock cuCoredumpDeregisterCompleteCallback
                    cuCoredumpDeregisterStartCallback cuCoredumpRegisterCompleteCallback
                    cuCoredumpRegisterStartCallback cuCoredumpSetAttribute cuCoredumpSetAttributeGlobal
                    cuCtxAttach cuCtxDetach cuCtxDisablePeerAccess cuCtxEnablePeerAccess
                    cuCtxResetPersistingL2Cache cuCtxSetCacheConfig cuCtxSetFlags cuCtxSetLimit
                    cuCtxSetSharedMemConfig cuDestroyExternalMemory cuDestroyExternalSemaphore
                    cuDeviceGraphMemTrim cuDevicePrimaryCtxSetFlags cuDevicePrimaryCtxSetFlags_v2
                    cuDeviceRegisterAsyncNotification cuDeviceSetGraphMemAttribute cuDeviceSetMemPool
                    cuDeviceUnregisterAsyncNotification cuDevResourceGenerateDesc cuDevSmResourceSplit
                    cuDevSmResourceSplitByCount cuEGLApiInit cuEGLStreamConsumerAcquireFrame
                    cuEGLStreamConsumerConnect cuEGLStreamConsumerConnectWithFlags
                    cuEGLStreamConsumerDisconnect cuEGLStreamConsumerReleaseFrame cuEGLStreamProducerConnect
                    cuEGLStreamProducerDisconnect cuEGLStreamProducerPresentFrame
                    cuEGLStreamProducerReturnFrame cuFlushGPUDirectRDMAWrites cuFuncLoad cuFuncSetAttribute
                    cuFuncSetBlockShape cuFuncSetCacheConfig cuFuncSetSharedMemConfig cuFuncSetSharedSize
                    cuGLCtxCreate cuGLCtxCreate_v2 cuGLInit cuGLMapBufferObject cuGLMapBufferObject_v2
                    cuGLMapBufferObject_v2_ptds cuGLMapBufferObjectAsync cuGLMapBufferObjectAsync_v2
                    cuGLMapBufferObjectAsync_v2_ptsz cuGLRegisterBufferObject cuGLSetBufferObjectMapFlags
                    cuGLUnmapBufferObject cuGLUnmapBufferObjectAsync cuGLUnregisterBufferObject
                    cuGraphAddChildGraphNode cuGraphAddDependencies cuGraphAddDependencies_v2
                    cuGraphAddEmptyNode cuGraphAddKernelNode cuGraphAddKernelNode_v2 cuGraphAddMemAllocNode
                    cuGraphAddMemcpyNode cuGraphAddMemFreeNode cuGraphAddMemsetNode cuGraphAddNode
                    cuGraphAddNode_v2 cuGraphAddNode_v3 cuGraphConditionalHandleCreate cuGraphDebugDotPrint
                    cuGraphEventRecordNodeSetEvent cuGraphEventWaitNodeSetEvent
                    cuGraphExecEventRecordNodeSetEvent cuGraphExecEventWaitNodeSetEvent
                    cuGraphicsEGLRegisterImage cuGraphicsGLRegisterBuffer cuGraphicsGLRegisterImage
                    cuGraphicsMapResources cuGraphicsMapResources_ptsz cuGraphicsResourceSetMapFlags
                    cuGraphicsResourceSetMapFlags_v2 cuGraphicsUnmapResources cuGraphicsUnmapResources_ptsz
                    cuGraphicsUnregisterResource cuGraphicsVDPAURegisterOutputSurface
                    cuGraphicsVDPAURegisterVideoSurface cuGraphKernelNodeCopyAttributes
                    cuGraphKernelNodeSetAttribute cuGraphNodeFindInClone cuGraphReleaseUserObject
                    cuGraphRemoveDependencies cuGraphRemoveDependencies_v2 cuGraphRetainUserObject
                    cuGreenCtxCreate cuGreenCtxDestroy cuImportExternalMemory cuImportExternalSemaphore
                    cuKernelSetAttribute cuKernelSetCacheConfig cuLaunch cuLaunchCooperativeKernelMultiDevice
                    cuLaunchGrid cuLaunchGridAsync cuLibraryEnumerateKernels cuLinkAddData cuLinkAddData_v2
                    cuLinkAddFile cuLinkAddFile_v2 cuLinkComplete cuLinkCreate cuLinkCreate_v2 cuLinkDestroy
                    cuLogicalEndpointAddDevice cuLogicalEndpointBindAddr cuLogicalEndpointBindMem
                    cuLogicalEndpointCreate cuLogicalEndpointDestroy cuLogicalEndpointExport
                    cuLogicalEndpointIdRelease cuLogicalEndpointIdReserve cuLogicalEndpointImport
                    cuLogicalEndpointQuery cuLogicalEndpointUnbind cuLogsCurrent cuLogsDumpToFile
                    cuLogsDumpToMemory cuLogsRegisterCallback cuLogsUnregisterCallback cuMemAdvise
                    cuMemAdvise_v2 cuMemAlloc cuMemAllocHost cuMemAllocPitch cuMemBatchDecompressAsync
                    cuMemBatchDecompressAsync_ptsz cuMemcpy2D cuMemcpy2DAsync cuMemcpy2DUnaligned cuMemcpy3D
                    cuMemcpy3DAsync cuMemcpy3DBatchAsync cuMemcpy3DBatchAsync_ptsz cuMemcpy3DBatchAsync_v2
                    cuMemcpy3DBatchAsync_v2_ptsz cuMemcpy3DWithAttributesAsync cuMemcpyAtoA cuMemcpyAtoD
                    cuMemcpyAtoH cuMemcpyAtoHAsync cuMemcpyAtoHAsync_v2 cuMemcpyAtoHAsync_v2_ptsz
                    cuMemcpyBatchAsync cuMemcpyBatchAsync_ptsz cuMemcpyBatchAsync_v2
                    cuMemcpyBatchAsync_v2_ptsz cuMemcpyDtoA cuMemcpyDtoD cuMemcpyDtoDAsync cuMemcpyDtoH
                    cuMemcpyDtoHAsync cuMemcpyHtoA cuMemcpyHtoAAsync cuMemcpyHtoAAsync_v2
                    cuMemcpyHtoAAsync_v2_ptsz cuMemcpyHtoD cuMemcpyHtoDAsync cuMemcpyWithAttributesAsync
                    cuMemDiscardAndPrefetchBatchAsync cuMemDiscardAndPrefetchBatchAsync_ptsz
                    cuMemDiscardBatchAsync cuMemDiscardBatchAsync_ptsz cuMemExportToShareableHandle cuMemFree
                    cuMemMapArrayAsync cuMemMapArrayAsync_ptsz cuMemPoolExportPointer
                    cuMemPoolExportToShareableHandle cuMemPoolSetAccess cuMemPoolSetAttribute
                    cuMemPrefetchAsync cuMemPrefetchAsync_ptsz cuMemPrefetchAsync_v2
                    cuMemPrefetchAsync_v2_ptsz cuMemPrefetchBatchAsync cuMemPrefetchBatchAsync_ptsz
                    cuMemSetAccess cuMemsetD16 cuMemsetD2D16 cuMemsetD2D32 cuMemsetD2D8 cuMemsetD32 cuMemsetD8
                    cuMemSetMemPool cuMipmappedArrayCreate cuMipmappedArrayDestroy cuModuleEnumerateFunctions
                    cuMulticastAddDevice cuMulticastBindAddr cuMulticastBindAddr_v2 cuMulticastBindMem
                    cuMulticastBindMem_v2 cuMulticastUnbind cuParamSetf cuParamSeti cuParamSetSize
                    cuParamSetTexRef cuParamSetv cuPointerSetAttribute cuProfilerInitialize cuProfilerStart
                    cuProfilerStop cuStreamAttachMemAsync cuStreamAttachMemAsync_ptsz
                    cuStreamBeginCaptureToCig cuStreamBeginRecaptureToGraph cuStreamCopyAttributes
                    cuStreamCopyAttributes_ptsz cuStreamEndCaptureToCig cuStreamSetAttribute
                    cuStreamSetAttribute_ptsz cuStreamUpdateCaptureDependencies
                    cuStreamUpdateCaptureDependencies_ptsz cuStreamUpdateCaptureDependencies_v2
                    cuStreamUpdateCaptureDependencies_v2_ptsz cuSurfObjectCreate cuSurfObjectDestroy
                    cuSurfRefSetArray cuTensorMapEncodeIm2col cuTensorMapEncodeIm2colWide
                    cuTensorMapEncodeTiled cuTensorMapReplaceAddress cuTexObjectCreate cuTexObjectDestroy
                    cuTexRefCreate cuTexRefDestroy cuTexRefSetAddress cuTexRefSetAddress2D
                    cuTexRefSetAddress2D_v2 cuTexRefSetAddress2D_v3 cuTexRefSetAddress_v2
                    cuTexRefSetAddressMode cuTexRefSetArray cuTexRefSetBorderColor cuTexRefSetFilterMode
                    cuTexRefSetFlags cuTexRefSetFormat cuTexRefSetMaxAnisotropy cuTexRefSetMipmapFilterMode
                    cuTexRefSetMipmapLevelBias cuTexRefSetMipmapLevelClamp cuTexRefSetMipmappedArray
                    cuUserObjectRelease cuUserObjectRetain cuVDPAUCtxCreate cuVDPAUCtxCreate_v2;
            }

            // The shim hooks these inside each cudart, to see the calls that cudart refuses by itself.
            // On the simulator they are the stand-in's exports.
            runtime {
                Lookup []:
                    cudaGetLastError cudaPeekAtLastError cudaGetErrorName cudaGetErrorString
                    cudaRuntimeGetVersion cudaCreateChannelDesc cudaGetExportTable cudaGetDriverEntryPoint
                    cudaGetDriverEntryPoint_ptsz cudaGetDriverEntryPointByVersion
                    cudaGetDriverEntryPointByVersion_ptsz __cudaGetKernel __cudaGetProcAddress
                    __cudaInitModule __cudaPopCallConfiguration __cudaPushCallConfiguration
                    __cudaRegisterFatBinary __cudaRegisterFatBinaryEnd __cudaRegisterFunction
                    __cudaRegisterHostVar __cudaRegisterManagedVar __cudaRegisterUnifiedTable
                    __cudaRegisterVar __cudaUnregisterFatBinary;
                Other []:
                    __cudaLaunchKernel __cudaLaunchKernel_ptsz cudaEGLStreamConsumerAcquireFrame
                    cudaEGLStreamConsumerConnect cudaEGLStreamConsumerConnectWithFlags
                    cudaEGLStreamConsumerDisconnect cudaEGLStreamConsumerReleaseFrame
                    cudaEGLStreamProducerConnect cudaEGLStreamProducerDisconnect
                    cudaEGLStreamProducerPresentFrame cudaEGLStreamProducerReturnFrame
                    cudaEventCreateFromEGLSync cudaGLGetDevices cudaGLMapBufferObject
                    cudaGLMapBufferObjectAsync cudaGLRegisterBufferObject cudaGLSetBufferObjectMapFlags
                    cudaGLSetGLDevice cudaGLUnmapBufferObject cudaGLUnmapBufferObjectAsync
                    cudaGLUnregisterBufferObject cudaGraphicsEGLRegisterImage cudaGraphicsGLRegisterBuffer
                    cudaGraphicsGLRegisterImage cudaGraphicsMapResources
                    cudaGraphicsResourceGetMappedEglFrame cudaGraphicsResourceGetMappedMipmappedArray
                    cudaGraphicsResourceGetMappedPointer cudaGraphicsResourceSetMapFlags
                    cudaGraphicsSubResourceGetMappedArray cudaGraphicsUnmapResources
                    cudaGraphicsUnregisterResource cudaGraphicsVDPAURegisterOutputSurface
                    cudaGraphicsVDPAURegisterVideoSurface cudaVDPAUGetDevice cudaVDPAUSetVDPAUDevice;
                Release [Use(Memory)]: cudaFree cudaFreeHost cudaHostUnregister cudaIpcCloseMemHandle;
                Release [Use(Memory), Use(Stream)]: cudaFreeAsync cudaFreeAsync_ptsz;
                Release [Use(Stream)]: cudaStreamDestroy;
                Release [Use(Event)]: cudaEventDestroy;
                Release [Use(Graph)]: cudaGraphDestroy;
                Release [Use(GraphExec)]: cudaGraphExecDestroy;
                Release [Use(Pool)]: cudaMemPoolDestroy;
                Release []:
                    cudaDeviceReset cudaThreadExit cudaFreeArray cudaFreeMipmappedArray
                    cudaDestroyExternalMemory cudaDestroyExternalSemaphore cudaDestroySurfaceObject
                    cudaDestroyTextureObject cudaLibraryUnload;
                Wait []: cudaDeviceSynchronize cudaThreadSynchronize;
                Wait [Use(Stream)]: cudaStreamSynchronize cudaStreamSynchronize_ptsz;
                Wait [Use(Event)]: cudaEventSynchronize;
                Poll [Use(Stream)]: cudaStreamQuery cudaStreamQuery_ptsz;
                Poll [Use(Event)]: cudaEventQuery;
                Query []:
                    cudaArrayGetInfo cudaArrayGetMemoryRequirements cudaArrayGetPlane
                    cudaArrayGetSparseProperties cudaDeviceCanAccessPeer cudaDeviceGetAttribute
                    cudaDeviceGetByPCIBusId cudaDeviceGetCacheConfig cudaDeviceGetDefaultMemPool
                    cudaDeviceGetGraphMemAttribute cudaDeviceGetHostAtomicCapabilities cudaDeviceGetLimit
                    cudaDeviceGetMemPool cudaDeviceGetNvSciSyncAttributes cudaDeviceGetP2PAtomicCapabilities
                    cudaDeviceGetP2PAttribute cudaDeviceGetPCIBusId cudaDeviceGetSharedMemConfig
                    cudaDeviceGetStreamPriorityRange cudaDeviceGetTexture1DLinearMaxWidth cudaDriverGetVersion
                    cudaExternalMemoryGetMappedBuffer cudaExternalMemoryGetMappedMipmappedArray
                    cudaFuncGetAttributes cudaFuncGetName cudaFuncGetParamInfo cudaGetChannelDesc
                    cudaGetDevice cudaGetDeviceCount cudaGetDeviceFlags cudaGetDeviceProperties
                    cudaGetDeviceProperties_v2 cudaGetFuncBySymbol cudaGetKernel cudaGetMipmappedArrayLevel
                    cudaGetSurfaceObjectResourceDesc cudaGetSymbolAddress cudaGetSymbolSize
                    cudaGetTextureObjectResourceDesc cudaGetTextureObjectResourceViewDesc
                    cudaGetTextureObjectTextureDesc cudaGraphChildGraphNodeGetGraph
                    cudaGraphEventRecordNodeGetEvent cudaGraphEventWaitNodeGetEvent cudaGraphExecGetFlags
                    cudaGraphExternalSemaphoresSignalNodeGetParams
                    cudaGraphExternalSemaphoresWaitNodeGetParams cudaGraphGetEdges cudaGraphGetEdges_v2
                    cudaGraphGetNodes cudaGraphGetRootNodes cudaGraphHostNodeGetParams
                    cudaGraphKernelNodeGetAttribute cudaGraphKernelNodeGetParams
                    cudaGraphMemAllocNodeGetParams cudaGraphMemcpyNodeGetParams cudaGraphMemFreeNodeGetParams
                    cudaGraphMemsetNodeGetParams cudaGraphNodeGetDependencies cudaGraphNodeGetDependencies_v2
                    cudaGraphNodeGetDependentNodes cudaGraphNodeGetDependentNodes_v2 cudaGraphNodeGetEnabled
                    cudaGraphNodeGetType cudaHostGetDevicePointer cudaHostGetFlags cudaIpcGetEventHandle
                    cudaIpcGetMemHandle cudaLibraryGetGlobal cudaLibraryGetKernel cudaLibraryGetKernelCount
                    cudaLibraryGetManaged cudaLibraryGetUnifiedFunction cudaMemGetDefaultMemPool
                    cudaMemGetInfo cudaMemGetMemPool cudaMemPoolGetAccess cudaMemPoolGetAttribute
                    cudaMemRangeGetAttribute cudaMemRangeGetAttributes cudaMipmappedArrayGetMemoryRequirements
                    cudaMipmappedArrayGetSparseProperties cudaOccupancyAvailableDynamicSMemPerBlock
                    cudaOccupancyMaxActiveBlocksPerMultiprocessor
                    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags cudaOccupancyMaxActiveClusters
                    cudaOccupancyMaxPotentialClusterSize cudaPointerGetAttributes cudaStreamGetAttribute
                    cudaStreamGetAttribute_ptsz cudaStreamGetCaptureInfo cudaStreamGetCaptureInfo_ptsz
                    cudaStreamGetCaptureInfo_v2 cudaStreamGetCaptureInfo_v2_ptsz cudaStreamGetCaptureInfo_v3
                    cudaStreamGetCaptureInfo_v3_ptsz cudaStreamGetDevice cudaStreamGetDevice_ptsz
                    cudaStreamGetFlags cudaStreamGetFlags_ptsz cudaStreamGetId cudaStreamGetId_ptsz
                    cudaStreamGetPriority cudaStreamGetPriority_ptsz cudaStreamIsCapturing
                    cudaStreamIsCapturing_ptsz cudaThreadGetCacheConfig cudaThreadGetLimit
                    cudaThreadExchangeStreamCaptureMode;
                Other []:
                    cudaChooseDevice cudaCreateSurfaceObject cudaCreateTextureObject
                    cudaCtxResetPersistingL2Cache cudaDeviceDisablePeerAccess cudaDeviceEnablePeerAccess
                    cudaDeviceFlushGPUDirectRDMAWrites cudaDeviceGraphMemTrim
                    cudaDeviceRegisterAsyncNotification cudaDeviceSetCacheConfig
                    cudaDeviceSetGraphMemAttribute cudaDeviceSetLimit cudaDeviceSetMemPool
                    cudaDeviceSetSharedMemConfig cudaDeviceUnregisterAsyncNotification cudaEventCreate
                    cudaEventCreateWithFlags cudaEventElapsedTime cudaEventElapsedTime_v2 cudaEventRecord
                    cudaEventRecord_ptsz cudaEventRecordWithFlags cudaEventRecordWithFlags_ptsz
                    cudaFuncSetAttribute cudaFuncSetCacheConfig cudaFuncSetSharedMemConfig
                    cudaGraphAddChildGraphNode cudaGraphAddDependencies cudaGraphAddDependencies_v2
                    cudaGraphAddEmptyNode cudaGraphAddEventRecordNode cudaGraphAddEventWaitNode
                    cudaGraphAddExternalSemaphoresSignalNode cudaGraphAddExternalSemaphoresWaitNode
                    cudaGraphAddHostNode cudaGraphAddKernelNode cudaGraphAddMemAllocNode
                    cudaGraphAddMemcpyNode cudaGraphAddMemcpyNode1D cudaGraphAddMemcpyNodeFromSymbol
                    cudaGraphAddMemcpyNodeToSymbol cudaGraphAddMemFreeNode cudaGraphAddMemsetNode
                    cudaGraphAddNode cudaGraphAddNode_v2 cudaGraphClone cudaGraphConditionalHandleCreate
                    cudaGraphCreate cudaGraphDebugDotPrint cudaGraphDestroyNode
                    cudaGraphEventRecordNodeSetEvent cudaGraphEventWaitNodeSetEvent
                    cudaGraphExecChildGraphNodeSetParams cudaGraphExecEventRecordNodeSetEvent
                    cudaGraphExecEventWaitNodeSetEvent cudaGraphExecExternalSemaphoresSignalNodeSetParams
                    cudaGraphExecExternalSemaphoresWaitNodeSetParams cudaGraphExecHostNodeSetParams
                    cudaGraphExecKernelNodeSetParams cudaGraphExecMemcpyNodeSetParams
                    cudaGraphExecMemcpyNodeSetParams1D cudaGraphExecMemcpyNodeSetParamsFromSymbol
                    cudaGraphExecMemcpyNodeSetParamsToSymbol cudaGraphExecMemsetNodeSetParams
                    cudaGraphExecNodeSetParams cudaGraphExecUpdate
                    cudaGraphExternalSemaphoresSignalNodeSetParams
                    cudaGraphExternalSemaphoresWaitNodeSetParams cudaGraphHostNodeSetParams
                    cudaGraphInstantiate cudaGraphInstantiateWithFlags cudaGraphInstantiateWithParams
                    cudaGraphInstantiateWithParams_ptsz cudaGraphKernelNodeCopyAttributes
                    cudaGraphKernelNodeSetAttribute cudaGraphKernelNodeSetParams cudaGraphLaunch
                    cudaGraphLaunch_ptsz cudaGraphMemcpyNodeSetParams cudaGraphMemcpyNodeSetParams1D
                    cudaGraphMemcpyNodeSetParamsFromSymbol cudaGraphMemcpyNodeSetParamsToSymbol
                    cudaGraphMemsetNodeSetParams cudaGraphNodeFindInClone cudaGraphNodeSetEnabled
                    cudaGraphNodeSetParams cudaGraphReleaseUserObject cudaGraphRemoveDependencies
                    cudaGraphRemoveDependencies_v2 cudaGraphRetainUserObject cudaGraphUpload
                    cudaGraphUpload_ptsz cudaHostAlloc cudaHostRegister cudaImportExternalMemory
                    cudaImportExternalSemaphore cudaInitDevice cudaIpcOpenEventHandle cudaIpcOpenMemHandle
                    cudaKernelSetAttributeForDevice cudaLaunchCooperativeKernel
                    cudaLaunchCooperativeKernel_ptsz cudaLaunchCooperativeKernelMultiDevice cudaLaunchHostFunc
                    cudaLaunchHostFunc_ptsz cudaLaunchKernel cudaLaunchKernel_ptsz cudaLaunchKernelExC
                    cudaLaunchKernelExC_ptsz cudaLibraryEnumerateKernels cudaLibraryLoadData
                    cudaLibraryLoadFromFile cudaLogsCurrent cudaLogsDumpToFile cudaLogsDumpToMemory
                    cudaLogsRegisterCallback cudaLogsUnregisterCallback cudaMalloc cudaMalloc3D
                    cudaMalloc3DArray cudaMallocArray cudaMallocAsync cudaMallocAsync_ptsz
                    cudaMallocFromPoolAsync cudaMallocFromPoolAsync_ptsz cudaMallocHost cudaMallocManaged
                    cudaMallocMipmappedArray cudaMallocPitch cudaMemAdvise cudaMemAdvise_v2 cudaMemcpy
                    cudaMemcpy2D cudaMemcpy2D_ptds cudaMemcpy2DArrayToArray cudaMemcpy2DArrayToArray_ptds
                    cudaMemcpy2DAsync cudaMemcpy2DAsync_ptsz cudaMemcpy2DFromArray cudaMemcpy2DFromArray_ptds
                    cudaMemcpy2DFromArrayAsync cudaMemcpy2DFromArrayAsync_ptsz cudaMemcpy2DToArray
                    cudaMemcpy2DToArray_ptds cudaMemcpy2DToArrayAsync cudaMemcpy2DToArrayAsync_ptsz
                    cudaMemcpy3D cudaMemcpy3D_ptds cudaMemcpy3DAsync cudaMemcpy3DAsync_ptsz
                    cudaMemcpy3DBatchAsync cudaMemcpy3DBatchAsync_ptsz cudaMemcpy3DPeer cudaMemcpy3DPeer_ptds
                    cudaMemcpy3DPeerAsync cudaMemcpy3DPeerAsync_ptsz cudaMemcpy_ptds cudaMemcpyArrayToArray
                    cudaMemcpyArrayToArray_ptds cudaMemcpyAsync cudaMemcpyAsync_ptsz cudaMemcpyBatchAsync
                    cudaMemcpyBatchAsync_ptsz cudaMemcpyFromArray cudaMemcpyFromArray_ptds
                    cudaMemcpyFromArrayAsync cudaMemcpyFromArrayAsync_ptsz cudaMemcpyFromSymbol
                    cudaMemcpyFromSymbol_ptds cudaMemcpyFromSymbolAsync cudaMemcpyFromSymbolAsync_ptsz
                    cudaMemcpyPeer cudaMemcpyPeerAsync cudaMemcpyToArray cudaMemcpyToArray_ptds
                    cudaMemcpyToArrayAsync cudaMemcpyToArrayAsync_ptsz cudaMemcpyToSymbol
                    cudaMemcpyToSymbol_ptds cudaMemcpyToSymbolAsync cudaMemcpyToSymbolAsync_ptsz
                    cudaMemDiscardAndPrefetchBatchAsync cudaMemDiscardAndPrefetchBatchAsync_ptsz
                    cudaMemDiscardBatchAsync cudaMemDiscardBatchAsync_ptsz cudaMemPoolCreate
                    cudaMemPoolExportPointer cudaMemPoolExportToShareableHandle
                    cudaMemPoolImportFromShareableHandle cudaMemPoolImportPointer cudaMemPoolSetAccess
                    cudaMemPoolSetAttribute cudaMemPoolTrimTo cudaMemPrefetchAsync cudaMemPrefetchAsync_ptsz
                    cudaMemPrefetchAsync_v2 cudaMemPrefetchAsync_v2_ptsz cudaMemPrefetchBatchAsync
                    cudaMemPrefetchBatchAsync_ptsz cudaMemset cudaMemset2D cudaMemset2D_ptds cudaMemset2DAsync
                    cudaMemset2DAsync_ptsz cudaMemset3D cudaMemset3D_ptds cudaMemset3DAsync
                    cudaMemset3DAsync_ptsz cudaMemset_ptds cudaMemsetAsync cudaMemsetAsync_ptsz
                    cudaMemSetMemPool cudaProfilerStart cudaProfilerStop cudaSetDevice cudaSetDeviceFlags
                    cudaSetDoubleForDevice cudaSetDoubleForHost cudaSetValidDevices
                    cudaSignalExternalSemaphoresAsync cudaSignalExternalSemaphoresAsync_ptsz
                    cudaSignalExternalSemaphoresAsync_v2 cudaSignalExternalSemaphoresAsync_v2_ptsz
                    cudaStreamAddCallback cudaStreamAddCallback_ptsz cudaStreamAttachMemAsync
                    cudaStreamAttachMemAsync_ptsz cudaStreamBeginCapture cudaStreamBeginCapture_ptsz
                    cudaStreamBeginCaptureToGraph cudaStreamBeginCaptureToGraph_ptsz cudaStreamCopyAttributes
                    cudaStreamCopyAttributes_ptsz cudaStreamCreate cudaStreamCreateWithFlags
                    cudaStreamCreateWithPriority cudaStreamEndCapture cudaStreamEndCapture_ptsz
                    cudaStreamSetAttribute cudaStreamSetAttribute_ptsz cudaStreamUpdateCaptureDependencies
                    cudaStreamUpdateCaptureDependencies_ptsz cudaStreamUpdateCaptureDependencies_v2
                    cudaStreamUpdateCaptureDependencies_v2_ptsz cudaStreamWaitEvent cudaStreamWaitEvent_ptsz
                    cudaThreadSetCacheConfig cudaThreadSetLimit cudaUserObjectCreate cudaUserObjectRelease
                    cudaUserObjectRetain cudaWaitExternalSemaphoresAsync cudaWaitExternalSemaphoresAsync_ptsz
                    cudaWaitExternalSemaphoresAsync_v2 cudaWaitExternalSemaphoresAsync_v2_ptsz;
            }
        }
    };
}
