//! Vector clocks over queued work.
//!
//! Clocks are sparse and drop work that has finished. A completed wait counts for every host
//! thread, since the checker cannot see how threads tell each other.

use std::cell::Cell;
use std::rc::Rc;

/// A clock with more entries than this takes its oldest work as finished.
const MAX_CLOCK_LEN: usize = 256;

/// How far a stream, or a whole context, is known to have come. Times count all queued work in the
/// process.
#[derive(Default)]
pub struct Progress {
    done: Cell<u64>,
    /// How far the host may know it to have come, from something that the log does not show.
    signalled: Cell<u64>,
    /// A stream's context, or a green context's primary one.
    part_of: Option<Rc<Progress>>,
}

impl Progress {
    pub fn within(whole: &Rc<Progress>) -> Rc<Progress> {
        Rc::new(Progress { part_of: Some(whole.clone()), ..Progress::default() })
    }

    /// Itself, and each whole that it is a part of.
    #[inline]
    fn and_wholes(&self) -> impl Iterator<Item = &Progress> {
        std::iter::successors(Some(self), |part| part.part_of.as_deref())
    }
}

/// The work of a stream or a context, up to some time.
#[derive(Clone)]
pub struct Tick {
    pub of: Rc<Progress>,
    pub time: u64,
}

impl Tick {
    #[inline]
    pub fn is_done(&self) -> bool {
        self.of.and_wholes().any(|progress| self.time <= progress.done.get())
    }

    pub fn may_be_known_done(&self) -> bool {
        self.of.and_wholes().any(|progress| self.time <= progress.signalled.get())
    }

    pub fn finish(&self) {
        self.of.done.update(|time| time.max(self.time));
    }

    pub fn signal(&self) {
        self.of.signalled.update(|time| time.max(self.time));
    }

    #[inline]
    pub fn shares_stream(&self, other: &Tick) -> bool {
        Rc::ptr_eq(&self.of, &other.of)
    }

    #[inline]
    pub fn is_within(&self, whole: &Progress) -> bool {
        self.of.and_wholes().any(|progress| std::ptr::eq(progress, whole))
    }
}

/// The latest unfinished work that some point comes after.
#[derive(Clone, Default)]
pub struct Clock(Vec<Tick>);

impl Clock {
    #[inline]
    pub fn add(&mut self, tick: &Tick) {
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

    #[inline]
    pub fn join(&mut self, other: &Clock) {
        other.0.iter().for_each(|tick| self.add(tick));
    }

    /// Like assigning a clone, but it keeps its allocation.
    pub fn copy_from(&mut self, other: &Clock) {
        self.0.clone_from(&other.0);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn ticks(&self) -> &[Tick] {
        &self.0
    }

    /// The host has waited for all of it.
    pub fn finish(&self) {
        self.0.iter().for_each(Tick::finish);
    }

    /// The host may have heard that all of it is done.
    pub fn signal(&self) {
        self.0.iter().for_each(Tick::signal);
    }

    #[inline]
    pub fn follows(&self, tick: &Tick) -> bool {
        self.0.iter().any(|known| known.time >= tick.time && tick.is_within(&known.of))
            || tick.is_done()
    }
}
