// Ways to order two streams, or to make the host wait, other than a plain event or a synchronize call.
#include <thread>

#include "corners.h"

// An event recorded on a context covers the work of all its streams.
CASE(context_event_record) {
  start();
  Ptr first = pool_memory(), second = pool_memory();
  CUstream c = new_stream();
  CUevent e = new_event();
  slow_fill(first, 5, a);
  slow_fill(second, 6, c);
  OK(cuCtxRecordEvent(primary, e));
  OK(cuStreamWaitEvent(b, e, 0));
  OK(cuMemFreeAsync(first, b));
  EXPECT(all_are(fetch(second, b), 6));
  finish();
}

// A context's event does not cover work that is queued after the record.
CASE(bug_context_event_too_early) {
  start();
  Ptr p = pool_memory();
  CUevent e = new_event();
  OK(cuCtxRecordEvent(primary, e));
  slow_fill(p, 5, a);
  OK(cuStreamWaitEvent(b, e, 0));
  OK(cuMemFreeAsync(p, b));
  finish();
}

// When a context waits for an event, all its later work does, even on a stream that does not exist yet.
CASE(context_event_wait) {
  start();
  Ptr p = device_memory();
  char* early = pinned_memory();
  CUevent e = new_event();
  slow_fill(p, 5, a);
  OK(cuEventRecord(e, a));
  OK(cuCtxWaitEvent(primary, e));
  OK(cuMemcpyDtoHAsync(early, p, SIZE, b));
  const char* late = fetch(p, new_stream());
  finish();
  EXPECT(all_are(early, 5));
  EXPECT(all_are(late, 5));
}

// A green context can wait for and record the events of its primary context, on behalf of all its streams.
CASE(green_context_events) {
  start();
  CUdevResource whole, group;
  CUdevResourceDesc description;
  CUgreenCtx green;
  CUstream inside;
  unsigned groups = 1;
  OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
  OK(cuDevSmResourceSplitByCount(&group, &groups, &whole, nullptr, 0, 8));
  OK(cuDevResourceGenerateDesc(&description, &group, 1));
  OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  OK(cuGreenCtxStreamCreate(&inside, green, CU_STREAM_NON_BLOCKING, 0));
  Ptr from = device_memory(), to = device_memory();
  CUevent filled = new_event(), copied = new_event();
  slow_fill(from, 5, a);
  OK(cuEventRecord(filled, a));
  OK(cuGreenCtxWaitEvent(green, filled));
  OK(cuMemcpyDtoDAsync(to, from, SIZE, inside));
  OK(cuGreenCtxRecordEvent(green, copied));
  OK(cuStreamWaitEvent(b, copied, 0));
  EXPECT(all_are(fetch(to, b), 5));
  OK(cuStreamDestroy(inside));
  OK(cuGreenCtxDestroy(green));
}

// A wait on a value holds back its stream until the value arrives, and the write fences the work before it.
// The write is queued first, so no order that the scheduler picks for the two can deadlock.
CASE(batch_waits_for_value) {
  start();
  Ptr p = device_memory(), flag = device_memory();
  CUstreamBatchMemOpParams writes[2] = {}, wait = {};
  for (int i = 0; i < 2; i++) {
    writes[i].writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
    writes[i].writeValue.address = flag + 8 * i;
    writes[i].writeValue.value = 9;
  }
  wait.waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
  wait.waitValue.address = flag + 8;
  wait.waitValue.value = 4;
  wait.waitValue.flags = CU_STREAM_WAIT_VALUE_GEQ;
  slow_fill(p, 5, a);
  OK(cuStreamBatchMemOp(a, 2, writes, 0));
  OK(cuStreamBatchMemOp(b, 1, &wait, 0));
  EXPECT(all_are(fetch(p, b), 5));
  finish();
}

// A stream writes a value only after its earlier work, behind a fence, so a host that sees it may go on.
CASE(host_polls_written_value) {
  start();
  Ptr p = pool_memory(), flag_on_device;
  char* flag = pinned_memory();
  OK(cuMemHostGetDevicePointer(&flag_on_device, flag, 0));
  slow_fill(p, 5, a);
  OK(cuStreamWriteValue32(a, flag_on_device, 1, CU_STREAM_WRITE_VALUE_DEFAULT));
  MUST(soon([&] { return __atomic_load_n((int*)flag, __ATOMIC_ACQUIRE) == 1; }));
  EXPECT(all_are(fetch(p, b), 5));
  OK(cuMemFreeAsync(p, b));
  finish();
}

