// Encodes one tensor map, after checking its options against what the toolkit is thought to have.
// usage: ifdef-on-enumerator ifdef|version DATA_TYPE SWIZZLE
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

// As in the CUDA 12.8 header: the version is a macro, and the options are enumerators.
#define CUDA_VERSION 12080
enum { CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 = 9, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 = 11 };
enum { CU_TENSOR_MAP_SWIZZLE_128B = 3, CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B = 4 };

extern "C" {
int cuInit(unsigned);
int cuDevicePrimaryCtxRetain(void**, int);
int cuCtxSetCurrent(void*);
int cuMemAlloc_v2(uint64_t*, size_t);
int cuTensorMapEncodeTiled(void*, int, unsigned, uint64_t, const uint64_t*, const uint64_t*,
                           const unsigned*, const unsigned*, int, int, int, int);
}

// The preprocessor knows nothing of enumerators, so both tests are always false.
bool allowed_by_ifdef(int type, int swizzle) {
  int last_type = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, last_swizzle = CU_TENSOR_MAP_SWIZZLE_128B;
#ifdef CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
  last_type = CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
#endif
#ifdef CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B
  last_swizzle = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B;
#endif
  return type <= last_type && swizzle <= last_swizzle;
}

bool allowed_by_version(int type, int swizzle) {
  int last_swizzle = CU_TENSOR_MAP_SWIZZLE_128B;
#if CUDA_VERSION >= 12080
  last_swizzle = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B;
#endif
  return type <= CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 && swizzle <= last_swizzle;
}

int main(int, char** argv) {
  auto allowed = strcmp(argv[1], "ifdef") == 0 ? allowed_by_ifdef : allowed_by_version;
  int type = atoi(argv[2]), swizzle = atoi(argv[3]);
  void* context;
  uint64_t memory;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
      cuMemAlloc_v2(&memory, 16384))
    return 3;

  alignas(128) char map[128];
  uint64_t dims[] = {64, 64}, strides[] = {256};
  unsigned tile[] = {32, 8}, steps[] = {1, 1};
  bool by_driver =
      cuTensorMapEncodeTiled(map, type, 2, memory, dims, strides, tile, steps, 0, swizzle, 0, 0) == 0;
  bool by_gate = allowed(type, swizzle);
  printf("the driver %s it, and the gate %s it\n", by_driver ? "accepts" : "refuses",
         by_gate ? "accepts" : "refuses");
  return by_gate ? 0 : 1;
}
