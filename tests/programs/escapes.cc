// Children that have trouble reporting. Each frees twice, unless `fixed`.
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>

#include <vector>

#include "story.h"

STORY(free_twice) {
  primary_context();
  Address memory = new_memory();
  for (int i = 0; i < (fixed ? 1 : 2); i++) cuMemFree_v2(memory);
}

static void limit(int resource, rlim_t most) {
  rlimit both = {most, most};
  setrlimit(resource, &both);
}

static void hide() {
  if (how("clearenv")) clearenv();
  if (how("network") && unshare(CLONE_NEWNET) && unshare(CLONE_NEWUSER | CLONE_NEWNET)) puts("not allowed");
  if (how("descriptors"))
    for (limit(RLIMIT_NOFILE, 64); open("/dev/null", O_RDONLY) >= 0;) {}
  if (how("address_space")) limit(RLIMIT_AS, 1 << 20);
  if (how("allowlist")) {
    std::string preload = std::string("LD_PRELOAD=") + getenv("LD_PRELOAD");
    std::string path = std::string("LD_LIBRARY_PATH=") + getenv("LD_LIBRARY_PATH");
    const char* kept[] = {preload.c_str(), path.c_str(), nullptr};
    execle(arguments[0], arguments[0], "free_twice", arguments[2], nullptr, kept);
  }
}

// The parent is judged and clean, and ignores how its child ended.
STORY(child_hides) {
  if (fork() == 0) hide(), free_twice(), fflush(stdout), _exit(0);
  wait(nullptr), primary_context();
}

// All are alive at once, and the last has the bug.
STORY(many_children) {
  int gate[2], ready[2];
  char byte;
  (void)!pipe(gate), (void)!pipe(ready);
  for (int left = atoi(how_text); left > 0; left--) {
    if (fork() == 0) {
      close(gate[1]), fixed |= left > 1, free_twice();
      (void)!write(ready[1], "", 1), (void)!read(gate[0], &byte, 1), exit(0);
    }
    (void)!read(ready[0], &byte, 1);
  }
  for (close(gate[1]); wait(nullptr) > 0;) {}
}
