//! `cuexit check` on real programs in C++, Python and Rust.

mod amounts;
mod crashes;
mod cudart;
mod escapes;
mod exits;
mod findings;
mod frameworks;
mod meanings;
mod processes;
mod random;
mod rules;
#[path = "../support/mod.rs"]
mod support;
mod unseen;

use support::programs::{compile, program, source};
