// What the runtime API answers in each state. usage: runtime_states STATE
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

extern "C" int cuDevicePrimaryCtxGetState(int, unsigned*, int*);

__device__ int counter = 7;
__managed__ int shared_value = 3;
__global__ void scale(float* values, int count) { values[0] *= count + counter; }

static const char* state;
static float *memory, *pinned;
static cudaStream_t stream;
static cudaEvent_t event;

static bool is(const char* name) { return !strcmp(state, name); }
#define SHOW(value) (printf("%s\t%s\t%ld\n", state, #value, (long)(value)), fflush(stdout))

static void calls() {
  int number;
  void* fresh;
  SHOW(cudaGetDeviceCount(&number));
  SHOW(cudaGetDevice(&number));
  SHOW(cudaSetDevice(0));
  SHOW(cudaMalloc(&fresh, 256));
  SHOW(cudaMemsetAsync(memory, 0, 16, stream));
  SHOW(cudaEventRecord(event, stream));
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaEventDestroy(event));
  SHOW(cudaStreamDestroy(stream));
  SHOW(cudaFreeHost(pinned));
  SHOW(cudaFree(memory));
  SHOW(cudaPeekAtLastError());
  SHOW(cudaGetLastError());
  SHOW(cudaGetLastError());
  SHOW(strlen(cudaGetErrorString(cudaErrorCudartUnloading)));
}

static int primary_is_active() {
  unsigned flags;
  int active = -1;
  cuDevicePrimaryCtxGetState(0, &flags, &active);
  return active;
}

static void values() {
  int number, host[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  size_t pitch;
  float time;
  void* fresh;
  cudaDeviceProp device;
  cudaPointerAttributes pointer;
  cudaFuncAttributes kernel;
  SHOW((cudaGetDeviceProperties(&device, 0), device.warpSize));
  SHOW(device.sharedMemPerBlockOptin);
  SHOW(device.maxGridSize[2]);
  SHOW(device.clusterLaunch);
  SHOW((cudaFuncGetAttributes(&kernel, scale), kernel.maxDynamicSharedSizeBytes));
  SHOW((cudaMemcpyFromSymbol(&number, counter, 4), number));
  SHOW((cudaMemcpyToSymbol(counter, host + 4, 4), cudaMemcpyFromSymbol(&number, counter, 4), number));
  SHOW(cudaMemcpyToSymbol(counter, host, 8));
  SHOW(shared_value);
  SHOW((cudaMallocPitch(&fresh, &pitch, 8, 4), pitch));
  SHOW(cudaMemcpy2D(fresh, pitch, host, 8, 8, 4, cudaMemcpyHostToDevice));
  SHOW((cudaMemcpy(&number, (char*)fresh + 2 * pitch + 4, 4, cudaMemcpyDeviceToHost), number));
  SHOW((cudaPointerGetAttributes(&pointer, memory), pointer.type));
  SHOW((cudaPointerGetAttributes(&pointer, pinned), pointer.type));
  SHOW((cudaPointerGetAttributes(&pointer, host), pointer.type));
  SHOW(pointer.device);
  SHOW(cudaMalloc(&fresh, 0));
  SHOW(cudaMalloc(&fresh, 1ul << 46));
  SHOW(cudaFree(host));
  SHOW(cudaMemcpy(memory, host, 4, (cudaMemcpyKind)9));
  SHOW(cudaSetDevice(99));
  SHOW(cudaEventElapsedTime(&time, event, event));
  SHOW(cudaGetLastError());
  SHOW((scale<<<1, 4096>>>(memory, 1), cudaGetLastError()));
  SHOW((scale<<<1, 1, 0, stream>>>(memory, 1), cudaGetLastError()));
  SHOW(strlen(cudaGetErrorName(cudaErrorIllegalAddress)));
}

static struct Global {
  ~Global() { if (is("static-before-main")) calls(); }
} global;

int main(int, char** argv) {
  state = argv[1];
  if (is("handler-before-first-call")) atexit(calls);
  int number;
  cudaGetDeviceCount(&number);
  if (is("values")) SHOW(primary_is_active());
  if (is("handler-after-first-call")) atexit(calls);
  cudaMalloc(&memory, 4096), cudaMallocHost(&pinned, 4096), cudaStreamCreate(&stream), cudaEventCreate(&event);
  if (is("handler-after-context")) atexit(calls);
  static thread_local struct Local {
    ~Local() { if (is("main-thread-local")) calls(); }
  } local;
  if (is("values")) values();
  if (is("live")) calls();
  if (is("fresh-thread")) std::thread(calls).join();
  if (is("forked-child") && fork() == 0) calls(), _exit(0);
  wait(nullptr);
}
