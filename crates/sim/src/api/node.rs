//! Building a graph node by node, and reading one back.

use cuexit_calls::{Call, Code};

use crate::abi::{FromWord, In, Out};
use crate::api::graph::{Node, NodeKind};
use crate::api::node_params::{from_generic, work_of};
use crate::driver::{Driver, Handle, Outcome, Stop, require};

pub fn add(
    kind: NodeKind,
) -> impl FnOnce(&mut Driver, Out<Handle>, Handle, In<Handle>, u64, u64) -> Outcome {
    move |driver, out, graph, after, count, params| {
        driver.graph(graph)?;
        require(!out.is_null(), Code::INVALID_VALUE)?;
        let after = after.list(count as usize)?;
        require(after.iter().all(|it| driver.nodes.get(it) == Some(&graph)), Code::INVALID_VALUE)?;
        let work = work_of(driver, kind, params)?;
        out.set(driver.add_node(graph, kind, work, after))
    }
}

/// `_v2` has the edges' data before the count. Any edge is taken as one that waits for the whole node.
pub fn add_generic(
    driver: &mut Driver,
    out: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    fourth: u64,
    fifth: u64,
    sixth: u64,
) -> Outcome {
    let (count, generic) =
        if driver.call == Call::cuGraphAddNode { (fourth, fifth) } else { (fifth, sixth) };
    let (kind, params) = from_generic(generic)?;
    add(kind)(driver, out, graph, after, count, params)
}

impl Driver {
    pub fn node(&mut self, handle: Handle) -> Result<&mut Node, Stop> {
        let nodes = &mut self.graph(*self.nodes.get(&handle).ok_or(Code::INVALID_VALUE)?)?.nodes;
        let index = nodes.binary_search_by_key(&handle, |node| node.handle);
        Ok(&mut nodes[index.map_err(|_| Code::INVALID_VALUE)?])
    }

    /// The `_v2` forms have the edges' data in front of their count.
    fn after_edge_data(&self, third: u64, fourth: u64) -> u64 {
        match self.call {
            Call::cuGraphAddDependencies_v2 | Call::cuGraphGetEdges_v2 => fourth,
            _ => third,
        }
    }
}

pub fn add_edges(
    driver: &mut Driver,
    graph: Handle,
    from: In<Handle>,
    to: In<Handle>,
    third: u64,
    fourth: u64,
) -> Outcome {
    for index in 0..driver.after_edge_data(third, fourth) as usize {
        let (from, to) = (from.at(index)?, to.at(index)?);
        let inside = [from, to].iter().all(|it| driver.nodes.get(it) == Some(&graph));
        require(
            inside && from != to && !driver.node(to)?.after.contains(&from),
            Code::INVALID_VALUE,
        )?;
        driver.node(to)?.after.push(from);
    }
    Ok(())
}

pub fn kind(driver: &mut Driver, node: Handle, out: Out<u32>) -> Outcome {
    out.set(driver.node(node)?.kind as u32)
}

/// With no room given, only the count is returned. Spare room is filled with nulls.
fn give_list(list: &[Handle], out: Out<Handle>, count: Out<u64>) -> Outcome {
    if out.is_null() {
        return count.set(list.len() as u64);
    }
    let room = count.as_input().get()? as usize;
    (0..room).try_for_each(|index| out.set_at(index, list.get(index).copied().unwrap_or(0)))?;
    count.set(room.min(list.len()) as u64)
}

pub fn list(driver: &mut Driver, graph: Handle, out: Out<Handle>, count: Out<u64>) -> Outcome {
    let roots_only = driver.call == Call::cuGraphGetRootNodes;
    let nodes = driver.graph(graph)?.nodes.iter().filter(|it| !roots_only || it.after.is_empty());
    give_list(&nodes.map(|node| node.handle).collect::<Vec<_>>(), out, count)
}

pub fn edges(
    driver: &mut Driver,
    graph: Handle,
    from: Out<Handle>,
    to: Out<Handle>,
    third: u64,
    fourth: u64,
) -> Outcome {
    let count = Out::from_word(driver.after_edge_data(third, fourth));
    let nodes = driver.graph(graph)?.nodes.iter();
    let (sources, targets): (Vec<_>, Vec<_>) =
        nodes.flat_map(|node| node.after.iter().map(|it| (*it, node.handle))).unzip();
    give_list(&sources, from, count)?;
    give_list(&targets, to, count)
}
