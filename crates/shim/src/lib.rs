//! Stands in for `libcuda`: records each call, injects faults, and forwards it to the driver or
//! the simulator.
//!
//! It judges nothing, and it has no destructors: it must work until the process's last
//! instruction without changing the order in which the program ends. It is preloaded into every
//! child of the program, and does no work in one that makes no CUDA call.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")))]
compile_error!("cuexit runs on x86-64 Linux with glibc");

mod backend;
mod callbacks;
mod captures;
mod contexts;
mod exit;
mod exports;
mod faults;
mod forward;
mod guard;
mod heap;
mod intercept;
mod interpose;
mod kernel_params;
mod library;
mod log;
mod lookup;
mod notes;
mod open_call;
mod process;
mod program;
mod set_aside;
mod signals;
mod stack;
mod symbols;
mod thread;
mod x86_64;
