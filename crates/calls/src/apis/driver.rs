//! The CUDA driver API, up to 13.5. `ci/table.py` holds it against NVIDIA's headers.

use crate::driver_structs::*;

crate::api::api! {
    name: driver,
    libraries: ["libcuda.so.1"],
    statuses: Statuses::Drivers,
    logged: Logged::Always,

    kinds {
        /// In a parameter it also stands for memory of any kind, since all share one address space.
        Memory "device memory"
            [MemoryIn(Device), DiesWithContext, KeptApart, ReuseShownBy(Reuse::AnyButKernel)];
        ManagedMemory "managed memory" [MemoryIn(Managed), DiesWithContext, KeptApart];
        PinnedMemory "pinned memory" [MemoryIn(Host), DiesWithContext, KeptApart];
        RegisteredMemory "registered host memory" [MemoryIn(Host), DiesWithContext];
        PooledMemory "pool memory" [MemoryIn(Device), ReleasedAtOnce, ReuseShownBy(Reuse::Release)];
        MappedMemory "mapped memory" [MemoryIn(Device), ReleasedAtOnce, ReuseShownBy(Reuse::AnyButKernel)];
        ImportedMemory "imported memory" [MemoryIn(Device), DiesWithContext, ReuseShownBy(Reuse::AnyButKernel)];
        /// A `__device__` variable.
        Global "device variable" [MemoryIn(Device), ReuseShownBy(Reuse::AnyButKernel)];
        AddressRange "address range" [];
        PhysicalMemory "physical memory" [];
        Pool "memory pool" [];
        Array "array" [DiesWithContext];
        MipmappedArray "mipmapped array" [DiesWithContext];
        Texture "texture object" [DiesWithContext];
        Surface "surface object" [DiesWithContext];
        Context "context" [];
        GreenContext "green context" [];
        Module "module" [DiesWithContext, KeptApart, ReuseShownBy(Reuse::Never)];
        Library "library" [ReuseShownBy(Reuse::Never)];
        /// A `CUfunction` or a `CUkernel`: launches take either.
        Function "kernel" [];
        Stream "stream" [DiesWithContext, KeptApart, ReuseShownBy(Reuse::Never)];
        Event "event" [DiesWithContext, KeptApart, ReuseShownBy(Reuse::Never)];
        Graph "graph" [ReuseShownBy(Reuse::Never)];
        GraphExec "executable graph" [DiesWithContext, KeptApart];
    }

    rows {
        // Symbols and messages
        Lookup []:
            cuGetProcAddress cuGetProcAddress_v2 cuGetExportTable cuGetErrorName cuGetErrorString
            cudbgApiAttach cudbgApiDetach cudbgApiInit cudbgGetAPI cudbgGetAPIVersion cudbgMain+10
            cudbgReportDriverApiError cudbgReportDriverInternalError;

        // Contexts
        Init [] with [NeedsNoContext]: cuInit;
        RetainPrimary [New(Context), Number] with [NeedsNoContext]: cuDevicePrimaryCtxRetain;
        ReleasePrimary [Number] with [NeedsNoContext]: cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2;
        ResetPrimary [Number] with [NeedsNoContext]: cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2;
        Create [New(Context), ContextFlags] with [FailsOnly(&[Poison, OutOfMemory])]:
            cuCtxCreate cuCtxCreate_v2 cuGLCtxCreate cuGLCtxCreate_v2 cuVDPAUCtxCreate cuVDPAUCtxCreate_v2;
        Create [New(Context), Skip, Skip, ContextFlags] with [FailsOnly(&[Poison, OutOfMemory])]: cuCtxCreate_v3;
        Create [New(Context), Skip, ContextFlags] with [FailsOnly(&[Poison, OutOfMemory])]: cuCtxCreate_v4;
        Release [Use(Context)] with [FailsOnly(&[ContextLoss])]: cuCtxDestroy cuCtxDestroy_v2;
        Find [Lent(Context)] with [Counted]: cuCtxAttach;
        Release [Use(Context)] with [Counted]: cuCtxDetach;
        Other [Use(Context)] with [NeedsNoContext, Plumbing]:
            cuCtxSetCurrent cuCtxPushCurrent cuCtxPushCurrent_v2;
        Other [] with [NeedsNoContext, Plumbing, Probe]: cuCtxPopCurrent cuCtxPopCurrent_v2;
        Other [ContextFlags] with [NeedsNoContext]: cuCtxSetFlags;
        Other [Number, ContextFlags] with [NeedsNoContext]:
            cuDevicePrimaryCtxSetFlags cuDevicePrimaryCtxSetFlags_v2;
        Other [] with [Blocks(ForContext)]: cuCtxSetLimit;
        Wait []: cuCtxSynchronize;
        Wait [Use(Context)]: cuCtxSynchronize_v2;
        RecordEvent [Use(Context), Use(Event)]: cuCtxRecordEvent;
        WaitEvent [Use(Context), Use(Event)]: cuCtxWaitEvent;
        Create [New(GreenContext), Skip, Number] with [FailsOnly(&[Poison])]: cuGreenCtxCreate;
        Release [Use(GreenContext)] with [NeedsNoContext]: cuGreenCtxDestroy;
        Find [Lent(Context), Use(GreenContext)] with [FailsOnly(&[Poison])]: cuCtxFromGreenCtx;
        Create [New(Stream), Use(GreenContext), Number]: cuGreenCtxStreamCreate;
        RecordEvent [Use(GreenContext), Use(Event)]: cuGreenCtxRecordEvent;
        WaitEvent [Use(GreenContext), Use(Event)]: cuGreenCtxWaitEvent;

        // Modules and libraries
        Create [New(Module)]: cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary;
        Release [Use(Module)] with [Blocks(ForContext), Housekeeping]: cuModuleUnload;
        Find [Lent(Function), Use(Module)]: cuModuleGetFunction;
        Find [Lent(Global), LengthOut, Use(Module)]: cuModuleGetGlobal_v2;
        Create [New(Library)] with [NeedsNoContext]: cuLibraryLoadData+2 cuLibraryLoadFromFile+2;
        Release [Use(Library)] with [NeedsNoContext, Blocks(ForContext), Housekeeping]: cuLibraryUnload;
        Find [Lent(Function), Use(Library)] with [NeedsNoContext]: cuLibraryGetKernel;
        Find [Lent(Module), Use(Library)]: cuLibraryGetModule;
        Find [Lent(Global), LengthOut, Use(Library)]: cuLibraryGetGlobal;
        Find [Lent(ManagedMemory), LengthOut, Use(Library)]: cuLibraryGetManaged;
        Find [Lent(Function), Use(Function)]: cuKernelGetFunction;
        Query [Lent(Module)]: cuFuncGetModule;
        Query [Lent(Library)] with [NeedsNoContext]: cuKernelGetLibrary;

        // Memory
        Create [New(Memory), Size(1)] with [Allocates(Device)]: cuMemAlloc_v2;
        Create [New(Memory)] with [Allocates(Device), Outputs(pitched_length)]: cuMemAllocPitch_v2;
        Create [New(ManagedMemory), Size(1)] with [Allocates(Managed)]: cuMemAllocManaged;
        Create [New(PinnedMemory), Size(1)] with [Allocates(Host)]: cuMemAllocHost_v2 cuMemHostAlloc;
        Create [Adopt(RegisteredMemory), Size(1)]: cuMemHostRegister cuMemHostRegister_v2;
        Query [] with [Outputs(device_alias)]: cuMemHostGetDevicePointer_v2;
        Release [Use(Memory)] with [Blocks(ForContext)]: cuMemFree_v2 cuMemFreeHost cuMemHostUnregister;
        Other [] with [NeedsNoContext, Inputs(pointer_attribute)]: cuPointerSetAttribute;
        Create [New(Memory)] with [Imports, Outputs(external_buffer_length)]: cuExternalMemoryGetMappedBuffer;
        Query [Lent(ImportedMemory), LengthOut]:
            cuGraphicsResourceGetMappedPointer_v2 cuGLMapBufferObject_v2/cuGLMapBufferObject_v2_ptds
            cuGLMapBufferObjectAsync_v2/cuGLMapBufferObjectAsync_v2_ptsz;

        // Pools
        Create [New(Pool)] with [NeedsNoContext, Inputs(place_in_properties::<1>)]: cuMemPoolCreate;
        Query [Lent(Pool)] with [NeedsNoContext, Inputs(place_of_pool)]:
            cuMemGetDefaultMemPool cuMemGetMemPool;
        Release [Use(Pool)] with [NeedsNoContext]: cuMemPoolDestroy;
        Other [Use(Pool)] with [NeedsNoContext, Trims]: cuMemPoolTrimTo;
        Other [] with [NeedsNoContext, Trims]: cuDeviceGraphMemTrim;
        Create [New(PooledMemory), Size(1), Use(Stream)] with [Allocates(Device)]:
            cuMemAllocAsync/cuMemAllocAsync_ptsz;
        Create [New(PooledMemory), Size(1), Use(Pool), Use(Stream)] with [Allocates(Device)]:
            cuMemAllocFromPoolAsync/cuMemAllocFromPoolAsync_ptsz;
        Release [Use(Memory), Use(Stream)]: cuMemFreeAsync/cuMemFreeAsync_ptsz;

        // Virtual memory, which belongs to no context
        Create [New(AddressRange), Size(1)] with [NeedsNoContext]: cuMemAddressReserve;
        Release [Use(AddressRange)] with [NeedsNoContext]: cuMemAddressFree;
        Create [New(PhysicalMemory), Size(1)]
            with [NeedsNoContext, Allocates(Device), Inputs(place_in_properties::<2>)]:
            cuMemCreate;
        Create [New(PhysicalMemory)] with [NeedsNoContext]: cuMulticastCreate;
        Find [New(PhysicalMemory)] with [NeedsNoContext, Counted]: cuMemRetainAllocationHandle;
        Release [Use(PhysicalMemory)] with [NeedsNoContext, Counted]: cuMemRelease;
        Create [Adopt(MappedMemory), Size(1), Skip, Use(PhysicalMemory)] with [NeedsNoContext]: cuMemMap;
        Other [] with [NeedsNoContext]: cuMemSetAccess;
        Release [Use(Memory), Size(1)] with [NeedsNoContext]: cuMemUnmap;

        // Sharing between processes
        Query [Skip, Use(Memory)] with [Outputs(shared_handle::<0>)]: cuIpcGetMemHandle;
        Query [Skip, Use(Event)] with [Outputs(shared_handle::<0>)]: cuIpcGetEventHandle;
        Other [Skip, Use(Memory)] with [NeedsNoContext, Outputs(shared_handle::<0>)]: cuMemPoolExportPointer;
        Create [New(ImportedMemory)]
            with [Imports, Counted, Inputs(shared_handle_on_stack), Outputs(measured_length)]:
            cuIpcOpenMemHandle+8 cuIpcOpenMemHandle_v2+8;
        Release [Use(Memory)] with [Counted]: cuIpcCloseMemHandle;
        Create [New(Event)] with [Imports, Plumbing, Inputs(shared_handle_on_stack)]: cuIpcOpenEventHandle+8;
        Create [New(Pool)] with [NeedsNoContext, Imports]: cuMemPoolImportFromShareableHandle;
        Create [New(ImportedMemory)]
            with [NeedsNoContext, Imports, Inputs(shared_handle::<2>), Outputs(measured_length)]:
            cuMemPoolImportPointer;
        Find [New(PhysicalMemory)] with [NeedsNoContext, Imports, Counted]: cuMemImportFromShareableHandle;

        // Arrays, textures and surfaces
        Create [New(Array)] with [Allocates(Device)]:
            cuArrayCreate cuArrayCreate_v2 cuArray3DCreate cuArray3DCreate_v2;
        Release [Use(Array)] with [Blocks(ForContext), Trims]: cuArrayDestroy;
        Create [New(MipmappedArray)] with [Allocates(Device)]: cuMipmappedArrayCreate;
        Create [New(MipmappedArray)] with [Imports]: cuExternalMemoryGetMappedMipmappedArray;
        Release [Use(MipmappedArray)] with [Blocks(ForContext), Trims]: cuMipmappedArrayDestroy;
        Query [Lent(Array), Use(MipmappedArray)]: cuMipmappedArrayGetLevel;
        Query [Lent(Array), Use(Array)]: cuArrayGetPlane;
        Query [Lent(Array)]: cuGraphicsSubResourceGetMappedArray;
        Query [Lent(MipmappedArray)]: cuGraphicsResourceGetMappedMipmappedArray;
        Create [New(Texture)] with [Inputs(viewed_resource)]: cuTexObjectCreate;
        Release [Use(Texture)]: cuTexObjectDestroy;
        Create [New(Surface)] with [Inputs(viewed_resource)]: cuSurfObjectCreate;
        Release [Use(Surface)]: cuSurfObjectDestroy;

        // Copies
        Queue [To, From, Size(1)] with [Blocks(UnlessOnDevice)]:
            cuMemcpy/cuMemcpy_ptds cuMemcpyHtoD_v2/cuMemcpyHtoD_v2_ptds cuMemcpyDtoH_v2/cuMemcpyDtoH_v2_ptds
            cuMemcpyDtoD_v2/cuMemcpyDtoD_v2_ptds;
        Queue [To, From, Size(1), Use(Stream)] with [Blocks(IfHostCopies)]:
            cuMemcpyAsync/cuMemcpyAsync_ptsz cuMemcpyHtoDAsync_v2/cuMemcpyHtoDAsync_v2_ptsz
            cuMemcpyDtoHAsync_v2/cuMemcpyDtoHAsync_v2_ptsz cuMemcpyDtoDAsync_v2/cuMemcpyDtoDAsync_v2_ptsz;
        Queue [To, Skip, From, Skip, Size(1)] with [Blocks(UnlessOnDevice)]: cuMemcpyPeer/cuMemcpyPeer_ptds;
        Queue [To, Skip, From, Skip, Size(1), Use(Stream)] with [Blocks(IfHostCopies)]:
            cuMemcpyPeerAsync/cuMemcpyPeerAsync_ptsz;
        Queue [] with [Blocks(UnlessOnDevice), Inputs(copy_2d)]:
            cuMemcpy2D_v2/cuMemcpy2D_v2_ptds cuMemcpy2DUnaligned_v2/cuMemcpy2DUnaligned_v2_ptds;
        Queue [Skip, Use(Stream)] with [Blocks(IfHostCopies), Inputs(copy_2d)]:
            cuMemcpy2DAsync_v2/cuMemcpy2DAsync_v2_ptsz;
        Queue [] with [Blocks(UnlessOnDevice), Inputs(copy_3d::<0>)]:
            cuMemcpy3D_v2/cuMemcpy3D_v2_ptds cuMemcpy3DPeer/cuMemcpy3DPeer_ptds;
        Queue [Skip, Use(Stream)] with [Blocks(IfHostCopies), Inputs(copy_3d::<0>)]:
            cuMemcpy3DAsync_v2/cuMemcpy3DAsync_v2_ptsz cuMemcpy3DPeerAsync/cuMemcpy3DPeerAsync_ptsz;
        Queue [Use(Array), Skip, Use(Array)] with [Blocks(UnlessOnDevice)]:
            cuMemcpyAtoA_v2/cuMemcpyAtoA_v2_ptds;
        Queue [To, Use(Array), Skip, Size(1)] with [Blocks(UnlessOnDevice)]:
            cuMemcpyAtoD_v2/cuMemcpyAtoD_v2_ptds cuMemcpyAtoH_v2/cuMemcpyAtoH_v2_ptds;
        Queue [To, Use(Array), Skip, Size(1), Use(Stream)] with [Blocks(IfHostCopies)]:
            cuMemcpyAtoHAsync_v2/cuMemcpyAtoHAsync_v2_ptsz;
        Queue [Use(Array), Skip, From, Size(1)] with [Blocks(UnlessOnDevice)]:
            cuMemcpyDtoA_v2/cuMemcpyDtoA_v2_ptds cuMemcpyHtoA_v2/cuMemcpyHtoA_v2_ptds;
        Queue [Use(Array), Skip, From, Size(1), Use(Stream)] with [Blocks(IfHostCopies)]:
            cuMemcpyHtoAAsync_v2/cuMemcpyHtoAAsync_v2_ptsz;
        Queue [To, Skip, Size(1), Skip, Use(Stream)]
            with [Blocks(IfStaged), Inputs(copy_with_attributes)]:
            cuMemcpyWithAttributesAsync/cuMemcpyWithAttributesAsync_ptsz;
        Queue [Skip, Skip, Use(Stream)] with [Blocks(IfStaged), Inputs(copy_3d_with_attributes)]:
            cuMemcpy3DWithAttributesAsync/cuMemcpy3DWithAttributesAsync_ptsz;
        Queue [Skip, Skip, Skip, Skip, Skip, Skip, Skip, Skip, Use(Stream)]
            with [Blocks(IfStaged), Inputs(copy_batch)]:
            cuMemcpyBatchAsync/cuMemcpyBatchAsync_ptsz+3;
        Queue [Skip, Skip, Skip, Skip, Skip, Skip, Skip, Use(Stream)]
            with [Blocks(IfStaged), Inputs(copy_batch)]:
            cuMemcpyBatchAsync_v2/cuMemcpyBatchAsync_v2_ptsz+2;
        Queue [Skip, Skip, Skip, Skip, Use(Stream)] with [Blocks(IfStaged), Inputs(copy_3d_batch)]:
            cuMemcpy3DBatchAsync/cuMemcpy3DBatchAsync_ptsz;
        Queue [Skip, Skip, Skip, Use(Stream)] with [Blocks(IfStaged), Inputs(copy_3d_batch)]:
            cuMemcpy3DBatchAsync_v2/cuMemcpy3DBatchAsync_v2_ptsz;

        // Fills
        Queue [To, Skip, Size(1)] with [Blocks(UnlessOnDevice)]: cuMemsetD8_v2/cuMemsetD8_v2_ptds;
        Queue [To, Skip, Size(2)] with [Blocks(UnlessOnDevice)]: cuMemsetD16_v2/cuMemsetD16_v2_ptds;
        Queue [To, Skip, Size(4)] with [Blocks(UnlessOnDevice)]: cuMemsetD32_v2/cuMemsetD32_v2_ptds;
        Queue [To, Skip, Size(1), Use(Stream)]: cuMemsetD8Async/cuMemsetD8Async_ptsz;
        Queue [To, Skip, Size(2), Use(Stream)]: cuMemsetD16Async/cuMemsetD16Async_ptsz;
        Queue [To, Skip, Size(4), Use(Stream)]: cuMemsetD32Async/cuMemsetD32Async_ptsz;
        Queue [To, Pitch, Skip, Size(1), Rows] with [Blocks(UnlessOnDevice)]:
            cuMemsetD2D8_v2/cuMemsetD2D8_v2_ptds;
        Queue [To, Pitch, Skip, Size(2), Rows] with [Blocks(UnlessOnDevice)]:
            cuMemsetD2D16_v2/cuMemsetD2D16_v2_ptds;
        Queue [To, Pitch, Skip, Size(4), Rows] with [Blocks(UnlessOnDevice)]:
            cuMemsetD2D32_v2/cuMemsetD2D32_v2_ptds;
        Queue [To, Pitch, Skip, Size(1), Rows, Use(Stream)]: cuMemsetD2D8Async/cuMemsetD2D8Async_ptsz;
        Queue [To, Pitch, Skip, Size(2), Rows, Use(Stream)]: cuMemsetD2D16Async/cuMemsetD2D16Async_ptsz;
        Queue [To, Pitch, Skip, Size(4), Rows, Use(Stream)]: cuMemsetD2D32Async/cuMemsetD2D32Async_ptsz;

        // Work that takes its place on a stream, and whose bytes are not followed
        Queue [Use(Stream)]: cuStreamAttachMemAsync/cuStreamAttachMemAsync_ptsz;
        Queue [Skip, Use(Stream)]: cuGraphUpload/cuGraphUpload_ptsz;
        Queue [Skip, Skip, Use(Stream)]: cuMemMapArrayAsync/cuMemMapArrayAsync_ptsz;
        Queue [Skip, Skip, Skip, Use(Stream)]:
            cuMemPrefetchAsync/cuMemPrefetchAsync_ptsz cuFabricCpyBatchAsync/cuFabricCpyBatchAsync_ptsz;
        Queue [Skip, Skip, Skip, Skip, Use(Stream)]:
            cuMemPrefetchAsync_v2/cuMemPrefetchAsync_v2_ptsz
            cuMemDiscardBatchAsync/cuMemDiscardBatchAsync_ptsz
            cuMemBatchDecompressAsync/cuMemBatchDecompressAsync_ptsz;
        Queue [Skip, Skip, Skip, Skip, Skip, Skip, Skip, Use(Stream)]:
            cuMemPrefetchBatchAsync/cuMemPrefetchBatchAsync_ptsz+2
            cuMemDiscardAndPrefetchBatchAsync/cuMemDiscardAndPrefetchBatchAsync_ptsz+2;

        // Streams and events
        Create [New(Stream), Number]: cuStreamCreate cuStreamCreateWithPriority;
        Release [Use(Stream)]: cuStreamDestroy cuStreamDestroy_v2;
        Wait [Use(Stream)]: cuStreamSynchronize/cuStreamSynchronize_ptsz;
        Poll [Use(Stream)]: cuStreamQuery/cuStreamQuery_ptsz;
        Query [Use(Stream)]:
            cuStreamIsCapturing/cuStreamIsCapturing_ptsz cuStreamGetCaptureInfo/cuStreamGetCaptureInfo_ptsz
            cuStreamGetCtx/cuStreamGetCtx_ptsz cuStreamGetCtx_v2/cuStreamGetCtx_v2_ptsz
            cuStreamGetDevice/cuStreamGetDevice_ptsz cuStreamGetFlags/cuStreamGetFlags_ptsz
            cuStreamGetId/cuStreamGetId_ptsz cuStreamGetPriority/cuStreamGetPriority_ptsz
            cuStreamGetAttribute/cuStreamGetAttribute_ptsz cuStreamGetDevResource/cuStreamGetDevResource_ptsz
            cuStreamGetGreenCtx;
        Other [Use(Stream)]:
            cuStreamSetAttribute/cuStreamSetAttribute_ptsz cuStreamCopyAttributes/cuStreamCopyAttributes_ptsz
            cuStreamUpdateCaptureDependencies/cuStreamUpdateCaptureDependencies_ptsz
            cuStreamUpdateCaptureDependencies_v2/cuStreamUpdateCaptureDependencies_v2_ptsz;
        Create [New(Event), Number]: cuEventCreate;
        Release [Use(Event)]: cuEventDestroy cuEventDestroy_v2;
        RecordEvent [Use(Event), Use(Stream)]: cuEventRecord/cuEventRecord_ptsz;
        RecordEvent [Use(Event), Use(Stream), Number]: cuEventRecordWithFlags/cuEventRecordWithFlags_ptsz;
        WaitEvent [Use(Stream), Use(Event), Number]: cuStreamWaitEvent/cuStreamWaitEvent_ptsz;
        Wait [Use(Event)]: cuEventSynchronize;
        Poll [Use(Event)]: cuEventQuery;
        Poll [Skip, Use(Event), Use(Event)]: cuEventElapsedTime cuEventElapsedTime_v2;

        // Ordering through memory, semaphores and graphics
        Queue [Use(Stream)] with [Signals]:
            cuStreamWriteValue32/cuStreamWriteValue32_ptsz
            cuStreamWriteValue32_v2/cuStreamWriteValue32_v2_ptsz
            cuStreamWriteValue64/cuStreamWriteValue64_ptsz
            cuStreamWriteValue64_v2/cuStreamWriteValue64_v2_ptsz;
        Queue [Use(Stream)] with [HidesOrder]:
            cuStreamWaitValue32/cuStreamWaitValue32_ptsz cuStreamWaitValue32_v2/cuStreamWaitValue32_v2_ptsz
            cuStreamWaitValue64/cuStreamWaitValue64_ptsz cuStreamWaitValue64_v2/cuStreamWaitValue64_v2_ptsz
            cuStreamBatchMemOp/cuStreamBatchMemOp_ptsz cuStreamBatchMemOp_v2/cuStreamBatchMemOp_v2_ptsz;
        Queue [Skip, Skip, Skip, Use(Stream)] with [Signals]:
            cuSignalExternalSemaphoresAsync/cuSignalExternalSemaphoresAsync_ptsz;
        Queue [Skip, Skip, Skip, Use(Stream)] with [HidesOrder]:
            cuWaitExternalSemaphoresAsync/cuWaitExternalSemaphoresAsync_ptsz;
        Queue [Skip, Skip, Use(Stream)] with [Signals]:
            cuGraphicsMapResources/cuGraphicsMapResources_ptsz
            cuGraphicsUnmapResources/cuGraphicsUnmapResources_ptsz;
        Other [] with [HidesOrder]:
            cuLaunchCooperativeKernelMultiDevice cuStreamBeginCaptureToCig/cuStreamBeginCaptureToCig_ptsz
            cuStreamEndCaptureToCig/cuStreamEndCaptureToCig_ptsz;

        // Launches and callbacks
        Queue [] with [Inputs(launch)]:
            cuLaunchKernel/cuLaunchKernel_ptsz+5 cuLaunchCooperativeKernel/cuLaunchCooperativeKernel_ptsz+4;
        Queue [] with [Inputs(launch_with_config)]: cuLaunchKernelEx/cuLaunchKernelEx_ptsz;
        Queue [Use(Function)]: cuLaunch cuLaunchGrid;
        Queue [Use(Function), Skip, Skip, Use(Stream)]: cuLaunchGridAsync;
        Queue [Use(Stream), HostFn]:
            cuLaunchHostFunc/cuLaunchHostFunc_ptsz cuLaunchHostFunc_v2/cuLaunchHostFunc_v2_ptsz;
        Queue [Use(Stream), StreamFn]: cuStreamAddCallback/cuStreamAddCallback_ptsz;

        // Graphs
        BeginCapture [Use(Stream)]:
            cuStreamBeginCapture/cuStreamBeginCapture_ptsz
            cuStreamBeginCapture_v2/cuStreamBeginCapture_v2_ptsz;
        BeginCapture [Use(Stream), Use(Graph)]: cuStreamBeginCaptureToGraph/cuStreamBeginCaptureToGraph_ptsz;
        BeginCapture [Use(Stream), Skip, Use(Graph)]:
            cuStreamBeginRecaptureToGraph/cuStreamBeginRecaptureToGraph_ptsz;
        Query [Use(Stream)] with [Outputs(graph_being_captured)]:
            cuStreamGetCaptureInfo_v2/cuStreamGetCaptureInfo_v2_ptsz
            cuStreamGetCaptureInfo_v3/cuStreamGetCaptureInfo_v3_ptsz+1;
        EndCapture [Use(Stream), New(Graph)]: cuStreamEndCapture/cuStreamEndCapture_ptsz;
        Create [New(Graph)] with [NeedsNoContext]: cuGraphCreate;
        Create [New(Graph), Use(Graph)] with [NeedsNoContext]: cuGraphClone;
        Query [Skip, Lent(Graph)] with [NeedsNoContext]:
            cuGraphChildGraphNodeGetGraph cuGraphNodeGetContainingGraph;
        Release [Use(Graph)] with [NeedsNoContext]: cuGraphDestroy;
        Create [New(GraphExec), Use(Graph)]:
            cuGraphInstantiate cuGraphInstantiate_v2 cuGraphInstantiateWithFlags
            cuGraphInstantiateWithParams/cuGraphInstantiateWithParams_ptsz;
        UpdateGraph [Use(GraphExec), Use(Graph)]: cuGraphExecUpdate cuGraphExecUpdate_v2;
        Release [Use(GraphExec)] with [FailsOnly(&[ContextLoss])]: cuGraphExecDestroy;
        Queue [Use(GraphExec), Use(Stream)]: cuGraphLaunch/cuGraphLaunch_ptsz;
        AddNode [Skip, Use(Graph)] with [NeedsNoContext]: cuGraphAddEmptyNode cuGraphAddMemFreeNode;
        AddNode [Skip, Use(Graph)] with [Inputs(kernel_node::<4, false>)]: cuGraphAddKernelNode;
        AddNode [Skip, Use(Graph)] with [Inputs(kernel_node::<4, true>)]: cuGraphAddKernelNode_v2;
        AddNode [Skip, Use(Graph)] with [Inputs(copy_3d::<4>)]: cuGraphAddMemcpyNode;
        AddNode [Skip, Use(Graph)] with [Inputs(fill_node::<4>)]: cuGraphAddMemsetNode;
        AddNode [Skip, Use(Graph)] with [Allocates(Device), Outputs(graph_memory)]: cuGraphAddMemAllocNode;
        AddNode [Skip, Use(Graph), Skip, Skip, Use(Graph)] with [NeedsNoContext]: cuGraphAddChildGraphNode;
        AddNode [Skip, Use(Graph), Skip, Skip, Recorded]: cuGraphAddEventRecordNode;
        AddNode [Skip, Use(Graph), Skip, Skip, Awaited]: cuGraphAddEventWaitNode;
        AddNode [Skip, Use(Graph)] with [NeedsNoContext, Signals]:
            cuGraphAddHostNode cuGraphAddExternalSemaphoresSignalNode;
        AddNode [Use(Graph)] with [NeedsNoContext, Signals]: cuGraphRetainUserObject;
        AddNode [Skip, Use(Graph)] with [HidesOrder]:
            cuGraphAddBatchMemOpNode cuGraphAddExternalSemaphoresWaitNode;
        AddNode [Skip, Use(Graph)] with [Inputs(any_node::<4>), Outputs(any_node_outputs::<4>)]:
            cuGraphAddNode;
        AddNode [Skip, Use(Graph)] with [Inputs(any_node::<5>), Outputs(any_node_outputs::<5>)]:
            cuGraphAddNode_v2 cuGraphAddNode_v3;
        EditNode [] with [Inputs(kernel_node::<1, false>)]: cuGraphKernelNodeSetParams;
        EditNode [] with [Inputs(kernel_node::<1, true>)]: cuGraphKernelNodeSetParams_v2;
        EditNode [] with [Inputs(kernel_node::<2, false>)]: cuGraphExecKernelNodeSetParams;
        EditNode [] with [Inputs(kernel_node::<2, true>)]: cuGraphExecKernelNodeSetParams_v2;
        EditNode [] with [Inputs(copy_3d::<1>)]: cuGraphMemcpyNodeSetParams;
        EditNode [] with [Inputs(copy_3d::<2>)]: cuGraphExecMemcpyNodeSetParams;
        EditNode [] with [Inputs(any_node::<1>)]: cuGraphNodeSetParams cuGraphNodeSetParams_v2;
        EditNode [] with [Inputs(any_node::<2>)]: cuGraphExecNodeSetParams;
        EditNode [Skip, Recorded]: cuGraphEventRecordNodeSetEvent;
        EditNode [Skip, Awaited]: cuGraphEventWaitNodeSetEvent;
        EditNode [Skip, Skip, Recorded]: cuGraphExecEventRecordNodeSetEvent;
        EditNode [Skip, Skip, Awaited]: cuGraphExecEventWaitNodeSetEvent;
        EditNode [Skip, Skip, Use(Graph)]: cuGraphExecChildGraphNodeSetParams;
        EditNode [] with [NeedsNoContext]: cuGraphDestroyNode cuGraphHostNodeSetParams;
        EditNode []:
            cuGraphBatchMemOpNodeSetParams cuGraphExecBatchMemOpNodeSetParams
            cuGraphExecExternalSemaphoresSignalNodeSetParams cuGraphExecExternalSemaphoresWaitNodeSetParams
            cuGraphExecHostNodeSetParams cuGraphExecMemsetNodeSetParams
            cuGraphExternalSemaphoresSignalNodeSetParams cuGraphExternalSemaphoresWaitNodeSetParams
            cuGraphMemsetNodeSetParams cuGraphNodeSetEnabled cuGraphKernelNodeSetAttribute;

        // The 32-bit forms that `_v2` replaced, which are forwarded unread
        Other [] with [Allocates(Device)]: cuMemAlloc cuMemAllocPitch;
        Other [] with [Allocates(Host)]: cuMemAllocHost;

        // Queries that take no tracked handle
        Query [] with [NeedsNoContext]:
            cuCheckpointProcessGetRestoreThreadId cuCheckpointProcessGetState cuCoredumpGetAttribute
            cuCoredumpGetAttributeGlobal cuCtxGetCurrent cuCtxGetDevice cuCtxGetDevice_v2 cuCtxGetFlags
            cuDeviceCanAccessPeer cuDeviceComputeCapability cuDeviceGet cuDeviceGetAttribute
            cuDeviceGetByPCIBusId cuDeviceGetCliqueCount cuDeviceGetCliqueInfo cuDeviceGetCount
            cuDeviceGetDefaultMemPool cuDeviceGetDevResource cuDeviceGetExecAffinitySupport
            cuDeviceGetFabricClusterUuid cuDeviceGetGraphMemAttribute cuDeviceGetHostAtomicCapabilities
            cuDeviceGetLuid cuDeviceGetMemPool cuDeviceGetName cuDeviceGetNvSciSyncAttributes
            cuDeviceGetP2PAtomicCapabilities cuDeviceGetP2PAttribute cuDeviceGetPCIBusId cuDeviceGetProperties
            cuDeviceGetTexture1DLinearMaxWidth cuDeviceGetUuid cuDeviceGetUuid_v2 cuDevicePrimaryCtxGetState
            cuDeviceTotalMem cuDeviceTotalMem_v2 cuDriverGetVersion cuGraphBatchMemOpNodeGetParams
            cuGraphEventRecordNodeGetEvent cuGraphEventWaitNodeGetEvent
            cuGraphExternalSemaphoresSignalNodeGetParams cuGraphExternalSemaphoresWaitNodeGetParams
            cuGraphGetEdges cuGraphGetEdges_v2 cuGraphGetId cuGraphGetNodes cuGraphGetRootNodes
            cuGraphHostNodeGetParams cuGraphKernelNodeGetAttribute cuGraphKernelNodeGetParams
            cuGraphKernelNodeGetParams_v2 cuGraphMemAllocNodeGetParams cuGraphMemcpyNodeGetParams
            cuGraphMemFreeNodeGetParams cuGraphMemsetNodeGetParams cuGraphNodeGetDependencies
            cuGraphNodeGetDependencies_v2 cuGraphNodeGetDependentNodes cuGraphNodeGetDependentNodes_v2
            cuGraphNodeGetLocalId cuGraphNodeGetParams cuGraphNodeGetToolsId cuGraphNodeGetType
            cuGreenCtxGetDevResource cuGreenCtxGetId cuKernelGetAttribute cuKernelGetName
            cuKernelGetParamCount cuKernelGetParamInfo cuLibraryGetKernelCount cuMemGetAccess
            cuMemGetAllocationGranularity cuMemGetAllocationPropertiesFromHandle cuMemPoolGetAccess
            cuMemPoolGetAttribute cuModuleGetLoadingMode cuMulticastGetGranularity cuPointerGetAttribute
            cuPointerGetAttributes cuThreadExchangeStreamCaptureMode;
        Query []:
            cuArray3DGetDescriptor cuArray3DGetDescriptor_v2 cuArrayGetDescriptor cuArrayGetDescriptor_v2
            cuArrayGetMemoryRequirements cuArrayGetSparseProperties cuCtxGetApiVersion cuCtxGetCacheConfig
            cuCtxGetDevResource cuCtxGetExecAffinity cuCtxGetId cuCtxGetLimit
            cuCtxGetSharedMemConfig cuCtxGetStreamPriorityRange cuFuncGetAttribute cuFuncGetName
            cuFuncGetParamCount cuFuncGetParamInfo cuFuncIsLoaded cuGLGetDevices cuGLGetDevices_v2
            cuGraphicsResourceGetMappedEglFrame
            cuGraphicsResourceGetMappedPointer cuGraphNodeGetEnabled cuLibraryGetUnifiedFunction
            cuLogicalEndpointGetLimits cuMemGetAddressRange cuMemGetAddressRange_v2 cuMemGetAttribute
            cuMemGetAttribute_v2 cuMemGetHandleForAddressRange cuMemGetInfo cuMemGetInfo_v2
            cuMemGetLocationInfo cuMemHostGetDevicePointer cuMemHostGetFlags cuMemRangeGetAttribute
            cuMemRangeGetAttributes cuMipmappedArrayGetMemoryRequirements cuMipmappedArrayGetSparseProperties
            cuModuleGetFunctionCount cuModuleGetGlobal cuModuleGetSurfRef cuModuleGetTexRef
            cuOccupancyAvailableDynamicSMemPerBlock cuOccupancyMaxActiveBlocksPerMultiprocessor
            cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags cuOccupancyMaxActiveClusters
            cuOccupancyMaxPotentialBlockSize cuOccupancyMaxPotentialBlockSizeWithFlags+1
            cuOccupancyMaxPotentialClusterSize cuSurfObjectGetResourceDesc cuSurfRefGetArray
            cuTexObjectGetResourceDesc cuTexObjectGetResourceViewDesc cuTexObjectGetTextureDesc
            cuTexRefGetAddress cuTexRefGetAddress_v2 cuTexRefGetAddressMode cuTexRefGetArray
            cuTexRefGetBorderColor cuTexRefGetFilterMode cuTexRefGetFlags cuTexRefGetFormat
            cuTexRefGetMaxAnisotropy cuTexRefGetMipmapFilterMode cuTexRefGetMipmapLevelBias
            cuTexRefGetMipmapLevelClamp cuTexRefGetMipmappedArray cuVDPAUGetDevice;
        Query [] with [FailsOnly(&[ContextLoss])]: cuGraphExecGetFlags cuGraphExecGetId;

        // The rest
        Other [] with [NeedsNoContext]:
            cuCheckpointOperationComplete cuCheckpointProcessCheckpoint cuCheckpointProcessLock
            cuCheckpointProcessRestore cuCheckpointProcessUnlock cuCoredumpDeregisterCompleteCallback
            cuCoredumpDeregisterStartCallback cuCoredumpRegisterCompleteCallback
            cuCoredumpRegisterStartCallback cuCoredumpSetAttribute cuCoredumpSetAttributeGlobal
            cuDeviceRegisterAsyncNotification cuDeviceSetGraphMemAttribute cuDeviceSetMemPool
            cuDeviceUnregisterAsyncNotification cuDevResourceGenerateDesc cuDevSmResourceSplit
            cuDevSmResourceSplitByCount cuGraphAddDependencies cuGraphAddDependencies_v2 cuGraphDebugDotPrint
            cuGraphKernelNodeCopyAttributes cuGraphNodeFindInClone cuGraphReleaseUserObject
            cuGraphRemoveDependencies cuGraphRemoveDependencies_v2 cuKernelSetAttribute cuKernelSetCacheConfig
            cuLibraryEnumerateKernels cuLogsCurrent cuLogsDumpToFile cuLogsDumpToMemory cuLogsRegisterCallback
            cuLogsUnregisterCallback cuMemPoolExportToShareableHandle cuMemPoolSetAccess cuMemPoolSetAttribute
            cuMemSetMemPool cuMemExportToShareableHandle cuMulticastAddDevice cuMulticastBindAddr cuMulticastBindAddr_v2 cuMulticastBindMem
            cuMulticastBindMem_v2+1 cuMulticastUnbind cuUserObjectCreate cuUserObjectRelease
            cuUserObjectRetain;
        Other []:
            cuCtxDisablePeerAccess cuCtxEnablePeerAccess cuCtxResetPersistingL2Cache cuCtxSetCacheConfig
            cuCtxSetSharedMemConfig cuDestroyExternalMemory cuDestroyExternalSemaphore cuEGLApiInit
            cuEGLStreamConsumerAcquireFrame cuEGLStreamConsumerConnect cuEGLStreamConsumerConnectWithFlags
            cuEGLStreamConsumerDisconnect cuEGLStreamConsumerReleaseFrame cuEGLStreamProducerConnect
            cuEGLStreamProducerDisconnect cuEGLStreamProducerPresentFrame cuEGLStreamProducerReturnFrame
            cuFlushGPUDirectRDMAWrites cuFuncLoad cuFuncSetAttribute cuFuncSetBlockShape cuFuncSetCacheConfig
            cuFuncSetSharedMemConfig cuFuncSetSharedSize cuGLInit cuGLMapBufferObject cuGLMapBufferObjectAsync
            cuGLRegisterBufferObject cuGLSetBufferObjectMapFlags cuGLUnmapBufferObject
            cuGLUnmapBufferObjectAsync cuGLUnregisterBufferObject cuGraphConditionalHandleCreate
            cuGraphicsEGLRegisterImage cuGraphicsGLRegisterBuffer cuGraphicsGLRegisterImage
            cuGraphicsResourceSetMapFlags cuGraphicsResourceSetMapFlags_v2 cuGraphicsUnregisterResource
            cuGraphicsVDPAURegisterOutputSurface cuGraphicsVDPAURegisterVideoSurface cuImportExternalMemory
            cuImportExternalSemaphore cuLinkAddData+2 cuLinkAddData_v2+2 cuLinkAddFile cuLinkAddFile_v2
            cuLinkComplete cuLinkCreate cuLinkCreate_v2 cuLinkDestroy cuLogicalEndpointAddDevice
            cuLogicalEndpointBindAddr cuLogicalEndpointBindMem+1 cuLogicalEndpointCreate
            cuLogicalEndpointDestroy cuLogicalEndpointExport cuLogicalEndpointIdRelease
            cuLogicalEndpointIdReserve cuLogicalEndpointImport cuLogicalEndpointQuery cuLogicalEndpointUnbind
            cuMemAdvise cuMemAdvise_v2 cuMemcpy2D cuMemcpy2DAsync cuMemcpy2DUnaligned cuMemcpy3D
            cuMemcpy3DAsync cuMemcpyAtoA cuMemcpyAtoD cuMemcpyAtoH cuMemcpyAtoHAsync cuMemcpyDtoA cuMemcpyDtoD
            cuMemcpyDtoDAsync cuMemcpyDtoH cuMemcpyDtoHAsync cuMemcpyHtoA cuMemcpyHtoAAsync cuMemcpyHtoD
            cuMemcpyHtoDAsync cuMemFree cuMemsetD16 cuMemsetD2D16 cuMemsetD2D32
            cuMemsetD2D8 cuMemsetD32 cuMemsetD8 cuModuleEnumerateFunctions cuParamSetf cuParamSeti
            cuParamSetSize cuParamSetTexRef cuParamSetv cuProfilerInitialize cuProfilerStart cuProfilerStop
            cuSurfRefSetArray cuTensorMapEncodeIm2col+9 cuTensorMapEncodeIm2colWide+10
            cuTensorMapEncodeTiled+6 cuTensorMapReplaceAddress cuTensorMapSetAllocationClass cuTexRefCreate
            cuTexRefDestroy cuTexRefSetAddress cuTexRefSetAddress2D cuTexRefSetAddress2D_v2
            cuTexRefSetAddress2D_v3 cuTexRefSetAddress_v2 cuTexRefSetAddressMode cuTexRefSetArray
            cuTexRefSetBorderColor cuTexRefSetFilterMode cuTexRefSetFlags cuTexRefSetFormat
            cuTexRefSetMaxAnisotropy cuTexRefSetMipmapFilterMode cuTexRefSetMipmapLevelBias
            cuTexRefSetMipmapLevelClamp cuTexRefSetMipmappedArray;
    }
}
