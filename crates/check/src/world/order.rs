//! Which queued work is ordered before which: vector clocks over streams, events and host waits.
//!
//! Clocks are sparse and drop work that has finished. A completed wait counts for every host
//! thread, since the checker cannot see how threads tell each other. Wherever the driver's
//! behaviour is in doubt, this assumes more order, so that a race it reports is real.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use cuexit_calls::{Kind, LEGACY_STREAM, Operand, PER_THREAD_STREAM, Span, ThreadId};
use rustc_hash::FxHashMap;

use super::resources::Resource;
use super::{Made, Site};

/// A clock with more streams than this takes its oldest work as finished.
const MAX_CLOCK_LEN: usize = 256;
/// Unfinished accesses remembered for each allocation.
const MAX_ACCESSES: usize = 32;

/// How far a stream is known to have come. Times count all queued work in the process.
struct Progress {
    done: Cell<u64>,
    /// How far the host may know it to have come, by reading a flag.
    flagged: Cell<u64>,
    /// When the stream's whole context was last waited for.
    context_done: Rc<Cell<u64>>,
}

/// One item of work.
#[derive(Clone)]
pub struct Tick {
    stream: Rc<Progress>,
    time: u64,
}

impl Tick {
    fn is_done(&self) -> bool {
        self.time <= self.stream.done.get().max(self.stream.context_done.get())
    }

    pub fn may_be_known_done(&self) -> bool {
        self.time <= self.stream.flagged.get()
    }

    fn finish(&self) {
        self.stream.done.set(self.stream.done.get().max(self.time));
    }

    fn shares_stream(&self, other: &Tick) -> bool {
        Rc::ptr_eq(&self.stream, &other.stream)
    }
}

/// The latest unfinished work on each stream that some point comes after.
#[derive(Clone, Default)]
pub struct Clock(Vec<Tick>);

impl Clock {
    fn add(&mut self, tick: &Tick) {
        match self.0.iter_mut().find(|known| known.shares_stream(tick)) {
            Some(known) => known.time = known.time.max(tick.time),
            None if tick.is_done() => {}
            None => {
                self.0.retain(|known| !known.is_done());
                if self.0.len() >= MAX_CLOCK_LEN {
                    self.0.remove(0).finish();
                }
                self.0.push(tick.clone());
            }
        }
    }

    fn join(&mut self, other: &Clock) {
        other.0.iter().for_each(|tick| self.add(tick));
    }

    pub fn finish(&self) {
        self.0.iter().for_each(Tick::finish);
    }

    pub fn flag(&self) {
        self.0.iter().for_each(|tick| tick.stream.flagged.update(|time| time.max(tick.time)));
    }

    pub fn follows(&self, tick: &Tick) -> bool {
        tick.is_done()
            || self.0.iter().any(|known| known.shares_stream(tick) && known.time >= tick.time)
    }
}

#[derive(Default)]
pub struct ContextOrder {
    done: Rc<Cell<u64>>,
    /// All that the legacy stream has queued or waited for.
    legacy: RefCell<Clock>,
    /// What blocking streams did since the legacy stream last caught up with them.
    blocking: RefCell<Clock>,
    /// Work in other contexts that this one's streams wait for.
    foreign: RefCell<Clock>,
}

#[derive(Clone, Copy, PartialEq)]
enum Blocking {
    Legacy,
    Yes,
    No,
}

pub struct Stream {
    context: Rc<ContextOrder>,
    progress: Rc<Progress>,
    blocking: Blocking,
    clock: RefCell<Clock>,
    capture: RefCell<Option<Rc<Capture>>>,
}

/// What a graph's work uses.
#[derive(Default)]
pub struct Capture {
    pub ended: Cell<bool>,
    /// One operand for each resource, by the resource's value.
    uses: RefCell<FxHashMap<u64, Operand>>,
    graph_edits: u64,
}

