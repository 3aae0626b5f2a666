//! The stream-aware arena.
//!
//! Each stream has a lane with a heap of its own, so a warm allocation takes one uncontended lock
//! and makes no driver call. A freed block stays in its lane, where the stream's own order makes
//! reuse safe. It moves to another lane only in [`Arena::hand_over`], after an event orders it.

pub mod heap;

use std::ops::Range;

use crate::sync::{Arc, Mutex, lock};
use heap::{Block, Heap};

/// What the arena needs from a driver.
pub trait Backend {
    type Stream;
    type Error;

    /// Makes `to`'s later work wait for all that `from` has queued. False if it cannot just now.
    fn order(&mut self, from: &Self::Stream, to: &Self::Stream) -> Result<bool, Self::Error>;
    /// Waits on the host for all that the stream has queued. False if it cannot just now.
    fn drain(&mut self, stream: &Self::Stream) -> Result<bool, Self::Error>;
    /// Maps enough that `len` bytes fit, given the free bytes that lie just below an address.
    /// None if the device is full.
    fn grow(
        &mut self,
        len: u64,
        free_below: &mut dyn FnMut(u64) -> u64,
    ) -> Result<Option<Range<u64>>, Self::Error>;
    /// Unmaps what it can of this idle memory, and leaves the rest in the list.
    fn shrink(&mut self, idle: &mut Vec<Range<u64>>) -> Result<(), Self::Error>;
    fn reserved(&self) -> u64;
}

/// What an arena holds and has done.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// Bytes in live buffers, each rounded up to 256.
    pub in_use: usize,
    /// Bytes held from the driver.
    pub reserved: usize,
    /// The most that `reserved` has been.
    pub peak_reserved: usize,
    /// Buffers allocated so far.
    pub allocations: u64,
    /// Times that memory moved from one stream to another.
    pub handovers: u64,
    /// Times that the arena asked the driver for more.
    pub growths: u64,
}

/// Aligned so that threads on different streams share no cache line.
#[repr(align(128))]
pub struct Lane<S> {
    pub stream: S,
    heap: Mutex<Heap>,
}

impl<S> Lane<S> {
    #[inline]
    pub fn allocate(&self, len: u64) -> Option<Block> {
        lock(&self.heap).allocate(len)
    }

    /// For a block that only this lane's stream has used.
    #[inline]
    pub fn free(&self, block: Block) {
        lock(&self.heap).free(block);
    }
}

/// Freed memory on which these streams may still have work queued.
struct Shared<S> {
    range: Range<u64>,
    users: Vec<Arc<Lane<S>>>,
}

/// Everything but the warm path. Its owner keeps it behind one lock, taken before any heap's.
pub struct Arena<S> {
    lanes: Vec<Arc<Lane<S>>>,
    shared: Vec<Shared<S>>,
    /// Memory on which no stream has work queued.
    idle: Vec<Range<u64>>,
    totals: Stats,
}

impl<S> Default for Arena<S> {
    fn default() -> Self {
        Arena { lanes: Vec::new(), shared: Vec::new(), idle: Vec::new(), totals: Stats::default() }
    }
}

impl<S> Arena<S> {
    pub fn lane(&mut self, matches: impl Fn(&S) -> bool, make: impl FnOnce() -> S) -> Arc<Lane<S>> {
        self.lanes.iter().find(|lane| matches(&lane.stream)).cloned().unwrap_or_else(|| {
            let lane = Arc::new(Lane { stream: make(), heap: Mutex::default() });
            self.lanes.push(lane.clone());
            lane
        })
    }

    /// Removes the lanes that nobody uses and that hold no memory, to be dropped outside the lock.
    pub fn take_finished_lanes(&mut self) -> Vec<Arc<Lane<S>>> {
        let finished = |lane: &mut Arc<Lane<S>>| {
            Arc::strong_count(lane) == 1 && lock(&lane.heap).bytes_free == 0
        };
        let lanes: Vec<_> = self.lanes.extract_if(.., finished).collect();
        self.totals.allocations +=
            lanes.iter().map(|lane| lock(&lane.heap).allocations).sum::<u64>();
        lanes
    }

    /// For a block that other streams have used too.
    pub fn free_shared(&mut self, home: &Arc<Lane<S>>, block: Block, mut users: Vec<Arc<Lane<S>>>) {
        users.push(home.clone());
        self.shared.push(Shared { range: lock(&home.heap).disown(block), users });
    }

    /// For when the lane's own heap has no room. Tries the cheapest source first, and gives None
    /// if the device is full even after the cache was emptied.
    pub fn allocate<B: Backend<Stream = S>>(
        &mut self,
        backend: &mut B,
        lane: &Arc<Lane<S>>,
        len: u64,
    ) -> Result<Option<Block>, B::Error> {
        let sources =
            [Self::adopt_unowned, Self::borrow_fit, Self::gather, Self::grow, Self::trim_and_grow];
        for refill in sources {
            // Another thread on this stream may take what was just added.
            loop {
                let added = refill(self, backend, lane, len)?;
                match lane.allocate(len) {
                    None if added => {}
                    None => break,
                    block => return Ok(block),
                }
            }
        }
        Ok(None)
    }

    /// Takes idle memory, freed memory that several streams used, and that of abandoned streams.
    fn adopt_unowned<B: Backend<Stream = S>>(
        &mut self,
        backend: &mut B,
        lane: &Arc<Lane<S>>,
        _: u64,
    ) -> Result<bool, B::Error> {
        let mut ranges = self.settle_shared(|user| {
            Ok(Arc::ptr_eq(user, lane) || backend.order(&user.stream, &lane.stream)?)
        })?;
        ranges.append(&mut self.idle);
        lock(&lane.heap).add(ranges);
        let abandoned: Vec<_> =
            self.lanes.iter().filter(|it| Arc::strong_count(it) == 1).cloned().collect();
        for from in &abandoned {
            self.hand_over(backend, from, lane, Heap::take_all)?;
        }
        Ok(false)
    }

