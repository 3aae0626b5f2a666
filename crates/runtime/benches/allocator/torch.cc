// Plays a trace on PyTorch's caching allocator. `ci/bench/runtime` builds this.
#include <c10/cuda/CUDACachingAllocator.h>

#include <cstdint>

namespace cache = c10::cuda::CUDACachingAllocator;

struct Step {
  uint32_t slot, stream;
  uint64_t bytes;
};

extern "C" void torch_reset() {
  cache::init(1);
  cache::emptyCache();
  cache::resetPeakStats(0);
}

extern "C" void torch_play(const Step* steps, size_t len, const cudaStream_t* streams) {
  void* slots[256] = {};
  for (const Step* step = steps; step != steps + len; step++) {
    if (slots[step->slot]) cache::raw_delete(slots[step->slot]);
    slots[step->slot] = cache::raw_alloc_with_stream(step->bytes, streams[step->stream]);
  }
  for (void* block : slots)
    if (block) cache::raw_delete(block);
}

extern "C" uint64_t torch_peak_reserved() { return cache::getDeviceStats(0).reserved_bytes[0].peak; }
