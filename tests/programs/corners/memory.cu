// Which bytes a call touches, and for how long they must exist.
#include "corners.h"

// Stream a sets the first `left` bytes of each 512-byte row, while stream b copies into the last 256.
static const char* write_columns(size_t left) {
  start();
  Ptr image = device_memory(), twos = device_memory(2);
  CUDA_MEMCPY2D copy = {};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = twos;
  copy.srcPitch = copy.WidthInBytes = copy.dstXInBytes = 256;
  copy.dstDevice = image;
  copy.dstPitch = 512;
  copy.Height = SIZE / 512;
  OK(cuMemsetD2D8Async(image, 512, 1, left, copy.Height, a));
  OK(cuMemcpy2DAsync(&copy, b));
  finish();
  return fetch(image, a);
}

// A 2D operation touches only its width of each row, so two sets of columns share no byte.
CASE(interleaved_columns) {
  const char* bytes = write_columns(256);
  for (size_t i = 0; i < SIZE; i++) EXPECT(bytes[i] == (i % 512 < 256 ? 1 : 2));
}

// Both streams write byte 256 of every row.
CASE(bug_columns_overlap) { write_columns(257); }

// A 3D copy touches only its height of each slice. One stream takes the upper rows and a batch takes the lower.
CASE(interleaved_slices) {
  start();
  const size_t width = 512, rows = 8, half = rows / 2, slices = SIZE / (width * rows);
  Ptr volume = device_memory(0, 2 * SIZE), ones = device_memory(1), twos = device_memory(2);
  CUDA_MEMCPY3D upper = {};
  upper.srcMemoryType = upper.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  upper.srcDevice = ones;
  upper.dstDevice = volume;
  upper.srcPitch = upper.dstPitch = upper.WidthInBytes = width;
  upper.srcHeight = upper.Height = half;
  upper.dstHeight = rows;
  upper.Depth = slices;
  CUDA_MEMCPY3D_BATCH_OP lower = {};
  lower.src.type = lower.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
  lower.src.op.ptr.ptr = twos;
  lower.dst.op.ptr.ptr = volume + half * width;
  lower.dst.op.ptr.rowLength = width;
  lower.dst.op.ptr.layerHeight = rows;
  lower.extent = {width, half, slices};
  lower.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
  OK(cuMemcpy3DAsync(&upper, a));
  OK(cuMemcpy3DBatchAsync(1, &lower, 0, b));
  finish();
  const char* bytes = fetch(volume, a);
  for (size_t i = 0; i < SIZE; i++) EXPECT(bytes[i] == (i / width % rows < half ? 1 : 2));
}

// Queues a batch that uploads fives, and at once overwrites its source from another stream.
static const char* overwrite_batch_source(CUmemcpySrcAccessOrder order) {
  start();
  Ptr p = device_memory(), sixes = device_memory(6);
  char* source = pinned_memory(5);
  Ptr to[] = {p, p + SIZE / 2}, from[] = {(Ptr)source, (Ptr)source + SIZE / 2};
  size_t sizes[] = {SIZE / 2, SIZE / 2}, first = 0;
  CUmemcpyAttributes how = {};
  how.srcAccessOrder = order;
  delay(a);
  OK(cuMemcpyBatchAsync(to, from, sizes, 2, &how, &first, 1, a));
  OK(cuMemcpyDtoHAsync(source, sixes, SIZE, b));
  finish();
  return fetch(p, a);
}

// With this access order a batch has finished with its sources when the call returns.
CASE(batch_source_read_during_call) {
  EXPECT(all_are(overwrite_batch_source(CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL), 5));
}

// With stream order the batch reads its sources later, while the other stream writes them.
CASE(bug_batch_source_read_later) {
  printf("uploaded: %d\n", overwrite_batch_source(CU_MEMCPY_SRC_ACCESS_ORDER_STREAM)[0]);
}

static __global__ void paint(cudaSurfaceObject_t surface) {
  surf2Dwrite(0x02020202u, surface, 4 * threadIdx.x, blockIdx.x, cudaBoundaryModeZero);
}

static __global__ void sample(unsigned* out, cudaTextureObject_t texture) {
  out[threadIdx.x] = tex2DLod<unsigned>(texture, 0.5f, 0.5f, threadIdx.x);
}

