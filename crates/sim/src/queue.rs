//! Streams as queues of deferred work. Nothing runs until a wait needs it, and a wait runs only
//! what it is ordered after, so work that lacks an ordering runs in the wrong order every time.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;

use cuexit_calls::Code;
use rustc_hash::FxBuildHasher;

use crate::api::value::ValueWait;
use crate::driver::{Driver, Handle, Outcome, Owner, Stop};
use crate::host_thread::HostCall;

/// A stream's work starts to run when this much is queued, as a real queue would fill up.
const MAX_QUEUED: usize = 1024;

/// The first `count` items ever queued on `stream`.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub stream: Handle,
    pub count: u64,
}

#[derive(Clone)]
pub enum Work {
    /// Only takes its place in the order.
    Nothing,
    /// A user's kernel, which is not executed.
    Kernel,
    Copy {
        target: u64,
        source: u64,
        len: u64,
    },
    /// A copy from pageable memory, whose bytes are taken during the call.
    Upload {
        target: u64,
        bytes: Arc<[u8]>,
    },
    Fill {
        target: u64,
        len: u64,
        pattern: [u8; 4],
    },
    /// The kernel `cuexit_store`.
    Store {
        target: u64,
        value: u32,
    },
    /// A graph's own memory, which has the same address at each launch.
    Allocate {
        address: u64,
        len: u64,
        device: usize,
    },
    Free {
        address: u64,
    },
    /// The rows of a strided copy or fill.
    Several(Arc<[Work]>),
    /// Holds the stream until memory has a value.
    WaitForValue(ValueWait),
    Host(HostCall),
    /// Drops the reference that a graph launch holds on a user object.
    ReleaseUserObject(Handle),
    /// Only in a graph, whose launch turns these three into other work.
    ChildGraph(Handle),
    RecordEvent(Handle),
    WaitEvent(Handle),
}

struct Item {
    work: Work,
    after: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StreamKind {
    Legacy,
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub owner: Owner,
    /// The green context that it was made in, or else its owner.
    pub home: Handle,
    pub kind: StreamKind,
    pub priority: i32,
    pub capture: Option<Handle>,
    /// Destroyed, and kept only until its work has run.
    pub destroyed: bool,
    items: VecDeque<Item>,
    done: u64,
    last_queued: u64,
}

impl Stream {
    pub fn new(owner: Owner, home: Handle, kind: StreamKind, priority: i32) -> Stream {
        let items = VecDeque::new();
        Stream {
            owner,
            home,
            kind,
            priority,
            capture: None,
            destroyed: false,
            items,
            done: 0,
            last_queued: 0,
        }
    }

    /// A primary context includes its green ones.
    pub fn is_part_of(&self, context: Handle) -> bool {
        self.home == context || self.owner.context == context
    }

    /// The green context that it was made in, or 0.
    pub fn green_context(&self) -> Handle {
        if self.home == self.owner.context { 0 } else { self.home }
    }

    pub fn is_idle(&self) -> bool {
        self.items.is_empty()
    }
}

impl Driver {
    pub fn end_of(&self, stream: Handle) -> Point {
        let count = self.streams.get(&stream).map_or(0, |it| it.done + it.items.len() as u64);
        Point { stream, count }
    }

    pub fn has_reached(&self, point: Point) -> bool {
        self.streams.get(&point.stream).is_none_or(|stream| stream.done >= point.count)
    }

    /// The work that anything on this stream follows because of the legacy stream's rules, or
    /// because its whole context waits for an event.
    pub fn implicit_waits(&self, stream: Handle) -> Vec<Point> {
        let Stream { owner, home, kind, .. } = self.streams[&stream];
        let context = &self.contexts[&home];
        let others = match kind {
            StreamKind::Legacy => &context.blocking_streams[..],
            StreamKind::Blocking => std::slice::from_ref(&context.legacy_stream),
            StreamKind::NonBlocking => &[],
        };
        let of_primary =
            if home == owner.context { &[][..] } else { &self.contexts[&owner.context].awaited };
        let awaited = context.awaited.iter().chain(of_primary).copied();
        let points = others.iter().map(|other| self.end_of(*other)).chain(awaited);
        points.filter(|point| !self.has_reached(*point)).collect()
    }

    /// Queues work, or adds it to the graph that the stream is capturing.
    pub fn submit(&mut self, stream: Handle, work: Work) -> Outcome {
        match self.capture_of(stream)? {
            Some(capture) => self.add_to_capture(capture, stream, work),
            None => self.enqueue(stream, work, None),
        }
        Ok(())
    }

    pub fn enqueue(&mut self, stream: Handle, work: Work, wait_for: Option<Point>) {
        let mut after = self.implicit_waits(stream);
        after.extend(wait_for);
        let (serial, end) = (self.next_serial(), self.end_of(stream));
        if matches!(work, Work::Host(_)) {
            self.host_thread.expect(end);
        }
        let Some(queue) = self.streams.get_mut(&stream) else { return };
        queue.last_queued = serial;
        if queue.is_idle() {
            self.busy_streams.insert(stream);
        }
        queue.items.push_back(Item { work, after });
        if queue.items.len() > MAX_QUEUED {
            let count = queue.done + 1;
            let _ = self.run_to(Point { stream, count });
        }
    }

