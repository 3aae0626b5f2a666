// Prints the nanoseconds of an allocate-and-free pair beside live allocations.
// usage: live_handles LIVE PAIRS
#include <chrono>

#include "../../crates/cli/include/cuexit/driver.h"

int main(int, char** argv) {
  primary_context();
  for (long live = atol(argv[1]); live > 0; live--) new_memory(256);
  long pairs = atol(argv[2]);
  auto start = std::chrono::steady_clock::now();
  for (long i = 0; i < pairs; i++) OK(cuMemFree_v2(new_memory(256 << i % 8)));
  printf("%.0f\n", std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / pairs);
}
