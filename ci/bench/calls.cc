// Loops of driver calls. Prints the nanoseconds that one pass takes. usage: calls KIND PASSES THREADS
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "../../crates/cli/include/cuexit/driver.h"

extern "C" int cuDeviceGetDefaultMemPool(Handle*, int);
extern "C" int cuMemPoolSetAttribute(Handle, int, void*);

// Real programs call from deep in a stack, which the shim has to walk.
template <class Work>
__attribute__((noinline)) int from_depth(int depth, Work work) {
  volatile int frames = depth ? from_depth(depth - 1, work) : (work(), 0);
  return frames + 1;
}

int main(int, char** argv) {
  std::string kind = argv[1];
  long passes = atol(argv[2]);
  Handle context = primary_context(), kernel = new_kernel("range"), pool;
  uint64_t keep_all = UINT64_MAX;
  OK(cuDeviceGetDefaultMemPool(&pool, 0));
  if (kind == "pool") OK(cuMemPoolSetAttribute(pool, 4, &keep_all));

  std::vector<double> times(atoi(argv[3]));
  std::vector<std::thread> threads;
  for (double& time : times) threads.emplace_back([&] {
    OK(cuCtxSetCurrent(context));
    Handle stream = new_stream(), event = new_event();
    Address first = new_memory(), second = new_memory(), block;
    int device;
    auto loop = [&](long count) {
      if (kind == "launch") while (count--) OK(launch(kernel, stream, first, second));
      if (kind == "event") while (count--) OK(cuEventRecord(event, stream));
      if (kind == "pool") while (count--) OK(cuMemAllocAsync(&block, 1 << 20, stream) || cuMemFreeAsync(block, stream));
      if (kind == "query") while (count--) OK(cuCtxGetDevice(&device));
      if (kind == "alloc") while (count--) OK(cuMemFree_v2(new_memory(1 << 20)));
      OK(cuStreamSynchronize(stream));
    };
    loop(std::min(passes, 100L));
    auto start = std::chrono::steady_clock::now();
    from_depth(12, [&] { loop(passes); });
    time = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  });
  double slowest = 0;
  for (size_t i = 0; i < times.size(); i++) threads[i].join(), slowest = std::max(slowest, times[i]);
  printf("%.1f\n", slowest / std::max(passes, 1L));
}
