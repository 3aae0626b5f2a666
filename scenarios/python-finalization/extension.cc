// A Python extension whose destructors call into the interpreter.
#include <cuexit/driver.h>
#include <semaphore.h>

extern "C" int Py_IsInitialized(), PyGILState_Ensure();
extern "C" void PyGILState_Release(int);

static bool checks_first;

// Does what dropping a Python reference does, before the work.
template <class Work>
static void with_python(Work work) {
  if (checks_first && !Py_IsInitialized()) return;
  int state = PyGILState_Ensure();
  work();
  PyGILState_Release(state);
}

extern "C" void cache_context(bool check) {
  checks_first = check;
  static thread_local struct Cached {
    Handle context = primary_context();
    ~Cached() { with_python([] { cuDevicePrimaryCtxRelease_v2(0); }); }
  } cached;
}

extern "C" void keep_graph(bool check) {
  static sem_t destroyed;
  checks_first = check;
  primary_context();
  static struct Graph {
    Handle graph;
    ~Graph() { cuGraphDestroy(graph), sem_wait(&destroyed); }
  } kept;
  Handle object;
  OK(cuGraphCreate(&kept.graph, 0));
  OK(cuUserObjectCreate(&object, nullptr, [](void*) { with_python([] {}), sem_post(&destroyed); }, 1, 1));
  OK(cuGraphRetainUserObject(kept.graph, object, 1, 1));
}
