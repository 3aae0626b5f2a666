// The list of cases, and the helpers that corners.h declares.
#include <algorithm>
#include <map>
#include <string>

#include "corners.h"

CUcontext primary;
CUstream a, b;
char* host;

static __global__ void delay_kernel() { spin(); }
static __global__ void put_kernel(char* p, int value) { *p = value; }

void quit(int status, const char* file, int line, const char* what, int result) {
  printf("%s:%d: %s -> %d\n", file, line, what, result);
  fflush(stdout);
  _exit(status);
}

void start() {
  OK(cudaSetDevice(0));
  OK(cuCtxGetCurrent(&primary));
  a = new_stream();
  b = new_stream();
  host = pinned_memory();
  // Run the driver's own memset and copy kernels once too.
  Ptr p = device_memory(0, 2 * SIZE);
  slow_fill(p, 1, a);
  put(p, 1, a);
  OK(cuMemsetD2D8Async(p, 512, 1, 256, 2, a));
  OK(cuMemcpyDtoDAsync(p + SIZE, p, SIZE, a));
  finish();
  OK(cuMemFree(p));
}

int attribute(CUdevice_attribute which) {
  int value;
  OK(cuDeviceGetAttribute(&value, which, 0));
  return value;
}

void premise(bool met) { printf("premise: %s\n", met ? "yes" : "no"); }

CUstream new_stream() {
  CUstream s;
  OK(cuStreamCreate(&s, CU_STREAM_NON_BLOCKING));
  return s;
}

CUevent new_event(unsigned flags) {
  CUevent e;
  OK(cuEventCreate(&e, flags | CU_EVENT_DISABLE_TIMING));
  return e;
}

CUcontext new_context() {
  CUcontext context;
  CUctxCreateParams plain = {};
  OK(cuCtxCreate(&context, &plain, 0, 0));
  return context;
}

Ptr device_memory(int value, size_t size) {
  Ptr p;
  OK(cuMemAlloc(&p, size));
  OK(cuMemsetD8(p, value, size));
  finish();
  return p;
}

Ptr pool_memory() {
  static Ptr anchor;  // never freed, so that the pool is never empty
  if (!anchor) {
    NEED(attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED));
    CUmemoryPool pool;
    cuuint64_t threshold = UINT64_MAX;
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    OK(cuMemAllocAsync(&anchor, SIZE, a));
  }
  Ptr p;
  OK(cuMemAllocAsync(&p, SIZE, a));
  OK(cuMemsetD8Async(p, 0, SIZE, a));
  finish();
  return p;
}

char* pinned_memory(int value) {
  void* p;
  OK(cuMemHostAlloc(&p, SIZE, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
  return (char*)memset(p, value, SIZE);
}

void delay(CUstream s) {
  delay_kernel<<<1, 1, 0, s>>>();
  OK(cudaGetLastError());
}

void put(Ptr p, int value, CUstream s) {
  put_kernel<<<1, 1, 0, s>>>((char*)p, value);
  OK(cudaGetLastError());
}

void slow_fill(Ptr p, int value, CUstream s) {
  delay(s);
  OK(cuMemsetD8Async(p, value, SIZE, s));
}

const char* fetch(Ptr p, CUstream s) {
  OK(cuMemcpyDtoHAsync(host, p, SIZE, s));
  OK(cuStreamSynchronize(s));
  return host;
}

bool all_are(const char* bytes, int value, size_t count) {
  return std::all_of(bytes, bytes + count, [=](char c) { return c == value; });
}

void finish() { OK(cuCtxSynchronize()); }

static std::map<std::string, void (*)()>& cases() {
  static std::map<std::string, void (*)()> all;
  return all;
}

bool add_case(const char* name, void (*run)()) { return cases().emplace(name, run).second; }

int main(int argc, char** argv) {
  std::string name = argc == 2 ? argv[1] : "";
  if (name == "list") {
    for (auto& it : cases()) puts(it.first.c_str());
  } else if (cases().count(name)) {
    cases()[name]();
  } else {
    fputs("usage: corners NAME | list\n", stderr);
    return 2;
  }
}
