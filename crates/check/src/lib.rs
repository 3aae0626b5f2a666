//! From a run's events to findings, with no I/O.
//!
//! `world` keeps what is alive and what is ordered in one process. Each file in `rules` reads that,
//! and reports only what the events prove. It cannot see host memory, or what a kernel does with
//! its pointers.

#![forbid(unsafe_code)]

mod finding;
mod process;
mod rule;
mod rules;
mod run;
mod stacks;
mod trace;
mod world;

pub use finding::{Finding, Place};
pub use process::{Judgement, Stage, Suspects};
pub use rule::{Rule, Severity};
pub use rules::{Ending, Options};
pub use run::Run;
pub use stacks::{Frame, Stack, Stacks};
pub use trace::{Moment, Trace};
pub use world::{FinishedCall, Site};
