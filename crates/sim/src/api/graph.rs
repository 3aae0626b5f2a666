//! Whole graphs: making, instantiating, launching and destroying them.

use cuexit_calls::Code;
use rustc_hash::FxHashSet;

use crate::abi::Out;
use crate::api::event::Record;
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, Table, require};
use crate::queue::{Point, Work};

/// `CUgraphNodeType`.
#[derive(Clone, Copy, PartialEq)]
pub enum NodeKind {
    Kernel = 0,
    Copy = 1,
    Fill = 2,
    Host = 3,
    Graph = 4,
    Empty = 5,
    WaitEvent = 6,
    RecordEvent = 7,
    Allocate = 10,
    Free = 11,
    MemoryOperation = 12,
}

impl NodeKind {
    pub fn of(work: &Work) -> NodeKind {
        match work {
            Work::Kernel | Work::Store { .. } => NodeKind::Kernel,
            Work::Copy { .. } => NodeKind::Copy,
            Work::Fill { .. } => NodeKind::Fill,
            Work::Host(_) => NodeKind::Host,
            Work::ChildGraph(_) => NodeKind::Graph,
            Work::WaitEvent(_) => NodeKind::WaitEvent,
            Work::RecordEvent(_) => NodeKind::RecordEvent,
            Work::Allocate { .. } => NodeKind::Allocate,
            Work::Free { .. } => NodeKind::Free,
            Work::Upload { .. } | Work::WaitForValue(_) => NodeKind::MemoryOperation,
            Work::Several(rows) => rows.first().map_or(NodeKind::Empty, NodeKind::of),
            Work::Nothing | Work::ReleaseUserObject(_) => NodeKind::Empty,
        }
    }
}

#[derive(Clone)]
pub struct Node {
    pub handle: Handle,
    pub kind: NodeKind,
    pub work: Work,
    pub after: Vec<Handle>,
}

impl Node {
    /// What a launch queues for this node of an executable graph.
    fn steps(&self) -> &[Work] {
        match &self.work {
            Work::Several(steps) if self.kind == NodeKind::Graph => steps,
            work => std::slice::from_ref(work),
        }
    }
}

#[derive(Clone, Default)]
pub struct Graph {
    /// Oldest first. An executable graph has them in the order in which they run.
    pub nodes: Vec<Node>,
    /// One entry for each reference held.
    pub user_objects: Vec<Handle>,
    /// It belongs to a child graph node, and goes with that.
    is_embedded: bool,
    /// Set for an executable graph.
    instantiated_in: Option<Owner>,
    /// Its next launch waits for this, on whichever stream.
    last_launch: Option<Point>,
}

impl Graph {
    /// The nodes that nothing follows.
    pub fn leaves(&self) -> impl Iterator<Item = Handle> {
        let followed: FxHashSet<_> = self.nodes.iter().flat_map(|node| &node.after).collect();
        self.nodes.iter().map(|node| node.handle).filter(move |node| !followed.contains(node))
    }

    /// An order that the edges allow. It takes the newest node first, so that a missing edge shows.
    fn sorted(&self) -> Result<Vec<Node>, Stop> {
        let by_handle: Table<_> = self.nodes.iter().map(|node| (node.handle, node)).collect();
        let (mut entered, mut placed, mut order) =
            (FxHashSet::default(), FxHashSet::default(), Vec::new());
        let mut stack: Vec<_> = self.nodes.iter().collect();
        while let Some(&node) = stack.last() {
            let mut missing = node.after.iter().filter(|it| !placed.contains(*it)).peekable();
            if missing.peek().is_none() {
                stack.pop();
                order.extend(placed.insert(node.handle).then(|| node.clone()));
            } else {
                // Coming back to a node before what it follows is placed means a cycle.
                require(entered.insert(node.handle), Code::INVALID_VALUE)?;
                stack.extend(missing.map(|it| by_handle[it]));
            }
        }
        Ok(order)
    }

    /// The memory that it allocates when it runs: each address, with its size and device.
    pub fn allocations(&self) -> impl Iterator<Item = (u64, (u64, usize))> {
        self.nodes.iter().filter_map(|node| match node.work {
            Work::Allocate { address, len, device } => Some((address, (len, device))),
            _ => None,
        })
    }

    fn children(&self) -> impl Iterator<Item = Handle> {
        self.nodes.iter().filter_map(|node| match node.work {
            Work::ChildGraph(child) => Some(child),
            _ => None,
        })
    }
}

impl Driver {
    pub fn graph(&mut self, handle: Handle) -> Result<&mut Graph, Stop> {
        let graph = self.graphs.get_mut(&handle).filter(|it| it.instantiated_in.is_none());
        Ok(graph.ok_or(Code::INVALID_VALUE)?)
    }

