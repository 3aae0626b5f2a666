//! A context with its arena and its first fault.

use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::{CudaContext, CudaStream};

use crate::arena::heap::Block;
use crate::arena::{Arena, Lane, Stats};
use crate::backing::{Attached, Backing};
use crate::driver::{Driver, Handle};
use crate::queue::Queue;
use crate::sync::{Arc, Mutex, lock};
use crate::tensor_map::Target;
use crate::{CallError, Error, Result, Stream, exit, graph, workspace};

/// A cudarc context, with a memory arena.
///
/// Clones share the arena. Every stream and buffer keeps its device alive, and the device keeps the
/// context alive, so they may be dropped in any order.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    /// Never used again, as a context's handle or this struct's address may be.
    id: u64,
    /// Dropped only where cudarc's destructor may call the driver.
    context: ManuallyDrop<Arc<CudaContext>>,
    fault: Arc<OnceLock<CallError>>,
    memory: Mutex<(Arena<Queue>, Backing)>,
}

impl Device {
    /// Starts an empty arena in a context. Make one for each context, and clone it.
    pub fn new(context: &Arc<CudaContext>) -> Result<Device> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (_driver, id) = (Driver::enter()?, NEXT_ID.fetch_add(1, Ordering::Relaxed));
        let context = ManuallyDrop::new(context.clone());
        Ok(Device(Arc::new(Inner { id, context, fault: Arc::default(), memory: Mutex::default() })))
    }

    /// The context that this device was made from.
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.0.context
    }

    /// Wraps one of this context's streams. Wrapping it again gives a handle to the same memory.
    ///
    /// The per-thread default stream is refused, because it is a different stream on each thread.
    pub fn stream(&self, stream: &Arc<CudaStream>) -> Result<Stream> {
        const PER_THREAD_STREAM: Handle = 2;
        exit::check_open()?;
        let handle = stream.cu_stream() as Handle;
        if stream.context() != self.context() {
            return Err(Error::Invalid("the stream belongs to another context".into()));
        }
        if handle == PER_THREAD_STREAM {
            return Err(Error::Invalid(
                "the per-thread default stream cannot order memory; create a stream".into(),
            ));
        }
        let lane = lock(&self.0.memory)
            .0
            .lane(|queue| queue.handle == handle, || Queue::new(stream, &self.0.fault));
        Ok(Stream::new(self.clone(), lane))
    }

    /// The call that first showed this context to be poisoned. From then on, every operation that
    /// needs the driver fails with it.
    pub fn fault(&self) -> Option<CallError> {
        self.0.fault.get().copied()
    }

    /// What the arena holds now, and what it has done so far.
    pub fn stats(&self) -> Result<Stats> {
        exit::check_open()?;
        let (arena, backing) = &*lock(&self.0.memory);
        Ok(arena.stats(backing.reserved))
    }

    /// Returns unused memory to the driver, this thread's idle workspaces included. It waits for
    /// each stream that holds some, and passes over those that are being captured.
    pub fn empty_cache(&self) -> Result<()> {
        workspace::release_idle();
        self.0.with_arena(|arena, backend| arena.trim(backend))
    }

    /// The compute capability and driver version, which decide what tensor maps are allowed.
    pub fn target(&self) -> Result<Target> {
        const MAJOR: u32 = 75;
        const MINOR: u32 = 76;
        let (driver, device) = (self.enter()?, self.context().cu_device());
        let (mut major, mut minor, mut version) = (0, 0, 0);
        // SAFETY: these take only references and numbers.
        unsafe {
            driver.cuDeviceGetAttribute(&mut major, MAJOR, device)?;
            driver.cuDeviceGetAttribute(&mut minor, MINOR, device)?;
            driver.cuDriverGetVersion(&mut version)?;
        }
        let version = version as u32;
        Ok(Target {
            compute_capability: (major as u32, minor as u32),
            cuda: (version / 1000, version % 1000 / 10),
        })
    }

    #[inline]
    pub(crate) fn enter(&self) -> Result<Driver<'_>> {
        Driver::enter_with(&self.0.fault)
    }

    /// Enters the driver with this context current.
    #[inline]
    pub(crate) fn bound<T>(&self, work: impl FnOnce(&Driver<'_>) -> Result<T>) -> Result<T> {
        self.0.bound(work)
    }

    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    pub(crate) fn is(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    #[cold]
    pub(crate) fn allocate(
        &self,
        lane: &Arc<Lane<Queue>>,
        len: u64,
        requested: usize,
    ) -> Result<Block> {
        let attempt = || self.0.with_arena(|arena, backend| arena.allocate(backend, lane, len));
        let mut block = attempt()?;
        if block.is_none() && workspace::release_idle() {
            block = attempt()?;
        }
        block.ok_or(()).or_else(|()| {
            let Stats { in_use, reserved, .. } = self.stats()?;
            Err(Error::OutOfMemory { requested, in_use, reserved })
        })
    }

    pub(crate) fn free_shared(
        &self,
        home: &Arc<Lane<Queue>>,
        block: Block,
        users: Vec<Arc<Lane<Queue>>>,
    ) {
        lock(&self.0.memory).0.free_shared(home, block, users);
    }

    pub(crate) fn release_finished_streams(&self) {
        if exit::is_open() {
            let finished = lock(&self.0.memory).0.take_finished_lanes();
            drop(finished);
        }
    }
}

impl Inner {
    #[inline]
    fn bound<T>(&self, work: impl FnOnce(&Driver<'_>) -> Result<T>) -> Result<T> {
        let driver = Driver::enter_with(&self.fault)?;
        driver.in_context(self.context.cu_ctx() as Handle, || work(&driver))
    }

    fn with_arena<T>(
        &self,
        work: impl FnOnce(&mut Arena<Queue>, &mut Attached<'_>) -> Result<T>,
    ) -> Result<T> {
        graph::drop_released();
        self.bound(|driver| {
            let mut memory = lock(&self.memory);
            let (arena, backing) = &mut *memory;
            let result =
                work(arena, &mut Attached { driver, device: self.context.cu_device(), backing });
            // Their destructors may run the user's hook.
            let finished = arena.take_finished_lanes();
            drop(memory);
            drop(finished);
            result
        })
    }

    fn release_context(&mut self) -> Result<()> {
        let driver = Driver::enter()?;
        // SAFETY: this runs once, from `drop`.
        let Some(context) = Arc::into_inner(unsafe { ManuallyDrop::take(&mut self.context) })
        else {
            return Ok(());
        };
        let (ours, primary, mut current) = (context.cu_ctx() as Handle, context.is_primary(), 0);
        // SAFETY: cudarc replaces the current context with its own to release it, so it is given
        // one to replace. Destroying a context pops it, and releasing a primary one does not.
        unsafe {
            driver.cuCtxGetCurrent(&mut current)?;
            if current != ours {
                driver.cuCtxPushCurrent_v2(ours)?;
            }
            drop(context);
            if current != ours && primary {
                driver.cuCtxPopCurrent_v2(&mut current)
            } else {
                Ok(())
            }
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if !exit::is_open() {
            return;
        }
        if self.fault.get().is_none() {
            exit::report(self.with_arena(|arena, backend| {
                arena.trim(backend).and_then(|()| backend.release_addresses())
            }));
        }
        drop(std::mem::take(&mut self.memory));
        exit::report(self.release_context());
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Device")
            .field("ordinal", &self.context().ordinal())
            .field("fault", &self.fault())
            .finish()
    }
}
