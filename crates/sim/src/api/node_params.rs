//! What a node does, from the parameters that it is given, and those parameters read back.

use cuexit_calls::{Call, Code};

use crate::abi::{FromWord, In, Out};
use crate::api::graph::{Node, NodeKind};
use crate::api::launch::{Config, kernel_work};
use crate::api::transfer::Transfer;
use crate::driver::{Driver, Handle, Outcome, Stop, require};
use crate::host_thread::HostCall;
use crate::queue::Work;

/// The start of `CUDA_KERNEL_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct KernelNode {
    function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    params: u64,
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct FillNode {
    target: u64,
    pitch: u64,
    value: u32,
    width: u32,
    count: u64,
    rows: u64,
}

/// `params` is the last argument of the call that adds this kind of node: a struct or a handle.
pub fn work_of(driver: &mut Driver, kind: NodeKind, params: u64) -> Result<Work, Stop> {
    Ok(match kind {
        NodeKind::Kernel => {
            let KernelNode { mut function, grid, block, shared_bytes, params: arguments } =
                In::from_word(params).get()?;
            // Later versions of the struct may give a library's kernel in place of a function.
            if function == 0 && driver.call != Call::cuGraphAddKernelNode {
                function = In::from_word(params).at(7)?;
            }
            let config = Config { grid, block, shared_bytes, stream: 0 };
            kernel_work(driver, driver.current()?, config, function, In::from_word(arguments))?
        }
        NodeKind::Copy => {
            let transfer = Transfer::volume(driver, In::from_word(params).get()?)?;
            transfer.check(driver)?;
            transfer.work(false)?
        }
        NodeKind::Fill => {
            let FillNode { target, pitch, value, width, count, rows } =
                In::from_word(params).get()?;
            driver.fill_work(target, value, width as usize, [count, rows, pitch])?
        }
        NodeKind::Host => {
            let [function, data] = In::from_word(params).get()?;
            require(function != 0, Code::INVALID_VALUE)?;
            Work::Host(HostCall { function, data, stream: None })
        }
        NodeKind::Graph => Work::ChildGraph(driver.embed_graph(params)?),
        NodeKind::WaitEvent => driver.event(params).map(|_| Work::WaitEvent(params))?,
        NodeKind::RecordEvent => driver.event(params).map(|_| Work::RecordEvent(params))?,
        _ => Work::Nothing,
    })
}

/// Turns a `CUgraphNodeParams` into what [`work_of`] takes.
pub fn from_generic(generic: u64) -> Result<(NodeKind, u64), Stop> {
    const CLONED: u32 = 0;
    let number: u32 = In::from_word(generic).get()?;
    let own = generic + 16;
    let handle: Handle = In::from_word(own).get()?;
    Ok(match number {
        0 => (NodeKind::Kernel, own),
        // Flags and a context come before the copy.
        1 => (NodeKind::Copy, own + 16),
        2 => (NodeKind::Fill, own),
        3 => (NodeKind::Host, own),
        4 if In::<u32>::from_word(own).at(2)? == CLONED => (NodeKind::Graph, handle),
        4 => return Err(Stop::NotModelled("for a child graph that is moved".into())),
        5 => (NodeKind::Empty, 0),
        6 => (NodeKind::WaitEvent, handle),
        7 => (NodeKind::RecordEvent, handle),
        8..=18 => return Err(Stop::NotModelled(format!("for a node of type {number}"))),
        _ => return Err(Code::INVALID_VALUE.into()),
    })
}

fn of_kind(node: &mut Node, kind: NodeKind) -> Result<&mut Work, Stop> {
    require(node.kind == kind, Code::INVALID_VALUE).map(|()| &mut node.work)
}

pub fn get(kind: NodeKind) -> impl FnOnce(&mut Driver, Handle, Out<u64>) -> Outcome {
    move |driver, node, out| match *of_kind(driver.node(node)?, kind)? {
        Work::Host(HostCall { function, data, .. }) => out.cast().set([function, data]),
        Work::ChildGraph(handle) | Work::RecordEvent(handle) | Work::WaitEvent(handle) => {
            out.set(handle)
        }
        _ => Err(Stop::NotModelled(String::new())),
    }
}

pub fn set(kind: NodeKind) -> impl FnOnce(&mut Driver, Handle, u64) -> Outcome {
    move |driver, node, params| {
        let work = work_of(driver, kind, params)?;
        *of_kind(driver.node(node)?, kind)? = work;
        Ok(())
    }
}

pub fn set_in_executable(
    kind: NodeKind,
) -> impl FnOnce(&mut Driver, Handle, Handle, u64) -> Outcome {
    move |driver, executable, handle, params| {
        let work = work_of(driver, kind, params)?;
        // It is named by the node that it was made from, which must still exist.
        driver.node(handle)?;
        let node =
            driver.executable(executable)?.nodes.iter_mut().find(|node| node.handle == handle);
        *of_kind(node.ok_or(Code::INVALID_VALUE)?, kind)? = work;
        Ok(())
    }
}