// Mipmap levels are separate arrays that their mipmap owns. They may be written at the same time, they outlive
// a surface made from them, and nobody destroys them one by one.
CASE(mipmap_levels) {
  start();
  load(paint);
  load(sample);
  Ptr ones = device_memory(1), out = device_memory();
  CUDA_ARRAY3D_DESCRIPTOR shape = {64, 64, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUmipmappedArray mipmap;
  OK(cuMipmappedArrayCreate(&mipmap, &shape, 2));
  CUDA_MEMCPY2D copy = {};
  copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = ones;
  copy.srcPitch = 512;
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.WidthInBytes = 64 * 4;
  copy.Height = 64;
  OK(cuMipmappedArrayGetLevel(&copy.dstArray, mipmap, 0));
  CUDA_RESOURCE_DESC level = {}, whole = {};
  CUsurfObject surface;
  level.resType = CU_RESOURCE_TYPE_ARRAY;
  OK(cuMipmappedArrayGetLevel(&level.res.array.hArray, mipmap, 1));
  OK(cuSurfObjectCreate(&surface, &level));
  OK(cuMemcpy2DAsync(&copy, a));
  paint<<<32, 32, 0, b>>>(surface);
  OK(cudaGetLastError());
  finish();
  OK(cuSurfObjectDestroy(surface));

  CUDA_TEXTURE_DESC how = {};
  CUtexObject texture;
  whole.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
  whole.res.mipmap.hMipmappedArray = mipmap;
  how.flags = CU_TRSF_NORMALIZED_COORDINATES | CU_TRSF_READ_AS_INTEGER;
  how.maxMipmapLevelClamp = 1;
  OK(cuTexObjectCreate(&texture, &whole, &how, nullptr));
  sample<<<1, 2, 0, a>>>((unsigned*)out, texture);
  OK(cudaGetLastError());
  const char* bytes = fetch(out, a);
  EXPECT(all_are(bytes, 1, 4) && all_are(bytes + 4, 2, 4));
  OK(cuTexObjectDestroy(texture));
  OK(cuMipmappedArrayDestroy(mipmap));
}

// Unregistering makes a range pageable again and frees nothing. It leaves a neighbouring registration alone.
CASE(unregistered_memory_is_pageable) {
  start();
  NEED(attribute(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED));
  Ptr first = device_memory(), second = device_memory();
  char* low = (char*)aligned_alloc(SIZE, 2 * SIZE);
  MUST(low);
  char* high = low + SIZE;
  memset(low, 5, 2 * SIZE);
  OK(cuMemHostRegister(low, SIZE, 0));
  OK(cuMemHostRegister(high, SIZE, 0));
  delay(a);
  OK(cuMemcpyHtoDAsync(second, high, SIZE, a));
  OK(cuMemHostUnregister(low));
  OK(cuMemcpyHtoDAsync(first, low, SIZE, b));
  EXPECT(all_are(fetch(first, b), 5));
  EXPECT(all_are(fetch(second, a), 5));
  OK(cuMemHostUnregister(high));
  free(low);
}

// Physical memory of the smallest size, which can be mapped any number of times.
struct Physical {
  CUmemAllocationProp where = {};
  CUmemGenericAllocationHandle handle;
  size_t size;

  Physical() {
    NEED(attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED));
    where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    where.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    OK(cuMemGetAllocationGranularity(&size, &where, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    MUST(size >= SIZE);
    OK(cuMemCreate(&handle, size, &where, 0));
  }
  Ptr map() const {
    Ptr p;
    CUmemAccessDesc access = {where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemAddressReserve(&p, size, 0, 0, 0));
    OK(cuMemMap(p, size, 0, handle, 0));
    OK(cuMemSetAccess(p, size, &access, 1));
    return p;
  }
  void unmap(Ptr p) const {
    OK(cuMemUnmap(p, size));
    OK(cuMemAddressFree(p, size));
  }
};

// Memory lives while any mapping of it does, and a finished write shows through each of them.
CASE(alias_outlives_first_mapping) {
  start();
  Physical memory;
  Ptr first = memory.map(), second = memory.map();
  OK(cuMemRelease(memory.handle));
  slow_fill(first, 5, a);
  OK(cuStreamSynchronize(a));
  delay(b);
  OK(cuMemcpyDtoHAsync(host, second, SIZE, b));
  memory.unmap(first);
  OK(cuStreamSynchronize(b));
  EXPECT(all_are(host, 5));
  memory.unmap(second);
}

// The addresses differ, but the two streams write the same physical bytes.
CASE(bug_aliases_race) {
  start();
  Physical memory;
  Ptr first = memory.map(), second = memory.map();
  slow_fill(first, 5, a);
  OK(cuMemsetD8Async(second, 6, SIZE, b));
  finish();
}

// Any mapped address gives back its handle with one more reference, which keeps the memory alive when unmapped.
CASE(retained_allocation_handle) {
  start();
  Physical memory;
  Ptr first = memory.map();
  CUmemGenericAllocationHandle retained;
  OK(cuMemsetD8Async(first, 5, SIZE, a));
  finish();
  OK(cuMemRetainAllocationHandle(&retained, (void*)(first + 4096)));
  EXPECT(retained == memory.handle);
  OK(cuMemRelease(memory.handle));
  memory.unmap(first);
  Ptr second = memory.map();
  OK(cuMemRelease(retained));
  EXPECT(all_are(fetch(second, a), 5));
  memory.unmap(second);
}

struct Span {
  char *begin, *end;
  uintptr_t previous;  // where the data was before; never followed
};

static __global__ void fill_span(Span span) {
  for (char* p = span.begin + threadIdx.x; p < span.end; p += blockDim.x) *p = 5;
}

// Only an access to freed memory is forbidden. Here an end pointer and an unused field merely point into some.
CASE(struct_with_end_and_stale_pointers) {
  start();
  load(fill_span);
  Ptr p = pool_memory(), next = pool_memory(), old = pool_memory();
  premise(next == p + SIZE);
  OK(cuMemFreeAsync(next, a));
  OK(cuMemFreeAsync(old, a));
  finish();
  fill_span<<<1, 256, 0, a>>>({(char*)p, (char*)p + SIZE, (uintptr_t)old});
  OK(cudaGetLastError());
  EXPECT(all_are(fetch(p, a), 5));
}
