//! What the order of work depends on beyond single resources: time, default streams and callbacks.

use std::cell::RefCell;
use std::rc::Rc;

use cuexit_calls::{Kind, LEGACY_STREAM, PER_THREAD_STREAM, ThreadId};
use rustc_hash::FxHashMap;

use super::FinishedCall;
use super::clock::Clock;
use super::graphs::Links;
use super::resources::{Ordering, Resource};
use super::streams::{Blocking, Context, Stream};

#[derive(Default)]
pub struct Order {
    /// Counts queued work.
    pub time: u64,
    /// By context, and by thread unless it is the legacy one.
    default_streams: RefCell<FxHashMap<(u64, ThreadId), Rc<Stream>>>,
    /// By device. A green context can be made before its primary one is retained.
    pub primaries: FxHashMap<u32, Rc<Context>>,
    /// What each queued host callback comes after.
    pub callbacks: FxHashMap<u64, Clock>,
    /// The last launch of each executable graph, which its next launch follows on any stream.
    pub graph_launches: FxHashMap<u64, Clock>,
    /// Launches of graphs that may run host code, which the log does not show.
    pub signalling_graphs: Clock,
    /// An injected failure may have kept the program from ordering the work up to this time.
    pub excused_until: u64,
    pub node_edits: u64,
    /// Those of nodes whose graph is not known, and which so count for every graph.
    pub loose_links: Links,
    /// The program has ordered work in a way that the log does not show.
    pub has_unseen_ordering: bool,
    /// The program has asked that some primary context's plain copies and fills wait. That outlasts
    /// the context, so it is taken to hold for all.
    pub primary_copies_wait: bool,
}

impl Order {
    /// None if the call names no stream, or one that was never seen created.
    #[inline]
    pub fn stream_of(&self, call: &FinishedCall) -> Option<Rc<Stream>> {
        let (thread, blocking) = match call.stream? {
            LEGACY_STREAM => (0, Blocking::Legacy),
            PER_THREAD_STREAM => (call.site.thread, Blocking::Yes),
            _ => {
                let Ordering::Stream(stream) = &*call.resource_of(Kind::Stream)?.ordering.borrow()
                else {
                    return None;
                };
                return Some(stream.clone());
            }
        };
        let (context, mut streams) = (call.context.as_ref()?, self.default_streams.borrow_mut());
        let stream = streams.entry((context.value, thread));
        Some(stream.or_insert_with(|| Stream::new(context.as_context(), blocking)).clone())
    }

    pub fn finish_context(&self, context: &Resource) {
        context.as_context().clock(self.time).finish();
    }

    pub fn context_ended(&mut self, context: &Resource) {
        self.finish_context(context);
        self.default_streams.get_mut().retain(|(owner, _), _| *owner != context.value);
    }

    pub fn thread_ended(&mut self, gone: ThreadId) {
        self.default_streams.get_mut().retain(|(_, thread), _| *thread != gone);
    }

    pub fn may_call_back(&self) -> bool {
        !self.callbacks.is_empty() || self.signalling_graphs.ticks().iter().any(|it| !it.is_done())
    }
}
