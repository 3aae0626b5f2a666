// usage: handler-calls-exit exit|flag
#include <cuexit/driver.h>

#include <csignal>
#include <string>

struct Resources {
  void* pinned = nullptr;
  void close() {
    if (pinned && cuMemFreeHost(pinned) != 0) abort();
    pinned = nullptr;
  }
  ~Resources() { close(); }
} resources;

volatile sig_atomic_t stopping;

int main(int, char** argv) {
  primary_context();
  OK(cuMemAllocHost_v2(&resources.pinned, 4096));
  if (std::string(argv[1]) == "exit") {
    signal(SIGINT, [](int) { exit(0); });
  } else {
    signal(SIGINT, [](int) { stopping = 1; });
  }
  while (!stopping) OK(cuCtxSynchronize());
  resources.close();
}
