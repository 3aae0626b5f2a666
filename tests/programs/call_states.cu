// Prints what calls answer in one state of their context. It recorded tests/data/h200/call-states.tsv.
// usage: call_states live|context-gone|poisoned
//
// `context-gone` leaves out the calls that name the dead context's handles, as they are undefined,
// and `cuCtxSetFlags`, which crashes.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <string>

extern "C" CUresult cuProfilerStop();

#define OK(call) if (int code = (call)) printf("%s: %d\n", #call, code), exit(3)
#define SPELL(name) #name
#define ANY(name, ...) printf("%s\t%d\n", SPELL(name), name(__VA_ARGS__)), fflush(stdout)
#define OWNED(name, ...) if (state != "context-gone") ANY(name, __VA_ARGS__)

static const char* PTX = ".version 7.0\n.target sm_70\n.address_size 64\n.global .u32 g;\n"
                         ".visible .entry k() { .reg .u64 a; mov.u64 a, 0; st.global.u32 [a], 1; ret; }";
static const size_t SIZE = 2 << 20;
static std::string state;
static CUcontext context;
static CUmodule module;
static CUlibrary library;
static CUfunction function;
static CUkernel kernel;
static CUstream stream;
static CUevent event;
static CUgraph graph;
static CUgraphNode node;
static CUgraphExec executable;
static CUmemoryPool pool;
static CUarray array;
static CUtexObject texture;
static CUuserObject object;
static CUgreenCtx green;
static CUdevResourceDesc description;
static CUdeviceptr memory, managed, pooled, range, mapped;
static CUmemGenericAllocationHandle physical;
static void* pinned;
static CUmemAllocationProp physical_properties;
static CUmemPoolProps pool_properties;
static CUmemAccessDesc read_write;
static CUDA_ARRAY_DESCRIPTOR shape{16, 16, CU_AD_FORMAT_FLOAT, 1};
static CUDA_RESOURCE_DESC source;
static CUDA_TEXTURE_DESC sampling;
alignas(4096) static char page[4096];

template <class T>
T* out() { return (T*)calloc(4, sizeof(T)); }
static void nothing(void*) {}

