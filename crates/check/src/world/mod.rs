//! What the events say about a process: its threads, its resources, and the order of its work.

#![allow(clippy::vec_box, reason = "calls are large, and move between lists")]

pub mod accesses;
pub mod clock;
mod effects;
mod finished_call;
mod graphs;
mod injections;
mod order;
mod pairing;
pub mod resources;
mod site;
mod streams;

use cuexit_calls::{Code, Event, Injection, Operand, Phase, StackId, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::stacks::Stacks;
pub use finished_call::{FinishedCall, Use};
use injections::Injections;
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
    /// The stacks of the calls that returned it before exit, releases aside.
    pub seen_by: FxHashSet<StackId>,
}

/// A signal of a crash, or a sanitizer's error.
#[derive(Clone, Copy)]
pub struct Signal {
    pub number: i32,
    pub site: Site,
    pub handled: bool,
}

#[derive(Default)]
pub struct Thread {
    /// As faults number threads.
    number: u32,
    /// Innermost last. A library's call has driver calls inside it.
    open_calls: Vec<Box<FinishedCall>>,
    /// The call that exit did not wait for.
    pub late_call: Option<Site>,
    /// An injected pause or delay has struck it.
    pub was_held: bool,
}

#[derive(Default)]
pub struct World {
    pub stacks: Stacks,
    pub resources: Resources,
    pub order: Order,
    pub threads: FxHashMap<ThreadId, Thread>,
    pub driver_threads: Vec<ThreadId>,
    /// Where Rust code has panicked.
    pub panics: FxHashMap<StackId, Site>,
    /// The threads that are running a callback of the program's.
    pub in_callbacks: FxHashSet<ThreadId>,
    pub phase: Phase,
    pub exiting_thread: ThreadId,
    pub exit_status: Option<u8>,
    /// Python's script has ended, and the interpreter waits for its threads.
    pub python_joins: bool,
    /// Those whose handlers have not been left, oldest first.
    pub signals: Vec<Signal>,
    pub last_signal: Option<Signal>,
    pub cuda_parent: Option<u32>,
    pub first_fault: Option<Fault>,
    /// The last failure of a call that was not a query.
    pub last_failure: Option<Failure>,
    pub failed_release: Option<Failure>,
    /// The last failure of each stack, with their number so far. Releases and probes are left out.
    pub other_failures: FxHashMap<StackId, (u64, Failure)>,
    failures: u64,
    pub last_capture: Option<Site>,
    pub injections: Injections,
    /// How many calls in a row have failed.
    pub failures_in_a_row: u64,
    /// By call, since the phase began.
    counts: Vec<u64>,
    initialized: bool,
    leading_inputs: FxHashMap<ThreadId, Vec<Operand>>,
    last_launch: Option<Site>,
    pthreads: FxHashMap<u64, ThreadId>,
    /// Finished calls, kept for their allocations.
    spare_calls: Vec<Box<FinishedCall>>,
}

impl World {
    /// Takes in every event but a call.
    pub fn observe(&mut self, event: &Event<'_>) {
        match *event {
            Event::Start { cuda_parent, simulated } => {
                (self.cuda_parent, self.resources.is_simulated) = (cuda_parent, simulated)
            }
            Event::Inputs { thread, operands } => {
                self.leading_inputs.entry(thread).or_default().extend(operands)
            }
            Event::Thread { thread, number, pthread } => {
                // A `pthread_t` is used again only when its last thread is gone.
                if let Some(gone) = self.pthreads.insert(pthread, thread)
                    && self.threads.get(&gone).is_some_and(|gone| gone.late_call.is_none())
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
            Event::Phase { thread, phase } if phase > self.phase => {
                (self.phase, self.exiting_thread) = (phase, thread);
                self.counts.clear();
                if phase >= Phase::DriverShutdown {
                    self.note_late_calls();
                }
            }
            Event::Injected { thread, index, injection } => self.inject(thread, index, injection),
            Event::ExitStatus(status) => self.exit_status = Some(status),
            Event::Signal { thread, number, handled, stack } => {
                let site = Site { call: None, thread, phase: self.phase, nth: 0, stack };
                self.take_signal(Signal { number, site, handled });
            }
            Event::Panic { thread, stack } => {
                let site = Site { call: None, thread, phase: self.phase, nth: 0, stack };
                self.panics.insert(stack, site);
            }
            Event::Survived { thread } => {
                self.signals.retain(|signal| signal.site.thread != thread)
            }
            Event::Callback { thread, token } => {
                self.in_callbacks.insert(thread);
                self.order.callbacks.remove(&token).unwrap_or_default().finish()
            }
            Event::CallbackReturned { thread } => _ = self.in_callbacks.remove(&thread),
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

    /// Nothing has waited for the calls that other threads are still in.
    pub fn note_late_calls(&mut self) {
        for (_, other) in self.threads.iter_mut().filter(|(id, _)| **id != self.exiting_thread) {
            let open = other.open_calls.first().filter(|open| open.origin.is_programs(open.call));
            other.late_call = other.late_call.or(open.map(|open| open.site));
        }
    }

    /// A crash handler often ends by raising a signal of its own. The first says where the crash was.
    fn take_signal(&mut self, new: Signal) {
        match self.signals.iter_mut().find(|known| known.site.thread == new.site.thread) {
            Some(known) if known.site.stack == 0 && known.number == new.number => *known = new,
            Some(known) => known.handled &= new.handled,
            None => self.signals.push(new),
        }
        self.last_signal = Some(new);
    }

    fn inject(&mut self, thread: ThreadId, index: u16, injection: Injection) {
        let Some(thread) = self.threads.get_mut(&thread) else { return };
        let Some(site) = thread.open_calls.last().map(|call| call.site) else { return };
        if self.injections.sites.iter().all(|(known, _)| *known != index) {
            self.injections.sites.push((index, site));
        }
        match injection {
            Injection::Answer => {}
            Injection::Wait => thread.was_held = true,
            Injection::Signal(number) => self.injections.signals |= 1 << (number % 64),
        }
    }

    pub fn is_injected(&self) -> bool {
        !self.injections.sites.is_empty()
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
