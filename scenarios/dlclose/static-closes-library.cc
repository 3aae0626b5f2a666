// usage: static-closes-library close|keep PLUGIN
#include <dlfcn.h>

#include <string>

struct Loader {
  void* library;
  bool closes;
  Loader(const char* path, bool closes) : library(dlopen(path, RTLD_NOW)), closes(closes) {
    reinterpret_cast<void (*)()>(dlsym(library, "open_driver"))();
  }
  ~Loader() {
    if (closes) dlclose(library);
  }
};

int main(int, char** argv) { static Loader loader(argv[2], std::string(argv[1]) == "close"); }
