//! Vector clocks over queued work.
//!
//! Clocks are sparse and drop work that has finished. A completed wait counts for every host
//! thread, since the checker cannot see how threads tell each other.

use std::cell::Cell;
use std::rc::Rc;

/// A clock with more unfinished streams than this drops its oldest.
const MAX_CLOCK_LEN: usize = 4096;
/// A longer clock is not searched for finished work each time that it grows.
const SHORT: usize = 16;

/// How far a stream, or a whole context, is known to have come. Times count all queued work in the
/// process.
#[derive(Default)]
pub struct Progress {
    done: Cell<u64>,
    /// How far the host may know it to have come, from something that the log does not show.
    signalled: Cell<u64>,
    /// How far some clock may have followed it, before that clock dropped it.
    dropped: Cell<u64>,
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

    pub fn was_dropped(&self) -> bool {
        self.of.and_wholes().any(|progress| self.time <= progress.dropped.get())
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

/// The latest unfinished work that some point comes after, sorted by stream.
#[derive(Clone, Default)]
pub struct Clock(Vec<Tick>);

impl Clock {
    #[inline]
    fn position(&self, of: &Progress) -> Result<usize, usize> {
        self.0.binary_search_by_key(&std::ptr::from_ref(of), |known| Rc::as_ptr(&known.of))
    }

    #[inline]
    pub fn add(&mut self, tick: &Tick) {
        match self.position(&tick.of) {
            Ok(known) => self.0[known].time = self.0[known].time.max(tick.time),
            Err(_) if tick.is_done() => {}
            Err(_) => self.add_stream(tick),
        }
    }

    fn add_stream(&mut self, tick: &Tick) {
        if self.0.len() < SHORT || self.0.len().is_power_of_two() {
            self.0.retain(|known| !known.is_done());
        }
        if self.0.len() >= MAX_CLOCK_LEN {
            // Half at once, so that the search for them is seldom made.
            let mut times: Vec<_> = self.0.iter().map(|known| known.time).collect();
            let median = *times.select_nth_unstable(MAX_CLOCK_LEN / 2).1;
            for old in self.0.extract_if(.., |known| known.time <= median) {
                old.of.dropped.update(|time| time.max(old.time));
            }
        }
        let (Ok(position) | Err(position)) = self.position(&tick.of);
        self.0.insert(position, tick.clone());
    }

    /// So that a clock which was once long does not stay slow.
    #[inline]
    pub fn prune(&mut self) {
        if self.0.len() > SHORT {
            self.0.retain(|known| !known.is_done());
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
        let reaches = |of| self.position(of).is_ok_and(|known| self.0[known].time >= tick.time);
        tick.of.and_wholes().any(reaches) || tick.is_done()
    }
}
