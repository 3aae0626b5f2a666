// Uses the less common parts of the driver API, and checks the bytes. usage: wide STORY
#include <cuexit/driver.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <map>
#include <string>

struct Copy2D {
  struct Side {
    size_t x, y;
    long type;
    void* host;
    Address device, array, pitch;
  } source, target;
  size_t width, rows;
};
struct Fill {
  Address target, pitch;
  unsigned value, width;
  size_t count, rows;
};

extern "C" int cuMemAllocPitch_v2(Address*, size_t*, size_t, size_t, unsigned), cuMemcpy2D_v2(const Copy2D*),
    cuMemsetD2D8_v2(Address, size_t, char, size_t, size_t), cuMemGetInfo_v2(size_t*, size_t*),
    cuGraphAddMemsetNode(Handle*, Handle, const Handle*, size_t, const Fill*, Handle),
    cuGraphAddDependencies(Handle, const Handle*, const Handle*, size_t), cuGraphClone(Handle*, Handle),
    cuGraphGetNodes(Handle, Handle*, size_t*), cuModuleGetGlobal_v2(Address*, size_t*, Handle, const char*),
    cuIpcGetEventHandle(IpcHandle*, Handle), cuIpcOpenEventHandle(Handle*, IpcHandle),
    cuPointerGetAttribute(void*, int, Address);

static char byte_at(Address address) {
  char byte;
  OK(cuMemcpyDtoH_v2(&byte, address, 1));
  return byte;
}

static void run(Handle graph, Handle stream) {
  Handle executable;
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  for (int i = 0; i < 2; i++) OK(cuGraphLaunch(executable, stream));
  OK(cuStreamSynchronize(stream));
}

static void rows() {
  Address memory;
  size_t pitch;
  char host[] = "abcdef";
  OK(cuMemAllocPitch_v2(&memory, &pitch, 8, 3, 4));
  OK(cuMemsetD2D8_v2(memory, pitch, '.', 8, 3));
  Copy2D copy{{0, 0, 1, host, 0, 0, 3}, {2, 1, 2, nullptr, memory, 0, pitch}, 3, 2};
  OK(cuMemcpy2D_v2(&copy));
  assert(byte_at(memory + 2 * pitch + 3) == 'e' && byte_at(memory + 2 * pitch + 5) == '.');
}

static void most_of_the_device() {
  size_t free, total;
  Address more;
  OK(cuMemGetInfo_v2(&free, &total));
  size_t bytes = free / 4 * 3;
  Address memory = new_memory(bytes);
  OK(cuMemsetD8Async(memory + bytes - 1, 5, 1, nullptr));
  assert(byte_at(memory + bytes - 1) == 5 && cuMemAlloc_v2(&more, bytes) == 2);
}

static void graph_by_hand() {
  Handle graph, twin, first, second, context;
  Address memory = new_memory();
  Fill one{memory, 0, 1, 1, 16, 1}, two{memory, 0, 2, 1, 16, 1};
  size_t count;
  OK(cuCtxGetCurrent(&context));
  OK(cuGraphCreate(&graph, 0));
  OK(cuGraphAddMemsetNode(&second, graph, nullptr, 0, &two, context));
  OK(cuGraphAddMemsetNode(&first, graph, nullptr, 0, &one, context));
  OK(cuGraphAddDependencies(graph, &first, &second, 1));
  OK(cuGraphClone(&twin, graph));
  OK(cuGraphGetNodes(twin, nullptr, &count));
  run(twin, new_stream());
  assert(count == 2 && byte_at(memory) == 2);
}

static void graph_with_memory() {
  Handle stream = new_stream(), graph;
  Address result = new_memory(), scratch;
  OK(cuStreamBeginCapture_v2(stream, 0));
  OK(cuMemAllocAsync(&scratch, 64, stream));
  OK(cuMemsetD8Async(scratch, 3, 64, stream));
  OK(cuMemcpyDtoDAsync_v2(result, scratch, 64, stream));
  OK(cuMemFreeAsync(scratch, stream));
  OK(cuStreamEndCapture(stream, &graph));
  run(graph, stream);
  assert(byte_at(result) == 3);
}

static void memory_of_a_failed_capture() {
  Handle stream = new_stream(), graph;
  Address scratch;
  OK(cuStreamBeginCapture_v2(stream, 0));
  OK(cuMemAllocAsync(&scratch, 64, stream));
  assert(cuStreamSynchronize(stream) == 900 && cuStreamEndCapture(stream, &graph) == 901);
  OK(cuStreamBeginCapture_v2(stream, 0));
  assert(cuMemsetD8Async(scratch, 3, 64, stream) == 1);
}

// Only the graph's own order puts the fill on the first stream before the second stream's wait ends.
static void graph_on_two_streams() {
  Handle first = new_stream(), second = new_stream(), graph, executable;
  Address source = new_memory(), result = new_memory();
  OK(cuStreamBeginCapture_v2(first, 0));
  OK(cuMemcpyDtoDAsync_v2(result, source, 64, first));
  OK(cuStreamEndCapture(first, &graph));
  const uint64_t auto_free = 1, device_launch = 4;
  assert(cuGraphInstantiateWithFlags(&executable, graph, auto_free | device_launch) == 1);
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  OK(cuMemsetD8Async(source, 7, 64, first));
  OK(cuGraphLaunch(executable, first));
  OK(cuGraphLaunch(executable, second));
  OK(cuStreamSynchronize(second));
  assert(byte_at(result) == 7);
}

static void device_variable() {
  Handle module;
  Address table;
  size_t bytes;
  int type;
  OK(cuModuleLoadData(&module, (std::string(PTX) + ".visible .global .b8 table[3] = {4, 5, 6};").c_str()));
  OK(cuModuleGetGlobal_v2(&table, &bytes, module, "table"));
  OK(cuPointerGetAttribute(&type, 2, table));
  assert(bytes == 3 && type == 2 && byte_at(table + 2) == 6);
}

static void between_processes() {
  int ends[2], status;
  IpcHandle handles[2];
  Handle event;
  Address memory;
  assert(pipe(ends) == 0);
  if (fork() == 0) {
    primary_context();
    assert(read(ends[0], handles, sizeof handles) == sizeof handles);
    OK(cuIpcOpenMemHandle_v2(&memory, handles[0], 1));
    OK(cuIpcOpenEventHandle(&event, handles[1]));
    OK(cuStreamWaitEvent(nullptr, event, 0));
    exit(byte_at(memory));
  }
  primary_context();
  OK(cuEventCreate(&event, 6));
  OK(cuIpcGetMemHandle(&handles[0], memory = new_memory()));
  OK(cuIpcGetEventHandle(&handles[1], event));
  OK(cuMemsetD8Async(memory, 8, 16, nullptr));
  OK(cuEventRecord(event, nullptr));
  assert(write(ends[1], handles, sizeof handles) == sizeof handles);
  wait(&status);
  assert(WEXITSTATUS(status) == 8);
}

int main(int, char** argv) {
#define STORY(name) {#name, name}
  std::map<std::string, void (*)()> stories = {STORY(rows), STORY(most_of_the_device), STORY(graph_by_hand),
                                               STORY(graph_with_memory), STORY(device_variable), STORY(between_processes),
                                               STORY(graph_on_two_streams), STORY(memory_of_a_failed_capture)};
  if (std::string(argv[1]) != "between_processes") primary_context();
  stories.at(argv[1])();
}
