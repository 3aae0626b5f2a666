// Frees memory from a static destructor, with any cudart. usage: late_free buggy|fixed
#include <cstdio>
#include <cstring>

#ifndef __CUDACC__
extern "C" int cudaMalloc(void**, size_t);
extern "C" int cudaFree(void*);
#endif

struct Cache {
  void* memory = nullptr;
  void clear() {
    if (memory) printf("cudaFree returned %d\n", cudaFree(memory));  // released here
    memory = nullptr;
  }
  ~Cache() { clear(); }
} cache;

int main(int, char** argv) {
  cudaMalloc(&cache.memory, 4096);  // made here
  if (!strcmp(argv[1], "fixed")) cache.clear();
}
