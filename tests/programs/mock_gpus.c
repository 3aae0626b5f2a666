// A driver with DEVICES GPUs, for testing how the lab shares them. It can only make a context.
#include <stdlib.h>
#include <string.h>

static const char* visible(void) { return getenv("CUDA_VISIBLE_DEVICES"); }

int cuInit(unsigned flags) { return visible() && !*visible() ? 100 : 0; }
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuDeviceGetCount(int* count) { return *count = visible() ? (strlen(visible()) + 1) / 2 : DEVICES, 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char* name, int len, int device) { return strncpy(name, "Mock GPU", len), 0; }
int cuDeviceGetAttribute(int* value, int attribute, int device) { return *value = attribute == 75 ? 9 : 0, 0; }
int cuDeviceGetUuid_v2(char* uuid, int device) { return memset(uuid, visible() ? visible()[2 * device] : '0' + device, 16), 0; }
int cuDeviceGetUuid(char* uuid, int device) { return cuDeviceGetUuid_v2(uuid, device); }

static __thread void* current;
int cuCtxCreate_v3(void** context) { return *context = current = malloc(1), 0; }
int cuCtxDestroy_v2(void* context) { return current = 0, 0; }
int cuCtxGetCurrent(void** context) { return *context = current, 0; }