// The per-thread stream is a blocking stream, so an event on the legacy stream comes after its work.
CASE(legacy_event_covers_per_thread_stream) {
  start();
  Ptr p = pool_memory();
  CUevent e = new_event();
  slow_fill(p, 5, CU_STREAM_PER_THREAD);
  OK(cuEventRecord(e, CU_STREAM_LEGACY));
  OK(cuStreamWaitEvent(b, e, 0));
  EXPECT(all_are(fetch(p, b), 5));
  OK(cuMemFreeAsync(p, b));
  finish();
}

// The one handle CU_STREAM_PER_THREAD means another stream on each thread, and nothing orders the two.
CASE(bug_per_thread_streams_race) {
  start();
  Ptr p = device_memory();
  slow_fill(p, 5, CU_STREAM_PER_THREAD);
  std::thread([&] {
    OK(cuCtxSetCurrent(primary));
    OK(cuMemsetD8Async(p, 6, SIZE, CU_STREAM_PER_THREAD));
    OK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
  }).join();
  finish();
}

// A callback starts after all that its stream has waited for, so its signal stands in for a synchronize call.
CASE(callback_signals_host) {
  start();
  static std::atomic<bool> called;
  Ptr p = pool_memory();
  CUstream joined = new_stream();
  CUevent e = new_event();
  slow_fill(p, 5, a);
  OK(cuEventRecord(e, a));
  OK(cuStreamWaitEvent(joined, e, 0));
  OK(cuStreamAddCallback(joined, [](CUstream, CUresult status, void*) { called = !status; }, nullptr, 0));
  MUST(soon([] { return called.load(); }));
  EXPECT(all_are(fetch(p, b), 5));
  OK(cuMemFree(p));
  finish();
}

// A callback may make no CUDA call at all, not even a query about an idle stream.
CASE(bug_query_in_callback) {
  start();
  static std::atomic<int> result;
  OK(cuStreamAddCallback(a, [](CUstream, CUresult, void*) { result = cuStreamQuery(b); }, nullptr, 0));
  OK(cuStreamSynchronize(a));
  printf("query: %d\n", result.load());
}

static __global__ void produce(char* p) {
  cudaTriggerProgrammaticLaunchCompletion();
  spin();
  *p = 5;
}

static __global__ void consume(char* to, const volatile char* from) {
  cudaGridDependencySynchronize();
  *to = *from;
}

// A dependent kernel may start early, but its grid dependency call waits for the whole kernel before it.
// An event after the dependent kernel therefore covers both.
CASE(programmatic_launch) {
  start();
  load(produce);
  load(consume);
  Ptr from = pool_memory(), to = pool_memory();
  CUevent e = new_event();
  cudaLaunchAttribute overlap = {};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {dim3(1), dim3(1), 0, a, &overlap, 1};
  produce<<<1, 1, 0, a>>>((char*)from);
  OK(cudaGetLastError());
  OK(cudaLaunchKernelEx(&config, consume, (char*)to, (const volatile char*)from));
  OK(cuEventRecord(e, a));
  OK(cuStreamWaitEvent(b, e, 0));
  OK(cuMemFreeAsync(from, b));
  EXPECT(fetch(to, b)[0] == 5);
  finish();
}

// A wait keeps the record that it saw, though the event is then recorded elsewhere and destroyed.
// A successful query of a later event tells the host that this work is done too.
CASE(event_reused_then_polled) {
  start();
  Ptr p = pool_memory();
  CUstream idle = new_stream();
  CUevent reused = new_event(), done = new_event();
  slow_fill(p, 5, a);
  OK(cuEventRecord(reused, a));
  OK(cuStreamWaitEvent(b, reused, 0));
  OK(cuEventRecord(reused, idle));
  OK(cuEventDestroy(reused));
  OK(cuEventRecord(done, b));
  MUST(soon([&] { return cuEventQuery(done) == CUDA_SUCCESS; }));
  EXPECT(all_are(fetch(p, idle), 5));
  OK(cuMemFree(p));
  finish();
}
