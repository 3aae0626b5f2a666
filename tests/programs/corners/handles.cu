// Handles that are counted or lent, things that outlive their maker, and calls that fail on purpose.
#include "corners.h"

extern "C" __global__ void set_byte(char* p, int value) { *p = value; }

static void launch_set_byte(CUfunction function, Ptr p, int value, CUstream s) {
  void* arguments[] = {&p, &value};
  OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, s, arguments, nullptr));
}

// A library and its kernels belong to no context. Only the module and function that they lend die with one.
CASE(library_kernel_outlives_context) {
  start();
  Ptr p = device_memory();
  CUkernel kernel;
  CUlibrary library;
  CUmodule module;
  CUfunction function;
  OK(cudaGetKernel(&kernel, set_byte));
  OK(cuKernelGetLibrary(&library, kernel));
  CUcontext other = new_context();
  OK(cuLibraryGetModule(&module, library));
  OK(cuKernelGetFunction(&function, kernel));
  launch_set_byte(function, device_memory(), 4, nullptr);
  finish();
  OK(cuCtxDestroy(other));

  launch_set_byte((CUfunction)kernel, p, 5, a);
  OK(cuLibraryGetModule(&module, library));
  OK(cuModuleGetFunction(&function, module, "set_byte"));
  launch_set_byte(function, p + 1, 5, a);
  EXPECT(all_are(fetch(p, a), 5, 2));
}

// Attaching adds to a context's use count, so the first detach destroys nothing.
CASE(attached_context_survives_detach) {
  start();
  CUcontext made = new_context(), attached;
  Ptr p = device_memory(5);
  CUstream s = new_stream();
  OK(cuCtxAttach(&attached, 0));
  EXPECT(attached == made);
  OK(cuCtxDetach(attached));
  OK(cuCtxSetCurrent(made));
  EXPECT(all_are(fetch(p, s), 5));
  OK(cuStreamDestroy(s));
  OK(cuMemFree(p));
  OK(cuCtxDetach(made));
}

// Pool memory belongs to the device, so it survives the context that allocated it. Another context may wait
// for that context's event.
CASE(pool_memory_outlives_context) {
  start();
  NEED(attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED));
  CUcontext other = new_context();
  CUstream s = new_stream();
  CUevent filled = new_event();
  Ptr p;
  OK(cuMemAllocAsync(&p, SIZE, s));
  OK(cuMemsetD8Async(p, 5, SIZE, s));
  OK(cuEventRecord(filled, s));
  OK(cuCtxPopCurrent(&other));
  OK(cuStreamWaitEvent(a, filled, 0));
  OK(cuStreamSynchronize(a));
  OK(cuCtxDestroy(other));
  EXPECT(all_are(fetch(p, a), 5));
  OK(cuMemFreeAsync(p, a));
  finish();
}

// A stream may wait for another context's event, but may not record it. The driver refuses.
CASE(bug_record_event_of_other_context) {
  start();
  CUcontext other = new_context();
  CUevent foreign = new_event();
  OK(cuCtxPopCurrent(&other));
  printf("record: %d\n", cuEventRecord(foreign, a));
  finish();
  OK(cuCtxDestroy(other));
}

// A destroyed pool lingers until its last allocation is freed, and the device falls back to its default pool.
CASE(allocation_outlives_pool) {
  start();
  NEED(attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED));
  CUmemPoolProps where = {};
  where.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  where.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemoryPool own, current, standard;
  Ptr from, to;
  OK(cuMemPoolCreate(&own, &where));
  OK(cuDeviceSetMemPool(0, own));
  OK(cuMemAllocAsync(&from, SIZE, a));
  slow_fill(from, 5, a);
  OK(cuMemPoolDestroy(own));
  OK(cuDeviceGetMemPool(&current, 0));
  OK(cuDeviceGetDefaultMemPool(&standard, 0));
  EXPECT(current == standard);
  OK(cuMemAllocFromPoolAsync(&to, SIZE, current, a));
  OK(cuMemcpyDtoDAsync(to, from, SIZE, a));
  OK(cuMemFreeAsync(from, a));
  EXPECT(all_are(fetch(to, a), 5));
  OK(cuMemFreeAsync(to, a));
  finish();
}

// Each of these questions has a documented answer for "no", and none of them harms the context.
CASE(probes_that_fail) {
  start();
  Ptr p = device_memory(5), freed = device_memory(), huge;
  unsigned type = 0;
  printf("stack address: %d\n", cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (Ptr)&type));

  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* answer = &type;
  OK(cuMemFree(freed));
  OK(cuPointerGetAttributes(1, &which, &answer, freed));

  CUevent unrecorded;
  float time;
  OK(cuEventCreate(&unrecorded, CU_EVENT_DEFAULT));
  EXPECT(cuEventElapsedTime(&time, unrecorded, unrecorded) == CUDA_ERROR_INVALID_HANDLE);

  CUkernel kernel;
  CUlibrary library;
  OK(cudaGetKernel(&kernel, set_byte));
  OK(cuKernelGetLibrary(&library, kernel));
  EXPECT(cuLibraryGetKernel(&kernel, library, "no_such_kernel") == CUDA_ERROR_NOT_FOUND);

  EXPECT(cuMemAlloc(&huge, size_t(1) << 50) != CUDA_SUCCESS);
  EXPECT(all_are(fetch(p, a), 5));
}
