//! Launches.

use std::ffi::c_void;
use std::sync::OnceLock;

use bytemuck::Pod;

use crate::buffer::Use;
use crate::driver::{Driver, Handle};
use crate::tensor_map::TensorMap;
use crate::{Buffer, Device, Module, Result, Stream, graph};

/// A kernel that can be launched in any context. It keeps its module loaded.
#[derive(Clone, Debug)]
pub struct Kernel {
    handle: Handle,
    module: Module,
    /// The first device that launched it, and its function there. The driver would otherwise look
    /// that up in every launch, which costs 1.3% of one.
    resolved: OnceLock<(u64, Handle)>,
}

/// The shape of a launch.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Launch {
    /// Blocks in the grid.
    pub grid: [u32; 3],
    /// Threads in a block.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
}

impl Launch {
    /// A one-dimensional launch with no dynamic shared memory.
    pub const fn linear(blocks: u32, threads: u32) -> Launch {
        Launch { grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes: 0 }
    }
}

/// One argument of a launch.
pub struct Arg<'a> {
    value: *const c_void,
    buffer: Option<(&'a Buffer, Use)>,
}

impl<'a> Arg<'a> {
    #[inline]
    fn new<T>(value: &'a T, buffer: Option<(&'a Buffer, Use)>) -> Arg<'a> {
        Arg { value: std::ptr::from_ref(value).cast(), buffer }
    }

    /// A value that is passed as it is.
    #[inline]
    pub fn value<T: Pod>(value: &'a T) -> Arg<'a> {
        Arg::new(value, None)
    }

    /// The address of a buffer that the kernel only reads.
    #[inline]
    pub fn read(buffer: &'a Buffer) -> Arg<'a> {
        Arg::new(buffer.address(), Some((buffer, Use::Read)))
    }

    /// The address of a buffer that the kernel may write.
    #[inline]
    pub fn write(buffer: &'a mut Buffer) -> Arg<'a> {
        Arg::new(buffer.address(), Some((buffer, Use::Write)))
    }

    /// A `__grid_constant__` tensor map through which the kernel only loads.
    pub fn load_through(map: &'a TensorMap) -> Arg<'a> {
        Arg::new(map.as_bytes(), Some((map.buffer(), Use::Read)))
    }

    /// A `__grid_constant__` tensor map through which the kernel may store.
    pub fn store_through(map: &'a TensorMap) -> Arg<'a> {
        Arg::new(map.as_bytes(), Some((map.buffer(), Use::Write)))
    }
}

impl Kernel {
    pub(crate) fn new(handle: Handle, module: Module) -> Kernel {
        Kernel { handle, module, resolved: OnceLock::new() }
    }

    #[inline]
    fn handle_on(&self, device: &Device) -> Result<Handle> {
        match self.resolved.get() {
            Some((id, function)) if *id == device.id() => Ok(*function),
            Some(_) => Ok(self.handle),
            None => self.resolve(device),
        }
    }

    #[cold]
    fn resolve(&self, device: &Device) -> Result<Handle> {
        let mut function = 0;
        device.bound(|driver| {
            // SAFETY: the kernel's module is loaded.
            driver.beside_captures(|| unsafe {
                driver.cuKernelGetFunction(&mut function, self.handle)
            })
        })?;
        let _ = self.resolved.set((device.id(), function));
        Ok(function)
    }

    /// Queues the kernel in the stream's context, whichever context is current.
    ///
    /// # Safety
    /// `args` must match the kernel's parameters in number, order and type, and the kernel must
    /// touch no memory but what they allow.
    #[inline]
    pub unsafe fn launch<const N: usize>(
        &self,
        stream: &Stream,
        shape: Launch,
        args: [Arg<'_>; N],
    ) -> Result<()> {
        let Launch { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes } = shape;
        let (queue, handle) = (stream.queue(), self.handle_on(stream.device())?);
        let launch = |driver: &Driver<'_>| {
            let capture = queue.capture(driver)?;
            for (buffer, usage) in args.iter().filter_map(|arg| arg.buffer) {
                buffer.prepare(driver, stream, usage, capture)?;
            }
            if let Some(capture) = capture {
                graph::keep_alive(driver, capture, self.module.clone())?;
            }
            let params = args.each_ref().map(|arg| arg.value);
            // SAFETY: the caller's promise. The driver copies the values before it returns.
            unsafe {
                driver.cuLaunchKernel(
                    handle,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared_bytes,
                    queue.handle,
                    params.as_ptr(),
                    0,
                )
            }
        };
        // A stream brings its own context, unless it is the default one.
        if queue.handle > 1 {
            launch(&stream.device().enter()?)
        } else {
            stream.device().bound(launch)
        }
    }

    /// Lets launches on this device ask for more than 48 KiB of dynamic shared memory.
    pub fn allow_shared_bytes(&self, device: &Device, bytes: u32) -> Result<()> {
        const MAX_DYNAMIC_SHARED_BYTES: u32 = 8;
        let ordinal = device.context().cu_device();
        // SAFETY: the kernel's module is loaded.
        device.bound(|driver| unsafe {
            driver.cuKernelSetAttribute(
                MAX_DYNAMIC_SHARED_BYTES,
                bytes as i32,
                self.handle,
                ordinal,
            )
        })
    }
}