/// What a resource means to the order of work.
#[derive(Clone, Default)]
pub enum Role {
    #[default]
    None,
    Context(Rc<ContextOrder>),
    Stream(Rc<Stream>),
    Recorded(Clock),
    /// A graph, or an event that was recorded during capture.
    Captured(Rc<Capture>),
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Mode {
    /// A kernel was given this address. Which bytes it touches, and how, is unknown.
    Kernel,
    Read,
    Write,
}

pub struct Access {
    pub tick: Tick,
    pub span: Span,
    pub mode: Mode,
    pub site: Site,
}

impl Mode {
    pub fn of(operand: Operand) -> Option<(Mode, Span)> {
        match operand {
            Operand::Pointer(start) => Some((Mode::Kernel, Span { start, len: 1 })),
            Operand::Read(span) => Some((Mode::Read, span)),
            Operand::Write(span) => Some((Mode::Write, span)),
            _ => None,
        }
    }
}

/// Joins two neighbouring accesses of this stream, or else forgets its oldest. A joined access counts
/// as done with its older half, so that it shows no race that is not one.
fn make_room(accesses: &mut Vec<Access>, stream: &Tick) {
    let mut own = accesses.iter().enumerate().filter(|(_, it)| it.tick.shares_stream(stream));
    let Some((oldest, first)) = own.next() else { return drop(accesses.remove(0)) };
    let touches =
        |it: &Access| it.span.start <= first.span.end() && first.span.start <= it.span.end();
    match own.find(|(_, it)| it.mode == first.mode && it.mode != Mode::Kernel && touches(it)) {
        Some((index, next)) => {
            let start = first.span.start.min(next.span.start);
            accesses[oldest].span =
                Span { start, len: first.span.end().max(next.span.end()) - start };
            accesses.remove(index);
        }
        None => _ = accesses.remove(oldest),
    }
}

impl Resource {
    pub fn add_access(&self, new: Access) {
        let mut accesses = self.accesses.borrow_mut();
        let replaced = |old: &Access| {
            old.tick.shares_stream(&new.tick) && old.mode <= new.mode && new.span.covers(old.span)
        };
        accesses.retain(|old| !old.tick.is_done() && !replaced(old));
        if accesses.len() >= MAX_ACCESSES {
            make_room(&mut accesses, &new.tick);
        }
        accesses.push(new);
    }

    fn context_order(&self) -> Rc<ContextOrder> {
        let mut role = self.role.borrow_mut();
        if let Role::Context(order) = &*role {
            return order.clone();
        }
        let order = Rc::<ContextOrder>::default();
        *role = Role::Context(order.clone());
        order
    }
}

impl Stream {
    fn new(context: Rc<ContextOrder>, blocking: Blocking) -> Rc<Stream> {
        let progress = Rc::new(Progress {
            done: Cell::new(0),
            flagged: Cell::new(0),
            context_done: context.done.clone(),
        });
        Rc::new(Stream {
            context,
            progress,
            blocking,
            clock: RefCell::default(),
            capture: RefCell::default(),
        })
    }

    pub fn create(context: &Resource, non_blocking: bool) -> Rc<Stream> {
        Stream::new(
            context.context_order(),
            if non_blocking { Blocking::No } else { Blocking::Yes },
        )
    }

    pub fn capture(&self) -> Option<Rc<Capture>> {
        self.capture.borrow().clone().filter(|capture| !capture.ended.get())
    }

    pub fn join_capture(&self, capture: Rc<Capture>) {
        self.capture.replace(Some(capture));
    }

    /// What the next work on this stream will follow, the legacy stream's rules included.
    pub fn clock(&self) -> std::cell::RefMut<'_, Clock> {
        let mut clock = match self.blocking {
            Blocking::Legacy => self.context.legacy.borrow_mut(),
            _ => self.clock.borrow_mut(),
        };
        match self.blocking {
            Blocking::Legacy => {
                self.context.blocking.borrow_mut().0.drain(..).for_each(|tick| clock.add(&tick))
            }
            Blocking::Yes => clock.join(&self.context.legacy.borrow()),
            Blocking::No => {}
        }
        clock
    }

