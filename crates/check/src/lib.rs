//! From one process's events to findings, with no I/O.
//!
//! `world` keeps what is alive and what is ordered. Each file in `rules` reads that, and reports
//! only what the events prove. It cannot see host memory, or what a kernel does with its pointers.

#![forbid(unsafe_code)]

mod checker;
mod finding;
mod rule;
mod rules;
mod stacks;
mod trace;
mod world;

pub use checker::{Checker, Ending, Judgement, Options, Suspects};
pub use finding::{Finding, Place};
pub use rule::{Rule, Severity};
pub use stacks::{Frame, Stack, Stacks};
pub use trace::{Moment, Trace};
