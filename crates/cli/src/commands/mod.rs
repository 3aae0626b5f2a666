//! A file for each command.

pub mod check;
pub mod conform;
pub mod doctor;
pub mod explain;
pub mod list;
pub mod merge;
pub mod new;
pub mod replay;
pub mod run;
mod save;
pub mod sweep;
