//! Streams: the only way to get memory, and the operations on it.

use bytemuck::Pod;
use cudarc::driver::CudaStream;

use crate::arena::Lane;
use crate::arena::heap::UNIT;
use crate::buffer::Use;
use crate::driver::Driver;
use crate::queue::{Capture, Queue};
use crate::sync::Arc;
use crate::{Buffer, Device, Error, Result, exit, graph};

/// A cudarc stream, with the memory that it may reuse. Made by [`Device::stream`].
///
/// When the last handle goes, the arena keeps the stream until another has taken over its memory.
#[derive(Clone)]
pub struct Stream(Arc<Inner>);

/// Aligned because each buffer changes the count beside it.
#[repr(align(128))]
struct Inner {
    lane: Arc<Lane<Queue>>,
    /// After `lane`, so that it finds the lane unused.
    device: Retire,
}

struct Retire(Device);

impl Drop for Retire {
    fn drop(&mut self) {
        graph::drop_released();
        self.0.release_finished_streams();
    }
}

impl Stream {
    pub(crate) fn new(device: Device, lane: Arc<Lane<Queue>>) -> Stream {
        Stream(Arc::new(Inner { lane, device: Retire(device) }))
    }

    #[inline]
    pub(crate) fn lane(&self) -> &Arc<Lane<Queue>> {
        &self.0.lane
    }

    #[inline]
    pub(crate) fn queue(&self) -> &Queue {
        &self.0.lane.stream
    }

    /// The device that this stream belongs to.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device.0
    }

    /// The stream that this one wraps, for use with cudarc, cuBLAS or graph capture.
    pub fn cudarc(&self) -> &Arc<CudaStream> {
        &self.queue().stream
    }

    /// Allocates `len` bytes for use in this stream's order, aligned to 256. Their contents are
    /// unspecified. If the device is full it empties the cache and tries again.
    #[inline]
    pub fn alloc(&self, len: usize) -> Result<Buffer> {
        exit::check_open()?;
        let rounded = (len as u64).clamp(1, 1 << 62).next_multiple_of(UNIT);
        let block = match self.lane().allocate(rounded) {
            Some(block) => block,
            None => self.device().allocate(self.lane(), rounded, len)?,
        };
        Ok(Buffer::new(self.clone(), block, len))
    }

    /// Queues the setting of every byte of `buffer`.
    pub fn fill(&self, buffer: &mut Buffer, byte: u8) -> Result<()> {
        self.enqueue([(buffer, Use::Write)], |driver, [target]| {
            // SAFETY: the buffer has this many bytes, and is ordered on this stream.
            unsafe { driver.cuMemsetD8Async(target, byte, buffer.len(), self.queue().handle) }
        })
    }

    /// Queues a copy of all of `source` to the start of `target`.
    pub fn copy(&self, source: &Buffer, target: &mut Buffer) -> Result<()> {
        target.check_holds(source.len())?;
        self.enqueue([(source, Use::Read), (target, Use::Write)], |driver, [from, to]| {
            // SAFETY: both buffers have this many bytes, and are ordered on this stream.
            unsafe { driver.cuMemcpyDtoDAsync_v2(to, from, source.len(), self.queue().handle) }
        })
    }

    /// Copies `values` to the start of `target`, and waits for the stream.
    pub fn upload<T: Pod>(&self, values: &[T], target: &mut Buffer) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        target.check_holds(bytes.len())?;
        self.transfer(target, Use::Write, |driver, address| {
            // SAFETY: both sides have this many bytes, and `transfer` waits before the borrow ends.
            unsafe {
                driver.cuMemcpyHtoDAsync_v2(
                    address,
                    bytes.as_ptr(),
                    bytes.len(),
                    self.queue().handle,
                )
            }
        })
    }

    /// Waits for the stream, and copies all of `source` to the host.
    pub fn download<T: Pod>(&self, source: &Buffer) -> Result<Vec<T>> {
        if source.len().checked_rem(size_of::<T>()) != Some(0) {
            let (len, name) = (source.len(), std::any::type_name::<T>());
            return Err(Error::Invalid(format!(
                "a buffer of {len} bytes is not a whole number of {name}"
            )));
        }
        let mut values = vec![T::zeroed(); source.len() / size_of::<T>()];
        self.transfer(source, Use::Read, |driver, address| {
            // SAFETY: both sides have this many bytes, and `transfer` waits before they are read.
            unsafe {
                driver.cuMemcpyDtoHAsync_v2(
                    values.as_mut_ptr().cast(),
                    address,
                    source.len(),
                    self.queue().handle,
                )
            }
        })?;
        Ok(values)
    }

    /// Waits for all that is queued.
    pub fn synchronize(&self) -> Result<()> {
        self.device().bound(|driver| self.wait(driver))
    }

    /// Makes this stream's later work wait for all that `other` has queued. Buffers need none of
    /// this: they order their own uses.
    pub fn wait_for(&self, other: &Stream) -> Result<()> {
        self.check_same_device(other)?;
        self.device()
            .bound(|driver| other.queue().signal(driver, self.queue(), || Ok(true)).map(drop))
    }

    fn wait(&self, driver: &Driver<'_>) -> Result<()> {
        self.queue().drain(driver)?.then_some(()).ok_or(Error::Capturing("wait for a stream"))
    }

    fn transfer(
        &self,
        buffer: &Buffer,
        usage: Use,
        copy: impl FnOnce(&Driver<'_>, u64) -> Result<()>,
    ) -> Result<()> {
        self.device().bound(|driver| {
            if self.queue().is_capturing(driver)? {
                return Err(Error::Capturing("copy to or from the host"));
            }
            let address = buffer.prepare(driver, self, usage, None)?;
            driver.beside_captures(|| copy(driver, address))?;
            self.wait(driver)
        })
    }

    /// Orders this stream after the buffers' other uses, then lets `work` queue its own.
    pub(crate) fn enqueue<const N: usize, T>(
        &self,
        buffers: [(&Buffer, Use); N],
        work: impl FnOnce(&Driver<'_>, [u64; N]) -> Result<T>,
    ) -> Result<T> {
        self.device().bound(|driver| {
            let (capture, mut addresses) = (self.queue().capture(driver)?, [0; N]);
            for ((buffer, usage), address) in buffers.into_iter().zip(&mut addresses) {
                *address = buffer.prepare(driver, self, usage, capture)?;
            }
            work(driver, addresses)
        })
    }

    /// Orders this stream, which is making `capture` if any, after another.
    pub(crate) fn follow(
        &self,
        driver: &Driver<'_>,
        other: &Queue,
        capture: Option<Capture>,
    ) -> Result<()> {
        let ordered = match capture {
            None => other.order_outside_capture(driver, self.queue())?,
            Some(_) if other.capture(driver)? == capture => {
                other.signal(driver, self.queue(), || Ok(true))?
            }
            // A graph cannot wait for work outside it, so that work must be over now.
            Some(_) => other.drain(driver)?,
        };
        ordered
            .then_some(())
            .ok_or(Error::Capturing("take a buffer from its stream to one outside that capture"))
    }

    pub(crate) fn check_same_device(&self, other: &Stream) -> Result<()> {
        let same = self.device().is(other.device());
        same.then_some(())
            .ok_or_else(|| Error::Invalid("the two streams belong to different `Device`s".into()))
    }
}

impl PartialEq for Stream {
    #[inline]
    fn eq(&self, other: &Stream) -> bool {
        Arc::ptr_eq(self.lane(), other.lane())
    }
}

impl Eq for Stream {}

impl std::fmt::Debug for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Stream({:#x})", self.queue().handle)
    }
}
