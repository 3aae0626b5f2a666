// Checks the bytes and codes of the simulator's less common objects. usage: modelled STORY
// It relies on work running as late as it may, so it is not for a GPU. It prints "done" at the end.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>

#include "more_driver.h"

enum { INVALID_VALUE = 1, INVALID_HANDLE = 400, ILLEGAL_STATE = 401, DESTROYED = 709, CAPTURE_UNSUPPORTED = 900 };
const unsigned EXTERNAL = 1;

struct AnyNode {
  uint64_t type, reserved, params[30];
};

extern "C" {
int cuGreenCtxGetDevResource(Handle, DeviceResource*, int);
int cuGreenCtxRecordEvent(Handle, Handle);
int cuGreenCtxWaitEvent(Handle, Handle);
int cuStreamGetGreenCtx(Handle, Handle*);
int cuPointerGetAttribute(void*, int, Address);
int cuMemcpy3D_v2(const Copy3D*);
int cuMemcpyHtoA_v2(Handle, size_t, const void*, size_t);
int cuMemcpyAtoH_v2(void*, Handle, size_t, size_t);
int cuMemcpyAtoA_v2(Handle, size_t, Handle, size_t, size_t);
int cuMemcpyAtoD_v2(Address, Handle, size_t, size_t);
int cuMemcpyBatchAsync(Address*, Address*, size_t*, size_t, CopyAttributes*, size_t*, size_t, size_t*, Handle);
int cuArray3DGetDescriptor_v2(ArrayShape*, Handle);
int cuGraphAddNode(Handle*, Handle, const Handle*, size_t, AnyNode*);
int cuGraphAddNode_v2(Handle*, Handle, const Handle*, const void*, size_t, AnyNode*);
int cuGraphAddChildGraphNode(Handle*, Handle, const Handle*, size_t, Handle);
int cuGraphChildGraphNodeGetGraph(Handle, Handle*);
int cuGraphHostNodeSetParams(Handle, const HostNode*);
}

static char read_on(Handle stream, Address address) {
  char byte;
  OK(cuMemcpyDtoHAsync_v2(&byte, address, 1, stream));
  return byte;
}

// Waits for nothing but its own stream.
static char peek(Address address) { return read_on(new_stream(), address); }

// Whether the call waits for earlier work on the null stream.
template <class Call>
static bool waits(Call call) {
  Address witness = new_memory();
  OK(cuMemsetD8Async(witness, 1, 1, nullptr));
  OK(call());
  bool waited = peek(witness);
  OK(cuCtxSynchronize());
  return waited;
}

static Handle new_graph() {
  Handle graph;
  OK(cuGraphCreate(&graph, 0));
  return graph;
}

