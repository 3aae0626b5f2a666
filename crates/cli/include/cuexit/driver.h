// Enough of the driver API for small C++ programs to build with no toolkit. cuexit puts it on the
// include path of a scenario's program, as <cuexit/driver.h>. Declare any other call as these are.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstdlib>

using Handle = struct Opaque*;
using Address = uint64_t;
struct MemoryProperties {
  int type = 1, handle_types = 0, location_type = 1, device = 0;
  uint64_t rest[10] = {};
};
struct IpcHandle {
  char bytes[64];
};

extern "C" {
int cuInit(unsigned);
int cuDeviceGetCount(int*);
int cuDevicePrimaryCtxRetain(Handle*, int);
int cuDevicePrimaryCtxRelease_v2(int);
int cuDevicePrimaryCtxReset_v2(int);
int cuDevicePrimaryCtxGetState(int, unsigned*, int*);
int cuCtxCreate_v2(Handle*, unsigned, int);
int cuCtxDestroy_v2(Handle);
int cuCtxSetCurrent(Handle);
int cuCtxPushCurrent_v2(Handle);
int cuCtxPopCurrent_v2(Handle*);
int cuCtxGetCurrent(Handle*);
int cuCtxGetDevice(int*);
int cuCtxSynchronize();
int cuModuleLoadData(Handle*, const void*);
int cuModuleUnload(Handle);
int cuModuleGetFunction(Handle*, Handle, const char*);
int cuLibraryLoadData(Handle*, const void*, void*, void*, unsigned, void*, void*, unsigned);
int cuLibraryGetKernel(Handle*, Handle, const char*);
int cuLibraryUnload(Handle);
int cuLaunchKernel(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,
                   void**, void**);
int cuLaunchHostFunc(Handle, void (*)(void*), void*);
int cuMemAlloc_v2(Address*, size_t);
int cuMemAllocManaged(Address*, size_t, unsigned);
int cuMemAllocHost_v2(void**, size_t);
int cuMemAllocAsync(Address*, size_t, Handle);
int cuMemFree_v2(Address);
int cuMemFreeHost(void*);
int cuMemFreeAsync(Address, Handle);
int cuMemAddressReserve(Address*, size_t, size_t, Address, uint64_t);
int cuMemCreate(uint64_t*, size_t, const MemoryProperties*, uint64_t);
int cuMemMap(Address, size_t, size_t, uint64_t, uint64_t);
int cuMemSetAccess(Address, size_t, const int*, size_t);
int cuMemUnmap(Address, size_t);
int cuMemsetD8Async(Address, unsigned char, size_t, Handle);
int cuMemsetD8Async_ptsz(Address, unsigned char, size_t, Handle);
int cuMemcpyHtoD_v2(Address, const void*, size_t);
int cuMemcpyDtoH_v2(void*, Address, size_t);
int cuMemcpyDtoHAsync_v2(void*, Address, size_t, Handle);
int cuMemcpyDtoDAsync_v2(Address, Address, size_t, Handle);
int cuStreamCreate(Handle*, unsigned);
int cuStreamDestroy_v2(Handle);
int cuStreamSynchronize(Handle);
int cuStreamQuery(Handle);
int cuStreamWaitEvent(Handle, Handle, unsigned);
int cuStreamWriteValue32_v2(Handle, Address, unsigned, unsigned);
int cuStreamWaitValue32_v2(Handle, Address, unsigned, unsigned);
int cuStreamBeginCapture_v2(Handle, int);
int cuStreamEndCapture(Handle, Handle*);
int cuEventCreate(Handle*, unsigned);
int cuEventDestroy_v2(Handle);
int cuEventRecord(Handle, Handle);
int cuEventQuery(Handle);
int cuEventSynchronize(Handle);
int cuGraphInstantiateWithFlags(Handle*, Handle, uint64_t);
int cuGraphLaunch(Handle, Handle);
int cuGraphDestroy(Handle);
int cuGraphCreate(Handle*, unsigned);
int cuUserObjectCreate(Handle*, void*, void (*)(void*), unsigned, unsigned);
int cuGraphRetainUserObject(Handle, Handle, unsigned, unsigned);
int cuIpcGetMemHandle(IpcHandle*, Address);
int cuIpcOpenMemHandle_v2(Address*, IpcHandle, unsigned);
int cuIpcCloseMemHandle(Address);
int cuArrayDestroy(Handle);
int cuMipmappedArrayDestroy(Handle);
}

// For calls that must work.
#define OK(call) must_succeed((call), #call)

inline void must_succeed(int result, const char* call) {
  if (result != 0) fprintf(stderr, "%s returned %d\n", call, result), _Exit(99);
}

inline const char* const PTX = R"(.version 7.0
.target sm_52
.address_size 64
.visible .entry cuexit_store(.param .u64 target, .param .u32 value) {
  .reg .u64 a; .reg .u32 v; ld.param.u64 a, [target]; ld.param.u32 v, [value]; st.global.u32 [a], v; ret;
}
.visible .entry range(.param .u64 begin, .param .u64 end) { ret; })";

inline Handle primary_context(int device = 0) {
  Handle context;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, device));
  OK(cuCtxSetCurrent(context));
  return context;
}

inline Handle new_stream(bool blocking = false) {
  Handle stream;
  OK(cuStreamCreate(&stream, !blocking));
  return stream;
}

inline Handle new_event() {
  Handle event;
  OK(cuEventCreate(&event, 2));
  return event;
}

inline Address new_memory(size_t bytes = 4096) {
  Address memory;
  OK(cuMemAlloc_v2(&memory, bytes));
  return memory;
}

inline Handle new_kernel(const char* name, Handle* module_out = nullptr) {
  Handle module, kernel;
  OK(cuModuleLoadData(&module, PTX));
  OK(cuModuleGetFunction(&kernel, module, name));
  if (module_out) *module_out = module;
  return kernel;
}

inline int launch(Handle kernel, Handle stream, Address first, Address second = 1) {
  void* params[] = {&first, &second};
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, params, nullptr);
}
