//! Runs a program under the shim, follows its processes, and returns what the checker found.
//! Nothing here prints.

mod backend;
mod destructors;
mod diagnosis;
mod error;
mod files;
mod input;
mod job;
mod keeper;
mod lab;
mod log_memory;
mod logs;
mod notes;
mod output;
mod parallel;
mod procfs;
pub mod signals;
mod spawn;
mod stall;
mod supervise;
mod suppress;
pub mod sweep;
mod symbols;

pub use backend::{Backend, BackendChoice};
pub use diagnosis::{Cause, Diagnosis, Location, diagnose};
pub use error::Error;
pub use files::{Payload, content_hash, find_program, install, publish, write_atomically};
pub use input::Input;
pub use job::{Job, Mode, Observer, Outcome, ProcessReport, Run};
pub use lab::Lab;
pub use parallel::{Partition, in_parallel};
pub use suppress::Suppression;
pub use symbols::{SourceFrame, Symbolizer};
