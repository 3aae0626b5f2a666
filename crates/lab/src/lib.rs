//! Runs a program under the shim, follows its processes, and returns what the checker found.
//! Nothing here prints.

mod backend;
mod diagnosis;
mod error;
mod files;
mod job;
mod logs;
mod output;
mod procfs;
pub mod signals;
mod spawn;
mod stall;
mod supervise;
mod suppress;
mod symbols;

pub use backend::{Backend, BackendChoice};
pub use diagnosis::{Diagnosis, Location, diagnose};
pub use error::Error;
pub use files::{content_hash, write_atomically};
pub use job::{Job, Mode, Observer, Outcome, ProcessReport, Run};
pub use supervise::Lab;
pub use suppress::Suppression;
pub use symbols::{SourceFrame, Symbolizer};
