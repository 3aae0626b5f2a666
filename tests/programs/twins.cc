// Each story has a bug, which `fixed` takes out. usage: twins STORY buggy|fixed
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

#include <cuexit/driver.h>

static bool fixed;

struct Buffer {
  Address memory = 0;
  void allocate() { OK(cuMemAlloc_v2(&memory, 4096)); }  // made here
  void release() {
    if (memory) cuMemFree_v2(memory);  // released here
    memory = 0;
  }
  ~Buffer() { release(); }
};

static void static_outlives_driver() {
  static Buffer buffer;
  primary_context();
  buffer.allocate();
  if (fixed) buffer.release();
}

static void stale_free_hits_new_context() {
  Handle context;
  Buffer stale;
  OK(cuInit(0));
  OK(cuCtxCreate_v2(&context, 0, 0));
  stale.allocate();
  if (fixed) stale.release();
  OK(cuCtxDestroy_v2(context));  // destroyed here
  OK(cuCtxCreate_v2(&context, 0, 0));
  Address fresh = new_memory();
  stale.release();
  OK(cuMemsetD8Async(fresh, 0, 4096, nullptr));
  OK(cuMemFree_v2(fresh));
}

// The primary context keeps its handle across a reset.
static void pinned_memory_after_reset() {
  void* pinned;
  primary_context();
  OK(cuMemAllocHost_v2(&pinned, 4096));
  if (fixed) OK(cuMemFreeHost(pinned));
  OK(cuDevicePrimaryCtxReset_v2(0));
  primary_context();
  if (!fixed) cuMemFreeHost(pinned);
}

static void event_after_context() {
  primary_context();
  Handle event = new_event();
  if (fixed) OK(cuEventDestroy_v2(event));
  OK(cuDevicePrimaryCtxRelease_v2(0));
  if (!fixed) cuEventDestroy_v2(event);
}

static void managed_freed_twice() {
  Address memory;
  primary_context();
  OK(cuMemAllocManaged(&memory, 4096, 1));
  for (int i = 0; i < (fixed ? 1 : 4); i++) cuMemFree_v2(memory);
}

static void kernel_given_freed_memory() {
  Address memory;
  primary_context();
  Handle kernel = new_kernel("range"), stream = new_stream();
  OK(cuMemAllocAsync(&memory, 4096, stream));
  if (!fixed) OK(cuMemFreeAsync(memory, stream));
  OK(launch(kernel, stream, memory + 16));
  OK(cuStreamSynchronize(stream));
}

