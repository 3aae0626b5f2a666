//! A cudarc stream as the arena holds it: ordering it against others, and letting go of it safely.

use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use cudarc::driver::CudaStream;

use crate::driver::{CAPTURE_IMPLICIT, Driver, Handle};
use crate::sync::{Arc, Mutex, lock};
use crate::{CallError, Error, Result, exit};

const EVENT_WITHOUT_TIMING: u32 = 2;

pub struct Queue {
    pub handle: Handle,
    /// Dropped only where cudarc's destructor may call the driver.
    pub stream: ManuallyDrop<Arc<CudaStream>>,
    fault: Arc<OnceLock<CallError>>,
    /// Made on first use, and locked from its record to the wait for it.
    event: Mutex<Handle>,
}

/// A capture in progress.
#[derive(Clone, Copy, PartialEq)]
pub struct Capture {
    id: u64,
    pub graph: Handle,
}

impl Queue {
    pub fn new(stream: &Arc<CudaStream>, fault: &Arc<OnceLock<CallError>>) -> Queue {
        let handle = stream.cu_stream() as Handle;
        Queue {
            handle,
            stream: ManuallyDrop::new(stream.clone()),
            fault: fault.clone(),
            event: Mutex::new(0),
        }
    }

    /// Also true of the legacy stream while a blocking stream is captured, since using it would
    /// break that capture.
    #[inline]
    pub fn is_capturing(&self, driver: &Driver<'_>) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the stream is alive.
        match unsafe { driver.cuStreamIsCapturing(self.handle, &mut status) } {
            Err(Error::Driver(call)) if call.code == CAPTURE_IMPLICIT => Ok(true),
            result => result.map(|()| status != 0),
        }
    }

    #[inline]
    pub fn capture(&self, driver: &Driver<'_>) -> Result<Option<Capture>> {
        if !self.is_capturing(driver)? {
            return Ok(None);
        }
        let (mut status, mut capture) = (0, Capture { id: 0, graph: 0 });
        // SAFETY: the stream is alive, and the last two results are optional.
        unsafe {
            driver.cuStreamGetCaptureInfo_v2(
                self.handle,
                &mut status,
                &mut capture.id,
                &mut capture.graph,
                0,
                0,
            )
        }?;
        Ok((capture.graph != 0).then_some(capture))
    }

    /// Makes `to` wait for this stream's work, unless `may_wait` objects after the record.
    pub fn signal(
        &self,
        driver: &Driver<'_>,
        to: &Queue,
        may_wait: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        let mut event = lock(&self.event);
        // SAFETY: both streams and the event are alive, and of the current context.
        unsafe {
            if *event == 0 {
                driver.cuEventCreate(&mut event, EVENT_WITHOUT_TIMING)?;
            }
            driver.cuEventRecord(*event, self.handle)?;
            Ok(may_wait()? && driver.cuStreamWaitEvent(to.handle, *event, 0).map(|()| true)?)
        }
    }

    /// Does nothing if this stream is being captured, which would draw `to` into the capture.
    /// Another thread may begin one at any moment, so it is asked on both sides of the record.
    pub fn order_outside_capture(&self, driver: &Driver<'_>, to: &Queue) -> Result<bool> {
        Ok(!self.is_capturing(driver)?
            && self.signal(driver, to, || Ok(!self.is_capturing(driver)?))?)
    }

    /// Waits on the host, unless this stream is being captured.
    pub fn drain(&self, driver: &Driver<'_>) -> Result<bool> {
        if self.is_capturing(driver)? {
            return Ok(false);
        }
        // SAFETY: the stream is alive.
        driver.beside_captures(|| unsafe { driver.cuStreamSynchronize(self.handle) }).map(|()| true)
    }

    fn release(&mut self, driver: &Driver<'_>) -> Result<()> {
        let (event, context) = (*lock(&self.event), self.stream.context().clone());
        driver.in_context(context.cu_ctx() as Handle, || {
            if event != 0 {
                // SAFETY: our own event, not used again.
                unsafe { driver.cuEventDestroy_v2(event) }?;
            }
            // SAFETY: this runs once, from `drop`.
            let Some(stream) = Arc::into_inner(unsafe { ManuallyDrop::take(&mut self.stream) })
            else {
                return Ok(());
            };
            // cudarc would keep a failure in the context, for some later call to return.
            let users_own = context.check_err();
            drop(stream);
            let ours = context.check_err();
            context.record_err(users_own);
            ours.map_err(|error| driver.classify("cuStreamDestroy", error.0 as u32))
        })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let fault = self.fault.clone();
        // After a fault nothing can be released, and that has been reported already.
        if let Ok(driver) = Driver::enter_with(&fault) {
            exit::report(self.release(&driver));
        }
    }
}
