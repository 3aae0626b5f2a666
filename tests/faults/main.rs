//! Injected faults, and `cuexit sweep`.

mod error_paths;
mod inject;
#[path = "../support/mod.rs"]
mod support;
mod sweep;
mod untested;