static void kernel_of_unloaded_library() {
  Handle library, kernel;
  primary_context();
  OK(cuLibraryLoadData(&library, PTX, nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cuLibraryGetKernel(&kernel, library, "range"));
  if (!fixed) OK(cuLibraryUnload(library));
  launch(kernel, nullptr, 0);
}

static void graph_outlives_its_memory() {
  Handle graph, executable;
  primary_context();
  Handle stream = new_stream();
  Address memory = new_memory();
  OK(cuStreamBeginCapture_v2(stream, 0));
  OK(launch(new_kernel("range"), stream, memory));
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  OK(cuGraphDestroy(graph));
  if (!fixed) OK(cuMemFree_v2(memory));
  OK(cuGraphLaunch(executable, stream));
  OK(cuStreamSynchronize(stream));
}

static void primary_released_twice() {
  primary_context();
  for (int i = 0; i < (fixed ? 1 : 2); i++) cuDevicePrimaryCtxRelease_v2(0);
}

static void thread_without_context() {
  Handle context = primary_context();
  Address memory = new_memory();
  std::thread([=] {
    if (fixed) OK(cuCtxSetCurrent(context));
    cuMemsetD8Async(memory, 0, 4096, nullptr);
  }).join();
}

static void kernel_of_other_device() {
  primary_context(0);
  Handle kernel = new_kernel("range");
  primary_context(fixed ? 0 : 1);
  launch(kernel, nullptr, 0);
}

static void child_frees_inherited_memory() {
  primary_context();
  Buffer buffer;
  buffer.allocate();
  if (fork() == 0) {
    Handle context;
    // Probing is how a careful destructor finds out that it is in a child.
    if (!fixed || cuCtxGetCurrent(&context) == 0) buffer.release();
    exit(0);
  }
  wait(nullptr);
}

// It calls so seldom that exit would almost always be over first.
static void poller_is_not_joined() {
  static std::atomic<bool> stop, polled;
  static std::thread* poller;
  primary_context();
  poller = new std::thread([event = new_event()] {
    for (; !stop; usleep(20000)) polled = cuEventQuery(event) == 0;
  });
  if (fixed) atexit([] { usleep(50000), stop = true, poller->join(); });
  while (!polled) usleep(100);
}

static void freed_on_another_stream() {
  Address memory;
  primary_context();
  Handle owner = new_stream(), user = new_stream(), used = new_event(), kernel = new_kernel("range");
  OK(cuMemAllocAsync(&memory, 4096, owner));
  OK(cuStreamSynchronize(owner));
  OK(launch(kernel, user, memory));
  OK(cuEventRecord(used, user));
  if (fixed) OK(cuStreamWaitEvent(owner, used, 0));
  OK(cuMemFreeAsync(memory, owner));
  OK(cuCtxSynchronize());
}

static void unmapped_while_queued() {
  const size_t chunk = 2 << 20;
  const int access[] = {1, 0, 3};
  Address base;
  MemoryProperties properties;
  primary_context();
  Handle stream = new_stream(), kernel = new_kernel("range");
  OK(cuMemAddressReserve(&base, 2 * chunk, 0, 0, 0));
  for (Address start : {base, base + chunk}) {
    uint64_t physical;
    OK(cuMemCreate(&physical, chunk, &properties, 0));
    OK(cuMemMap(start, chunk, 0, physical, 0));
  }
  OK(cuMemSetAccess(base, 2 * chunk, access, 1));
  OK(launch(kernel, stream, base + chunk + 8));
  if (fixed) OK(cuStreamSynchronize(stream));
  OK(cuMemUnmap(base, 2 * chunk));
  OK(cuStreamSynchronize(stream));
}

// The legacy stream orders blocking streams, and no others.
static void legacy_and_non_blocking_stream() {
  primary_context();
  Address memory = new_memory(), copy = new_memory();
  OK(cuMemsetD8Async(memory, 1, 4096, nullptr));
  OK(cuMemcpyDtoDAsync_v2(copy, memory + 100, 1, new_stream(fixed)));
  OK(cuCtxSynchronize());
}

static void first_of_many_chunks() {
  primary_context();
  Address memory = new_memory(1000 * 256);
  Handle stream = new_stream();
  for (int i = 0; i < 1000; i++) OK(cuMemsetD8Async(memory + i * 256, 1, 256, stream));
  OK(cuMemsetD8Async(memory, 2, 256, fixed ? stream : new_stream()));
  OK(cuCtxSynchronize());
}

// Joining a thread does not wait for its default stream.
static void per_thread_default_streams() {
  Handle context = primary_context();
  Address memory = new_memory();
  OK(cuMemsetD8Async_ptsz(memory, 1, 2048, nullptr));
  std::thread([=] {
    OK(cuCtxSetCurrent(context));
    OK(cuMemsetD8Async_ptsz(memory + (fixed ? 2048 : 2047), 2, 2048, nullptr));
  }).join();
  OK(cuCtxSynchronize());
}

static void fill_under_a_kernel() {
  primary_context();
  Address memory = new_memory();
  Handle a = new_stream(), b = new_stream();
  OK(launch(new_kernel("range"), a, memory));
  OK(cuMemsetD8Async(memory, 1, 4, fixed ? a : b));
  OK(cuCtxSynchronize());
}

static void unload_during_capture() {
  Handle module, graph;
  primary_context();
  Handle stream = new_stream();
  new_kernel("range", &module);
  OK(cuStreamBeginCapture_v2(stream, 0));
  if (!fixed) std::thread([=] { cuModuleUnload(module); }).join();
  cuStreamEndCapture(stream, &graph);
  if (fixed) OK(cuModuleUnload(module));
}

static void callback_frees_staging() {
  void* staging;
  primary_context();
  OK(cuMemAllocHost_v2(&staging, 4096));
  OK(cuLaunchHostFunc(nullptr, [](void* staging) { fixed || cuMemFreeHost(staging); }, staging));
  OK(cuCtxSynchronize());
  OK(cuMemFreeHost(staging));
}

static void destructor_throws_after_fault() {
  struct Module {
    Handle module;
    ~Module() noexcept(false) {
      if (cuModuleUnload(module) && !fixed) throw std::runtime_error("unload failed");
    }
  };
  primary_context();
  static Module loaded;
  OK(launch(new_kernel("cuexit_store", &loaded.module), nullptr, 0));
  cuCtxSynchronize();  // first fault
}

static void exit_joins_a_waiting_thread() {
  static std::mutex busy;
  static std::thread* worker;
  primary_context();
  busy.lock();
  // Slow is not stuck: this outlasts the time that a deadlock takes to be confirmed.
  worker = new std::thread([] { busy.lock(), usleep(1500000); });
  atexit([] { fixed ? busy.unlock() : void(), worker->join(); });
}

static void only_cleanup_sees_fault() {
  primary_context();
  Buffer buffer;
  buffer.allocate();
  OK(launch(new_kernel("cuexit_store"), nullptr, 0));
  if (fixed && cuCtxSynchronize()) puts("the kernel failed");
}

static void cleanup_selects_device() {
  OK(cuInit(0));
  atexit([] {
    unsigned flags;
    int active;
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    if (active || !fixed) primary_context();
  });
}

static void memory_is_never_freed() {
  primary_context();
  Address memory = new_memory();
  if (fixed) OK(cuMemFree_v2(memory));
}

#define STORY(name) {#name, name}

int main(int, char** argv) {
  const std::map<std::string, void (*)()> stories = {
      STORY(static_outlives_driver),     STORY(stale_free_hits_new_context),
      STORY(pinned_memory_after_reset),  STORY(event_after_context),
      STORY(managed_freed_twice),        STORY(kernel_given_freed_memory),
      STORY(kernel_of_unloaded_library), STORY(graph_outlives_its_memory),
      STORY(primary_released_twice),     STORY(thread_without_context),
      STORY(kernel_of_other_device),     STORY(child_frees_inherited_memory),
      STORY(poller_is_not_joined),       STORY(freed_on_another_stream),
      STORY(unmapped_while_queued),      STORY(legacy_and_non_blocking_stream),
      STORY(per_thread_default_streams), STORY(fill_under_a_kernel),
      STORY(unload_during_capture),      STORY(callback_frees_staging),
      STORY(destructor_throws_after_fault), STORY(exit_joins_a_waiting_thread),
      STORY(only_cleanup_sees_fault),    STORY(cleanup_selects_device),
      STORY(memory_is_never_freed),      STORY(first_of_many_chunks),
  };
  fixed = std::string(argv[2]) == "fixed";
  stories.at(argv[1])();
}