    /// Takes one block that fits from the stream that has most to spare.
    fn borrow_fit<B: Backend<Stream = S>>(
        &mut self,
        backend: &mut B,
        lane: &Arc<Lane<S>>,
        len: u64,
    ) -> Result<bool, B::Error> {
        for (_, from) in self.others_by_free_bytes(lane).iter().take_while(|(free, _)| *free >= len)
        {
            if self
                .hand_over(backend, from, lane, |heap| heap.take_fit(len).into_iter().collect())?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Neighbouring free blocks in different lanes can coalesce only in one. That makes this stream
    /// wait for the others, so it is done only when much is at stake.
    fn gather<B: Backend<Stream = S>>(
        &mut self,
        backend: &mut B,
        lane: &Arc<Lane<S>>,
        len: u64,
    ) -> Result<bool, B::Error> {
        let others = self.others_by_free_bytes(lane);
        if others.iter().map(|(free, _)| free).sum::<u64>() >= len.max(backend.reserved() / 4) {
            for (_, from) in &others {
                self.hand_over(backend, from, lane, Heap::take_all)?;
                if lock(&lane.heap).can_fit(len) {
                    break;
                }
            }
        }
        Ok(false)
    }

    fn grow<B: Backend<Stream = S>>(
        &mut self,
        backend: &mut B,
        lane: &Arc<Lane<S>>,
        len: u64,
    ) -> Result<bool, B::Error> {
        let Some(range) =
            backend.grow(len, &mut |address| lock(&lane.heap).free_len_below(address))?
        else {
            return Ok(false);
        };
        lock(&lane.heap).add(vec![range]);
        self.totals.growths += 1;
        self.totals.peak_reserved = self.totals.peak_reserved.max(backend.reserved() as usize);
        Ok(true)
    }

    fn trim_and_grow<B: Backend<Stream = S>>(
        &mut self,
        backend: &mut B,
        lane: &Arc<Lane<S>>,
        len: u64,
    ) -> Result<bool, B::Error> {
        self.trim(backend)?;
        let mut heap = lock(&lane.heap);
        heap.add(std::mem::take(&mut self.idle));
        let fits = heap.can_fit(len);
        drop(heap);
        Ok(fits || self.grow(backend, lane, len)?)
    }

    fn hand_over<B: Backend<Stream = S>>(
        &mut self,
        backend: &mut B,
        from: &Lane<S>,
        to: &Lane<S>,
        take: impl FnOnce(&mut Heap) -> Vec<Range<u64>>,
    ) -> Result<bool, B::Error> {
        // Take first: an event recorded earlier would miss the work on a block freed meanwhile.
        let ranges = take(&mut lock(&from.heap));
        let ordered =
            if ranges.is_empty() { Ok(false) } else { backend.order(&from.stream, &to.stream) };
        let moved = matches!(ordered, Ok(true));
        lock(if moved { &to.heap } else { &from.heap }).add(ranges);
        self.totals.handovers += u64::from(moved);
        ordered
    }

    /// Removes the shared memory all of whose users `settle` accepts. It hears of each user once.
    fn settle_shared<E>(
        &mut self,
        mut settle: impl FnMut(&Arc<Lane<S>>) -> Result<bool, E>,
    ) -> Result<Vec<Range<u64>>, E> {
        let mut verdicts: Vec<(*const Lane<S>, bool)> = Vec::new();
        for user in self.shared.iter().flat_map(|shared| &shared.users) {
            if !verdicts.iter().any(|(lane, _)| *lane == Arc::as_ptr(user)) {
                verdicts.push((Arc::as_ptr(user), settle(user)?));
            }
        }
        let settled = |shared: &mut Shared<S>| {
            shared.users.iter().all(|user| verdicts.contains(&(Arc::as_ptr(user), true)))
        };
        Ok(self.shared.extract_if(.., settled).map(|shared| shared.range).collect())
    }

    fn others_by_free_bytes(&self, lane: &Arc<Lane<S>>) -> Vec<(u64, Arc<Lane<S>>)> {
        let others = self.lanes.iter().filter(|other| !Arc::ptr_eq(other, lane));
        let mut others: Vec<_> =
            others.map(|other| (lock(&other.heap).bytes_free, other.clone())).collect();
        others.sort_by_key(|(free, _)| std::cmp::Reverse(*free));
        others
    }

    /// Waits for the streams that hold free memory, and returns to the driver what it can.
    pub fn trim<B: Backend<Stream = S>>(&mut self, backend: &mut B) -> Result<(), B::Error> {
        let settled = self.settle_shared(|user| backend.drain(&user.stream))?;
        self.idle.extend(settled);
        for lane in &self.lanes {
            let ranges = lock(&lane.heap).take_all();
            let drained = if ranges.is_empty() { Ok(true) } else { backend.drain(&lane.stream) };
            match drained {
                Ok(true) => self.idle.extend(ranges),
                _ => lock(&lane.heap).add(ranges),
            }
            drained?;
        }
        backend.shrink(&mut self.idle)
    }

    pub fn stats(&self, reserved: u64) -> Stats {
        self.lanes.iter().fold(
            Stats { reserved: reserved as usize, ..self.totals },
            |mut stats, lane| {
                let heap = lock(&lane.heap);
                stats.in_use += heap.bytes_in_use as usize;
                stats.allocations += heap.allocations;
                stats
            },
        )
    }
}