    pub fn wait_for(&self, other: &Clock) {
        self.clock().join(other);
        for tick in &other.0 {
            if self.blocking == Blocking::Yes {
                self.context.blocking.borrow_mut().add(tick);
            }
            if !Rc::ptr_eq(&tick.stream.context_done, &self.context.done) {
                self.context.foreign.borrow_mut().add(tick);
            }
        }
    }
}

impl Capture {
    pub fn add_use(&self, resource: &Resource, operand: Operand) {
        let operand = Mode::of(operand).map_or(operand, |(_, span)| Operand::Pointer(span.start));
        self.uses.borrow_mut().entry(resource.value).or_insert(operand);
    }
}

#[derive(Default)]
pub struct Order {
    time: u64,
    /// The default streams by context, and by thread unless it is the legacy one.
    default_streams: RefCell<FxHashMap<(u64, ThreadId), Rc<Stream>>>,
    /// What each queued host callback comes after.
    callbacks: FxHashMap<u64, Clock>,
    /// The last launch of each executable graph, which its next launch follows on any stream.
    pub graph_launches: FxHashMap<u64, Clock>,
    /// The program has ordered work in a way that the log does not show.
    pub partly_hidden: bool,
    pub graph_edits: u64,
}

impl Order {
    /// None for a stream that was never seen created.
    pub fn stream_of(&self, made: &Made) -> Option<Rc<Stream>> {
        let (thread, blocking) = match made.handle_of(Kind::Stream)? {
            LEGACY_STREAM => (0, Blocking::Legacy),
            PER_THREAD_STREAM => (made.site.thread, Blocking::Yes),
            _ => {
                let role = made.resource_of(Kind::Stream)?.role.borrow();
                return if let Role::Stream(stream) = &*role { Some(stream.clone()) } else { None };
            }
        };
        let context = made.context.as_ref()?;
        let mut streams = self.default_streams.borrow_mut();
        Some(
            streams
                .entry((context.value, thread))
                .or_insert_with(|| Stream::new(context.context_order(), blocking))
                .clone(),
        )
    }

    pub fn queue(&mut self, stream: &Stream) -> Tick {
        self.time += 1;
        let tick = Tick { stream: stream.progress.clone(), time: self.time };
        stream.clock().add(&tick);
        if stream.blocking == Blocking::Yes {
            stream.context.blocking.borrow_mut().add(&tick);
        }
        tick
    }

    pub fn finish_context(&self, context: &Resource) {
        let order = context.context_order();
        order.done.set(self.time);
        order.foreign.take().finish();
    }

    pub fn context_ended(&mut self, context: &Resource) {
        self.finish_context(context);
        self.default_streams.get_mut().retain(|(owner, _), _| *owner != context.value);
    }

    pub fn thread_ended(&mut self, gone: ThreadId) {
        self.default_streams.get_mut().retain(|(_, thread), _| *thread != gone);
    }

    pub fn queue_callback(&mut self, stream: Option<Rc<Stream>>, token: u64) {
        match stream.filter(|stream| stream.capture().is_none()) {
            Some(stream) => _ = self.callbacks.insert(token, stream.clock().clone()),
            None => self.partly_hidden = true,
        }
    }

    pub fn callback_began(&mut self, token: u64) {
        self.callbacks.remove(&token).unwrap_or_default().finish();
    }

    /// For a callback that will never run.
    pub fn cancel_callback(&mut self, token: u64) {
        self.callbacks.remove(&token);
    }

    pub fn cancel_all_callbacks(&mut self) {
        self.callbacks.clear();
    }

    pub fn has_queued_callback(&self) -> bool {
        !self.callbacks.is_empty()
    }

    pub fn begin_capture(&self, stream: &Stream) {
        stream
            .join_capture(Rc::new(Capture { graph_edits: self.graph_edits, ..Capture::default() }));
    }

    /// What a graph uses, unless some graph has been edited since it was captured.
    pub fn captured_in(&self, graph: &Resource) -> Option<Vec<Operand>> {
        match &*graph.role.borrow() {
            Role::Captured(capture) if capture.graph_edits == self.graph_edits => {
                Some(capture.uses.borrow().values().copied().collect())
            }
            _ => None,
        }
    }
}
