// Programs that are clean under `check`. Each has a weakness that only a fault shows, which
// `sturdy` takes out. usage: fragile STORY fragile|sturdy [COUNT]
#include <cuexit/driver.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

static bool sturdy;
static int count = 3;

static void check(int result) {
  if (result != 0) throw std::runtime_error("CUDA error " + std::to_string(result));
}

struct Module {
  Handle handle;
  Module() { check(cuModuleLoadData(&handle, PTX)); }
  ~Module() {
    int result = cuModuleUnload(handle);  // unloaded here
    if (!sturdy) check(result);
  }
};

struct Buffer {
  Address address;
  Buffer() { check(cuMemAlloc_v2(&address, 256)); }
  ~Buffer() { cuMemFree_v2(address); }
};

struct Event {
  Handle handle = new_event();
  ~Event() {
    int result = cuEventDestroy_v2(handle);
    if (!sturdy) check(result);
  }
};

static void throwing_destructor() {
  static Module module;
  std::vector<Buffer> buffers(count);
}

static void two_destructors() {
  Module module;
  std::vector<Buffer> buffers(count);
  std::vector<Event> events(2);
}

static void stuck_lock() {
  std::string path = "lock-" + std::to_string(getpid());
  int locks[] = {open(path.c_str(), O_CREAT | O_RDWR, 0600), open(path.c_str(), O_RDWR)};
  unlink(path.c_str());
  for (int lock : locks) {
    flock(lock, LOCK_EX);
    Address cache = 0;
    cuMemAlloc_v2(&cache, 256);
    if (cuMemFree_v2(cache) == 0 || sturdy) close(lock);
  }
}

static void reports_and_exits() {
  if (cuMemFree_v2(new_memory()) != 0) exit(3);
}

static void gives_up_on_an_ordinary_call() {
  cuMemFree_v2(new_memory());
  if (cuMemFree_v2(0) != 0 || cuCtxSynchronize() != 0) abort();
}

static void retries_for_ever() {
  Address memory = new_memory();
  while (cuMemFree_v2(memory) != 0 && !sturdy) usleep(100);
}

// Main nearly always outlasts the worker.
static void worker_races_with_exit() {
  Handle context = primary_context();
  std::thread worker([context] {
    cuCtxSetCurrent(context);
    if (cuCtxSynchronize() != 0) abort();
  });
  sturdy ? worker.join() : (worker.detach(), std::thread(usleep, 150000).join());
}

static void waits_for_a_detached_worker() {
  static std::promise<void> done;
  Handle context = primary_context();
  std::thread([context] { cuCtxSetCurrent(context), cuCtxSynchronize(), done.set_value(); }).detach();
  done.get_future().wait();
}

static void handler_exits_under_a_lock() {
  static std::mutex pool;
  static struct Flush {
    ~Flush() { std::lock_guard lock(pool); }
  } flush;
  std::thread([] {}).join();  // until a thread has existed, glibc's mutexes do not block
  signal(SIGTERM, sturdy ? [](int) {} : +[](int) { exit(0); });
  std::lock_guard lock(pool);
  cuMemFree_v2(new_memory());
}

// Each run takes the path that the one before did not.
static void diverges() {
  bool first = mkdir("ran", 0700) == 0;
  if (first) cuMemFree_v2(new_memory()), cuStreamDestroy_v2(new_stream());
  else Buffer elsewhere;
}

int main(int argc, char** argv) {
  std::string story = argv[1];
  sturdy = std::string(argv[2]) == "sturdy";
  if (argc > 3) count = atoi(argv[3]);
  bool in_child = story == "in_second_process" && fork() == 0;
  if (in_child) usleep(50000), story = "throwing_destructor";
  primary_context();
#define STORY(name) {#name, name}
  std::map<std::string, void (*)()> stories = {
      STORY(throwing_destructor), STORY(two_destructors), STORY(stuck_lock), STORY(reports_and_exits),
      STORY(gives_up_on_an_ordinary_call), STORY(retries_for_ever), STORY(worker_races_with_exit),
      STORY(waits_for_a_detached_worker), STORY(handler_exits_under_a_lock), STORY(diverges),
      {"in_second_process", [] { Module* leaked = new Module; cuModuleUnload(leaked->handle), wait(nullptr); }}};
  try {
    stories.at(story)();
  } catch (const std::runtime_error& error) {
    return fprintf(stderr, "%s\n", error.what()), 1;
  }
}
