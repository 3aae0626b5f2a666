// Prints what some calls answer once a fault has struck. usage: answers STORY
#include <unistd.h>

#include <atomic>

#include "more_driver.h"

#define SHOW(call) printf("%d ", call)

// The fault strikes `cuCtxSynchronize`.
static void calls_that_need_no_context() {
  MemoryProperties properties;
  uint64_t physical;
  cuCtxSynchronize();
  SHOW(cuMemCreate(&physical, 2 << 20, &properties, 0));
  SHOW(cuMemRelease(physical));
  SHOW(cuDevicePrimaryCtxRelease_v2(0));
}

// The fault strikes the first allocation.
static void memory_runs_out() {
  Address device;
  void* pinned;
  Handle pool;
  OK(cuDeviceGetDefaultMemPool(&pool, 0));
  SHOW(cuMemAlloc_v2(&device, 8));
  SHOW(cuMemAllocHost_v2(&pinned, 8));
  SHOW(cuMemAlloc_v2(&device, 8));
  OK(cuMemPoolTrimTo(pool, 0));
  SHOW(cuMemAlloc_v2(&device, 8));
}

static void a_context_gives_memory_back() {
  Handle own;
  Address device;
  size_t free, total;
  OK(cuCtxCreate_v2(&own, 0, 0));
  SHOW(cuMemAlloc_v2(&device, 8));
  SHOW(cuMemAllocAsync(&device, 0, nullptr));
  SHOW(cuMemGetInfo_v2(&free, &total) || free);
  OK(cuCtxDestroy_v2(own));
  SHOW(cuMemAlloc_v2(&device, 8));
}

// This one is for a sweep. Its handler comes after the driver's, and so runs before it.
static void handler_runs_before_shutdown() {
  static Address memory = new_memory();
  atexit([] {
    if (cuMemFree_v2(memory) == 4) abort();
  });
}

// The fault strikes `cuStreamQuery`, while the second callback is still queued.
static void queued_callback() {
  static std::atomic<int> stage, status;
  Handle stream = new_stream();
  OK(cuStreamAddCallback(stream, [](Handle, int, void*) { while (stage == 0) usleep(100); }, nullptr, 0));
  OK(cuStreamAddCallback(stream, [](Handle, int given, void*) { status = given, stage = 2; }, nullptr, 0));
  cuStreamQuery(stream);
  stage = 1;
  while (stage != 2) usleep(100);
  SHOW(status.load());
}

#define STORY(name) {#name, name}

int main(int, char** argv) {
  const std::map<std::string, void (*)()> stories = {STORY(calls_that_need_no_context), STORY(memory_runs_out),
                                                     STORY(queued_callback), STORY(a_context_gives_memory_back),
                                                     STORY(handler_runs_before_shutdown)};
  primary_context();
  stories.at(argv[1])();
}
