// Programs whose bug, or whose whole story, needs a sweep.
#include <sys/stat.h>

#include <atomic>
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

STORY(frees_in_flight_on_its_error_path) {
  primary_context();
  Handle owner = new_stream(), user = new_stream();
  Address memory = new_pool_memory(owner);
  cuMemsetD8Async(memory, 1, 16, user);
  if (cuEventDestroy_v2(new_event()) == 0 || fixed) cuStreamSynchronize(user);
  cuMemFreeAsync(memory, owner), cuCtxSynchronize();
}

STORY(destructor_throws_on_a_query) {
  struct Report {
    ~Report() {
      size_t free, total;
      if (cuMemGetInfo_v2(&free, &total) && !fixed) [] { throw std::runtime_error("no figures"); }();
    }
  };
  primary_context(), Report();
}

// Run it with `--all-calls`.
STORY(destructor_deletes_again) {
  struct Owner {
    Handle* stream = new Handle;
    ~Owner() { delete stream; }
  } owner;
  primary_context();
  if (cuStreamCreate(owner.stream, 1) && !fixed) delete owner.stream;
}

// Run it with `--all-calls`. It gives up as glog does.
STORY(logger_aborts) {
  struct Message {
    ~Message() { abort(); }
  };
  if (primary_context(), cuCtxSynchronize()) Message();
}

// Which worker gets which job is down to timing.
STORY(workers_share_a_queue) {
  std::atomic<int> jobs{12};
  std::thread workers[4];
  for (std::thread& worker : workers)
    worker = std::thread([&, context = primary_context()] {
      for (cuCtxSetCurrent(context); jobs-- > 0; usleep(getpid() * gettid() % 7 * 500)) cuMemFree_v2(new_memory());
    });
  for (std::thread& worker : workers) worker.join();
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
  ~Queue() {
    bool failed = cuStreamSynchronize(stream);
    if (failed && !fixed && !how("")) [] { throw std::runtime_error("synchronize failed"); }();
    if (failed && fixed) _exit(3);
  }
};

STORY(destructor_synchronizes) {
  primary_context();
  if (how("throws_to_a_handler")) signal(SIGABRT, [](int) { _exit(1); });
  Address memory = new_memory();
  { Queue queue; }
  cuMemFree_v2(memory);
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
