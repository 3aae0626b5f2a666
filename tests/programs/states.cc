// Makes the calls of tests/data/h100/teardown-states.tsv in one of its states, and prints that
// table's rows. In the state `injected`, a fault at cuCtxGetLimit is to set one up.
// usage: states STATE
#include <cuexit/driver.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <thread>

extern "C" int cuDriverGetVersion(int*), cuCtxGetLimit(size_t*, int), cuMemsetD8_v2(Address, char, size_t),
    cuMemPoolCreate(Handle*, const MemoryProperties*), cuMemPoolDestroy(Handle);

static const char* state;
static Handle context, module, library, function, kernel, stream, event, graph, pool;
static Address memory, spare, pooled;
static void* pinned;

static bool is(const char* name) { return std::string(state) == name; }
static void row(const char* call, int result) { printf("%s\t%d\n", call, result), fflush(stdout); }

static void calls() {
  int number;
  Handle other = nullptr, fresh;
  Address address;
  row("cuDriverGetVersion", cuDriverGetVersion(&number));
  row("cuDeviceGetCount", cuDeviceGetCount(&number));
  row("cuCtxGetCurrent", cuCtxGetCurrent(&other));
  row("cuCtxGetDevice", cuCtxGetDevice(&number));
  row("cuCtxSynchronize", cuCtxSynchronize());
  row("cuMemAlloc", cuMemAlloc_v2(&address, 256));
  row("cuStreamCreate", cuStreamCreate(&fresh, 1));
  row("cuMemsetD8", cuMemsetD8_v2(spare, 0, 16));
  row("cuLaunchKernel(function)", launch(function, nullptr, 0));
  row("cuLaunchKernel(library kernel)", launch(kernel, nullptr, 0));
  row("cuStreamQuery", cuStreamQuery(stream));
  row("cuStreamSynchronize", cuStreamSynchronize(stream));
  row("cuEventQuery", cuEventQuery(event));
  row("cuEventRecord", cuEventRecord(event, stream));
  row("cuMemFreeAsync", cuMemFreeAsync(pooled, stream));
  row("cuMemFree", cuMemFree_v2(memory));
  row("cuMemFreeHost", cuMemFreeHost(pinned));
  row("cuEventDestroy", cuEventDestroy_v2(event));
  row("cuStreamDestroy", cuStreamDestroy_v2(stream));
  row("cuGraphDestroy", cuGraphDestroy(graph));
  row("cuMemPoolDestroy", cuMemPoolDestroy(pool));
  row("cuModuleUnload", cuModuleUnload(module));
  row("cuLibraryUnload", cuLibraryUnload(library));
  row("cuCtxSetCurrent", cuCtxSetCurrent(context));
  row("cuCtxDestroy/cuDevicePrimaryCtxRelease",
      is("ctx-destroyed") ? cuCtxDestroy_v2(context) : cuDevicePrimaryCtxRelease_v2(0));
  row("cuInit", cuInit(0));
  row("cuDevicePrimaryCtxRetain", cuDevicePrimaryCtxRetain(&other, 0));
  row("cuCtxSetCurrent(retained)", cuCtxSetCurrent(other));
  row("cuMemAlloc(after retain)", cuMemAlloc_v2(&address, 256));
}

static void make_one_of_each() {
  MemoryProperties properties;
  memory = new_memory(), spare = new_memory();
  OK(cuMemAllocHost_v2(&pinned, 4096));
  function = new_kernel("range", &module);
  OK(cuLibraryLoadData(&library, PTX, nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cuLibraryGetKernel(&kernel, library, "range"));
  stream = new_stream(), event = new_event();
  OK(cuGraphCreate(&graph, 0));
  OK(cuMemAllocAsync(&pooled, 4096, stream));
  OK(cuMemPoolCreate(&pool, &properties));
}

__attribute__((destructor)) static void unloaded() {
  if (is("elf-destructor")) calls();
}

int main(int, char** argv) {
  state = argv[1];
  static thread_local struct Local {
    ~Local() { if (is("main-thread-local")) calls(); }
  } local;
  if (is("before-init")) return calls(), 0;
  if (is("atexit-registered-before-init")) atexit(calls);
  OK(cuInit(0));
  if (is("atexit-registered-after-init")) atexit(calls);
  is("ctx-destroyed") ? OK(cuCtxCreate_v2(&context, 0, 0)) : void(context = primary_context());
  make_one_of_each();
  if (is("atexit-registered-after-context")) atexit(calls);

  size_t limit;
  if (is("injected")) cuCtxGetLimit(&limit, 0), calls();
  if (is("injected-and-retained")) cuCtxGetLimit(&limit, 0), primary_context(), calls();
  if (is("live")) calls();
  if (is("no-current-context")) std::thread(calls).join();
  if (is("ctx-destroyed")) cuCtxDestroy_v2(context), calls();
  if (is("primary-released")) cuDevicePrimaryCtxRelease_v2(0), calls();
  if (is("primary-released-and-retained")) cuDevicePrimaryCtxRelease_v2(0), primary_context(), calls();
  if (is("poisoned")) launch(new_kernel("cuexit_store"), nullptr, 0), cuCtxSynchronize(), calls();
  if (is("forked-child") && fork() == 0) calls(), _exit(0);
  wait(nullptr);
}