    /// Runs what `goal` needs and no more. Host callbacks are left to the host thread.
    pub fn run_to(&mut self, goal: Point) -> Outcome {
        let (mut point, mut deferred) = (goal, Vec::new());
        loop {
            if self.has_reached(point) {
                let Some(next) = deferred.pop() else { return Ok(()) };
                point = next;
            } else if let Some(needed) = self.unmet_wait(point.stream) {
                deferred.push(std::mem::replace(&mut point, needed));
            } else if self.next_host_call(point.stream).is_some() {
                return Err(Stop::Blocked);
            } else if self.waits_for_value(point.stream) {
                // Any stream may be the one that writes it, and so may the host.
                let can_run = |it: &Handle| {
                    self.unmet_wait(*it).is_none()
                        && self.next_host_call(*it).is_none()
                        && !self.waits_for_value(*it)
                };
                self.run_next(
                    self.busy_streams.iter().copied().filter(can_run).min().ok_or(Stop::Blocked)?,
                )?;
            } else {
                self.run_next(point.stream)?;
            }
        }
    }

    pub fn unmet_wait(&self, stream: Handle) -> Option<Point> {
        let item = self.streams.get(&stream)?.items.front()?;
        item.after.iter().copied().find(|point| !self.has_reached(*point))
    }

    pub fn next_host_call(&self, stream: Handle) -> Option<HostCall> {
        match self.streams.get(&stream)?.items.front()?.work {
            Work::Host(call) => Some(call),
            _ => None,
        }
    }

    pub fn waits_for_value(&self, stream: Handle) -> bool {
        let next = self.streams.get(&stream).and_then(|stream| stream.items.front());
        matches!(next, Some(Item { work: Work::WaitForValue(wait), .. }) if !wait.is_over(&self.memory))
    }

    pub fn run_next(&mut self, handle: Handle) -> Outcome {
        let Some(stream) = self.streams.get_mut(&handle) else { return Ok(()) };
        let Some(item) = stream.items.pop_front() else { return Ok(()) };
        stream.done += 1;
        let owner = stream.owner;
        if stream.is_idle() {
            self.busy_streams.remove(&handle);
            if stream.destroyed {
                self.streams.remove(&handle);
            }
        }
        let faulted = self.contexts[&owner.context].fault.is_some();
        let outcome = match item.work {
            Work::Free { address } => {
                self.remove_allocation(address);
                Ok(())
            }
            Work::Allocate { address, len, device } => {
                self.add_graph_memory(address, len, device);
                Ok(())
            }
            Work::ReleaseUserObject(object) => self.release_user_object(object, 1),
            _ if faulted => Ok(()),
            work => self.perform(&work),
        };
        match outcome {
            Err(Stop::Code(fault)) => {
                self.contexts.entry(owner.context).and_modify(|it| it.fault = Some(fault));
                Ok(())
            }
            other => other,
        }
    }

    pub fn perform(&self, work: &Work) -> Outcome {
        let outcome = match *work {
            Work::Copy { target, source, len } => self.memory.copy(target, source, len),
            Work::Upload { target, ref bytes } => {
                self.memory.copy(target, bytes.as_ptr() as u64, bytes.len() as u64)
            }
            Work::Fill { target, len, pattern } => self.memory.fill(target, len, pattern),
            Work::Store { target, .. } if !self.memory.is_usable(target, 4) => {
                return Err(Code::ILLEGAL_ADDRESS.into());
            }
            Work::Store { target, value } => self.memory.fill(target, 4, value.to_le_bytes()),
            Work::Several(ref all) => return all.iter().try_for_each(|work| self.perform(work)),
            _ => Ok(()),
        };
        match outcome {
            // Only pool memory and mappings can go while a copy is queued, and a pool keeps its pages.
            Err(Stop::Code(_)) => Ok(()),
            other => other,
        }
    }

    /// Waits for the stream and for what it implicitly follows.
    pub fn run_stream(&mut self, stream: Handle) -> Outcome {
        for point in self.implicit_waits(stream) {
            self.run_to(point)?;
        }
        self.run_to(self.end_of(stream))
    }

    /// For work that the host waits for: it runs at once, after all that the stream has.
    pub fn perform_after(&mut self, stream: Handle, owner: Owner, work: &Work) -> Outcome {
        self.run_stream(stream)?;
        self.check_usable(owner)?;
        self.perform(work)
    }

    /// Waits for the streams of one context, or of all.
    pub fn run_all(&mut self, owner: Option<Owner>) -> Outcome {
        self.run_streams(|stream| owner.is_none_or(|owner| stream.owner == owner))
    }

    /// With seed 0 the stream that was used last goes first, which is the order least like the
    /// program's.
    pub fn run_streams(&mut self, is_wanted: impl Fn(&Stream) -> bool) -> Outcome {
        if self.busy_streams.is_empty() {
            return Ok(());
        }
        let seed = self.settings.seed;
        let busy = self.busy_streams.iter().map(|handle| (handle, &self.streams[handle]));
        let mut order: Vec<(u64, Handle)> = busy
            .filter(|(_, stream)| is_wanted(stream))
            .map(|(handle, stream)| match seed {
                0 => (!stream.last_queued, *handle),
                _ => (FxBuildHasher.hash_one((seed, stream.last_queued, seed)), *handle),
            })
            .collect();
        order.sort_unstable();
        let mut outcome = Ok(());
        for (_, stream) in order {
            outcome = outcome.and(self.run_to(self.end_of(stream)));
        }
        outcome
    }
}
