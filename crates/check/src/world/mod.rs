//! What the events say about a process: its threads, its resources, and the order of its work.

#![allow(clippy::vec_box, reason = "calls are large, and move between lists")]

mod call;
mod effects;
pub mod order;
pub mod resources;

use cuexit_calls::{Call, Code, Event, Phase, StackId, ThreadId};
use rustc_hash::FxHashMap;

use crate::stacks::Stacks;
pub use call::{Made, Use};
use order::Order;
use resources::Resources;

/// Libraries that order GPU work through memory, where no call shows it.
const HIDDEN_ORDER_LIBRARIES: [&str; 4] = ["libnccl", "libnvshmem", "libmpi", "libuct"];

/// A call, or another moment in a thread's life.
#[derive(Clone, Copy, PartialEq, Default, Debug)]
pub struct Site {
    pub call: Option<Call>,
    pub thread: ThreadId,
    pub phase: Phase,
    pub stack: StackId,
}

impl Site {
    pub fn name(&self) -> &'static str {
        self.call.map_or("a call", Call::name)
    }
}

#[derive(Clone, Copy)]
pub struct Failure {
    pub site: Site,
    pub code: Code,
}

pub struct Fault {
    pub site: Site,
    pub code: Code,
    pub last_launch: Option<Site>,
    pub seen_outside_cleanup: bool,
}

#[derive(Default)]
pub struct Thread {
    /// Innermost last. A runtime-API call has driver calls inside it.
    open_calls: Vec<Box<Made>>,
    pub first_late_call: Option<Site>,
    pub joined_in_time: bool,
}

#[derive(Default)]
pub struct World {
    pub stacks: Stacks,
    pub resources: Resources,
    pub order: Order,
    pub threads: FxHashMap<ThreadId, Thread>,
    pub phase: Phase,
    pub exiting_thread: ThreadId,
    pub exit_status: Option<u8>,
    pub signal: Option<(i32, Site)>,
    pub cuda_parent: Option<u32>,
    pub first_fault: Option<Fault>,
    /// The last failure of a call that was not a query.
    pub last_failure: Option<Failure>,
    pub failed_release: Option<Failure>,
    pub last_capture: Option<Site>,
    initialized: bool,
    last_launch: Option<Site>,
    pthreads: FxHashMap<u64, ThreadId>,
    /// Finished calls, kept for their allocations.
    spare_calls: Vec<Box<Made>>,
}

impl World {
    /// Takes in every event but a call.
    pub fn observe(&mut self, event: &Event<'_>) {
        match *event {
            Event::Start { cuda_parent } => self.cuda_parent = cuda_parent,
            Event::Thread { thread, pthread } => {
                // A `pthread_t` is used again only when its last thread is gone.
                if let Some(gone) = self.pthreads.insert(pthread, thread)
                    && self.threads.get(&gone).is_some_and(|it| it.first_late_call.is_none())
                {
                    self.threads.remove(&gone);
                    self.order.thread_ended(gone);
                }
            }
            Event::Joined { pthread } if self.phase < Phase::DriverShutdown => {
                if let Some(thread) =
                    self.pthreads.get(&pthread).and_then(|id| self.threads.get_mut(id))
                {
                    thread.joined_in_time = true;
                }
            }
            Event::Phase { thread, phase } if phase > self.phase => {
                (self.phase, self.exiting_thread) = (phase, thread)
            }
            Event::ExitStatus(status) => self.exit_status = Some(status),
            Event::Signal { thread, number, stack } => {
                self.signal = Some((number, Site { call: None, thread, phase: self.phase, stack }));
            }
            Event::Callback { token } => self.order.callback_began(token),
            Event::SetAside { kind, value } => self.resources.set_aside(kind, value),
            Event::Object { span, bias, ref path } => {
                self.order.partly_hidden |=
                    HIDDEN_ORDER_LIBRARIES.iter().any(|name| path.contains(name));
                self.stacks.add_object(span, bias, path);
            }
            Event::Stack { id, ref frames, ref python } => self.stacks.add(id, frames, python),
            _ => {}
        }
    }

    pub fn is_first_init(&self) -> bool {
        self.cuda_parent.is_none() && !self.initialized && self.phase < Phase::DriverShutdown
    }

    pub fn has_open_call(&self) -> bool {
        self.threads.values().any(|thread| !thread.open_calls.is_empty())
    }
}
