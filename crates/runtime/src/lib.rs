//! CUDA modules, memory and locks that are safe to drop at any time.
//!
//! From safe code, any handle here may be dropped in any order, on any thread, in a thread-local,
//! in an exit handler, after a `fork` or on a poisoned context. It will not panic, hang, or make a
//! driver call that is invalid. Where releasing is unsafe, it leaks.
//!
//! ```no_run
//! use cudarc::driver::CudaContext;
//! use cuexit_runtime::Device;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let context = CudaContext::new(0)?;
//! let device = Device::new(&context)?;
//! let stream = device.stream(&context.new_stream()?)?;
//!
//! let mut buffer = stream.alloc(1024)?;
//! stream.fill(&mut buffer, 7)?;
//! assert_eq!(stream.download::<u8>(&buffer)?, [7; 1024]);
//! # Ok(()) }
//! ```
//!
//! The one place where a handle must not be dropped is a CUDA host callback, in which the driver
//! allows no call. Your own `Arc<CudaContext>` and `Arc<CudaStream>` remain cudarc's: it calls the
//! driver when the last one goes, so keep only this crate's handles in statics.
//!
//! It needs Linux, a driver for CUDA 12.0 or later, and a device with virtual memory management.

#![warn(missing_docs)]

mod arena;
mod backing;
mod buffer;
mod device;
mod driver;
mod error;
mod exit;
mod gate;
mod graph;
mod image;
mod kernel;
mod lock;
mod module;
mod queue;
mod registry;
mod stream;
mod sync;
pub mod tensor_map;
mod workspace;

pub use arena::Stats;
pub use buffer::Buffer;
pub use device::Device;
pub use error::{CallError, Error, Result};
pub use exit::set_cleanup_hook;
pub use kernel::{Arg, Kernel, Launch};
pub use lock::DeviceLock;
pub use module::Module;
pub use registry::Registry;
pub use stream::Stream;
pub use workspace::Workspace;
