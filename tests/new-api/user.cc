// usage: user COUNT   destroys one plan COUNT times, and prints each status
#include <cuexit/driver.h>

extern "C" int toyCreate(uint64_t*), toyDestroy(uint64_t);

int main(int, char** argv) {
  uint64_t plan;
  primary_context();
  OK(toyCreate(&plan));
  for (int i = atoi(argv[1]); i > 0; i--) printf("status %d\n", toyDestroy(plan));
}
