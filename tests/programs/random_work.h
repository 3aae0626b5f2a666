// Random work that is correct, and the bugs that can be planted in it.
#pragma once
#include <sys/wait.h>
#include <unistd.h>

#include <mutex>
#include <random>
#include <shared_mutex>
#include <thread>
#include <vector>

#include "more_driver.h"

struct Dice {
  std::mt19937_64 bits;
  size_t operator()(size_t sides) { return bits() % sides; }
  template <class List>
  auto& from(List& list) { return list[(*this)(std::size(list))]; }
};

const size_t BYTES = 4096;
// A capture, or a planted race, must not meet another thread's synchronize.
inline auto& turn = *new std::shared_mutex;

// Keeps the event of its last use, so that any stream of any thread can come after that.
struct Buffer {
  enum Kind { PLAIN, POOLED, MANAGED, PINNED } kind;
  Address address;
  Handle used = new_event();

  Buffer(Dice& dice, Handle stream) : kind(Kind(dice(4))) {
    if (kind == PLAIN) address = new_memory(BYTES);
    if (kind == POOLED) OK(cuMemAllocAsync(&address, BYTES, stream));
    if (kind == MANAGED) OK(cuMemAllocManaged(&address, BYTES, 1));
    if (kind == PINNED) address = new_pinned_memory(BYTES);
    OK(cuEventRecord(used, stream));
  }

  void wait(Dice& dice, Handle stream) {
    switch (dice(6)) {
      case 0: return OK(cuEventSynchronize(used));
      case 1: return OK(cuCtxSynchronize());
      case 2: while (cuEventQuery(used)) {} return;
      default: OK(cuStreamWaitEvent(stream, used, 0));
    }
  }

  int free(Handle stream) {
    return kind == POOLED ? cuMemFreeAsync(address, stream) : kind == PINNED ? cuMemFreeHost((void*)address) : cuMemFree_v2(address);
  }
};

// What the threads of one context share.
struct Shared {
  Handle context, kernel, module;
  std::mutex lock;
  std::vector<Buffer> buffers;
};

// One thread's work in one context.
struct Work {
  Dice dice;
  Shared& shared;
  std::vector<Handle> streams = {nullptr, Handle(2)};  // the legacy and the per-thread default
  std::vector<Buffer> buffers;

  void enter() { OK(cuCtxSetCurrent(shared.context)); }
  Buffer take(std::vector<Buffer>& list, Handle stream) {
    if (list.empty()) return Buffer(dice, stream);
    std::swap(dice.from(list), list.back());
    Buffer last = list.back();
    return list.pop_back(), last;
  }

  void touch(Address address, Handle stream, Address other) {
    size_t offset = dice(BYTES / 2), length = 1 + dice(BYTES / 2);
    switch (dice(3)) {
      case 0: return OK(cuMemsetD8Async(address + offset, 1, length, stream));
      case 1: return OK(cuMemcpyAsync(address + offset, other, length, stream));
      default: OK(launch(shared.kernel, stream, address, other + offset));
    }
  }

  void use(Handle stream, bool as_graph) {
    Buffer both[] = {take(buffers, stream), take(buffers, stream)};
    for (Buffer& it : both) it.wait(dice, stream);
    Handle graph, executable, capturing = as_graph ? new_stream() : stream;
    if (as_graph) OK(cuStreamBeginCapture_v2(capturing, dice(3)));
    for (int left = 1 + dice(3); left; left--) touch(both[0].address, capturing, both[1].address);
    if (as_graph) {
      OK(cuStreamEndCapture(capturing, &graph) || cuGraphInstantiateWithFlags(&executable, graph, 0));
      OK(cuGraphDestroy(graph) || cuStreamDestroy_v2(capturing));
      OK(cuGraphLaunch(executable, stream) || cuGraphExecDestroy(executable));
    }
    for (Buffer& it : both) OK(cuEventRecord(it.used, stream)), buffers.push_back(it);
  }

  void release(Handle stream) {
    Buffer buffer = take(buffers, stream);
    if (buffer.kind == Buffer::POOLED || dice(2)) buffer.wait(dice, stream);
    OK(buffer.free(stream) || cuEventDestroy_v2(buffer.used));
  }

