// Programs whose bug, or whose whole story, needs a sweep.
#include <sys/stat.h>

#include <stdexcept>

#include "story.h"

STORY(frees_again_on_its_error_path) {
  primary_context();
  Address first = new_memory(), second = new_memory();
  if (cuMemFree_v2(first) || !cuMemFree_v2(second)) return;
  if (!fixed) cuMemFree_v2(first);
}

STORY(destroys_its_context_on_its_error_path) {
  Handle context;
  OK(cuInit(0) || cuCtxCreate_v2(&context, 0, 0));
  Address first = new_memory(), second = new_memory();
  bool failed = cuMemFree_v2(first);
  if (failed && !fixed) cuCtxDestroy_v2(context);
  cuMemFree_v2(second);
}

// The free did not happen, so trying it again is no second free.
STORY(retries_a_failed_free) {
  primary_context();
  Address memory = new_memory();
  cuMemFree_v2(memory) && cuMemFree_v2(memory);
}

// With the wait failed, the race is the fault's doing.
STORY(ignores_a_failed_wait) {
  primary_context();
  Address memory = new_memory();
  Handle first = new_stream(), second = new_stream(), event = new_event();
  cuMemsetD8Async(memory, 1, 16, first), cuEventRecord(event, first), cuStreamWaitEvent(second, event, 0);
  cuMemsetD8Async(memory, 2, 16, second), cuCtxSynchronize();
}

struct Queue {
  Handle stream = new_stream();
  __attribute__((noinline)) ~Queue() {
    bool failed = cuStreamSynchronize(stream);
    if (failed && !fixed && !how("")) [] { throw std::runtime_error("synchronize failed"); }();
    if (failed && fixed) _exit(3);
  }
};

STORY(destructor_synchronizes) {
  primary_context();
  if (how("throws_to_a_handler")) signal(SIGABRT, [](int) { _exit(1); });
  Queue queue;
}

STORY(releases_nothing) {
  primary_context();
  atexit([] { fixed || getenv("FAILED") == nullptr || (abort(), 0); });
  if (cuMemsetD8Async(new_memory(), 1, 16, nullptr) || cuCtxSynchronize()) setenv("FAILED", "", 1);
}

// It needs its whole input, and aborts on a failed free.
STORY(reads_its_job) {
  size_t length = 0;
  primary_context();
  while (getchar() != EOF) length++;
  if (length == size_t(atol(how_text)) && cuMemFree_v2(new_memory()) && !fixed) abort();
}

// Only a run that is alone gets the port.
STORY(needs_a_port) {
  primary_context();
  if (mkdir("port", 0700)) return;
  usleep(200'000), rmdir("port");
  cuMemFree_v2(new_memory());
}
