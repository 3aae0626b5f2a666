// Memory, pools and events that two processes share.
#include <sys/socket.h>
#include <sys/wait.h>

#include "corners.h"

static int peer;  // a socket to the other process

// Forks before CUDA starts, runs one function in each process, and passes on a failure of the child.
static void in_two_processes(void (*parent)(), void (*child)()) {
  int ends[2], status;
  timeval patience = {30, 0};
  OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  pid_t pid = fork();
  MUST(pid >= 0);
  peer = ends[pid == 0];
  close(ends[pid != 0]);
  OK(setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience));
  start();
  if (pid == 0) return child();
  parent();
  MUST(waitpid(pid, &status, 0) == pid && WIFEXITED(status));
  if (WEXITSTATUS(status)) quit(WEXITSTATUS(status), __FILE__, __LINE__, "the child", WEXITSTATUS(status));
}

template <class T>
static void tell(const T& value) {
  MUST(send(peer, &value, sizeof value, MSG_NOSIGNAL) == sizeof value);
}

template <class T>
static T hear() {
  T value;
  MUST(recv(peer, &value, sizeof value, MSG_WAITALL) == sizeof value);
  return value;
}

// Returns once the other process has got here too.
static void meet() {
  tell('.');
  hear<char>();
}

// Sends a file descriptor, or receives one if given none.
static int pass_descriptor(int fd = -1) {
  char byte = 0;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {};
  iovec data = {&byte, 1};
  msghdr message = {};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (fd >= 0) {
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    MUST(sendmsg(peer, &message, MSG_NOSIGNAL) == 1);
  } else {
    MUST(recvmsg(peer, &message, 0) == 1 && header->cmsg_type == SCM_RIGHTS);
    memcpy(&fd, CMSG_DATA(header), sizeof fd);
  }
  return fd;
}

static void export_memory() {
  NEED(attribute(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED));
  Ptr p = device_memory(5, 2 << 20);
  CUipcMemHandle handle;
  OK(cuIpcGetMemHandle(&handle, p));
  tell(handle);
  meet();
  OK(cuMemFree(p));
}

static void open_twice(bool close_once_more) {
  NEED(attribute(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED));
  auto handle = hear<CUipcMemHandle>();
  Ptr first, second;
  OK(cuIpcOpenMemHandle(&first, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  OK(cuIpcOpenMemHandle(&second, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  EXPECT(first == second);
  OK(cuIpcCloseMemHandle(first));
  EXPECT(all_are(fetch(second, a), 5));
  OK(cuIpcCloseMemHandle(second));
  if (close_once_more) printf("third close: %d\n", cuIpcCloseMemHandle(second));
  meet();
}

// A context counts its opens of one handle, and only the last close unmaps the memory.
CASE(ipc_memory_opened_twice) {
  in_two_processes([] { open_twice(false); }, export_memory);
}

// The second close has unmapped the memory, so the third names nothing. The driver refuses.
CASE(bug_ipc_memory_closed_three_times) {
  in_two_processes([] { open_twice(true); }, export_memory);
}

// Each process makes one event and opens the other's.
struct SharedEvents {
  CUevent mine, theirs;

  SharedEvents() {
    NEED(attribute(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED));
    CUipcEventHandle handle;
    mine = new_event(CU_EVENT_INTERPROCESS);
    OK(cuIpcGetEventHandle(&handle, mine));
    tell(handle);
    OK(cuIpcOpenEventHandle(&theirs, hear<CUipcEventHandle>()));
  }
  ~SharedEvents() {
    finish();
    meet();
    OK(cuEventDestroy(theirs));
    meet();
    OK(cuEventDestroy(mine));
  }
};

// Shared events order work as local ones do. The only path from stream a to stream b runs through the child.
CASE(ordered_through_other_process) {
  auto parent = [] {
    Ptr p = pool_memory();
    SharedEvents events;
    slow_fill(p, 5, a);
    OK(cuEventRecord(events.mine, a));
    meet();
    meet();
    OK(cuStreamWaitEvent(b, events.theirs, 0));
    EXPECT(all_are(fetch(p, b), 5));
    OK(cuMemFreeAsync(p, b));
  };
  auto child = [] {
    SharedEvents events;
    meet();
    OK(cuStreamWaitEvent(a, events.theirs, 0));
    OK(cuEventRecord(events.mine, a));
    meet();
  };
  in_two_processes(parent, child);
}

static const auto BY_DESCRIPTOR = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

static void export_pool() {
  NEED(attribute(CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES) & BY_DESCRIPTOR);
  CUmemPoolProps where = {};
  where.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  where.handleTypes = BY_DESCRIPTOR;
  where.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemoryPool pool;
  CUmemPoolPtrExportData shared;
  Ptr p;
  int fd;
  OK(cuMemPoolCreate(&pool, &where));
  OK(cuMemPoolExportToShareableHandle(&fd, pool, BY_DESCRIPTOR, 0));
  OK(cuMemAllocFromPoolAsync(&p, SIZE, pool, a));
  OK(cuMemsetD8Async(p, 5, SIZE, a));
  finish();
  OK(cuMemPoolExportPointer(&shared, p));
  pass_descriptor(fd);
  tell(shared);
  meet();
  EXPECT(all_are(fetch(p, a), 6));
  OK(cuMemFreeAsync(p, a));
  finish();
  OK(cuMemPoolDestroy(pool));
}

static void import_pool() {
  NEED(attribute(CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES) & BY_DESCRIPTOR);
  int fd = pass_descriptor();
  auto shared = hear<CUmemPoolPtrExportData>();
  CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemAccess_flags granted;
  CUmemoryPool pool;
  Ptr p;
  OK(cuMemPoolImportFromShareableHandle(&pool, (void*)(intptr_t)fd, BY_DESCRIPTOR, 0));
  OK(cuMemPoolGetAccess(&granted, pool, &access.location));
  if (granted != access.flags) OK(cuMemPoolSetAccess(pool, &access, 1));
  OK(cuMemPoolImportPointer(&p, pool, &shared));
  EXPECT(all_are(fetch(p, a), 5));
  OK(cuMemsetD8Async(p, 6, SIZE, a));
  OK(cuMemFreeAsync(p, a));
  finish();
  OK(cuMemPoolDestroy(pool));
  meet();
}

// Both processes free a shared pool allocation, the importer first. Until its own free the exporter may use it.
CASE(pool_shared_between_processes) { in_two_processes(import_pool, export_pool); }
