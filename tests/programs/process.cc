// Programs for testing how a process is followed. usage: process STORY [ARGS]
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#include <iostream>
#include <string>

#include <cuexit/driver.h>

struct Noisy {
  const char* name;
  ~Noisy() { printf("%s\n", name); }
};
static Noisy before_main{"static before main"};
__attribute__((destructor)) static void finalizer() { puts("ELF destructor"); }
static volatile sig_atomic_t interrupts;

static void announce(const char* file) {
  FILE* out = fopen("announcing", "w");
  fprintf(out, "%d", getpid());
  fclose(out);
  rename("announcing", file);
}

int main(int, char** argv) {
  std::string story = argv[1];
  atexit([] { puts("handler before cuInit"); });
  primary_context();
  static Noisy after_init{"static after cuInit"};
  thread_local Noisy local{"thread-local"};

  if (story == "echo") {
    std::cout << std::cin.rdbuf();
    return atoi(argv[2]);
  } else if (story == "server") {
    signal(SIGINT, [](int) { interrupts = interrupts + 1; });
    announce("ready");
    while (!interrupts) usleep(1000);
    usleep(200000);
    printf("%d interrupt, terminal %d\n", interrupts, isatty(0));
  } else if (story == "busy") {
    // Far more than the log holds.
    Handle event = new_event();
    announce("ready");
    while (access("go", F_OK)) usleep(1000);
    for (int i = 0; i < 200000; i++) OK(cuEventRecord(event, nullptr));
    announce("done");
  } else if (story == "exec") {
    Address memory = new_memory();
    cuMemFree_v2(memory), cuMemFree_v2(memory);
    execv(argv[2], argv + 2);
  } else if (story == "unmodelled") {
    if (cuMipmappedArrayDestroy(nullptr)) abort();
  } else if (story == "scribble") {
    FILE* maps = fopen("/proc/self/maps", "r");
    char line[512], *start, *end;
    while (fgets(line, sizeof line, maps))
      if (std::string(line).find("cuexit-log") != std::string::npos && sscanf(line, "%p-%p", &start, &end) == 2)
        std::fill(start, end, 0x5a);
    _Exit(0);
  }
}
