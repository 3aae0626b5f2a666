//! Where something happened.

use cuexit_calls::{Call, Phase, StackId, ThreadId};

/// A call, or another moment in a thread's life.
#[derive(Clone, Copy, PartialEq, Default, Debug)]
pub struct Site {
    pub call: Option<Call>,
    pub thread: ThreadId,
    pub phase: Phase,
    /// Which call of its kind it was in that phase, from 1.
    pub nth: u64,
    pub stack: StackId,
}

impl Site {
    pub fn name(&self) -> &'static str {
        self.call.map_or("a call", Call::name)
    }
}
