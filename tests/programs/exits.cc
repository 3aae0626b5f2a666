// Ways to wait, and to begin exit.
#include <err.h>
#include <error.h>
#include <poll.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "story.h"

static sem_t posted;

// Longer than it takes to prove a deadlock.
static void wait_for_a_timer() {
  itimerspec once = {{}, {1, 500'000'000}};
  sem_init(&posted, 0, 0);
  signal(SIGALRM, [](int) { sem_post(&posted); });
  if (how("timerfd")) {
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &once, nullptr);
    pollfd expired = {timer, POLLIN};
    return (void)poll(&expired, 1, -1);
  } else if (how("posix")) {
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, nullptr, &timer), timer_settime(timer, 0, &once, nullptr);
  } else if (how("interval")) {
    itimerval interval = {{}, {1, 500'000}};
    setitimer(ITIMER_REAL, &interval, nullptr);
  } else if (how("child")) {
    if (fork() == 0) usleep(1'500'000), kill(getppid(), SIGUSR1), _exit(0);
    signal(SIGUSR1, [](int) { sem_post(&posted); });
  } else {
    alarm(2);
  }
  while (sem_wait(&posted)) {}
}

STORY(exit_waits_for_a_timer) { primary_context(), atexit(wait_for_a_timer); }

static void serve() {
  sem_init(&posted, 0, 0);
  signal(SIGTERM, [](int) { sem_post(&posted); });
  fclose(fopen("ready", "w"));
  if (how("pause")) pause();
  else while (sem_wait(&posted)) {}
}

// Run it with a fault on its free.
STORY(server_idles) {
  primary_context();
  cuMemFree_v2(new_memory());
  if (!how("in_exit")) return serve();
  static std::thread server(serve);
  atexit([] { server.join(); });
}

STORY(main_leaves_a_stuck_thread) {
  primary_context(), sem_init(&posted, 0, fixed);
  std::thread(sem_wait, &posted).detach();
  pthread_exit(nullptr);
}

// Exit joins another thread, and not the worker.
STORY(exit_joins_a_logger) {
  static std::atomic<bool> stop;
  primary_context();
  std::thread worker([memory = new_memory()] {
    while (!stop) usleep(1000);
    cuMemFree_v2(memory);
  });
  static std::thread logger([] {
    while (!stop) usleep(20'000);
    usleep(300'000);
  });
  atexit([] { stop = true, logger.join(); });
  fixed ? (stop = true, worker.join()) : worker.detach();
}


STORY(exit_joins_a_reader) {
  primary_context();
  static std::thread reader([] { while (getchar() != EOF) {} });
  atexit([] { reader.join(); });
}

STORY(exit_takes_a_held_lock) {
  static std::mutex pool;
  auto flush = [] { std::lock_guard lock(pool); };
  primary_context();
  std::thread([] {}).join();  // until a thread has existed, glibc's mutexes do not block
  atexit(flush), at_quick_exit(flush);
  if (!fixed) pool.lock();
  if (how("errx")) errx(0, "done");
  if (how("error")) error(3, 0, "done");
  if (how("quick_exit")) quick_exit(0);
  if (how("pthread_exit")) pthread_exit(nullptr);
  if (how("other_thread")) std::thread(exit, 0).join();
}

// The worker's last calls come after exit began. Only `fixed` waits for them.
STORY(exit_stops_a_worker) {
  static auto& lock = *new std::mutex;
  static auto& changed = *new std::condition_variable;
  static std::atomic<bool> started, stop, done;
  static int ends[2];
  sem_init(&posted, 0, 0), (void)!pipe(ends);
  std::thread([context = primary_context()] {
    OK(cuCtxSetCurrent(context));
    Address memory = new_memory();
    for (started = true; !stop; usleep(1000)) cuStreamQuery(nullptr);
    cuCtxSynchronize(), cuMemFree_v2(memory);
    lock.lock(), done = true, lock.unlock();
    changed.notify_all(), sem_post(&posted), (void)!write(ends[1], "", 1);
    for (;;) pause();
  }).detach();
  atexit([] {
    stop = true;
    char byte;
    if (!fixed) return (void)(how("sleep") && usleep(200'000));
    if (how("semaphore")) sem_wait(&posted);
    if (how("pipe")) (void)!read(ends[0], &byte, 1);
    while (how("spin") && !done) {}
    while (how("yield") && !done) sched_yield();
    while (how("sleep") && !done) usleep(2000);
    std::unique_lock held(lock);
    if (how("timed")) changed.wait_for(held, std::chrono::seconds(60), [] { return done.load(); });
    changed.wait(held, [] { return done.load(); });
  });
  while (!started) usleep(100);
}

// It last called long before exit, and its next call is long after.
STORY(rare_poller) {
  static std::atomic<bool> stop, polled;
  std::thread poller([context = primary_context()] {
    auto compute = [] { for (clock_t start = clock(); clock() < start + CLOCKS_PER_SEC / 2;) {} };
    for (; !stop; how("computes") ? compute() : (void)usleep(700'000)) cuCtxSetCurrent(context), cuStreamQuery(nullptr), polled = true;
  });
  while (!polled) usleep(100);
  usleep(250'000);
  fixed ? (stop = true, poller.join()) : poller.detach();
}
