//! What the shim tells the lab about one process.

use std::borrow::Cow;

use crate::{Call, Code, Kind, Operand, Span};

/// The kernel's id for a thread.
pub type ThreadId = u32;
/// A hash of a call stack, defined by an earlier [`Event::Stack`].
pub type StackId = u64;

/// In place of a signal's number: AddressSanitizer has found an error.
pub const SANITIZER_ERROR: i32 = 0;
/// A logged stack has this many native frames at most, the innermost.
pub const MAX_FRAMES: usize = 64;
/// The signals that a process brings on itself. SIGINT or SIGKILL is somebody else's doing.
pub const CRASHES: [(i32, &str); 7] = [
    (libc::SIGILL, "SIGILL"),
    (libc::SIGTRAP, "SIGTRAP"),
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGSYS, "SIGSYS"),
];

#[derive(Clone, PartialEq, Debug)]
pub enum Event<'a> {
    Enter(Enter<'a>),
    /// Inputs that come before those of the thread's next [`Event::Enter`], which has no room for them.
    Inputs {
        thread: ThreadId,
        operands: &'a [Operand],
    },
    /// Ends the innermost call of its thread.
    Leave(Leave<'a>),
    /// Its thread was cancelled inside its innermost call, which so has no result.
    Cancelled {
        thread: ThreadId,
    },
    /// The first event of a log. `cuda_parent` is the process whose CUDA state this one inherited.
    Start {
        cuda_parent: Option<u32>,
        simulated: bool,
    },
    /// Comes before a thread's first call.
    Thread {
        thread: ThreadId,
        /// As faults number threads.
        number: u32,
        pthread: u64,
    },
    /// A thread that the driver started for itself.
    DriverThread {
        thread: ThreadId,
    },
    /// A thread was joined. Only a run with a list of faults says so.
    Joined {
        pthread: u64,
    },
    Phase {
        thread: ThreadId,
        phase: Phase,
    },
    /// The host callback that was queued with this [`Operand::Callback`] is about to run.
    Callback {
        thread: ThreadId,
        token: u64,
    },
    CallbackReturned {
        thread: ThreadId,
    },
    /// The process's alarm clock was set to go off this soon, or was stopped with 0.
    Alarm {
        millis: u32,
    },
    /// The shim kept this stale value from being handed out again.
    SetAside {
        kind: Kind,
        value: u64,
    },
    /// One of [`CRASHES`] struck this thread. May come again with a stack.
    Signal {
        thread: ThreadId,
        number: i32,
        /// The program has a handler, and may yet live.
        handled: bool,
        stack: StackId,
    },
    /// The thread has left the handler of its last signal.
    Survived {
        thread: ThreadId,
    },
    /// Rust code began to unwind.
    Panic {
        thread: ThreadId,
        stack: StackId,
    },
    /// The fault with this index struck the innermost call of this thread.
    Injected {
        thread: ThreadId,
        index: u16,
        injection: Injection,
    },
    /// What `main` returned or `exit` was given.
    ExitStatus(u8),
    /// An executable or a library, loaded at `span` and shifted by `bias`.
    Object {
        span: Span,
        bias: u64,
        path: Cow<'a, str>,
    },
    /// Return addresses and Python lines, innermost first.
    Stack {
        id: StackId,
        frames: Cow<'a, [u64]>,
        python: Vec<PythonLine>,
    },
    Notice {
        notice: Notice,
        text: String,
    },
}

/// What a fault does, as far as judging goes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Injection {
    Answer,
    Wait,
    /// Dying of this one is not the program's fault.
    Signal(u8),
}

/// A call that is about to be forwarded.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Enter<'a> {
    pub thread: ThreadId,
    pub call: Call,
    pub origin: Origin,
    pub stack: StackId,
    pub context: Current,
    pub operands: &'a [Operand],
}

/// The context that a call runs in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Current {
    None,
    /// The call names a stream, so the driver was not asked.
    OfStream,
    Context(u64),
}

#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Origin {
    pub cudart: bool,
    pub callback: bool,
}

impl Origin {
    /// Whether cudart makes this call to put itself away.
    pub fn is_housekeeping(self, call: Call) -> bool {
        self.cudart && call.row().housekeeping
    }

    /// Whether the program decides when this call is made.
    pub fn is_programs(self, call: Call) -> bool {
        !self.callback && !self.is_housekeeping(call)
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Leave<'a> {
    pub thread: ThreadId,
    /// As the call's own API numbers it.
    pub status: Code,
    /// What it handed out. A failed call of [`Current::OfStream`] has the current context, or 0.
    pub outputs: &'a [Operand],
    pub effects: Effects,
}

/// What a call did that its result does not show. The shim asks the driver for these.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Effects {
    pub context_born: bool,
    pub context_died: bool,
    pub broke_capture: bool,
    /// The call was never made: a fault answered it.
    pub injected: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct PythonLine {
    pub file: String,
    pub function: String,
    pub line: u32,
}

/// How far a process has come in ending.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default, Debug)]
pub enum Phase {
    #[default]
    Running,
    /// Python is running its exit handlers or finalizing, still inside `main`.
    Interpreter,
    /// `main` returned or `exit` was called.
    ThreadLocals,
    Handlers,
    /// The driver's own exit handler is next.
    DriverShutdown,
    DriverGone,
}

impl Phase {
    pub const ALL: [Phase; 6] = {
        use Phase::*;
        [Running, Interpreter, ThreadLocals, Handlers, DriverShutdown, DriverGone]
    };

    pub fn name(self) -> &'static str {
        match self {
            Phase::Running => "before exit",
            Phase::Interpreter => "Python finalization",
            Phase::ThreadLocals => "thread-local destructors",
            Phase::Handlers => "static destructors and exit handlers",
            Phase::DriverShutdown => "driver shutdown",
            Phase::DriverGone => "after driver shutdown",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Notice {
    /// The run cannot be judged, for the reason in the text.
    CannotJudge,
    /// An object whose cudart is not watched: its path, a NUL, and the reason.
    BlindSpot,
    /// The simulator accepted a kernel that it does not execute.
    KernelSkipped,
    /// A line for a scenario's log.
    Say,
    /// A scenario's name for what its next calls make.
    Name,
    /// The program handles the signal with this number. Only a run with an empty list of faults says so.
    Catches,
    /// Something went unseen, for the reason in the text. The rest can still be judged.
    Gap,
    /// Python's script has ended, and the interpreter waits for its other threads.
    PythonJoins,
    /// SIGINT has the handler that Python always sets, which the program is not waiting for.
    PlainInterrupt,
}

impl Notice {
    pub const ALL: [Notice; 9] = {
        use Notice::*;
        [
            CannotJudge,
            BlindSpot,
            KernelSkipped,
            Say,
            Name,
            Catches,
            Gap,
            PythonJoins,
            PlainInterrupt,
        ]
    };
}
