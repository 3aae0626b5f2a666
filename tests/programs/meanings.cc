// Each story turns on one fact in the table of calls. It has a bug, which `fixed` takes out while
// staying as close to the bug as a correct program can. usage: meanings STORY buggy|fixed
#include <unistd.h>

#include "more_driver.h"

static bool fixed;
static Handle context, a, b;

static void fill(Address memory, Handle stream, size_t bytes = 4096) { OK(cuMemsetD8Async(memory, 1, bytes, stream)); }

// Correct only if `order` puts stream b after stream a.
template <class Order>
static void across_streams(Order order) {
  Address memory = new_pool_memory(a);
  fill(memory, a);
  order();
  OK(cuMemFreeAsync(memory, b));
}

static void sync_memops_on_a_pointer() {
  Address source = new_memory(), target = new_memory();
  int yes = 1;
  if (fixed) OK(cuPointerSetAttribute(&yes, 6, target));
  a = nullptr;
  across_streams([&] { OK(cuMemcpy(target, source, 4096)); });
}

static void sync_memops_set_late() {
  Address source = new_memory(), target = new_memory();
  int on = fixed;
  OK(cuMemcpy(target, source, 4096) || cuPointerSetAttribute(&on, 6, target));
  fill(target, b);
}

static void sync_memops_turned_off() {
  Address source = new_memory(), target = new_memory();
  OK(cuCtxSetFlags(0x80) || (!fixed && cuCtxSetFlags(0)) || cuMemcpy(target, source, 4096));
  fill(target, b);
}

// The source starts where the target ends, and is no end pointer for all that.
static void source_of_a_graphs_copy() {
  Address target = new_memory(), source = new_memory();
  Handle graph, executable;
  OK(cuStreamBeginCapture_v2(a, 0) || cuMemcpyDtoDAsync_v2(target, source, 4096, a) || cuStreamEndCapture(a, &graph));
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0) || (!fixed && cuMemFree_v2(source)));
  cuGraphLaunch(executable, a);
}

static void variable_of_an_unloaded_module() {
  Handle module, kernel = new_kernel("range");
  Address variable;
  OK(cuModuleLoadData(&module, ".version 7.0\n.target sm_70\n.address_size 64\n.visible .global .u32 g;"));
  OK(cuModuleGetGlobal_v2(&variable, nullptr, module, "g") || (!fixed && cuModuleUnload(module)));
  OK(launch(kernel, a, variable));
}

static void second_row_of_a_fill() {
  Address memory;
  size_t pitch;
  OK(cuMemAllocPitch_v2(&memory, &pitch, 100, 4, 4));
  OK(cuMemsetD2D8Async(memory, pitch, 1, 50, 4, a));
  fill(memory + 3 * pitch + (fixed ? 50 : 49), b, 10);
}

static void second_layer_of_a_copy() {
  Address source = new_memory(), target = new_memory();
  auto side = [](Address start) { return Side3D{.device = start, .pitch = 64, .rows = 8}; };
  Copy3D copy{side(source), side(target), 32, 4, 2};
  OK(cuMemcpy3DAsync_v2(&copy, a));
  fill(target + 64 * (fixed ? 4 : 8), b, 32);
}

static void second_copy_of_a_batch() {
  Address source = new_memory(), target = new_memory();
  Address sources[] = {source, source + 100}, targets[] = {target, target + 100};
  size_t sizes[] = {50, 50}, first = 0;
  CopyAttributes in_stream_order;
  OK(cuMemcpyBatchAsync_v2(targets, sources, sizes, 2, &in_stream_order, &first, 1, a));
  fill(target + (fixed ? 50 : 100), b, 50);
}

static void event_of_a_launch() {
  const int PROGRAMMATIC_EVENT = 7;
  Handle event = new_event(), kernel = new_kernel("range");
  Address memory = new_pool_memory(a);
  LaunchAttribute attribute{PROGRAMMATIC_EVENT, event};
  LaunchConfig config{.stream = a, .attributes = &attribute, .count = fixed};
  void* params[] = {&memory, &memory};
  OK(cuLaunchKernelEx(&config, kernel, params, nullptr));
  OK(cuStreamWaitEvent(b, event, 0) || cuMemFreeAsync(memory, b));
}

static void event_of_a_graph() {
  Handle event = new_event(), graph, node, executable;
  OK(cuGraphCreate(&graph, 0) || cuGraphAddEventRecordNode(&node, graph, nullptr, 0, fixed ? event : new_event()));
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  across_streams([&] { OK(cuGraphLaunch(executable, a) || cuStreamWaitEvent(b, event, 0)); });
}

