// usage: worker-never-joined detach|join
#include <cuexit/driver.h>

#include <future>
#include <string>
#include <thread>
#include <utility>

// Stands for cuDNN, whose exit handler frees what its handles point into.
struct Library {
  int* handle_count = new int(0);
  ~Library() { delete std::exchange(handle_count, nullptr); }
};

Library& library() {
  static Library instance;
  return instance;
}

int main(int, char** argv) {
  Handle context = primary_context();
  std::promise<void> result;
  auto ready = result.get_future();
  std::thread worker([context, result = std::move(result)]() mutable {
    OK(cuCtxSetCurrent(context));
    Handle stream = new_stream();
    int* volatile& count = library().handle_count;
    ++*count;
    result.set_value();
    cuStreamDestroy_v2(stream);
    --*count;
  });
  ready.wait();
  std::string(argv[1]) == "join" ? worker.join() : worker.detach();
}