static void calls() {
  ANY(cuInit, 0);
  ANY(cuDriverGetVersion, out<int>());
  ANY(cuDeviceGet, out<int>(), 0);
  ANY(cuDeviceGetAttribute, out<int>(), CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0);
  ANY(cuDeviceTotalMem, out<size_t>(), 0);
  ANY(cuDeviceGetDefaultMemPool, out<CUmemoryPool>(), 0);
  ANY(cuDeviceGetMemPool, out<CUmemoryPool>(), 0);
  ANY(cuDeviceSetMemPool, 0, pool);
  ANY(cuDeviceGraphMemTrim, 0);
  ANY(cuDeviceGetDevResource, 0, out<CUdevResource>(), CU_DEV_RESOURCE_TYPE_SM);
  ANY(cuDevicePrimaryCtxGetState, 0, out<unsigned>(), out<int>());
  ANY(cuDevicePrimaryCtxSetFlags, 0, 0);
  ANY(cuThreadExchangeStreamCaptureMode, out<CUstreamCaptureMode>());
  ANY(cuCtxGetCurrent, out<CUcontext>());
  ANY(cuCtxGetDevice, out<int>());
  ANY(cuCtxGetFlags, out<unsigned>());
  ANY(cuCtxGetId, nullptr, out<unsigned long long>());
  ANY(cuCtxGetApiVersion, nullptr, out<unsigned>());
  ANY(cuCtxGetLimit, out<size_t>(), CU_LIMIT_STACK_SIZE);
  ANY(cuCtxGetCacheConfig, out<CUfunc_cache>());
  ANY(cuCtxGetStreamPriorityRange, out<int>(), out<int>());
  OWNED(cuCtxSetFlags, 0);
  ANY(cuCtxSetCacheConfig, CU_FUNC_CACHE_PREFER_NONE);
  ANY(cuCtxResetPersistingL2Cache);
  ANY(cuProfilerStop);
  ANY(cuModuleGetLoadingMode, out<CUmoduleLoadingMode>());
  ANY(cuModuleLoadData, out<CUmodule>(), PTX);
  ANY(cuLinkCreate, 0, nullptr, nullptr, out<CUlinkState>());
  ANY(cuLibraryLoadData, out<CUlibrary>(), PTX, nullptr, nullptr, 0, nullptr, nullptr, 0);
  ANY(cuLibraryGetKernel, out<CUkernel>(), library, "k");
  ANY(cuLibraryGetKernelCount, out<unsigned>(), library);
  ANY(cuLibraryGetModule, out<CUmodule>(), library);
  ANY(cuLibraryGetGlobal, out<CUdeviceptr>(), out<size_t>(), library, "g");
  ANY(cuKernelGetFunction, out<CUfunction>(), kernel);
  ANY(cuKernelGetName, out<const char*>(), kernel);
  ANY(cuKernelGetAttribute, out<int>(), CU_FUNC_ATTRIBUTE_NUM_REGS, kernel, 0);
  ANY(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 16, kernel, 0);
  OWNED(cuModuleGetFunction, out<CUfunction>(), module, "k");
  OWNED(cuModuleGetGlobal, out<CUdeviceptr>(), out<size_t>(), module, "g");
  OWNED(cuFuncGetAttribute, out<int>(), CU_FUNC_ATTRIBUTE_NUM_REGS, function);
  OWNED(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 16);
  OWNED(cuFuncGetModule, out<CUmodule>(), function);
  OWNED(cuOccupancyMaxActiveBlocksPerMultiprocessor, out<int>(), function, 32, 0);
  ANY(cuMemGetInfo, out<size_t>(), out<size_t>());
  ANY(cuMemAlloc, out<CUdeviceptr>(), 256);
  ANY(cuMemAllocManaged, out<CUdeviceptr>(), 256, 1);
  ANY(cuMemAllocHost, out<void*>(), 256);
  ANY(cuMemHostRegister, page, sizeof page, 0);
  ANY(cuMemAllocAsync, out<CUdeviceptr>(), 256, nullptr);
  ANY(cuPointerGetAttribute, out<size_t>(), CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pooled);
  ANY(cuMemGetAddressRange, out<CUdeviceptr>(), out<size_t>(), pooled);
  OWNED(cuPointerSetAttribute, out<int>(), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory);
  OWNED(cuMemHostGetDevicePointer, out<CUdeviceptr>(), pinned, 0);
  OWNED(cuMemHostGetFlags, out<unsigned>(), pinned);
  OWNED(cuMemAdvise, managed, 256, CU_MEM_ADVISE_SET_READ_MOSTLY, read_write.location);
  OWNED(cuIpcGetMemHandle, out<CUipcMemHandle>(), memory);
  ANY(cuMemPoolCreate, out<CUmemoryPool>(), &pool_properties);
  ANY(cuMemPoolTrimTo, pool, 0);
  ANY(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, out<size_t>());
  ANY(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, out<size_t>());
  ANY(cuMemPoolSetAccess, pool, &read_write, 1);
  ANY(cuMemGetAllocationGranularity, out<size_t>(), &physical_properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  ANY(cuMemAddressReserve, out<CUdeviceptr>(), SIZE, 0, 0, 0);
  ANY(cuMemCreate, out<CUmemGenericAllocationHandle>(), SIZE, &physical_properties, 0);
  ANY(cuMemRetainAllocationHandle, out<CUmemGenericAllocationHandle>(), (void*)mapped);
  ANY(cuMemGetAllocationPropertiesFromHandle, out<CUmemAllocationProp>(), physical);
  ANY(cuMemExportToShareableHandle, out<int>(), physical, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
  ANY(cuMemMap, mapped + SIZE, SIZE, 0, physical, 0);
  ANY(cuMemSetAccess, mapped, SIZE, &read_write, 1);
  ANY(cuMemGetAccess, out<unsigned long long>(), &read_write.location, mapped);
  ANY(cuArrayCreate, out<CUarray>(), &shape);
  OWNED(cuArrayGetDescriptor, out<CUDA_ARRAY_DESCRIPTOR>(), array);
  OWNED(cuTexObjectCreate, out<CUtexObject>(), &source, &sampling, nullptr);
  ANY(cuEventCreate, out<CUevent>(), 0);
  ANY(cuStreamCreate, out<CUstream>(), 1);
  OWNED(cuStreamGetFlags, stream, out<unsigned>());
  OWNED(cuStreamGetCtx, stream, out<CUcontext>());
  OWNED(cuStreamGetId, stream, out<unsigned long long>());
  OWNED(cuStreamIsCapturing, stream, out<CUstreamCaptureStatus>());
  OWNED(cuEventQuery, event);
  OWNED(cuEventRecord, event, stream);
  OWNED(cuStreamWaitEvent, stream, event, 0);
  OWNED(cuCtxRecordEvent, context, event);
  OWNED(cuMemsetD8Async, memory, 0, 8, stream);
  ANY(cuGraphCreate, out<CUgraph>(), 0);
  ANY(cuGraphClone, out<CUgraph>(), graph);
  ANY(cuGraphAddEmptyNode, out<CUgraphNode>(), graph, nullptr, 0);
  CUDA_HOST_NODE_PARAMS host{nothing};
  ANY(cuGraphAddHostNode, out<CUgraphNode>(), graph, nullptr, 0, &host);
  ANY(cuGraphGetNodes, graph, nullptr, out<size_t>());
  ANY(cuGraphNodeGetType, node, out<CUgraphNodeType>());
  ANY(cuGraphInstantiateWithFlags, out<CUgraphExec>(), graph, 0);
  ANY(cuGraphDestroyNode, node);
  ANY(cuUserObjectCreate, out<CUuserObject>(), nullptr, nothing, 1, 1);
  ANY(cuUserObjectRetain, object, 1);
  ANY(cuGraphRetainUserObject, graph, object, 1, 0);
  ANY(cuUserObjectRelease, object, 1);
  OWNED(cuGraphExecGetFlags, executable, out<cuuint64_t>());
  OWNED(cuGraphExecDestroy, executable);
  OWNED(cuTexObjectDestroy, texture);
  OWNED(cuArrayDestroy, array);
  ANY(cuGraphDestroy, graph);
  ANY(cuMemUnmap, mapped, SIZE);
  ANY(cuMemRelease, physical);
  ANY(cuMemAddressFree, range, SIZE);
  ANY(cuMemFree, pooled);
  ANY(cuMemPoolDestroy, pool);
  ANY(cuLibraryUnload, library);
  OWNED(cuGreenCtxStreamCreate, out<CUstream>(), green, 1, 0);
  OWNED(cuCtxFromGreenCtx, out<CUcontext>(), green);
  OWNED(cuGreenCtxDestroy, green);
  ANY(cuCtxPushCurrent, context);
  ANY(cuCtxPopCurrent, out<CUcontext>());
  ANY(cuGreenCtxCreate, out<CUgreenCtx>(), description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  ANY(cuCtxCreate, out<CUcontext>(), nullptr, 0, 0);
}

static void make_one_of_each() {
  physical_properties.type = pool_properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  physical_properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  read_write = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  physical_properties.location = pool_properties.location = read_write.location;
  OK(cuModuleLoadData(&module, PTX) || cuModuleGetFunction(&function, module, "k"));
  OK(cuLibraryLoadData(&library, PTX, nullptr, nullptr, 0, nullptr, nullptr, 0) || cuLibraryGetKernel(&kernel, library, "k"));
  OK(cuStreamCreate(&stream, 1) || cuEventCreate(&event, 0) || cuGraphCreate(&graph, 0));
  OK(cuGraphAddEmptyNode(&node, graph, nullptr, 0) || cuGraphInstantiateWithFlags(&executable, graph, 0));
  OK(cuMemAlloc(&memory, 256) || cuMemAllocManaged(&managed, 256, 1) || cuMemAllocHost(&pinned, 256));
  OK(cuMemPoolCreate(&pool, &pool_properties) || cuMemAllocFromPoolAsync(&pooled, 256, pool, stream));
  OK(cuMemAddressReserve(&range, SIZE, 0, 0, 0) || cuMemAddressReserve(&mapped, 2 * SIZE, 0, 0, 0));
  OK(cuMemCreate(&physical, SIZE, &physical_properties, 0) || cuMemMap(mapped, SIZE, 0, physical, 0));
  OK(cuArrayCreate(&array, &shape));
  source.res.array.hArray = array;
  OK(cuTexObjectCreate(&texture, &source, &sampling, nullptr) || cuUserObjectCreate(&object, nullptr, nothing, 9, 1));
  CUdevResource all;
  OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM) || cuDevResourceGenerateDesc(&description, &all, 1));
  // It would keep the primary context alive.
  if (state != "context-gone") OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  OK(cuCtxSynchronize());
}

int main(int, char** arguments) {
  state = arguments[1];
  OK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
  make_one_of_each();
  if (state == "context-gone") OK(cuDevicePrimaryCtxRelease(0));
  if (state == "poisoned") cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr), cuCtxSynchronize();
  calls();
}
