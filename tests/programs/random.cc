// A random correct program, in which `buggy` plants one bug and prints the rule that it breaks.
// usage: random SEED correct|buggy [PROCESS]
#include <err.h>
#include <semaphore.h>
#include <signal.h>

#include <atomic>
#include <deque>

#include "random_work.h"

enum Planted { NOTHING, IN_WORK, LATE_CALL, LOOSE_WORKER, CRASH, DEADLOCK, CRASH_OF_CHILD };
static const char* const RULES[] = {"", "", "call-after-shutdown", "thread-active-at-exit", "crash-in-teardown", "hang-in-teardown", "hidden-crash"};

static Dice dice;
static Planted planted;
static auto& contexts = *new std::deque<Shared>;
static auto& own_work = *new std::deque<Work>;
static std::atomic<bool> stop;

static void announce(const char* rule) { dprintf(1, "%s\n", rule); }

struct Worker {
  Work work;
  int way_to_wait = dice(6), ends[2];
  std::atomic<bool> started{}, done{};
  sem_t posted;
  std::thread thread;

  explicit Worker(Work work) : work(work) {}

  void start(int steps, int bug_at, bool goes_on) {
    sem_init(&posted, 0, 0), (void)!pipe(ends);
    thread = std::thread([=] {
      run(work, steps, bug_at);
      for (started = true; goes_on && !stop; usleep(work.dice(3000))) work.step();
      work.release_all();
      done = true, sem_post(&posted), (void)!write(ends[1], "", 1);
      while (way_to_wait == 1) pause();
    });
  }

  void wait() {
    char byte;
    switch (way_to_wait) {
      case 0: return thread.join();
      case 1: case 2: return (void)sem_wait(&posted);
      case 3: return (void)!read(ends[0], &byte, 1);
      case 4: while (!done) usleep(500); return;
      default: while (!done) sched_yield();
    }
  }

  static void run(Work& work, int steps, int bug_at) {
    work.enter();
    for (int step = 0; step < steps; step++) {
      work.step();
      if (bug_at < 0 || step != bug_at % steps) continue;
      std::unique_lock alone(turn);
      const Bug& bug = work.dice.from(BUGS_IN_WORK);
      announce(bug.rule), bug.plant(work, new_stream(), new_stream());
    }
  }
};
static auto& workers = *new std::deque<Worker>;

static void release_contexts() {
  for (Shared& shared : contexts) {
    OK(cuCtxSetCurrent(shared.context));
    if (dice(2)) OK(cuCtxSynchronize() || cuModuleUnload(shared.module));
    OK(&shared == &contexts[0] ? cuDevicePrimaryCtxRelease_v2(0) : cuCtxDestroy_v2(shared.context));
  }
}

static void shut_down() {
  if (planted == LOOSE_WORKER) return;
  stop = true;
  for (Worker& worker : workers) worker.wait();
  for (Work& work : own_work)
    if (dice(3)) work.release_all();
  const int crashes[] = {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGTRAP};
  if (planted == CRASH) raise(dice.from(crashes));
  if (planted == DEADLOCK) {
    static std::mutex held;
    held.lock(), std::thread([] { held.lock(); }).join();
  }
  if (dice(2)) release_contexts();
}

struct ShutsDown {
  ~ShutsDown() { shut_down(); }
};

static void start_cuda() {
  primary_context();
  for (int left = 1 + dice(3); left; left--) {
    Shared& shared = contexts.emplace_back();
    OK(contexts.size() == 1 ? cuCtxGetCurrent(&shared.context) : cuCtxCreate_v2(&shared.context, 0, 0));
    shared.kernel = new_kernel("range", &shared.module);
  }
}

static void work_and_exit(bool is_first_process) {
  if (planted == LATE_CALL) atexit([] { cuCtxSynchronize(); });
  if (planted > IN_WORK) announce(RULES[planted]);
  start_cuda();
  int threads = std::max<int>(dice(4), planted == LOOSE_WORKER), bug_in = planted == IN_WORK ? dice(threads + 1) : -1;
  auto bug_at = [&](int thread) { return thread == bug_in ? int(dice(1000)) : -1; };
  auto new_work = [] { return Work{{std::mt19937_64(dice.bits())}, dice.from(contexts)}; };
  for (int i = 0; i < threads; i++) {
    bool goes_on = dice(2) || planted == LOOSE_WORKER;
    workers.emplace_back(new_work()).start(1 + dice(60), bug_at(i), goes_on);
  }
  Worker::run(own_work.emplace_back(new_work()), 2 + dice(60), bug_at(threads));
  if (dice(4) == 0) {
    // A child that leaves CUDA alone.
    pid_t helper = fork();
    if (helper == 0) dice(2) ? _exit(0) : (void)execlp("true", "true", nullptr);
    waitpid(helper, nullptr, 0);
  }
  for (Worker& worker : workers)
    while (!worker.started) usleep(200);
  if (planted == CRASH_OF_CHILD) raise(SIGSEGV);
  if (is_first_process)
    while (wait(nullptr) > 0) {}

  enum { RETURN, EXIT, ERRX, OTHER_THREAD, QUICK_EXIT, AT_ONCE };
  int way = dice(planted == LATE_CALL || planted == LOOSE_WORKER ? QUICK_EXIT : planted > IN_WORK ? AT_ONCE : AT_ONCE + 1);
  // Only the exiting thread's own thread-locals are destroyed.
  switch (way == QUICK_EXIT || way == AT_ONCE ? -1 : planted > IN_WORK ? dice(2) : dice(way == OTHER_THREAD ? 3 : 4)) {
    case 0: atexit(shut_down); break;
    case 1: { static ShutsDown at_exit; } break;
    case 2: shut_down(); break;
    case 3: { thread_local ShutsDown at_exit; } break;
    default: at_quick_exit(shut_down);
  }
  if (way == EXIT) exit(0);
  if (way == ERRX) errx(0, "done");
  if (way == OTHER_THREAD) std::thread(exit, 0).join();
  if (way == QUICK_EXIT) quick_exit(0);
  if (way == AT_ONCE) _exit(0);
}

int main(int count, char** words) {
  uint64_t seed = atoll(words[1]);
  dice.bits.seed(seed);
  int processes = dice(2) ? 1 : 2 + dice(2), bug_in = dice(processes), me = count > 3 ? atoi(words[3]) : 0;
  Planted bug = dice(2) ? IN_WORK : Planted(LATE_CALL + dice(bug_in ? 5 : 4));
  for (int child = 1; child < processes && me == 0; child++) {
    bool execs = dice(2);
    if (fork()) continue;
    me = child;
    if (execs) execl(words[0], words[0], words[1], words[2], std::to_string(me).c_str(), nullptr);
  }
  if (me == bug_in && !strcmp(words[2], "buggy")) planted = bug;
  dice.bits.seed(seed * 8 + me + 1);
  work_and_exit(me == 0);
}
