// The calls and structs that these tests use beyond <cuexit/driver.h>.
#pragma once
#include <cuexit/driver.h>

#include <cstring>
#include <map>
#include <string>

enum MemoryType : uint64_t { HOST = 1, DEVICE = 2, ARRAY = 3, UNIFIED = 4 };
struct Side2D {
  size_t x = 0, y = 0;
  MemoryType type = UNIFIED;
  Address host = 0, device = 0;
  Handle array = nullptr;
  size_t pitch = 0;
};
struct Copy2D {
  Side2D source, target;
  size_t width, rows;
};
struct Side3D {
  size_t x = 0, y = 0, z = 0, level = 0;
  MemoryType type = UNIFIED;
  Address host = 0, device = 0;
  Handle array = nullptr, context = nullptr;
  size_t pitch = 0, rows = 0;
};
struct Copy3D {
  Side3D source, target;
  size_t width, rows, layers;
};
struct CopyAttributes {
  int source_order = 1, rest[5] = {};
};
struct ArrayShape {
  size_t width, height, depth;
  unsigned format = 1, channels = 1, flags = 0;
};
struct TextureSource {
  uint64_t type = 0;
  Handle array;
  uint64_t rest[16] = {};
};
struct alignas(8) DeviceResource {
  unsigned type, internal[23], count, rest[11];
};
struct LaunchAttribute {
  uint64_t id;
  Handle event;
  int flags = 0, at_block_start = 0, rest[12] = {};
};
struct LaunchConfig {
  unsigned shape[6] = {1, 1, 1, 1, 1, 1}, shared_bytes = 0;
  Handle stream = nullptr;
  LaunchAttribute* attributes = nullptr;
  unsigned count = 0;
};
struct HostNode {
  void (*function)(void*);
  void* data;
};

extern "C" {
int cuCtxSetFlags(unsigned);
int cuCtxRecordEvent(Handle, Handle);
int cuCtxWaitEvent(Handle, Handle);
int cuDeviceGetDevResource(int, DeviceResource*, int);
int cuDevSmResourceSplitByCount(DeviceResource*, unsigned*, DeviceResource*, DeviceResource*, unsigned, unsigned);
int cuDevResourceGenerateDesc(Handle*, DeviceResource*, unsigned);
int cuGreenCtxCreate(Handle*, Handle, int, unsigned);
int cuGreenCtxDestroy(Handle);
int cuGreenCtxStreamCreate(Handle*, Handle, unsigned, int);
int cuCtxFromGreenCtx(Handle*, Handle);
int cuDeviceGetDefaultMemPool(Handle*, int);
int cuMemPoolCreate(Handle*, const MemoryProperties*);
int cuMemPoolSetAttribute(Handle, int, void*);
int cuMemPoolSetAccess(Handle, const int*, size_t);
int cuMemPoolTrimTo(Handle, size_t);
int cuMemAllocFromPoolAsync(Address*, size_t, Handle, Handle);
int cuMemAllocPitch_v2(Address*, size_t*, size_t, size_t, unsigned);
int cuMemHostRegister_v2(void*, size_t, unsigned);
int cuMemHostUnregister(void*);
int cuModuleGetGlobal_v2(Address*, size_t*, Handle, const char*);
int cuMemGetInfo_v2(size_t*, size_t*);
int cuMemRelease(uint64_t);
int cuPointerSetAttribute(const void*, int, Address);
int cuMemcpy(Address, Address, size_t);
int cuMemcpyAsync(Address, Address, size_t, Handle);
int cuMemcpyPeer(Address, Handle, Address, Handle, size_t);
int cuMemcpy2D_v2(const Copy2D*);
int cuMemcpy2DAsync_v2(const Copy2D*, Handle);
int cuMemcpy3DAsync_v2(const Copy3D*, Handle);
int cuMemcpyBatchAsync_v2(Address*, Address*, size_t*, size_t, CopyAttributes*, size_t*, size_t, Handle);
int cuMemsetD8_v2(Address, unsigned char, size_t);
int cuMemsetD2D8Async(Address, size_t, unsigned char, size_t, size_t, Handle);
int cuArray3DCreate_v2(Handle*, const ArrayShape*);
int cuTexObjectCreate(uint64_t*, const TextureSource*, const void*, const void*);
int cuTexObjectDestroy(uint64_t);
int cuSurfObjectCreate(uint64_t*, const TextureSource*);
int cuSurfObjectDestroy(uint64_t);
int cuLaunchKernelEx(const LaunchConfig*, Handle, void**, void**);
int cuStreamAddCallback(Handle, void (*)(Handle, int, void*), void*, unsigned);
int cuEventRecordWithFlags(Handle, Handle, unsigned);
int cuGraphAddEventRecordNode(Handle*, Handle, Handle*, size_t, Handle);
int cuGraphAddEventWaitNode(Handle*, Handle, Handle*, size_t, Handle);
int cuGraphAddHostNode(Handle*, Handle, Handle*, size_t, HostNode*);
int cuGraphHostNodeGetParams(Handle, HostNode*);
int cuGraphGetNodes(Handle, Handle*, size_t*);
int cuGraphExecDestroy(Handle);
}

inline Handle kernel_from(const char* body) {
  std::string ptx = std::string(".version 8.1\n.target sm_70\n.address_size 64\n.visible .entry k") + body;
  Handle module, kernel;
  OK(cuModuleLoadData(&module, ptx.c_str()));
  OK(cuModuleGetFunction(&kernel, module, "k"));
  return kernel;
}

inline Handle new_green_context() {
  DeviceResource all, part, rest;
  Handle description, green;
  unsigned count = 1;
  OK(cuDeviceGetDevResource(0, &all, 1));
  OK(cuDevSmResourceSplitByCount(&part, &count, &all, &rest, 0, 16));
  OK(cuDevResourceGenerateDesc(&description, &part, 1));
  OK(cuGreenCtxCreate(&green, description, 0, 1));
  return green;
}

// Its pool keeps the pages, so work that a free overtakes cannot fault the device.
inline Address new_pool_memory(Handle stream, size_t bytes = 4096) {
  Handle pool;
  uint64_t keep_all = UINT64_MAX;
  Address memory;
  OK(cuDeviceGetDefaultMemPool(&pool, 0));
  OK(cuMemPoolSetAttribute(pool, 4, &keep_all));
  OK(cuMemAllocAsync(&memory, bytes, stream));
  OK(cuStreamSynchronize(stream));
  return memory;
}

inline Address new_pinned_memory(size_t bytes = 4096) {
  void* memory;
  OK(cuMemAllocHost_v2(&memory, bytes));
  return Address(memory);
}

inline Handle new_array(ArrayShape shape) {
  Handle array;
  OK(cuArray3DCreate_v2(&array, &shape));
  return array;
}

inline Handle new_array(size_t width = 64, size_t height = 64) {
  const unsigned SURFACE = 2;
  return new_array({width, height, 0, 1, 1, SURFACE});
}