    pub fn executable(&mut self, handle: Handle) -> Result<&mut Graph, Stop> {
        Ok(self
            .graphs
            .get_mut(&handle)
            .filter(|it| it.instantiated_in.is_some())
            .ok_or(Code::INVALID_VALUE)?)
    }

    pub fn add_node(
        &mut self,
        graph: Handle,
        kind: NodeKind,
        work: Work,
        after: Vec<Handle>,
    ) -> Handle {
        let handle = self.new_handle();
        self.graphs
            .entry(graph)
            .and_modify(|graph| graph.nodes.push(Node { handle, kind, work, after }));
        self.nodes.insert(handle, graph);
        handle
    }

    pub fn drop_graph(&mut self, handle: Handle) {
        let graph = self.graphs.remove(&handle).unwrap_or_default();
        if graph.instantiated_in.is_none() {
            graph.nodes.iter().for_each(|node| _ = self.nodes.remove(&node.handle));
        }
        graph.children().for_each(|child| self.drop_graph(child));
        for (address, _) in graph.allocations() {
            self.forget_unlaunched(address);
        }
        for object in graph.user_objects {
            let _ = self.release_user_object(object, 1);
        }
    }

    /// Once no graph is left that would allocate this memory, no capture can name it.
    fn forget_unlaunched(&mut self, address: u64) {
        let is_allocated_by = |graph: &Graph| graph.allocations().any(|(own, _)| own == address);
        if self.unlaunched_memory.contains_key(&address)
            && !self.graphs.values().any(is_allocated_by)
        {
            self.unlaunched_memory.remove(&address);
            self.memory.allocations.remove(&address);
        }
    }

    fn executable_from(&mut self, graph: Handle) -> Result<Graph, Stop> {
        let owner = self.current()?;
        self.check_not_capturing()?;
        require(!self.captures.contains_key(&graph), Code::ILLEGAL_STATE)?;
        let graph = self.graph(graph)?;
        let (mut nodes, mut user_objects) = (graph.sorted()?, graph.user_objects.clone());
        for node in &mut nodes {
            // Later changes to a child must not reach the executable graph.
            if let Work::ChildGraph(child) = node.work {
                let mut steps = Vec::new();
                self.flatten(child, &mut steps, &mut user_objects)?;
                node.work = Work::Several(steps.into());
            }
        }
        self.retain_user_objects(&user_objects);
        Ok(Graph { nodes, user_objects, instantiated_in: Some(owner), ..Graph::default() })
    }

    /// Appends the work of a graph and its children in order, and the references that they hold.
    fn flatten(
        &self,
        graph: Handle,
        steps: &mut Vec<Work>,
        user_objects: &mut Vec<Handle>,
    ) -> Outcome {
        let graph = &self.graphs[&graph];
        user_objects.extend(&graph.user_objects);
        for node in graph.sorted()? {
            match node.work {
                Work::ChildGraph(child) => self.flatten(child, steps, user_objects)?,
                work => steps.push(work),
            }
        }
        Ok(())
    }

    fn clone_graph(&mut self, original: Handle, is_embedded: bool) -> Result<Handle, Stop> {
        let original = self.graph(original)?;
        let (nodes, user_objects) = (original.sorted()?, original.user_objects.clone());
        let (graph, mut twins) = (self.new_handle(), Table::default());
        self.retain_user_objects(&user_objects);
        self.graphs.insert(graph, Graph { user_objects, is_embedded, ..Graph::default() });
        for node in nodes {
            let after = node.after.iter().map(|earlier| twins[earlier]).collect();
            let work = match node.work {
                Work::ChildGraph(child) => Work::ChildGraph(self.clone_graph(child, true)?),
                work => work,
            };
            twins.insert(node.handle, self.add_node(graph, node.kind, work, after));
        }
        Ok(graph)
    }

    /// The clone that a child graph node owns. It may not allocate or free.
    pub fn embed_graph(&mut self, original: Handle) -> Result<Handle, Stop> {
        let is_about_memory =
            |node: &Node| matches!(node.kind, NodeKind::Allocate | NodeKind::Free);
        require(!self.graph(original)?.nodes.iter().any(is_about_memory), Code::INVALID_VALUE)?;
        self.clone_graph(original, true)
    }

    /// The driver does not say what a launch does with an event that it cannot use.
    fn check_event_step(&self, step: &Work, owner: Owner) -> Outcome {
        let usable = match *step {
            Work::RecordEvent(handle) => self.event(handle).is_ok_and(|event| event.owner == owner),
            Work::WaitEvent(handle) => self
                .event(handle)
                .is_ok_and(|event| !matches!(event.record, Record::Captured { .. })),
            _ => true,
        };
        let detail = "with an event that is destroyed, captured or of another context";
        if usable { Ok(()) } else { Err(Stop::NotModelled(detail.into())) }
    }
}

