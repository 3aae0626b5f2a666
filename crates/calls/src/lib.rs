//! What the shim, the simulator and the checker agree on: the table of what calls mean, the events
//! that describe them, and the log that carries those events between processes. It also reads what a
//! thread waits for, and names every limit of time that can bear on a verdict.

#![forbid(unsafe_code)]

mod api;
/// The table: one module for each file in `src/apis`.
pub mod apis {
    include!(concat!(env!("OUT_DIR"), "/apis.rs"));

    /// Every API but the driver's.
    pub fn libraries() -> impl Iterator<Item = &'static crate::Api> {
        ALL.into_iter().filter(|api| !std::ptr::eq(*api, &driver::API))
    }
}
mod call;
mod code;
mod codec;
mod driver_structs;
mod event;
pub mod fault;
mod kind;
pub mod limits;
pub mod log;
mod operand;
mod reading;
mod region;
mod row;
pub mod settings;
pub mod tasks;

pub use api::{Api, Logged, Status, Statuses};
pub use call::Call;
pub use code::Code;
pub use event::{
    CRASHES, Current, Effects, Enter, Event, Injection, Leave, MAX_FRAMES, Notice, Origin, Phase,
    PythonLine, SANITIZER_ERROR, StackId, ThreadId,
};
pub use kind::{Kind, KindFact, Place, Reuse};
pub use operand::{LEGACY_STREAM, Operand, PER_THREAD_STREAM, Source};
pub use reading::{MAX_INPUTS, MAX_OPERANDS, Program, Reading, Words};
pub use region::{Region, Span};
pub use row::{Action, Arg, Fact, Failure, Row, Waits};
