// A driver that answers every call with success, for testing what the simulator refuses: a cudart.
#include <stdint.h>
#include <string.h>

int cuInit(unsigned flags) { return 0; }
int cuGetExportTable(void** table, const void* id) { return 0; }
int cuMemAlloc_v2(uint64_t* memory, size_t bytes) { return *memory = 1ull << 40, 0; }
int cuMemFree_v2(uint64_t memory) { return 0; }
int cuLibraryUnload(void* library) { return 4; }

int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags, int* status) {
  *function = !strcmp(name, "cuLibraryUnload") ? (void*)cuLibraryUnload : 0;
  return 0;
}
