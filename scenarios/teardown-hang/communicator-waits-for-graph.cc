// usage: communicator-waits-for-graph graphs-last|graphs-first
#include <cuexit/driver.h>

#include <condition_variable>
#include <mutex>
#include <string>

// Like NCCL's, it holds on to its buffers until every graph that captured it is gone.
struct Communicator {
  std::mutex mutex;
  std::condition_variable released;
  int graphs = 0;

  void capture_into(Handle graph) {
    auto release = [](void* pointer) {
      auto* self = static_cast<Communicator*>(pointer);
      std::lock_guard lock(self->mutex);
      self->graphs--;
      self->released.notify_all();
    };
    Handle object;
    graphs++;
    OK(cuUserObjectCreate(&object, this, release, 1, 1));
    OK(cuGraphRetainUserObject(graph, object, 1, 1));
  }
  ~Communicator() {
    std::unique_lock lock(mutex);
    released.wait(lock, [&] { return graphs == 0; });
  }
};

struct GraphCache {
  Handle graph = nullptr;
  void clear() {
    if (graph) OK(cuGraphDestroy(graph));
    graph = nullptr;
  }
  ~GraphCache() { clear(); }
};

int main(int, char** argv) {
  primary_context();
  static GraphCache cache;
  static Communicator communicator;
  OK(cuGraphCreate(&cache.graph, 0));
  communicator.capture_into(cache.graph);
  if (std::string(argv[1]) == "graphs-first") cache.clear();
}
