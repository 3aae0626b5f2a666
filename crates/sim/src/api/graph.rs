//! Whole graphs: making, instantiating, launching and destroying them.

use cuexit_calls::Code;
use rustc_hash::FxHashSet;

use crate::abi::Out;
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
    work: Vec<Work>,
    pub after: Vec<Handle>,
}

#[derive(Clone, Default)]
pub struct Graph {
    /// Oldest first. An executable graph has them in the order in which they run.
    pub nodes: Vec<Node>,
    /// One entry for each reference held.
    pub user_objects: Vec<Handle>,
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
        self.nodes.iter().flat_map(|node| &node.work).filter_map(|work| match *work {
            Work::Allocate { address, len, device } => Some((address, (len, device))),
            _ => None,
        })
    }

    pub fn work(&self) -> Result<Vec<Work>, Stop> {
        Ok(self.sorted()?.into_iter().flat_map(|node| node.work).collect())
    }
}

impl Driver {
    pub fn graph(&mut self, handle: Handle) -> Result<&mut Graph, Stop> {
        let graph = self.graphs.get_mut(&handle).filter(|it| it.instantiated_in.is_none());
        Ok(graph.ok_or(Code::INVALID_VALUE)?)
    }

    fn executable(&self, handle: Handle) -> Result<&Graph, Stop> {
        Ok(self
            .graphs
            .get(&handle)
            .filter(|it| it.instantiated_in.is_some())
            .ok_or(Code::INVALID_VALUE)?)
    }

    pub fn add_node(
        &mut self,
        graph: Handle,
        kind: NodeKind,
        work: Vec<Work>,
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
        let (nodes, user_objects) = (graph.sorted()?, graph.user_objects.clone());
        self.retain_user_objects(&user_objects);
        Ok(Graph { nodes, user_objects, instantiated_in: Some(owner), last_launch: None })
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
    let original = driver.graph(original)?.clone();
    let nodes = original.sorted()?;
    create(driver, out, 0)?;
    let (graph, mut twins) = (out.as_input().get()?, Table::default());
    for node in nodes {
        let after = node.after.iter().map(|it| twins[it]).collect();
        twins.insert(node.handle, driver.add_node(graph, node.kind, node.work, after));
    }
    driver.retain_user_objects(&original.user_objects);
    driver.graph(graph).map(|graph| graph.user_objects = original.user_objects)
}

pub fn destroy(driver: &mut Driver, handle: Handle) -> Outcome {
    driver.graph(handle)?;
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
    let (stream, _) = driver.stream(stream)?;
    let capture = driver.capture_of(stream)?;
    driver.refuse_captures(|it| Some(it.id) == capture)?;
    let Graph { nodes, user_objects, instantiated_in, last_launch } =
        driver.executable(handle)?.clone();
    require(instantiated_in.is_some_and(|owner| driver.is_alive(owner)), Code::INVALID_VALUE)?;
    driver.retain_user_objects(&user_objects);
    if last_launch.is_some_and(|it| it.stream != stream && !driver.has_reached(it)) {
        driver.enqueue(stream, Work::Nothing, last_launch);
    }
    let work = nodes.into_iter().flat_map(|node| node.work);
    for work in work.chain(user_objects.into_iter().map(Work::ReleaseUserObject)) {
        // Later calls may name this memory before the launch has run.
        if let Work::Allocate { address, len, device } = work {
            driver.unlaunched_memory.remove(&address);
            driver.add_graph_memory(address, len, device);
        }
        driver.enqueue(stream, work, None);
    }
    let end = driver.end_of(stream);
    driver.graphs.entry(handle).and_modify(|graph| graph.last_launch = Some(end));
    Ok(())
}