pub fn create(driver: &mut Driver, out: Out<Handle>, flags: u32) -> Outcome {
    require(flags == 0, Code::INVALID_VALUE)?;
    let handle = driver.new_handle();
    out.set(handle)?;
    driver.graphs.insert(handle, Graph::default());
    Ok(())
}

pub fn clone(driver: &mut Driver, out: Out<Handle>, original: Handle) -> Outcome {
    require(!out.is_null(), Code::INVALID_VALUE)?;
    out.set(driver.clone_graph(original, false)?)
}

pub fn destroy(driver: &mut Driver, handle: Handle) -> Outcome {
    require(!driver.graph(handle)?.is_embedded, Code::INVALID_VALUE)?;
    require(!driver.captures.contains_key(&handle), Code::ILLEGAL_STATE)?;
    driver.drop_graph(handle);
    Ok(())
}

pub fn instantiate(driver: &mut Driver, out: Out<Handle>, graph: Handle, flags: u64) -> Outcome {
    const AUTO_FREE_AND_DEVICE_LAUNCH: u64 = 1 | 4;
    require(flags < 16, Code::INVALID_VALUE)?;
    require(!flags & AUTO_FREE_AND_DEVICE_LAUNCH != 0, Code::INVALID_VALUE)?;
    let handle = driver.new_handle();
    out.set(handle)?;
    let executable = driver.executable_from(graph)?;
    driver.graphs.insert(handle, executable);
    Ok(())
}

/// The parameters start with the flags, and end with the node that was wrong and a result.
pub fn instantiate_with(
    driver: &mut Driver,
    out: Out<Handle>,
    graph: Handle,
    params: Out<u64>,
) -> Outcome {
    let outcome = instantiate(driver, out, graph, params.as_input().get()?);
    params.set_at(2, 0)?;
    params.cast::<u32>().set_at(6, outcome.is_err().into())?;
    outcome
}

/// The first word of `info` is the result.
pub fn update(driver: &mut Driver, handle: Handle, graph: Handle, info: Out<[u64; 3]>) -> Outcome {
    const TOPOLOGY_CHANGED: u64 = 2;
    let shape =
        |nodes: &[Node]| nodes.iter().map(|it| (it.kind, it.after.len())).collect::<Vec<_>>();
    let same = shape(&driver.graph(graph)?.sorted()?) == shape(&driver.executable(handle)?.nodes);
    info.set([if same { 0 } else { TOPOLOGY_CHANGED }, 0, 0])?;
    require(same, Code::GRAPH_EXEC_UPDATE_FAILURE)?;
    let last_launch = driver.executable(handle)?.last_launch;
    let executable = Graph { last_launch, ..driver.executable_from(graph)? };
    driver.drop_graph(handle);
    driver.graphs.insert(handle, executable);
    Ok(())
}

pub fn destroy_executable(driver: &mut Driver, handle: Handle) -> Outcome {
    driver.executable(handle)?;
    driver.drop_graph(handle);
    Ok(())
}

pub fn upload(driver: &mut Driver, handle: Handle, stream: Handle) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    driver.executable(handle)?;
    driver.submit(stream, Work::Nothing)
}

pub fn launch(driver: &mut Driver, handle: Handle, stream: Handle) -> Outcome {
    let (stream, owner) = driver.stream(stream)?;
    let capture = driver.capture_of(stream)?;
    driver.refuse_captures(|it| Some(it.id) == capture)?;
    let Graph { nodes, user_objects, instantiated_in, last_launch, .. } =
        driver.executable(handle)?.clone();
    require(instantiated_in.is_some_and(|owner| driver.is_alive(owner)), Code::INVALID_VALUE)?;
    let steps: Vec<Work> = nodes.iter().flat_map(Node::steps).cloned().collect();
    steps.iter().try_for_each(|step| driver.check_event_step(step, owner))?;
    driver.retain_user_objects(&user_objects);
    if last_launch.is_some_and(|it| it.stream != stream && !driver.has_reached(it)) {
        driver.enqueue(stream, Work::Nothing, last_launch);
    }
    for work in steps.into_iter().chain(user_objects.into_iter().map(Work::ReleaseUserObject)) {
        // Later calls may name this memory before the launch has run.
        if let Work::Allocate { address, len, device } = work {
            driver.unlaunched_memory.remove(&address);
            driver.add_graph_memory(address, len, device);
        }
        match work {
            Work::RecordEvent(event) => driver.record_event(event, stream)?,
            Work::WaitEvent(event) => driver.wait_for_event(stream, event)?,
            work => driver.enqueue(stream, work, None),
        }
    }
    let end = driver.end_of(stream);
    driver.graphs.entry(handle).and_modify(|graph| graph.last_launch = Some(end));
    Ok(())
}
