// Graphs: their events, edits, memory, branches and capture modes.
#include "corners.h"

// Captures what `work` queues on stream a.
template <class Work>
static CUgraph capture(Work work) {
  CUgraph graph;
  OK(cuStreamBeginCapture(a, CU_STREAM_CAPTURE_MODE_GLOBAL));
  work();
  OK(cuStreamEndCapture(a, &graph));
  return graph;
}

static CUgraphExec instantiate(CUgraph graph, unsigned long long flags = 0) {
  CUgraphExec exec;
  OK(cuGraphInstantiateWithFlags(&exec, graph, flags));
  return exec;
}

static CUgraph new_graph() {
  CUgraph graph;
  OK(cuGraphCreate(&graph, 0));
  return graph;
}

// With the external flags a captured record and wait become nodes, which use the real event at each launch.
CASE(external_event_joins_two_graphs) {
  start();
  Ptr p = pool_memory();
  CUevent e = new_event();
  CUgraphExec writer = instantiate(capture([&] {
    slow_fill(p, 5, a);
    OK(cuEventRecordWithFlags(e, a, CU_EVENT_RECORD_EXTERNAL));
  }));
  CUgraphExec reader = instantiate(capture([&] {
    OK(cuStreamWaitEvent(a, e, CU_EVENT_WAIT_EXTERNAL));
    OK(cuMemcpyDtoHAsync(host, p, SIZE, a));
  }));
  OK(cuGraphLaunch(writer, a));
  OK(cuGraphLaunch(reader, b));
  OK(cuMemFreeAsync(p, b));
  finish();
  EXPECT(all_are(host, 5));
}

// Copies `from` to `to`, and fills `from` some time later.
static CUgraph copy_then_fill(Ptr to, Ptr from) {
  return capture([&] {
    OK(cuMemcpyDtoDAsync(to, from, SIZE, a));
    slow_fill(from, 5, a);
  });
}

// A launch of an executable graph comes after its earlier launches, whichever streams those were on.
CASE(one_exec_on_two_streams) {
  start();
  Ptr from = pool_memory(), to = pool_memory();
  CUgraphExec exec = instantiate(copy_then_fill(to, from));
  OK(cuGraphLaunch(exec, a));
  OK(cuGraphLaunch(exec, b));
  OK(cuMemFreeAsync(from, b));
  EXPECT(all_are(fetch(to, b), 5));
  finish();
}

// Two instantiations of one graph are free to run at the same time.
CASE(bug_two_execs_on_two_streams) {
  start();
  Ptr from = device_memory(), to = device_memory();
  CUgraph graph = copy_then_fill(to, from);
  CUgraphExec first = instantiate(graph), second = instantiate(graph);
  OK(cuGraphLaunch(first, a));
  OK(cuGraphLaunch(second, b));
  finish();
}

// Once an executable graph's record node has a new event, launches record that one and need the old one no more.
CASE(event_node_replaced) {
  start();
  Ptr p = device_memory();
  CUevent old = new_event(), e = new_event();
  CUgraph graph = new_graph();
  CUgraphNode node;
  OK(cuGraphAddEventRecordNode(&node, graph, nullptr, 0, old));
  CUgraphExec exec = instantiate(graph);
  OK(cuGraphExecEventRecordNodeSetEvent(exec, node, e));
  OK(cuGraphDestroy(graph));
  OK(cuEventDestroy(old));
  slow_fill(p, 5, a);
  OK(cuGraphLaunch(exec, a));
  OK(cuStreamWaitEvent(b, e, 0));
  EXPECT(all_are(fetch(p, b), 5));
  finish();
}

