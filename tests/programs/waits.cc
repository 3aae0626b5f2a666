// Shows which copies and fills make the host wait. It recorded tests/data/h200/host-waits.tsv.
//
// usage: waits [sync-memops]   prints each form, source and target, and `waits`, `returns` or `refused`
//
// Each call comes behind a slow kernel on its stream. Pool memory that the kernel was given is then
// freed on another stream, so `check` must report exactly the calls that did not wait. The input may
// give each row's expected answer, which picks the line of that free.
#include <functional>
#include <iostream>
#include <vector>

#include "more_driver.h"

const size_t ROOM = 2 << 20;
const size_t width = 256, rows = 16;

struct Memory {
  const char* name;
  Address address;
  Handle array = nullptr;
};

static Address mapped(int location) {
  MemoryProperties properties;
  properties.location_type = location;
  Address address;
  uint64_t physical;
  int access[] = {1, 0, 3, location, 0, 3};
  OK(cuMemAddressReserve(&address, ROOM, 0, 0, 0) || cuMemCreate(&physical, ROOM, &properties, 0));
  OK(cuMemMap(address, ROOM, 0, physical, 0) || cuMemSetAccess(address, ROOM, access, location == 1 ? 1 : 2));
  return address;
}

static Address from_host_pool() {
  MemoryProperties properties;
  properties.location_type = 3;
  Handle pool;
  Address address;
  int access[] = {1, 0, 3};
  OK(cuMemPoolCreate(&pool, &properties) || cuMemPoolSetAccess(pool, access, 1));
  OK(cuMemAllocFromPoolAsync(&address, ROOM, pool, nullptr) || cuCtxSynchronize());
  return address;
}

static std::vector<Memory> one_of_each() {
  Address managed;
  void* registered = aligned_alloc(4096, ROOM);
  OK(cuMemAllocManaged(&managed, ROOM, 1) || cuMemHostRegister_v2(registered, ROOM, 0));
  return {{"device", new_memory(ROOM)},
          {"pool", new_pool_memory(nullptr, ROOM)},
          {"mapped", mapped(1)},
          {"array", 0, new_array(width, rows)},
          {"managed", managed},
          {"pinned", new_pinned_memory(ROOM)},
          {"registered", Address(registered)},
          {"mapped-host", mapped(3)},
          {"host-pool", from_host_pool()},
          {"pageable", Address(calloc(1, ROOM))}};
}

static Side2D side(const Memory& memory) {
  bool pageable = !strcmp(memory.name, "pageable");
  return {0, 0, memory.array ? ARRAY : pageable ? HOST : UNIFIED, memory.address, memory.address, memory.array, 2 * width};
}

static Handle slow_kernel, other_stream;

static void row(const char* form, const char* source, const char* target, Handle stream, std::function<int()> call) {
  std::string expected;
  std::cin >> expected;
  // The first use of a path can load code, which waits.
  if (call() != 0) return (void)printf("%s\t%s\t%s\trefused\n", form, source, target);
  OK(cuCtxSynchronize());
  Address witness = new_pool_memory(other_stream);
  Handle event = new_event();
  OK(launch(slow_kernel, stream, witness) || cuEventRecord(event, stream) || call());
  if (expected == "waits") OK(cuMemFreeAsync(witness, other_stream));  // in time
  else OK(cuMemFreeAsync(witness, other_stream));                      // too early
  printf("%s\t%s\t%s\t%s\n", form, source, target, cuEventQuery(event) == 0 ? "waits" : "returns");
  OK(cuCtxSynchronize() || cuEventDestroy_v2(event));
}

int main(int count, char** arguments) {
  Handle context = primary_context(), stream = new_stream(true);
  if (count > 1) OK(cuCtxSetFlags(0x80));
  other_stream = new_stream();
  slow_kernel = kernel_from(R"((.param .u64 witness, .param .u64 unused) {
    .reg .u64 start, now; .reg .pred early; mov.u64 start, %globaltimer;
    again: mov.u64 now, %globaltimer; sub.u64 now, now, start; setp.lt.u64 early, now, 4000000; @early bra again; ret; })");
  size_t bytes = width * rows, first = 0;
  CopyAttributes in_stream_order;
  std::vector<Memory> sources = one_of_each();
  for (Memory& to : one_of_each()) {
    if (!to.array) {
      row("fill", "-", to.name, nullptr, [&] { return cuMemsetD8_v2(to.address, 1, bytes); });
      row("fill-async", "-", to.name, stream, [&] { return cuMemsetD8Async(to.address, 1, bytes, stream); });
    }
    for (Memory& from : sources) {
      auto copy = [&](const char* form, Handle on, std::function<int()> call) { row(form, from.name, to.name, on, call); };
      Copy2D plane{side(from), side(to), width, rows};
      copy("rows", nullptr, [&] { return cuMemcpy2D_v2(&plane); });
      copy("rows-async", stream, [&] { return cuMemcpy2DAsync_v2(&plane, stream); });
      if (from.array || to.array) continue;
      copy("copy", nullptr, [&] { return cuMemcpy(to.address, from.address, bytes); });
      copy("copy-async", stream, [&] { return cuMemcpyAsync(to.address, from.address, bytes, stream); });
      copy("batch", stream, [&] {
        return cuMemcpyBatchAsync_v2(&to.address, &from.address, &bytes, 1, &in_stream_order, &first, 1, stream);
      });
      if (!strcmp(from.name, "device") && !strcmp(to.name, "device"))
        copy("peer", nullptr, [&] { return cuMemcpyPeer(to.address, context, from.address, context, bytes); });
    }
  }
}
