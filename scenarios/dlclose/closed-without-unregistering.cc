// usage: closed-without-unregistering close|keep|unregister PLUGIN
#include <cuexit/driver.h>
#include <dlfcn.h>

#include <string>
#include <vector>

int main(int, char** argv) {
  std::string mode = argv[1];
  // As in cudart, registering keeps a pointer, and the code is loaded when a context first needs it.
  std::vector<const char*> registered{PTX};
  OK(cuInit(0));
  void* plugin = dlopen(argv[2], RTLD_NOW);
  registered.push_back(reinterpret_cast<const char* (*)()>(dlsym(plugin, "device_code"))());
  if (mode == "unregister") registered.pop_back();
  if (mode != "keep") dlclose(plugin);

  Handle module;
  primary_context();
  for (const char* code : registered) OK(cuModuleLoadData(&module, std::string(code).c_str()));
}