// A child node holds a clone, so its record node still fires after the original graph is destroyed.
CASE(event_node_in_child_graph) {
  start();
  Ptr p = pool_memory();
  CUevent e = new_event();
  CUgraphNode record, nested;
  CUgraph child = new_graph(), parent = capture([&] { slow_fill(p, 5, a); });
  CUgraphNode before[2];
  size_t count = 2;
  OK(cuGraphGetNodes(parent, before, &count));
  OK(cuGraphAddEventRecordNode(&record, child, nullptr, 0, e));
  OK(cuGraphAddChildGraphNode(&nested, parent, before, count, child));
  OK(cuGraphDestroy(child));
  OK(cuGraphLaunch(instantiate(parent), a));
  OK(cuStreamWaitEvent(b, e, 0));
  EXPECT(all_are(fetch(p, b), 5));
  OK(cuMemFreeAsync(p, b));
  finish();
}

// Disables the first of two kernel nodes and frees its memory, then launches the graph.
static void free_under_disabled_node(bool enable_again) {
  start();
  Ptr gone = pool_memory(), kept = pool_memory();
  CUgraph graph = capture([&] {
    put(gone, 5, a);
    put(kept, 6, a);
  });
  CUgraphNode root;
  size_t count = 1;
  OK(cuGraphGetRootNodes(graph, &root, &count));
  CUgraphExec exec = instantiate(graph);
  OK(cuGraphNodeSetEnabled(exec, root, 0));
  OK(cuMemFreeAsync(gone, a));
  finish();
  if (enable_again) OK(cuGraphNodeSetEnabled(exec, root, 1));
  OK(cuGraphLaunch(exec, a));
  EXPECT(fetch(kept, a)[0] == 6);
}

// A disabled node acts as an empty one, so the memory that it names may be gone.
CASE(disabled_node_names_freed_memory) { free_under_disabled_node(false); }

// A node keeps its arguments while it is disabled, so it writes to freed memory once it is enabled.
CASE(bug_enabled_node_names_freed_memory) { free_under_disabled_node(true); }

// An update replaces the parameters of later launches only: the queued launch uses the old buffer, the next the new.
CASE(exec_update_changes_buffer) {
  start();
  Ptr old = pool_memory(), fresh = pool_memory();
  auto writes = [](Ptr p) {
    return capture([&] {
      delay(a);
      put(p, 5, a);
    });
  };
  CUgraph first = writes(old), second = writes(fresh);
  CUgraphExec exec = instantiate(first);
  CUgraphExecUpdateResultInfo info;
  OK(cuGraphLaunch(exec, a));
  OK(cuGraphExecUpdate(exec, second, &info));
  OK(cuGraphDestroy(first));
  OK(cuGraphDestroy(second));
  EXPECT(all_are(fetch(fresh, b), 0));
  EXPECT(fetch(old, a)[0] == 5);
  OK(cuMemFreeAsync(old, a));
  OK(cuGraphLaunch(exec, a));
  EXPECT(fetch(fresh, a)[0] == 5);
}

// With auto-free, each launch frees and allocates the same address. The last allocation outlives its graph.
CASE(graph_memory_outlives_graph) {
  start();
  NEED(attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED));
  Ptr p;
  CUgraph graph = capture([&] {
    OK(cuMemAllocAsync(&p, SIZE, a));
    OK(cuMemsetD8Async(p, 5, SIZE, a));
  });
  CUgraphExec exec = instantiate(graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
  OK(cuGraphLaunch(exec, a));
  OK(cuMemsetD8Async(p, 6, SIZE, a));
  OK(cuGraphLaunch(exec, a));
  OK(cuStreamSynchronize(a));
  OK(cuGraphExecDestroy(exec));
  OK(cuGraphDestroy(graph));
  EXPECT(all_are(fetch(p, b), 5));
  OK(cuMemFreeAsync(p, b));
  finish();
}

