//! A CUDA driver without a GPU.
//!
//! Memory holds real bytes, and queued work runs as late as the rules allow, so that a missing wait
//! shows. Users' kernels are not executed. Handles are looked up in tables and never read through,
//! because stale ones are normal input. `api` has one file for each family of calls, and
//! `stand_ins` has the libraries on top of them.

mod abi;
mod address_space;
mod addresses;
mod api;
mod cudart;
mod driver;
mod host_thread;
mod image;
mod pages;
mod process;
mod queue;
pub mod stand_ins;
mod symbols;
mod thread_sanitizer;

pub use pages::file_size_limit;
pub use process::{Answer, call, crash};
pub use symbols::{find_call, has_call};
