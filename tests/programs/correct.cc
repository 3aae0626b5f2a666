// Correct programs that look like bugs. usage: correct STORY
#include <unistd.h>

#include <atomic>
#include <map>
#include <string>
#include <thread>

#include <cuexit/driver.h>

static Handle context, a, b;
static Address memory;

// Writes on stream a, orders that in some way, then writes and frees on stream b.
static void across_streams(void (*order)()) {
  a = new_stream(), b = new_stream();
  OK(cuMemAllocAsync(&memory, 4096, a));
  OK(cuMemsetD8Async(memory, 1, 4096, a));
  order();
  OK(cuMemsetD8Async(memory, 2, 4096, b));
  unsigned char last;
  OK(cuMemcpyDtoHAsync_v2(&last, memory, 1, b));
  OK(cuMemFreeAsync(memory, b));
  OK(cuCtxSynchronize());
  OK(last != 2);
}

static Handle recorded_on(Handle stream) {
  Handle event = new_event();
  OK(cuEventRecord(event, stream));
  return event;
}

template <class Work>
static Handle captured_on(Handle stream, Work work) {
  Handle graph, executable;
  OK(cuStreamBeginCapture_v2(stream, 0));
  work();
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

static const std::map<std::string, void (*)()> ORDERINGS = {
    {"through_one_graphs_launches", [] {
       Handle graph = captured_on(a, [] { OK(cuMemsetD8Async(memory, 3, 4096, a)); });
       OK(cuGraphLaunch(graph, a));
       OK(cuGraphLaunch(graph, b));
     }},
    {"pinned_flag", [] {
       volatile char* flag;
       OK(cuMemAllocHost_v2((void**)&flag, 1));
       *flag = 0;
       OK(cuMemcpyDtoHAsync_v2((void*)flag, memory, 1, a));
       while (!*flag) usleep(100);
     }},
    {"stream_query", [] { while (cuStreamQuery(a)) {} }},
    {"event_query", [] { for (Handle event = recorded_on(a); cuEventQuery(event);) {} }},
    {"wait_on_another_thread", [] { std::thread(cuEventSynchronize, recorded_on(a)).join(); }},
    {"synchronous_free", [] { OK(cuMemFree_v2(new_memory())); }},
    {"copy_to_pageable", [] { char byte; OK(cuMemcpyDtoHAsync_v2(&byte, memory, 1, a)); }},
    {"synchronous_copy", [] {
       char byte;
       OK(cuStreamWaitEvent(nullptr, recorded_on(a), 0));
       OK(cuMemcpyDtoH_v2(&byte, memory, 1));
     }},
    {"callback", [] {
       static std::atomic<bool> done;
       OK(cuLaunchHostFunc(a, [](void*) { done = true; }, nullptr));
       while (!done) usleep(100);
     }},
    {"through_a_destroyed_stream", [] {
       Handle middle = new_stream(), first = recorded_on(a);
       OK(cuStreamWaitEvent(middle, first, 0));
       OK(cuEventDestroy_v2(first));
       Handle second = recorded_on(middle);
       OK(cuStreamDestroy_v2(middle));
       OK(cuStreamWaitEvent(b, second, 0));
     }},
    {"through_the_legacy_stream", [] {
       Handle before = new_stream(true), after = new_stream(true);
       OK(cuStreamWaitEvent(before, recorded_on(a), 0));
       recorded_on(nullptr);
       OK(cuStreamWaitEvent(b, recorded_on(after), 0));
     }},
    {"through_another_context", [] {
       Handle other, event = recorded_on(a);
       OK(cuCtxCreate_v2(&other, 0, 0));
       OK(cuStreamWaitEvent(new_stream(), event, 0));
       OK(cuCtxSynchronize());
       OK(cuCtxSetCurrent(context));
     }},
    {"value_wait", [] {
       Address flag = new_memory();
       OK(cuStreamWriteValue32_v2(a, flag, 7, 0));
       OK(cuStreamWaitValue32_v2(b, flag, 7, 1));
     }},
};

// The kernel's end pointer is the address of the next allocation.
static void end_pointer() {
  Address first = new_memory(), second = new_memory();
  Handle kernel = new_kernel("range");
  OK(cuMemFree_v2(second));
  OK(launch(kernel, nullptr, first, first + 4096));
  OK(cuCtxSynchronize());
}

static void kernels_share_an_allocation() {
  Handle kernel = new_kernel("range");
  memory = new_memory();
  for (int i = 0; i < 2; i++) OK(launch(kernel, new_stream(), memory));
  OK(cuMemFree_v2(memory));
}

static void one_graph_frees_what_another_allocates() {
  a = new_stream();
  Handle first = captured_on(a, [] { OK(cuMemAllocAsync(&memory, 4096, a)); });
  Handle second = captured_on(a, [] { OK(cuMemsetD8Async(memory, 1, 4096, a) || cuMemFreeAsync(memory, a)); });
  for (int i = 0; i < 3; i++) OK(cuGraphLaunch(first, a) || cuGraphLaunch(second, a));
  OK(cuStreamSynchronize(a));
}

static void probes_without_a_context() {
  std::thread([] {
    int device;
    OK(cuCtxGetDevice(&device) != 201 || cuStreamQuery(nullptr) != 201);
  }).join();
}

static void values_are_reused() {
  for (int round = 0; round < 3; round++) {
    // More than the shim can set aside.
    for (int i = 0; i < 1500; i++) memory = new_memory(256);
    OK(cuMemsetD8Async(memory, 0, 256, nullptr));
    OK(cuMemFree_v2(memory));
    OK(cuDevicePrimaryCtxReset_v2(0));
    primary_context();
  }
}

static void idle_thread_at_exit() {
  static std::atomic<bool> worked;
  std::thread([] {
    OK(cuCtxSetCurrent(context));
    new_memory();
    for (worked = true;;) pause();
  }).detach();
  while (!worked) usleep(100);
}

int main(int, char** argv) {
  const std::map<std::string, void (*)()> others = {
      {"end_pointer", end_pointer},
      {"kernels_share_an_allocation", kernels_share_an_allocation},
      {"one_graph_frees_what_another_allocates", one_graph_frees_what_another_allocates},
      {"probes_without_a_context", probes_without_a_context},
      {"values_are_reused", values_are_reused},
      {"idle_thread_at_exit", idle_thread_at_exit},
  };
  context = primary_context();
  others.count(argv[1]) ? others.at(argv[1])() : across_streams(ORDERINGS.at(argv[1]));
}
