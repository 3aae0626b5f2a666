//! What the events say about a process: its threads, its resources, and the order of its work.

#![allow(clippy::vec_box, reason = "calls are large, and move between lists")]

mod call;
mod effects;
pub mod order;
pub mod resources;

use cuexit_calls::{Call, Code, Event, Injection, Phase, StackId, ThreadId};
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
    /// Which call of its kind it was in that phase, from 1.
    pub nth: u64,
    pub stack: StackId,
}

impl Site {
    pub fn name(&self) -> &'static str {
        self.call.map_or("a call", Call::name)
    }
}

#[derive(Clone, Copy)]
pub struct Failure {
    pub is_release: bool,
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
    /// An injected pause or delay has it inside this call.
    held_at: Option<Site>,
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
    /// Where each fault first struck, by its index.
    pub injections: Vec<(u16, Site)>,
    pub injected_signals: u64,
    /// How many calls in a row have failed.
    pub failures_in_a_row: u64,
    /// By call, since the phase began.
    counts: Vec<u64>,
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
            Event::Thread { thread, pthread, .. } => {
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
                (self.phase, self.exiting_thread) = (phase, thread);
                self.counts.clear();
                // Nothing waited for a call that is still held when the driver goes.
                for other in self
                    .threads
                    .iter_mut()
                    .filter(|it| *it.0 != thread && phase >= Phase::DriverShutdown)
                {
                    other.1.first_late_call = other.1.first_late_call.or(other.1.held_at);
                }
            }
            Event::Injected { thread, index, injection } => self.inject(thread, index, injection),
            Event::ExitStatus(status) => self.exit_status = Some(status),
            Event::Signal { thread, number, stack } => {
                self.signal =
                    Some((number, Site { call: None, thread, phase: self.phase, nth: 0, stack }));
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

    fn inject(&mut self, thread: ThreadId, index: u16, injection: Injection) {
        let Some(thread) = self.threads.get_mut(&thread) else { return };
        let Some(site) = thread.open_calls.last().map(|call| call.site) else { return };
        if self.injections.iter().all(|(known, _)| *known != index) {
            self.injections.push((index, site));
        }
        match injection {
            Injection::Answer => {}
            Injection::Wait => thread.held_at = Some(site),
            Injection::Signal(number) => self.injected_signals |= 1 << (number % 64),
        }
    }

    pub fn is_injected(&self) -> bool {
        !self.injections.is_empty()
    }

    pub fn is_first_init(&self) -> bool {
        self.cuda_parent.is_none()
            && !self.is_injected()
            && !self.initialized
            && self.phase < Phase::DriverShutdown
    }

    pub fn has_open_call(&self) -> bool {
        // A signal handler may have called `exit` from inside one, which then never returns.
        let is_abandoned =
            |site: Site| site.thread == self.exiting_thread && site.phase == Phase::Running;
        self.threads
            .values()
            .flat_map(|thread| &thread.open_calls)
            .any(|call| !is_abandoned(call.site))
    }
}
