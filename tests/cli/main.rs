//! Tests of the `cuexit` binary, from outside.

mod authoring;
mod builds;
mod damage;
mod files;
mod fuzz;
mod hints;
mod install;
mod malformed;
mod parts;
mod replay;
mod run;
mod supervisor;
#[path = "../support/mod.rs"]
mod support;
