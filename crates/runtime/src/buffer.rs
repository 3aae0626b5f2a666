//! Device memory that knows which streams have used it.

use crate::arena::Lane;
use crate::arena::heap::Block;
use crate::driver::Driver;
use crate::queue::{Capture, Queue};
use crate::sync::{Arc, Mutex, OnceLock, lock};
use crate::{Error, Result, Stream, exit, graph};

/// Device memory from [`Stream::alloc`].
///
/// It may be used on any stream of its device: a read waits for the last write, and a write waits
/// for all earlier uses. It may be dropped while work on it is queued, and that makes no driver
/// call. If a graph captured it, the memory stays reserved until that graph is destroyed.
pub struct Buffer {
    home: Stream,
    block: Block,
    len: usize,
    /// Takes the block over, once a second stream or a graph has used it.
    shared: OnceLock<Arc<Shared>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
}

struct Shared {
    home: Stream,
    block: Block,
    uses: Mutex<Uses>,
}

type Lanes = Vec<Arc<Lane<Queue>>>;

struct Uses {
    /// The last writer, then those that have read since.
    current: Lanes,
    /// Every stream but the home one that has used it.
    visitors: Lanes,
    pinned_to: Option<Capture>,
}

impl Buffer {
    #[inline]
    pub(crate) fn new(home: Stream, block: Block, len: usize) -> Buffer {
        Buffer { home, block, len, shared: OnceLock::new() }
    }

    /// The size in bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the size is zero.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The stream that it was allocated on.
    pub fn stream(&self) -> &Stream {
        &self.home
    }

    /// The address, for work of your own that reads the buffer on `stream`. Ask again for each
    /// piece of work, and queue it before the buffer is next written or is dropped.
    pub fn read_on(&self, stream: &Stream) -> Result<u64> {
        stream.enqueue([(self, Use::Read)], |_, [address]| Ok(address))
    }

    /// The address, for work of your own that writes the buffer on `stream`. Ask again for each
    /// piece of work, and queue it before the buffer is next used or is dropped.
    pub fn write_on(&mut self, stream: &Stream) -> Result<u64> {
        stream.enqueue([(self, Use::Write)], |_, [address]| Ok(address))
    }

    #[inline]
    pub(crate) fn address(&self) -> &u64 {
        &self.block.address
    }

    pub(crate) fn check_holds(&self, len: usize) -> Result<()> {
        (len <= self.len).then_some(()).ok_or_else(|| {
            Error::Invalid(format!("{len} bytes do not fit a buffer of {}", self.len))
        })
    }

    /// Orders `stream`, which is making `capture` if any, after the uses that conflict.
    #[inline]
    pub(crate) fn prepare(
        &self,
        driver: &Driver<'_>,
        stream: &Stream,
        usage: Use,
        capture: Option<Capture>,
    ) -> Result<u64> {
        if capture.is_some() || *stream != self.home || self.shared.get().is_some() {
            self.prepare_shared(driver, stream, usage, capture)?;
        }
        Ok(self.block.address)
    }

    fn prepare_shared(
        &self,
        driver: &Driver<'_>,
        stream: &Stream,
        usage: Use,
        capture: Option<Capture>,
    ) -> Result<()> {
        stream.check_same_device(&self.home)?;
        let shared = self.shared.get_or_init(|| {
            let uses = Uses {
                current: vec![self.home.lane().clone()],
                visitors: Vec::new(),
                pinned_to: None,
            };
            Arc::new(Shared { home: self.home.clone(), block: self.block, uses: Mutex::new(uses) })
        });
        let uses = &mut *lock(&shared.uses);
        let is_here = |lane: &Arc<Lane<Queue>>| Arc::ptr_eq(lane, stream.lane());
        // An order inside a graph says nothing of the streams outside it, and the reverse.
        let known_reader =
            uses.current.iter().any(is_here) && capture.is_none() && uses.pinned_to.is_none();
        let conflicts = match usage {
            Use::Read if known_reader => &[],
            Use::Read => &uses.current[..1],
            Use::Write => &uses.current[..],
        };
        let others: Vec<_> = conflicts.iter().filter(|lane| !is_here(lane)).collect();
        if !others.is_empty() {
            stream.device().bound(|driver| {
                others.iter().try_for_each(|other| stream.follow(driver, &other.stream, capture))
            })?;
        }
        if let Some(capture) = capture.filter(|it| uses.pinned_to != Some(*it)) {
            graph::keep_alive(driver, capture, shared.clone())?;
            uses.pinned_to = Some(capture);
        }
        if usage == Use::Write {
            uses.current.clear();
        }
        if !uses.current.iter().any(is_here) {
            uses.current.push(stream.lane().clone());
        }
        if *stream != self.home && !uses.visitors.iter().any(is_here) {
            uses.visitors.push(stream.lane().clone());
        }
        Ok(())
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if self.shared.get().is_none() && exit::is_open() {
            self.home.lane().free(self.block);
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if exit::is_open() {
            let uses = &mut *lock(&self.uses);
            uses.current.clear();
            self.home.device().free_shared(
                self.home.lane(),
                self.block,
                std::mem::take(&mut uses.visitors),
            );
        }
    }
}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer({} bytes at {:#x})", self.len, self.block.address)
    }
}
