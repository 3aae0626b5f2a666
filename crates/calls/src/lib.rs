//! What the shim, the simulator and the checker agree on: the table of CUDA calls, the events that
//! describe them, and the log that carries those events between processes. No policy lives here.

#![forbid(unsafe_code)]

mod call;
mod code;
mod codec;
mod event;
pub mod fault;
pub mod ring;
pub mod settings;
mod signature;
mod table;

pub use call::Call;
pub use code::Code;
pub use event::{
    Effects, Enter, Event, Injection, LEGACY_STREAM, Leave, Notice, Operand, Origin,
    PER_THREAD_STREAM, Phase, PythonLine, Span, StackId, ThreadId,
};
pub use signature::{Arg, Kind, Role};
