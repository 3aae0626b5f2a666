//! What the next work on a stream or in a context comes after.
//!
//! Wherever the driver's behaviour is in doubt, this assumes more order, so that a race that is
//! reported is real. So a green context shares its primary context's legacy stream.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use super::clock::{Clock, Progress, Tick};
use super::graphs::Capture;

#[derive(Default)]
struct LegacyStream {
    /// All that it has queued or waited for.
    clock: RefCell<Clock>,
    /// What blocking streams did since it last caught up with them.
    behind: RefCell<Clock>,
}

#[derive(Default)]
pub struct Context {
    progress: Rc<Progress>,
    legacy: Rc<LegacyStream>,
    /// Set for a green context.
    primary: Option<Rc<Context>>,
    /// Work elsewhere that some of its own waits for.
    foreign: RefCell<Clock>,
    /// What all of its later work waits for.
    awaited: RefCell<Clock>,
}

impl Context {
    pub fn green(primary: Rc<Context>) -> Rc<Context> {
        let (progress, legacy) = (Progress::within(&primary.progress), primary.legacy.clone());
        Rc::new(Context { progress, legacy, primary: Some(primary), ..Context::default() })
    }

    #[inline]
    fn and_primary(&self) -> impl Iterator<Item = &Context> {
        std::iter::successors(Some(self), |context| context.primary.as_deref())
    }

    /// All of its work so far, and what that follows.
    pub fn clock(&self, time: u64) -> Clock {
        let mut clock = self.foreign.borrow().clone();
        clock.join(&self.legacy.clock.borrow());
        if self.primary.is_some() {
            clock.join(&self.legacy.behind.borrow());
        }
        clock.add(&Tick { of: self.progress.clone(), time });
        clock
    }

    pub fn wait_for(&self, clock: &Clock) {
        self.awaited.borrow_mut().join(clock);
        // A green context's own work then follows this too.
        self.foreign.borrow_mut().join(clock);
        self.note_foreign(clock);
    }

    fn note_foreign(&self, clock: &Clock) {
        for context in self.and_primary() {
            let elsewhere = clock.ticks().iter().filter(|tick| !tick.is_within(&context.progress));
            elsewhere.for_each(|tick| context.foreign.borrow_mut().add(tick));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Blocking {
    Legacy,
    Yes,
    No,
}

pub struct Stream {
    context: Rc<Context>,
    progress: Rc<Progress>,
    blocking: Blocking,
    clock: RefCell<Clock>,
    capture: RefCell<Option<Rc<Capture>>>,
}

impl Stream {
    pub fn new(context: Rc<Context>, blocking: Blocking) -> Rc<Stream> {
        let (progress, (clock, capture)) =
            (Progress::within(&context.progress), Default::default());
        Rc::new(Stream { context, progress, blocking, clock, capture })
    }

    #[inline]
    pub fn capture(&self) -> Option<Rc<Capture>> {
        self.capture.borrow().clone().filter(|capture| !capture.ended.get())
    }

    pub fn join_capture(&self, capture: Rc<Capture>) {
        self.capture.replace(Some(capture));
    }

    /// What the next work on this stream will follow, the legacy stream's rules included.
    #[inline]
    pub fn clock(&self) -> RefMut<'_, Clock> {
        let legacy = &self.context.legacy;
        let is_legacy = self.blocking == Blocking::Legacy;
        let mut clock = if is_legacy { &legacy.clock } else { &self.clock }.borrow_mut();
        clock.prune();
        match self.blocking {
            Blocking::Legacy => {
                let mut behind = legacy.behind.borrow_mut();
                clock.join(&behind);
                behind.clear();
            }
            Blocking::Yes => {
                let mut ahead = legacy.clock.borrow_mut();
                ahead.prune();
                clock.join(&ahead);
            }
            Blocking::No => {}
        }
        self.context.and_primary().for_each(|context| clock.join(&context.awaited.borrow()));
        clock
    }

    #[inline]
    pub fn queue(&self, time: u64) -> Tick {
        let tick = Tick { of: self.progress.clone(), time };
        self.clock().add(&tick);
        if self.blocking == Blocking::Yes {
            self.context.legacy.behind.borrow_mut().add(&tick);
        }
        tick
    }

    pub fn wait_for(&self, other: &Clock) {
        self.clock().join(other);
        if self.blocking == Blocking::Yes {
            self.context.legacy.behind.borrow_mut().join(other);
        }
        self.context.note_foreign(other);
    }
}