static Handle instantiate(Handle graph) {
  Handle executable;
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

static Handle checked_green_context() {
  DeviceResource all, part, rest;
  Handle descriptor, green;
  unsigned count = 0;
  OK(cuDeviceGetDevResource(0, &all, 1));
  OK(cuDevSmResourceSplitByCount(nullptr, &count, &all, nullptr, 0, 10));
  assert(count == all.count / 16);
  OK(cuDevSmResourceSplitByCount(&part, &(count = 1), &all, &rest, 0, 10));
  assert(count == 1 && part.count == 16 && rest.count == all.count - 16);
  OK(cuDevResourceGenerateDesc(&descriptor, &part, 1));
  OK(cuGreenCtxCreate(&green, descriptor, 0, 1));
  OK(cuGreenCtxGetDevResource(green, &all, 1));
  assert(all.count == 16);
  return green;
}

static void green_streams() {
  Handle primary = primary_context(), green = checked_green_context(), context, found;
  Handle plain = new_stream(), kernel = new_kernel("cuexit_store");
  OK(cuCtxFromGreenCtx(&context, green));
  OK(cuCtxSetCurrent(context));
  Handle stream = new_stream();
  Address memory = new_memory();
  assert(!cuStreamGetGreenCtx(stream, &found) && found == green);
  assert(!cuStreamGetGreenCtx(plain, &found) && !found);
  OK(cuMemsetD8Async(memory + 4, 2, 1, plain));
  OK(launch(kernel, stream, memory, 1));
  OK(cuCtxSynchronize());
  assert(peek(memory) == 1 && peek(memory + 4) == 0);
  OK(cuMemsetD8Async(memory, 3, 1, stream));
  OK(cuCtxSetCurrent(primary));
  OK(cuCtxSynchronize());
  OK(cuGreenCtxDestroy(green));
  assert(peek(memory) == 3 && cuStreamQuery(stream) == DESTROYED && cuGreenCtxDestroy(green) == DESTROYED);
}

static void green_retains_primary() {
  Handle green = checked_green_context();
  unsigned flags;
  int active;
  OK(cuDevicePrimaryCtxRelease_v2(0));
  assert(!cuDevicePrimaryCtxGetState(0, &flags, &active) && active);
  OK(cuGreenCtxDestroy(green));
  assert(!cuDevicePrimaryCtxGetState(0, &flags, &active) && !active);
}

static void context_events() {
  Handle primary = primary_context(), green = checked_green_context(), event = new_event(), inside, outside = new_stream();
  Address memory = new_memory();
  OK(cuGreenCtxStreamCreate(&inside, green, 1, 0));
  OK(cuMemsetD8Async(memory, 1, 1, inside) || cuMemsetD8Async(memory + 1, 2, 1, outside));
  OK(cuGreenCtxRecordEvent(green, event) || cuEventSynchronize(event));
  assert(peek(memory) == 1 && peek(memory + 1) == 0);
  OK(cuCtxRecordEvent(primary, event) || cuGreenCtxWaitEvent(green, event));
  assert(peek(memory + 1) == 0 && read_on(inside, memory + 1) == 2);
  OK(cuMemsetD8Async(memory, 3, 1, inside) || cuCtxRecordEvent(primary, event) || cuCtxWaitEvent(primary, event));
  assert(peek(memory) == 3);
  OK(cuStreamBeginCapture_v2(outside, 2));
  assert(cuCtxRecordEvent(primary, event) == CAPTURE_UNSUPPORTED);
}

static void synchronous_memory_operations() {
  Address plain = new_memory(), marked = new_memory();
  unsigned on = 1, found = 0;
  OK(cuPointerSetAttribute(&on, 6, marked + 8) || cuPointerGetAttribute(&found, 6, marked));
  assert(found == 1);
  assert(!waits([&] { return cuMemsetD8_v2(plain, 1, 8); }) && !waits([&] { return cuMemcpy(plain, plain + 8, 8); }));
  assert(waits([&] { return cuMemsetD8_v2(marked, 1, 8); }) && waits([&] { return cuMemcpy(plain, marked, 8); }));
  OK(cuCtxSetFlags(0x80));
  assert(waits([&] { return cuMemsetD8_v2(plain, 1, 8); }) && waits([&] { return cuMemcpy(plain, plain + 8, 8); }));
  assert(!waits([&] { return cuMemsetD8Async(marked, 1, 8, nullptr); }));
}

static void launch_events() {
  Handle kernel = new_kernel("cuexit_store");
  struct {
    uint64_t id;
    int at_block_start, seen;
  } cases[] = {{12, 0, 1}, {7, 1, 1}, {7, 0, 2}};
  for (auto [id, at_block_start, seen] : cases) {
    Address memory = new_memory();
    unsigned value = 2;
    void* params[] = {&memory, &value};
    LaunchAttribute attributes[] = {{8}, {id, new_event(), 0, at_block_start}};
    LaunchConfig config{{1, 1, 1, 1, 1, 1}, 0, new_stream(), attributes, 2};
    OK(cuMemsetD8Async(memory, 1, 1, config.stream) || cuLaunchKernelEx(&config, kernel, params, nullptr));
    OK(cuEventSynchronize(attributes[1].event));
    assert(peek(memory) == seen);
  }
}

static void event_nodes() {
  Handle event = new_event(), first = new_stream(), second = new_stream(), node;
  Handle recorder = new_graph(), waiter = new_graph();
  Address memory = new_memory();
  AnyNode fill{2, 0, {memory, 0, 5 | 1ull << 32, 1, 1}}, record{7, 0, {Address(event)}};
  OK(cuGraphAddNode(&node, recorder, nullptr, 0, &fill) || cuGraphAddNode_v2(&node, recorder, &node, nullptr, 1, &record));
  OK(cuGraphAddEventWaitNode(&node, waiter, nullptr, 0, event));
  OK(cuGraphLaunch(instantiate(recorder), first) || cuGraphLaunch(instantiate(waiter), second));
  assert(peek(memory) == 0 && read_on(second, memory) == 5);
}

static void external_events() {
  Handle event = new_event(), first = new_stream(), second = new_stream(), recorder, waiter;
  Address memory = new_memory();
  assert(cuEventRecordWithFlags(event, first, EXTERNAL) == ILLEGAL_STATE);
  OK(cuStreamBeginCapture_v2(first, 0) || cuMemsetD8Async(memory, 6, 1, first));
  OK(cuEventRecordWithFlags(event, first, EXTERNAL) || cuStreamEndCapture(first, &recorder));
  OK(cuStreamBeginCapture_v2(second, 0) || cuStreamWaitEvent(second, event, EXTERNAL));
  OK(cuStreamEndCapture(second, &waiter) || cuEventQuery(event));
  OK(cuGraphLaunch(instantiate(recorder), first) || cuGraphLaunch(instantiate(waiter), second));
  assert(peek(memory) == 0 && read_on(second, memory) == 6);
}

static void child_graph() {
  int counts[2] = {};
  Handle parent = new_graph(), original = new_graph(), stream = new_stream(), embedded, node;
  HostNode given{[](void* count) { ++*(int*)count; }, &counts[0]}, found;
  size_t one = 1;
  OK(cuGraphAddHostNode(&node, original, nullptr, 0, &given));
  OK(cuGraphAddChildGraphNode(&node, parent, nullptr, 0, original) || cuGraphChildGraphNodeGetGraph(node, &embedded));
  assert(embedded != original && cuGraphHostNodeGetParams(node, &found) == INVALID_VALUE);
  Handle before = instantiate(parent);
  OK(cuGraphGetNodes(embedded, &node, &one) || cuGraphHostNodeGetParams(node, &found));
  assert(found.data == &counts[0]);
  found.data = &counts[1];
  OK(cuGraphHostNodeSetParams(node, &found));
  Handle after = instantiate(parent);
  assert(cuGraphDestroy(embedded) == INVALID_VALUE);
  OK(cuGraphDestroy(parent));
  assert(cuGraphGetNodes(embedded, nullptr, &one) == INVALID_VALUE);
  OK(cuGraphLaunch(before, stream) || cuGraphLaunch(after, stream) || cuGraphLaunch(after, stream));
  OK(cuStreamSynchronize(stream));
  assert(counts[0] == 1 && counts[1] == 2);
}

static void arrays() {
  char text[] = "abcdefgh", back[9] = {};
  ArrayShape shape;
  Handle box = new_array({4, 3, 2, 1, 2, 0}), row = new_array({8, 0, 0, 1, 1, 0}), other = new_array({8, 0, 0, 1, 1, 0});
  assert(!cuArray3DGetDescriptor_v2(&shape, box) && shape.depth == 2 && shape.channels == 2);
  Copy3D in{{0, 0, 0, 0, HOST, Address(text), 0, {}, {}, 2, 2}, {6, 1, 0, 0, ARRAY, 0, 0, box}, 2, 2, 2};
  assert(waits([&] { return cuMemcpy3D_v2(&in); }));
  Copy2D out{{6, 1, ARRAY, 0, 0, box}, {0, 0, HOST, Address(back), 0, {}, 2}, 2, 2};
  assert(!cuMemcpy2D_v2(&out) && !strcmp(back, "abcd"));
  out.source.y = 2;
  assert(cuMemcpy2D_v2(&out) == INVALID_VALUE);

  Address memory = new_memory();
  OK(cuMemcpyHtoA_v2(row, 0, text, 8));
  assert(!waits([&] { return cuMemcpyAtoA_v2(other, 1, row, 4, 4); }));
  assert(!waits([&] { return cuMemcpyAtoD_v2(memory, other, 2, 1); }) && peek(memory) == 'f');
  assert(!cuMemcpyAtoH_v2(back, other, 1, 4) && !strcmp(back, "efgh"));
  assert(cuMemcpyAtoH_v2(back, other, 5, 4) == INVALID_VALUE);
  assert(waits([&] { return cuArrayDestroy(row); }) && cuArrayDestroy(row) == INVALID_HANDLE);
  shape.channels = 3;
  assert(cuArray3DCreate_v2(&row, &shape) == INVALID_VALUE);
}

static void textures() {
  uint64_t sampling[13] = {}, texture, surface;
  for (int round = 0; round < 2; round++) {
    Handle context;
    OK(cuCtxCreate_v2(&context, 0, 0));
    TextureSource plain{0, new_array({8, 8, 0, 1, 1, 0})}, writable{0, new_array({8, 8, 0, 1, 1, 2})};
    assert(cuSurfObjectCreate(&surface, &plain) == INVALID_VALUE);
    OK(cuTexObjectCreate(&texture, &plain, sampling, nullptr) || cuSurfObjectCreate(&surface, &writable));
    assert(texture == 1 && surface == 2);
    OK(cuTexObjectDestroy(texture) || cuSurfObjectDestroy(surface));
    assert(cuTexObjectDestroy(texture) == INVALID_VALUE && cuSurfObjectDestroy(surface) == INVALID_VALUE);
  }
}

static void batches() {
  Handle stream = new_stream();
  Address memory = new_memory();
  char short_lived = 8;
  Address targets[] = {memory + 1, memory + 2}, sources[] = {memory, Address(&short_lived)};
  size_t sizes[] = {1, 1}, firsts[] = {0, 1}, failed;
  CopyAttributes attributes[] = {{1}, {2}};
  OK(cuMemsetD8Async(memory, 7, 1, stream));
  OK(cuMemcpyBatchAsync_v2(targets, sources, sizes, 2, attributes, firsts, 2, stream));
  short_lived = 0;
  assert(peek(memory + 1) == 0 && read_on(stream, memory + 1) == 7 && peek(memory + 2) == 8);
  assert(cuMemcpyBatchAsync_v2(targets, sources, sizes, 2, attributes, firsts, 2, nullptr) == INVALID_VALUE);
  targets[1] = 0;
  assert(cuMemcpyBatchAsync(targets, sources, sizes, 2, attributes, firsts, 2, &failed, stream) == INVALID_VALUE);
  assert(failed == 1);
}

static void memory_on_the_host() {
  const size_t size = 2 << 20;
  MemoryProperties on_host;
  on_host.location_type = 3;
  Address mapped, pooled, device = new_memory();
  size_t free_before, free_after, total;
  uint64_t physical;
  Handle pool;
  int access[] = {1, 0, 3, 3, 0, 3};
  OK(cuMemGetInfo_v2(&free_before, &total));
  OK(cuMemAddressReserve(&mapped, size, 0, 0, 0) || cuMemCreate(&physical, size, &on_host, 0));
  OK(cuMemMap(mapped, size, 0, physical, 0) || cuMemSetAccess(mapped, size, access, 2));
  OK(cuMemPoolCreate(&pool, &on_host) || cuMemAllocFromPoolAsync(&pooled, 100, pool, nullptr));
  assert(!cuMemGetInfo_v2(&free_after, &total) && free_after == free_before);
  for (Address memory : {mapped, pooled}) {
    assert(waits([&] { return cuMemsetD8_v2(memory, 4, 8); }) && *(char*)memory == 4);
    *(char*)memory = 9;
    assert(waits([&] { return cuMemcpy(device, memory, 1); }) && peek(device) == 9);
  }
  OK(cuMemUnmap(mapped, size) || cuMemFreeAsync(pooled, nullptr));
}

static void opened_twice() {
  int ends[2], status;
  IpcHandle handle;
  assert(!pipe(ends));
  if (!fork()) {
    Address first, second;
    primary_context();
    assert(read(ends[0], &handle, sizeof handle) == sizeof handle);
    OK(cuIpcOpenMemHandle_v2(&first, handle, 1) || cuIpcOpenMemHandle_v2(&second, handle, 1));
    assert(first == second && !cuIpcCloseMemHandle(first) && peek(first) == 8);
    assert(!cuIpcCloseMemHandle(first) && cuIpcCloseMemHandle(first) == INVALID_VALUE);
    exit(0);
  }
  primary_context();
  Address memory = new_memory();
  OK(cuMemsetD8_v2(memory, 8, 1) || cuCtxSynchronize() || cuIpcGetMemHandle(&handle, memory));
  assert(write(ends[1], &handle, sizeof handle) == sizeof handle);
  assert(wait(&status) > 0 && status == 0);
}

static void small_file_limit() {
  IpcHandle handle;
  rlimit limit{1 << 20, 1 << 20};
  assert(!setrlimit(RLIMIT_FSIZE, &limit));
  cuIpcGetMemHandle(&handle, new_memory(2 << 20));
}

// For a build with ThreadSanitizer. The first round starts the driver's thread, which orders too.
static void callback_between_accesses() {
  static int value;
  Handle stream = new_stream();
  for (int round = 0; round < 20; round++) {
    value = round;
    OK(cuLaunchHostFunc(stream, [](void*) { value++; }, nullptr) || cuStreamSynchronize(stream));
    assert(value == round + 1);
  }
}

int main(int, char** argv) {
#define STORY(name) {#name, name}
  std::map<std::string, void (*)()> stories = {
      STORY(green_streams), STORY(green_retains_primary), STORY(context_events),
      STORY(launch_events), STORY(event_nodes),           STORY(external_events),
      STORY(child_graph),   STORY(memory_on_the_host),    STORY(synchronous_memory_operations),
      STORY(arrays),        STORY(small_file_limit),      STORY(callback_between_accesses),
      STORY(textures),      STORY(opened_twice),          STORY(batches)};
  if (std::string(argv[1]) != "opened_twice") primary_context();
  stories.at(argv[1])();
  puts("done");
}
