// Programs that fail if they can tell that the shim is there. usage: unseen STORY
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "more_driver.h"

static Handle context;

static void work() {
  OK(cuCtxSetCurrent(context));
  Address memory = new_memory();
  OK(cuMemsetD8Async(memory, 1, 4096, nullptr) || cuMemFree_v2(memory));
}

// The call is the fiber's outermost frame, and the page above its stack cannot be read.
static void fiber() {
  const size_t SIZE = 256 << 10;
  static ucontext_t here, there;
  char* stack = (char*)mmap(nullptr, SIZE + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  OK(mprotect(stack + SIZE, 4096, PROT_NONE) || getcontext(&there));
  there.uc_stack = {stack, 0, SIZE}, there.uc_link = &here;
  makecontext(&there, (void (*)())cuCtxSynchronize, 0);
  OK(swapcontext(&here, &there));
}

static void small_stack() {
  pthread_attr_t attributes;
  pthread_t thread;
  OK(pthread_attr_init(&attributes) || pthread_attr_setstacksize(&attributes, 16384));
  OK(pthread_create(&thread, &attributes, [](void*) -> void* { return work(), nullptr; }, nullptr));
  OK(pthread_join(thread, nullptr));
}

static void two_threads() {
  auto repeat = [] {
    Handle own;
    for (int i = 0; i < 500; i++) OK(cuDevicePrimaryCtxRetain(&own, 0)), work(), OK(cuDevicePrimaryCtxRelease_v2(0));
  };
  std::thread other(repeat);
  repeat();
  other.join();
}

// The cancellation may strike inside the wait or after it, but the thread must unwind.
static void cancelled_in_a_wait() {
  static std::atomic<bool> started, unwound;
  pthread_t thread;
  auto wait = [](void*) -> void* {
    struct Guard {
      ~Guard() { unwound = true; }
    } guard;
    OK(cuCtxSetCurrent(context) || cuLaunchHostFunc(nullptr, [](void*) { started = true, usleep(200000); }, nullptr));
    for (;;) cuCtxSynchronize(), pthread_testcancel();
  };
  OK(pthread_create(&thread, nullptr, wait, nullptr));
  while (!started) usleep(100);
  OK(pthread_cancel(thread) || pthread_join(thread, nullptr) || !unwound);
  work();
}

static void host_node() {
  static int data;
  static auto* function = +[](void*) {};
  Handle stream = new_stream(), graph, node;
  HostNode added{function, &data}, read;
  size_t count = 1;
  OK(cuStreamBeginCapture_v2(stream, 0) || cuLaunchHostFunc(stream, function, &data) || cuStreamEndCapture(stream, &graph));
  OK(cuGraphGetNodes(graph, &node, &count) || cuGraphHostNodeGetParams(node, &read));
  OK(read.function != function || read.data != &data);
  OK(cuGraphAddHostNode(&node, graph, nullptr, 0, &added) || cuGraphHostNodeGetParams(node, &read));
  OK(read.function != function || read.data != &data);
}

static void more_threads_than_rings() {
  static pthread_barrier_t all;
  std::thread threads[300];
  OK(pthread_barrier_init(&all, nullptr, 300));
  for (auto& thread : threads) thread = std::thread([] { work(), pthread_barrier_wait(&all), work(); });
  for (auto& thread : threads) thread.join();
}

static void handlers_read_back() {
  struct sigaction own = {}, old;
  own.sa_handler = [](int) {}, own.sa_flags = SA_RESTART;
  OK(sigaction(SIGSEGV, &own, &old) || old.sa_handler != SIG_DFL || signal(SIGBUS, SIG_DFL) != SIG_DFL);
  atexit([] {
    struct sigaction now;
    OK(sigaction(SIGSEGV, nullptr, &now) || now.sa_flags & (SA_SIGINFO | SA_ONSTACK));
  });
}

static void handler_recovers_once_in_exit() {
  static char* page = (char*)mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct sigaction once = {};
  once.sa_handler = [](int) { mprotect(page, 4096, PROT_WRITE); }, once.sa_flags = SA_RESETHAND;
  OK(sigaction(SIGSEGV, &once, nullptr));
  atexit([] { *(volatile char*)page = 1; });
}

static void waits_for_a_signal() {
  sigset_t term;
  int got;
  OK(cuLaunchHostFunc(nullptr, [](void*) {}, nullptr) || cuCtxSynchronize());
  OK(sigemptyset(&term) || sigaddset(&term, SIGTERM) || pthread_sigmask(SIG_BLOCK, &term, nullptr));
  OK(kill(getpid(), SIGTERM) || usleep(10000) || sigwait(&term, &got));
}

// The one story with a bug. glibc aborts while it holds the heap's lock.
static void heap_breaks_at_exit() {
  std::thread(work).join();
  atexit([] {
    void *volatile block = malloc(4096), *volatile fence = malloc(4096);
    free(block), free(block), free(fence);
  });
}

#define STORY(name) {#name, name}

int main(int, char** argv) {
  const std::map<std::string, void (*)()> stories = {
      STORY(work),      STORY(fiber), STORY(small_stack), STORY(two_threads), STORY(cancelled_in_a_wait),
      STORY(host_node), STORY(more_threads_than_rings), STORY(heap_breaks_at_exit),
      STORY(handlers_read_back), STORY(handler_recovers_once_in_exit), STORY(waits_for_a_signal),
  };
  context = primary_context();
  stories.at(argv[1])();
}