static void event_of_a_context() {
  Handle event = new_event();
  OK(cuCtxRecordEvent(context, event));
  across_streams([&] { OK((fixed && cuCtxRecordEvent(context, event)) || cuStreamWaitEvent(b, event, 0)); });
}

static void stream_of_a_green_context() {
  OK(cuGreenCtxStreamCreate(&a, new_green_context(), 1, 0));
  across_streams([] { OK(fixed && cuCtxSynchronize()); });
}

static void pointer_in_a_struct(size_t words, bool is_live) {
  std::string params = "(.param .align 8 .b8 views[" + std::to_string(8 * words) + "]) { ret; }";
  Handle kernel = kernel_from(params.c_str());
  // A GPU's pool can lie so low in its 4 GiB that only its start is told from a count.
  Address memory = new_pool_memory(a), views[128] = {4096, uint32_t(memory) < 1 << 26 ? memory : memory + 64};
  void* argument = views;
  if (!is_live) OK(cuMemFreeAsync(memory, a));
  OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, a, &argument, nullptr));
  if (is_live) OK(cuMemFreeAsync(memory, fixed ? a : b));
}

static void pointer_in_a_small_struct() { pointer_in_a_struct(2, true); }

// In `fixed`, the word is a stale one.
static void pointer_in_a_large_struct() { pointer_in_a_struct(128, !fixed); }

static void kernel_raises_a_flag() {
  Handle kernel = new_kernel("cuexit_store");
  volatile unsigned* flag = (unsigned*)new_pinned_memory();
  *flag = 0;
  across_streams([&] {
    OK(launch(kernel, a, Address(flag)));
    while (!*flag) usleep(100);
    OK(fixed && cuStreamSynchronize(a));
  });
}

static void window_in_a_reservation() {
  const size_t PAGE = 2 << 20;
  MemoryProperties properties;
  Address range;
  uint64_t physical;
  OK(cuMemAddressReserve(&range, 2 * PAGE, 0, 0, 0) || cuMemCreate(&physical, PAGE, &properties, 0));
  OK(cuMemMap(range, PAGE, 0, physical, 0) || cuMemMap(range + PAGE, PAGE, 0, physical, 0));
  if (!fixed) OK(cuMemUnmap(range, PAGE));
  OK(launch(new_kernel("range"), a, range));
}

static void array_destroyed_twice() {
  Handle array = new_array();
  OK(cuArrayDestroy(array));
  if (!fixed) cuArrayDestroy(array);
}

static void view_outlives_its_context(int (*create)(uint64_t*, TextureSource*), int (*destroy)(uint64_t)) {
  Handle own;
  uint64_t view;
  OK(cuCtxCreate_v2(&own, 0, 0));
  TextureSource source{.array = new_array()};
  OK(create(&view, &source) || (fixed && destroy(view)) || cuCtxDestroy_v2(own));
  if (!fixed) destroy(view);
}

static void texture_outlives_its_context() {
  static uint64_t sampling[13];
  view_outlives_its_context([](uint64_t* view, TextureSource* source) { return cuTexObjectCreate(view, source, sampling, nullptr); },
                            cuTexObjectDestroy);
}

static void surface_outlives_its_context() {
  view_outlives_its_context([](uint64_t* view, TextureSource* source) { return cuSurfObjectCreate(view, source); }, cuSurfObjectDestroy);
}

static void no_context_after_popping() {
  Handle popped;
  while (cuCtxPopCurrent_v2(&popped) == 0) {
  }
  if (!fixed) cuCtxSynchronize();
  OK(cuCtxSetCurrent(context));
}

#define STORY(name) {#name, name}

int main(int, char** argv) {
  const std::map<std::string, void (*)()> stories = {
      STORY(sync_memops_on_a_pointer),  STORY(second_row_of_a_fill),         STORY(second_layer_of_a_copy),
      STORY(second_copy_of_a_batch),    STORY(event_of_a_launch),            STORY(event_of_a_graph),
      STORY(event_of_a_context),        STORY(stream_of_a_green_context),    STORY(pointer_in_a_small_struct),
      STORY(pointer_in_a_large_struct), STORY(kernel_raises_a_flag),         STORY(window_in_a_reservation),
      STORY(array_destroyed_twice),     STORY(texture_outlives_its_context), STORY(surface_outlives_its_context),
      STORY(no_context_after_popping),  STORY(sync_memops_set_late),         STORY(sync_memops_turned_off),
      STORY(source_of_a_graphs_copy),   STORY(variable_of_an_unloaded_module),
  };
  fixed = std::string(argv[2]) == "fixed";
  context = primary_context(), a = new_stream(), b = new_stream();
  stories.at(argv[1])();
  OK(cuCtxSynchronize());
}
