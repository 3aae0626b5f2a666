// Small programs in documented corners of CUDA 13.0. Link all the .cu files of this folder, for sm_90.
// usage: corners NAME | list
// A case is correct unless its name starts with bug_. No case faults the device or waits without a bound.
// Exit 0: ran; 2: no such case; 3: a call or a wait failed; 4: a wrong result; 77: the device lacks the feature.
// "premise: no" means that the run missed the corner, so a clean verdict shows nothing.
#pragma once
#define CUDA_ENABLE_DEPRECATED  // cuCtxAttach
#include <cuda.h>
#include <cuda_runtime.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

[[noreturn]] void quit(int status, const char* file, int line, const char* what, int result);
#define OK(call)                                                                   \
  do {                                                                             \
    if (int result_ = (int)(call)) quit(3, __FILE__, __LINE__, #call, result_);    \
  } while (0)
#define MUST(fact) ((fact) ? (void)0 : quit(3, __FILE__, __LINE__, #fact, 0))
#define EXPECT(fact) ((fact) ? (void)0 : quit(4, __FILE__, __LINE__, #fact, 0))
#define NEED(fact) ((fact) ? (void)0 : quit(77, __FILE__, __LINE__, #fact, 0))

bool add_case(const char* name, void (*run)());
#define CASE(name)                                         \
  static void name();                                      \
  static const bool name##_added = add_case(#name, name);  \
  static void name()

using Ptr = CUdeviceptr;
constexpr size_t SIZE = 64 << 10;

// Sets up the globals below and loads the shared kernels.
void start();
extern CUcontext primary;
extern CUstream a, b;  // non-blocking
extern char* host;     // SIZE pinned bytes

int attribute(CUdevice_attribute which);
void premise(bool met);
CUstream new_stream();  // non-blocking
CUevent new_event(unsigned flags = 0);
CUcontext new_context();  // pushed on this thread's stack

// These can wait for the whole context, so call them before the ordering matters. All bytes are set on return.
Ptr device_memory(int value = 0, size_t size = SIZE);
Ptr pool_memory();  // zeroed; its pages stay mapped after it is freed
char* pinned_memory(int value = 0);

void delay(CUstream s);                        // a kernel that takes about 10 ms
void put(Ptr p, int value, CUstream s);        // a kernel that writes one byte
void slow_fill(Ptr p, int value, CUstream s);  // a delay, then a memset of SIZE bytes
const char* fetch(Ptr p, CUstream s);          // copies SIZE bytes to `host`, and waits for `s` alone
bool all_are(const char* bytes, int value, size_t count = SIZE);
void finish();  // waits for the current context

// Loads a kernel now, because a lazy load can wait for the device.
template <class Kernel>
void load(Kernel* kernel) {
  cudaFuncAttributes unused;
  OK(cudaFuncGetAttributes(&unused, kernel));
}

template <class Test>
bool soon(Test test, int milliseconds = 2000) {
  auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
  while (!test()) {
    if (std::chrono::steady_clock::now() > end) return false;
    usleep(100);
  }
  return true;
}

__device__ inline void spin() {
  long long begin = clock64();
  while (clock64() - begin < 18000000) {
  }
}
