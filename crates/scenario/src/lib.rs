//! Scenarios: their file format, the child process that plays their steps, and the judging of a
//! variant against its expectation and its snapshot. No scenario is known here by name.

mod catalogue;
mod depfile;
mod expect;
pub mod format;
pub mod gpus;
pub mod player;
mod program;
mod snapshot;
mod suite;
mod tool;
mod transcript;
mod variant;

pub use catalogue::{SelectError, Selected, select};
pub use suite::run_suite;
pub use tool::TOOLS;
pub use variant::{CONNECTIONS_VAR, Failure, Settings, Status, VariantResult, job_for};

/// The variable that moves the device locks to another folder.
pub const LOCK_FOLDER_VAR: &str = cuexit_runtime::DeviceLock::DIRECTORY_VAR;