// Only one body of a conditional node runs, so the other cannot race with a stream that writes the same bytes.
CASE(branch_not_taken) {
  start();
  Ptr target[2] = {device_memory(), device_memory()};
  CUgraph graph = new_graph();
  CUgraphNode node;
  CUgraphNodeParams params = {};
  params.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  params.conditional.type = CU_GRAPH_COND_TYPE_IF;
  params.conditional.size = 2;
  params.conditional.ctx = primary;
  OK(cuGraphConditionalHandleCreate(&params.conditional.handle, graph, primary, 0, CU_GRAPH_COND_ASSIGN_DEFAULT));
  OK(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &params));
  for (int i = 0; i < 2; i++) {
    CUgraph body = params.conditional.phGraph_out[i];
    OK(cuStreamBeginCaptureToGraph(a, body, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD8Async(target[i], 5, SIZE, a));
    OK(cuStreamEndCapture(a, &body));
  }
  CUgraphExec exec = instantiate(graph);
  OK(cuMemsetD8Async(target[0], 6, SIZE, b));
  OK(cuGraphLaunch(exec, a));
  finish();
  EXPECT(all_are(fetch(target[0], a), 6));
  EXPECT(all_are(fetch(target[1], a), 5));
}

// A child graph that is moved into its parent may allocate and free. A host node that depends on it runs after
// all of it, so the node's signal lets the host reuse the child's output.
CASE(moved_child_then_host_node) {
  start();
  NEED(attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED));
  static std::atomic<bool> called;
  Ptr out = device_memory();
  CUgraphNodeParams params = {};
  params.type = CU_GRAPH_NODE_TYPE_GRAPH;
  params.graph.ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
  params.graph.graph = capture([&] {
    Ptr scratch;
    OK(cuMemAllocAsync(&scratch, SIZE, a));
    slow_fill(scratch, 5, a);
    OK(cuMemcpyDtoDAsync(out, scratch, SIZE, a));
    OK(cuMemFreeAsync(scratch, a));
  });
  CUgraph parent = new_graph();
  CUgraphNode child, last;
  CUDA_HOST_NODE_PARAMS tell = {[](void*) { called = true; }, nullptr};
  OK(cuGraphAddNode(&child, parent, nullptr, nullptr, 0, &params));
  OK(cuGraphAddHostNode(&last, parent, &child, 1, &tell));
  CUgraphExec exec = instantiate(parent);
  OK(cuGraphLaunch(exec, a));
  MUST(soon([] { return called.load(); }));
  EXPECT(all_are(fetch(out, b), 5));
  finish();
  OK(cuGraphExecDestroy(exec));
  OK(cuGraphDestroy(parent));
}

// A launch holds its graph's user objects until it ends, so the destructor's signal says that the work is done.
CASE(user_object_signals_host) {
  start();
  static std::atomic<bool> released;
  Ptr p = pool_memory();
  CUgraph graph = capture([&] { slow_fill(p, 5, a); });
  CUuserObject object;
  CUhostFn destructor = [](void* flag) { *(std::atomic<bool>*)flag = true; };
  OK(cuUserObjectCreate(&object, &released, destructor, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
  CUgraphExec exec = instantiate(graph);
  OK(cuGraphDestroy(graph));
  OK(cuGraphLaunch(exec, a));
  OK(cuGraphExecDestroy(exec));
  bool signalled = soon([] { return released.load(); }, 60);  // nothing says how soon the destructor runs
  premise(signalled);
  if (!signalled) finish();
  EXPECT(all_are(fetch(p, b), 5));
  OK(cuMemFreeAsync(p, b));
  finish();
}

// A thread in relaxed mode may allocate and wait during a capture. Captured work does not run yet, so it cannot race.
CASE(relaxed_thread_during_capture) {
  start();
  Ptr p = device_memory(), extra;
  CUgraph graph = capture([&] {
    OK(cuMemsetD8Async(p, 5, SIZE, a));
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(cuMemAlloc(&extra, SIZE));
    OK(cuMemsetD8Async(p, 6, SIZE, b));
    EXPECT(all_are(fetch(p, b), 6));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(cuMemcpyDtoDAsync(extra, p, SIZE, a));
  });
  OK(cuGraphLaunch(instantiate(graph), a));
  EXPECT(all_are(fetch(extra, a), 5));
  OK(cuMemFree(extra));
}
