//! What `src/buffer.rs` needs of streams and devices. These only note what they are asked to do.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;

use crate::arena::heap::{Block, Heap, UNIT};
use crate::arena::{Arena, Lane};
use crate::buffer::{Buffer, Use};
use crate::sync::{Arc, AtomicUsize};
use driver::Driver;
use queue::{Capture, Queue};

#[derive(Debug)]
pub enum Error {
    Invalid(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub mod driver {
    pub struct Driver<'a>(pub &'a ());
}

pub mod exit {
    pub fn is_open() -> bool {
        true
    }
}

pub mod graph {
    pub fn keep_alive<T>(_: &super::Driver<'_>, _: super::Capture, _: T) -> super::Result<()> {
        unreachable!("no model captures a stream")
    }
}

pub mod queue {
    pub struct Queue {
        pub number: usize,
        /// A bit for each stream that this one waits for.
        pub follows: super::AtomicUsize,
    }

    #[derive(Clone, Copy, PartialEq)]
    pub struct Capture;
}

/// Holds the visitors of each block that was freed.
#[derive(Clone, Default)]
pub struct Device(Rc<RefCell<Vec<Vec<usize>>>>);

impl Device {
    pub fn bound<T>(&self, work: impl FnOnce(&Driver<'_>) -> Result<T>) -> Result<T> {
        work(&Driver(&()))
    }

    pub fn free_shared(&self, _: &Arc<Lane<Queue>>, _: Block, visitors: Vec<Arc<Lane<Queue>>>) {
        let mut numbers: Vec<_> = visitors.iter().map(|lane| lane.stream.number).collect();
        numbers.sort();
        self.0.borrow_mut().push(numbers);
    }

    pub fn frees(&self) -> Vec<Vec<usize>> {
        self.0.take()
    }
}

#[derive(Clone)]
pub struct Stream(Rc<(Arc<Lane<Queue>>, Device)>);

impl Stream {
    pub fn several(count: usize) -> Vec<Stream> {
        let (mut arena, device) = (Arena::default(), Device::default());
        let stream = |number| {
            let lane = arena.lane(|_| false, || Queue { number, follows: AtomicUsize::new(0) });
            Stream(Rc::new((lane, device.clone())))
        };
        (0..count).map(stream).collect()
    }

    pub fn alloc(&self) -> Buffer {
        let mut heap = Heap::default();
        heap.add(std::iter::once(0..UNIT).collect());
        Buffer::new(self.clone(), heap.allocate(UNIT).unwrap(), 1)
    }

    pub fn lane(&self) -> &Arc<Lane<Queue>> {
        &self.0.0
    }

    pub fn device(&self) -> &Device {
        &self.0.1
    }

    pub fn check_same_device(&self, _: &Stream) -> Result<()> {
        Ok(())
    }

    pub fn enqueue<T>(
        &self,
        [(buffer, usage)]: [(&Buffer, Use); 1],
        work: impl FnOnce(&Driver<'_>, [u64; 1]) -> Result<T>,
    ) -> Result<T> {
        self.device().bound(|driver| work(driver, [buffer.prepare(driver, self, usage, None)?]))
    }

    pub fn follow(&self, _: &Driver<'_>, other: &Queue, _: Option<Capture>) -> Result<()> {
        self.lane().stream.follows.fetch_or(1 << other.number, SeqCst);
        Ok(())
    }

    pub fn waits_for(&self, number: usize) -> bool {
        self.lane().stream.follows.fetch_or(0, SeqCst) & 1 << number != 0
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Stream) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}
