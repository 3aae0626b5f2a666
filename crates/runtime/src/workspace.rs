//! Per-thread scratch memory.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use crate::{Buffer, Result, Stream};

/// More idle buffers than this go back to the arena, oldest first.
const MAX_IDLE: usize = 8;

thread_local! {
    static POOL: RefCell<Vec<Buffer>> = const { RefCell::new(Vec::new()) };
}

/// A buffer borrowed from the thread's pool, so that repeated work gets the same address.
///
/// It owns its memory and only offers it back, so it does not matter whether it or the pool dies
/// first, or on which thread. An idle buffer keeps its stream and device alive until its thread
/// ends or calls [`Device::empty_cache`](crate::Device::empty_cache).
#[derive(Debug)]
pub struct Workspace(std::mem::ManuallyDrop<Buffer>);

impl Workspace {
    /// Borrows at least `len` bytes for use on `stream`. Their contents are unspecified.
    pub fn borrow(stream: &Stream, len: usize) -> Result<Workspace> {
        crate::exit::check_open()?;
        let idle = POOL.try_with(|pool| {
            let mut pool = pool.borrow_mut();
            let ours = pool.iter().enumerate().filter(|(_, buffer)| buffer.stream() == stream);
            // The smallest that fits, or else one to outgrow.
            let (index, _) = ours.min_by_key(|(_, buffer)| (buffer.len() < len, buffer.len()))?;
            Some(pool.remove(index))
        });
        let buffer = idle
            .ok()
            .flatten()
            .filter(|buffer| buffer.len() >= len)
            .map_or_else(|| stream.alloc(len), Ok)?;
        Ok(Workspace(std::mem::ManuallyDrop::new(buffer)))
    }

    /// Grows to at least `len` bytes. Growing does not keep the contents.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        if self.len() < len {
            **self = self.stream().alloc(len)?;
        }
        Ok(())
    }
}

/// Returns whether this thread had any idle buffer.
pub fn release_idle() -> bool {
    POOL.try_with(RefCell::take).is_ok_and(|idle| !idle.is_empty())
}

impl Deref for Workspace {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.0
    }
}

impl DerefMut for Workspace {
    fn deref_mut(&mut self) -> &mut Buffer {
        &mut self.0
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let buffer = unsafe { std::mem::ManuallyDrop::take(&mut self.0) };
        // If the pool is dead, the closure is dropped unrun and the buffer with it.
        let _evicted = POOL.try_with(move |pool| {
            let mut pool = pool.borrow_mut();
            pool.push(buffer);
            (pool.len() > MAX_IDLE).then(|| pool.remove(0))
        });
    }
}
