//! Tests of the `cuexit` binary, from outside.

mod malformed;
mod run;
mod supervisor;
#[path = "../support/mod.rs"]
mod support;
