// Crashes that something hides.
#include "story.h"

static void crash() {
  if (!fixed) *(volatile int*)8 = 1;
}

STORY(raises_in_exit) {
  primary_context();
  atexit([] { fixed || raise(atoi(how_text)); });
}

// Logging libraries install theirs late, print a stack, and then choose how to end.
STORY(has_a_handler) {
  primary_context();
  atexit([] {
    signal(SIGSEGV, [](int number) {
      if (how("raise")) signal(number, SIG_DFL), raise(number);
      if (how("abort")) abort();
      _exit(how("exit_1"));
    });
    crash();
  });
}

STORY(no_handler_can_run) {
  primary_context();
  atexit([] {
    sigset_t all;
    sigfillset(&all), sigprocmask(SIG_BLOCK, &all, nullptr);
    crash();
  });
}

static int recurse(int depth) {
  volatile char frame[1024] = {};
  return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

STORY(overflows_its_stack_in_exit) {
  primary_context();
  atexit([] { fixed || recurse(0); });
}

STORY(uses_a_dead_pool) {
  static int* pool = new int[8];
  primary_context();
  atexit([] { fixed || (pool[0] = 1); });
  atexit([] { delete[] pool; });
}

// The child makes no call of its own.
STORY(forks_a_worker) {
  primary_context();
  if (fork()) return (void)wait(nullptr);
  if (how("in_exit")) atexit(crash), exit(0);
  if (how("exec")) execl(arguments[0], arguments[0], "crashes_without_cuda", arguments[2], nullptr);
  how("death_test") ? abort() : crash(), _exit(0);
}

STORY(crashes_without_cuda) { crash(); }

STORY(crashes_before_exit) { primary_context(), crash(); }
