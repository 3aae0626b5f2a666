// One bug among very much that is correct. HOW says how much.
#include <vector>

#include "story.h"

static size_t amount() { return atol(how_text); }

static Handle new_context() {
  Handle context;
  OK(cuInit(0) || cuCtxCreate_v2(&context, 0, 0));
  return context;
}

static void stale_free_after(size_t count, size_t bytes) {
  std::vector<Address> old(count);
  Handle context = new_context();
  for (Address& memory : old) memory = new_memory(bytes);
  OK(cuCtxDestroy_v2(context));
  new_context();
  for (size_t i = 0; i < count; i++) new_memory(bytes);
  if (!fixed) cuMemFree_v2(old.back());
}

STORY(stale_megabytes) { stale_free_after(1, amount() << 20); }
STORY(stale_handles) { stale_free_after(amount(), 512); }

STORY(streams) {
  primary_context();
  Address memory = new_memory(), other = new_memory(amount());
  Handle first = new_stream(true), last = new_stream(true), event = new_event();
  OK(cuMemsetD8Async(memory, 1, 16, first));
  if (fixed) OK(cuEventRecord(event, first) || cuStreamWaitEvent(last, event, 0));
  for (size_t i = 0; i < amount(); i++) {
    Handle stream = new_stream(true);
    OK(cuMemsetD8Async(other + i, 1, 1, stream) || cuEventRecord(event, stream) || cuStreamWaitEvent(last, event, 0));
  }
  OK(cuMemsetD8Async(memory, 2, 16, last) || cuCtxSynchronize());
}

// With gaps between them, so that they cannot be joined.
STORY(accesses) {
  primary_context();
  Address memory = new_memory(amount() * amount() + 64);
  Handle stream = new_stream(), other = new_stream();
  for (size_t i = 0; i < amount(); i++) OK(cuMemsetD8Async(memory + 4 + i * i, 1, 1, stream));
  OK(cuMemsetD8Async(memory + (fixed ? 6 : 4), 2, 1, other) || cuCtxSynchronize());
}

STORY(operands) {
  primary_context();
  std::string parameters = "(.param .u64 p0";
  std::vector<Address> values(amount());
  std::vector<void*> pointers;
  for (Address& value : values) value = new_memory(), pointers.push_back(&value);
  for (size_t i = 1; i < amount(); i++) parameters += ", .param .u64 p" + std::to_string(i);
  Handle kernel = kernel_from((parameters + ") { ret; }").c_str());
  if (!fixed) OK(cuMemFree_v2(values.back()));
  values.back() += 8;  // so that it is not also the end of its neighbour
  OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, pointers.data(), nullptr) || cuCtxSynchronize());
}

STORY(copies) {
  primary_context();
  Address from = new_memory(amount() * 2), to = new_memory(amount() * 2);
  std::vector<Address> sources, targets;
  std::vector<size_t> sizes(amount(), 1);
  for (size_t i = 0; i < amount(); i++) sources.push_back(from + 2 * i), targets.push_back(to + 2 * i);
  CopyAttributes in_stream_order;
  size_t first = 0;
  OK(cuMemcpyBatchAsync_v2(targets.data(), sources.data(), sizes.data(), amount(), &in_stream_order, &first, 1, new_stream()));
  OK(cuMemsetD8Async(targets.back() + fixed, 1, 1, new_stream()) || cuCtxSynchronize());
}

STORY(dead_handles) {
  primary_context();
  std::vector<Address> others(amount());
  for (Address& memory : others) memory = new_memory(512);
  Address old = new_memory(3 << 20);
  OK(cuMemFree_v2(old));
  for (Address memory : others) OK(cuMemFree_v2(memory));
  for (size_t i = 0; i < 2 * amount(); i++) new_event();
  if (!fixed) cuMemFree_v2(old);
}

STORY(reused_value) {
  primary_context();
  Address old = new_memory();
  OK(cuMemFree_v2(old));
  Address fresh = new_memory();
  cuMemFree_v2(fixed ? fresh : old);
}

// Each level of recursion gives another stack, and so another finding.
template <int N>
__attribute__((noinline)) static void known(Address dead, size_t index) {
  if (index % 40 == N) index < 40 ? (void)cuMemFree_v2(dead) : known<0>(dead, index / 40 - 1);
  else if constexpr (N < 39) known<N + 1>(dead, index);
  asm volatile("");
}

STORY(findings) {
  primary_context();
  Address dead = new_memory();
  OK(cuMemFree_v2(dead));
  for (size_t i = 0; i < amount(); i++) known<0>(dead, i);
  if (!fixed) cuMemFree_v2(dead);
}

// Prints the peak memory of cuexit, in KiB, after that many rounds that leave nothing alive.
STORY(churn) {
  primary_context();
  for (size_t i = 0; i < amount(); i++) {
    Handle stream = new_stream(), event = new_event();
    Address memory = new_memory();
    OK(cuMemsetD8Async(memory, 1, 8, stream) || cuEventRecord(event, stream) || cuEventSynchronize(event));
    OK(cuMemFree_v2(memory) || cuEventDestroy_v2(event) || cuStreamDestroy_v2(stream));
  }
  (void)!system(("awk '/VmHWM/ { print $2 }' /proc/" + std::to_string(getppid()) + "/status").c_str());
}
