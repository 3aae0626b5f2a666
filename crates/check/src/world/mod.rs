//! What the events say about a process: its threads, its resources, and the order of its work.

#![allow(clippy::vec_box, reason = "calls are large, and move between lists")]

pub mod accesses;
pub mod clock;
mod effects;
mod finished_call;
mod graphs;
mod order;
mod pairing;
pub mod resources;
mod site;
mod streams;

use cuexit_calls::{Code, Event, Injection, Phase, ThreadId};
use rustc_hash::FxHashMap;

use crate::stacks::Stacks;
pub use finished_call::{FinishedCall, Use};
use order::Order;
use resources::Resources;
pub use site::Site;

/// Libraries that order GPU work through memory, where no call shows it.
const HIDDEN_ORDER_LIBRARIES: [&str; 4] = ["libnccl", "libnvshmem", "libmpi", "libuct"];

#[derive(Clone, Copy)]
pub struct Failure {
    pub is_release: bool,
    pub site: Site,
    pub status: Code,
}

impl Failure {
    /// "cuMemFree returned 700 ILLEGAL_ADDRESS".
    pub fn describe(&self) -> String {
        let status = self.site.call.map(|call| call.api().describe(self.status));
        format!("{} returned {}", self.site.name(), status.unwrap_or_default())
    }
}

pub struct Fault {
    pub site: Site,
    pub code: Code,
    pub last_launch: Option<Site>,
    pub seen_outside_cleanup: bool,
}

#[derive(Default)]
pub struct Thread {
    /// As faults number threads.
    number: u32,
    /// Innermost last. A library's call has driver calls inside it.
    open_calls: Vec<Box<FinishedCall>>,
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
    pub driver_threads: Vec<ThreadId>,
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
    spare_calls: Vec<Box<FinishedCall>>,
}

impl World {
    /// Takes in every event but a call.
    pub fn observe(&mut self, event: &Event<'_>) {
        match *event {
            Event::Start { cuda_parent } => self.cuda_parent = cuda_parent,
            Event::Thread { thread, number, pthread } => {
                // A `pthread_t` is used again only when its last thread is gone.
                if let Some(gone) = self.pthreads.insert(pthread, thread)
                    && self.threads.get(&gone).is_some_and(|gone| gone.first_late_call.is_none())
                {
                    self.threads.remove(&gone);
                    self.order.thread_ended(gone);
                }
                self.threads.entry(thread).or_default().number = number;
            }
            Event::DriverThread { thread } => self.driver_threads.push(thread),
            Event::Cancelled { thread } => {
                self.threads.entry(thread).and_modify(|thread| _ = thread.open_calls.pop());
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
                let others = self.threads.iter_mut().filter(|(id, _)| **id != thread);
                for (_, other) in others.filter(|_| phase >= Phase::DriverShutdown) {
                    other.first_late_call = other.first_late_call.or(other.held_at);
                }
            }
            Event::Injected { thread, index, injection } => self.inject(thread, index, injection),
            Event::ExitStatus(status) => self.exit_status = Some(status),
            Event::Signal { thread, number, stack } => {
                self.signal =
                    Some((number, Site { call: None, thread, phase: self.phase, nth: 0, stack }));
            }
            Event::Callback { token } => {
                self.order.callbacks.remove(&token).unwrap_or_default().finish()
            }
            Event::SetAside { kind, value } => self.resources.set_aside(kind, value),
            Event::Object { span, bias, ref path } => {
                self.order.has_unseen_ordering |=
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
