// A library whose constructor waits for a thread, which calls functions that the shim wraps.
#include <sched.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

static std::atomic<bool> is_up;

static void start() {
  jmp_buf back;
  sched_yield(), alarm(0), wait(nullptr);
  if (!setjmp(back)) longjmp(back, 1);
  try {
    throw 1;
  } catch (int) {
    is_up = true;
  }
}

__attribute__((constructor)) static void load() {
  for (std::thread{start}.detach(); !is_up;) usleep(100);
}
