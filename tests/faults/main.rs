//! Injected faults, and `cuexit sweep`.

mod inject;
#[path = "../support/mod.rs"]
mod support;
mod sweep;
