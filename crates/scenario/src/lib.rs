//! Scenarios: their file format, the child process that plays their steps, and the judging of a
//! variant against its expectation and its snapshot. No scenario is known here by name.

mod catalogue;
mod expect;
pub mod format;
pub mod player;
mod program;
mod snapshot;
mod suite;
mod transcript;

pub use catalogue::{SelectError, Selected, select};
pub use suite::{Failure, Settings, Status, VariantResult, run_suite};
