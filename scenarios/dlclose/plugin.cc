// A library that hands pointers into itself to longer-lived code.
#include <cuexit/driver.h>

extern "C" const char* device_code() { return PTX; }

// Unlike atexit, on_exit does not tie its handler to this library, so dlclose leaves it behind.
extern "C" void open_driver() {
  primary_context();
  on_exit([](int, void*) { cuDevicePrimaryCtxRelease_v2(0); }, nullptr);
}
