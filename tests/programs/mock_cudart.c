// Behaves as a cudart does at exit: once its own handler has run, it refuses calls by itself.
#include <stdint.h>
#include <stdlib.h>

int cuInit(unsigned), cuGetExportTable(void**, const void*), cuMemAlloc_v2(void**, size_t);
int cuMemFree_v2(void*), cuGetProcAddress_v2(const char*, void**, int, uint64_t, int*);

static int unloaded, (*unload_library)(void*);

static void shut_down(void) {
  unloaded = 1;
  // Too late for the driver, as a real cudart's last unloads can be.
  unload_library(&unloaded);
}

int cudaMalloc(void** memory, size_t bytes) {
  void* table;
  cuGetProcAddress_v2("cuLibraryUnload", (void**)&unload_library, 12000, 0, 0);
  cuGetExportTable(&table, "");
  cuInit(0);
  atexit(shut_down);
  return cuMemAlloc_v2(memory, bytes);
}

int cudaFree(void* memory) { return unloaded ? 4 : cuMemFree_v2(memory); }

// The whole of a real one is a tail call, so a hook has to move even its `pop`.
__asm__(".text; .balign 16; .globl __cudaLaunchKernel; .type __cudaLaunchKernel, @function\n"
        "__cudaLaunchKernel: push %rbp; mov %rsp, %rbp; pop %rbp; jmp cuInit@PLT");
