//! Errors. None of them calls the driver to describe itself.

use std::time::Duration;

use crate::tensor_map::Refusal;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A driver call that failed.
#[derive(Clone, Copy, PartialEq, Eq, Debug, thiserror::Error)]
#[error("{call} returned {code} ({name})")]
pub struct CallError {
    /// The driver function.
    pub call: &'static str,
    /// Its `CUresult`.
    pub code: u32,
    /// The driver's name for that result.
    pub name: &'static str,
}

/// Anything that can go wrong in this crate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The driver refused a call.
    #[error(transparent)]
    Driver(CallError),
    /// The context is poisoned. This holds the call that first saw it, not the one just made.
    #[error("the device has faulted, and the first sign was that {0}")]
    DeviceFault(CallError),
    /// The process is exiting, so no driver call is made.
    #[error("the process is exiting, so the driver may no longer be called")]
    ShuttingDown,
    /// This is a forked child, which cannot use its parent's CUDA state.
    #[error("CUDA cannot be used in a forked child; start the process with exec instead")]
    Forked,
    /// The driver is missing, or too old to have this function.
    #[error("no CUDA driver with {0} is installed")]
    DriverLacks(&'static str),
    /// The device is full, even after the cache was emptied.
    #[error(
        "out of device memory for {requested} bytes: this arena has {in_use} in use of {reserved} reserved"
    )]
    OutOfMemory {
        /// The bytes asked for.
        requested: usize,
        /// The bytes in live buffers.
        in_use: usize,
        /// The bytes held from the driver.
        reserved: usize,
    },
    /// The operation would break a stream capture, and so was not attempted.
    #[error("cannot {0} during stream capture")]
    Capturing(&'static str),
    /// An argument does not fit the operation.
    #[error("{0}")]
    Invalid(String),
    /// A tensor map breaks a rule.
    #[error(transparent)]
    TensorMap(#[from] Refusal),
    /// This thread took the device's lock and has not released it.
    #[error("this thread already holds the lock of device {0}")]
    LockAlreadyHeld(usize),
    /// Someone else kept the device's lock for the whole timeout.
    #[error("waited {waited:?} for the lock of device {ordinal}, which is held by {holder}")]
    LockTimeout {
        /// The device.
        ordinal: usize,
        /// The timeout.
        waited: Duration,
        /// The process or thread that holds it.
        holder: String,
    },
    /// The lock file could not be opened or locked.
    #[error("cannot use the lock file {}: {source}", path.display())]
    LockFile {
        /// The file.
        path: std::path::PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
}
