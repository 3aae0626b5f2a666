// usage: export-freed-while-open barrier|no-barrier
#include <cuexit/driver.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>

static int peer;

template <class T>
T receive() {
  T message;
  if (read(peer, &message, sizeof message) != sizeof message) _Exit(98);
  return message;
}

template <class T>
void send(T message) {
  if (write(peer, &message, sizeof message) != sizeof message) _Exit(98);
}

// The slower rank. It still has a write to make when the other one is done.
int importer() {
  IpcHandle handle = receive<IpcHandle>();
  Address buffer;
  primary_context();
  OK(cuIpcOpenMemHandle_v2(&buffer, handle, 1));
  send('o');
  receive<char>();
  OK(cuMemsetD8Async(buffer, 9, 4096, nullptr));
  OK(cuCtxSynchronize());
  OK(cuIpcCloseMemHandle(buffer));
  return 0;
}

int main(int, char** argv) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  bool is_importer = fork() == 0, barrier = std::string(argv[1]) == "barrier";
  peer = ends[is_importer];
  close(ends[!is_importer]);
  if (is_importer) return importer();

  IpcHandle handle;
  primary_context();
  Address buffer = new_memory();
  OK(cuIpcGetMemHandle(&handle, buffer));
  send(handle);
  receive<char>();
  auto let_importer_finish = [] { send('g'), wait(nullptr); };
  if (barrier) let_importer_finish();
  OK(cuMemFree_v2(buffer));

  char value = 1;
  Address result = new_memory();
  OK(cuMemcpyHtoD_v2(result, &value, 1));
  if (!barrier) let_importer_finish();
  OK(cuMemcpyDtoH_v2(&value, result, 1));
  printf("wrote 1, read %d\n", value);
  return value != 1;
}