  void step() {
    Handle stream = dice.from(streams), popped;
    if (dice(12) == 0) return std::unique_lock(turn), use(stream, true);
    std::shared_lock beside_others(turn);
    switch (dice(12)) {
      case 0: return streams.push_back(new_stream(dice(2)));
      case 1: return streams.size() > 2 ? (OK(cuStreamDestroy_v2(streams.back())), streams.pop_back()) : void();
      case 2: case 3: return release(stream);
      case 4: return std::lock_guard(shared.lock), shared.buffers.push_back(take(buffers, stream));
      case 5: return std::lock_guard(shared.lock), buffers.push_back(take(shared.buffers, stream));
      case 6: return OK(cuLaunchHostFunc(stream, [](void*) {}, nullptr));
      case 7: return OK(cuCtxPushCurrent_v2(shared.context) || cuStreamSynchronize(stream) || cuCtxPopCurrent_v2(&popped));
      default: use(stream, false);
    }
  }

  void release_all() {
    std::shared_lock beside_others(turn);
    for (enter(); !buffers.empty();) release(dice.from(streams));
    for (; streams.size() > 2; streams.pop_back()) OK(cuStreamDestroy_v2(streams.back()));
  }
};

struct Bug {
  const char* rule;
  void (*plant)(Work&, Handle first, Handle second);
};

inline const Bug BUGS_IN_WORK[] = {
    {"use-after-release",
     [](Work& work, Handle first, Handle) {
       Buffer buffer = work.take(work.buffers, first);
       buffer.wait(work.dice, first), OK(buffer.free(first));
       for (int left = work.dice(4); left; left--) work.buffers.emplace_back(work.dice, first);
       work.dice(2) ? buffer.free(first) : cuMemsetD8Async(buffer.address, 1, 8, first);
     }},
    {"use-after-release",
     [](Work& work, Handle first, Handle) {
       Address memory = new_memory();
       OK(cuMemFree_v2(memory)), new_memory(), launch(work.shared.kernel, first, memory + work.dice(BYTES));
     }},
    {"use-after-release",
     [](Work& work, Handle first, Handle) {
       Handle event = new_event();
       OK(cuEventDestroy_v2(event) || cuStreamDestroy_v2(first)), new_event(), new_stream();
       work.dice(2) ? cuEventQuery(event) : cuStreamSynchronize(first);
     }},
    {"use-after-context",
     [](Work& work, Handle, Handle) {
       Handle context;
       OK(cuCtxCreate_v2(&context, 0, 0));
       Buffer buffer(work.dice, nullptr);
       OK(cuCtxSynchronize() || cuCtxDestroy_v2(context)), work.enter();
       buffer.kind == Buffer::POOLED || work.dice(2) ? cuEventDestroy_v2(buffer.used) : buffer.free(nullptr);
     }},
    {"stream-race",
     [](Work& work, Handle first, Handle second) {
       Address memory = new_memory(), other = new_memory();
       OK(cuMemsetD8Async(memory, 1, BYTES, first));
       OK(work.dice(2) ? cuMemsetD8Async(memory + work.dice(BYTES), 1, 1, second) : cuMemcpyAsync(other, memory, 64, second));
     }},
    {"release-in-flight",
     [](Work& work, Handle first, Handle second) {
       Address memory = new_pool_memory(first), other = new_memory();
       work.touch(memory, first, other), OK(cuMemFreeAsync(memory, second));
     }},
    {"release-during-capture",
     [](Work&, Handle first, Handle) {
       Handle graph;
       Address memory = new_memory();
       OK(cuStreamBeginCapture_v2(first, 0)), cuMemFree_v2(memory), cuStreamEndCapture(first, &graph);
     }},
    {"call-in-callback",
     [](Work&, Handle first, Handle) {
       OK(cuLaunchHostFunc(first, [](void* pinned) { cuMemFreeHost(pinned); }, (void*)new_pinned_memory()));
       OK(cuStreamSynchronize(first));
     }},
    {"wrong-context", [](Work&, Handle, Handle) { std::thread(cuMemsetD8Async, new_memory(), 1, 8, nullptr).join(); }},
    {"call-after-fork",
     [](Work&, Handle, Handle) {
       Address memory = new_memory();
       pid_t child = fork();
       if (child == 0) cuMemFree_v2(memory), _exit(0);
       waitpid(child, nullptr, 0);
     }},
};
