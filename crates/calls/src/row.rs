//! The vocabulary of the table: everything that a row can say about its calls.

use crate::{Kind, Place, Reading};

/// What a call does, as far as lifetimes and ordering go.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Action {
    /// Finds a symbol or a message. Neither logged nor judged.
    Lookup,
    Init,
    /// Asks about state, and may be a probe for whether CUDA is usable at all.
    Query,
    /// Uses its handles and changes nothing that is tracked.
    Other,
    Create,
    /// Finds a part of another resource, such as a module's function.
    Find,
    Release,
    RetainPrimary,
    ReleasePrimary,
    ResetPrimary,
    /// Queues work on a stream: the default one, if the call names none.
    Queue,
    /// Waits for the stream, event or context that it names, or else for the current context.
    Wait,
    /// Asks whether a stream or an event is done.
    Poll,
    /// Records an event after the work of a stream or of a whole context.
    RecordEvent,
    /// Makes a stream or a whole context wait for an event.
    WaitEvent,
    BeginCapture,
    EndCapture,
    AddNode,
    /// Changes a node, of a graph that the call does not name.
    EditNode,
    /// Gives an executable graph the work of another graph.
    UpdateGraph,
}

impl Action {
    #[inline]
    pub fn is_release(self) -> bool {
        matches!(self, Action::Release | Action::ReleasePrimary | Action::ResetPrimary)
    }
}

/// What one parameter of a call means. Parameters past the end of a row are not read.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Arg {
    Skip,
    /// A handle, or the base address of memory.
    Use(Kind),
    /// Where the call stores a handle that the program then owns.
    New(Kind),
    /// Where the call stores a handle that it only lends.
    Lent(Kind),
    /// An address that the call turns into a resource.
    Adopt(Kind),
    /// Where the call stores the length of the memory that it hands out.
    LengthOut,
    /// A size, in units of this many bytes.
    Size(u8),
    /// How many rows of `Size` there are, and the bytes from one to the next.
    Rows,
    Pitch,
    /// An address from which `Size` bytes are read.
    From,
    /// An address to which `Size` bytes are written.
    To,
    /// A device ordinal or flags.
    Number,
    /// Flags of a context, one of which makes its copies and fills wait.
    ContextFlags,
    /// An event that a graph's node records, or waits for.
    Recorded,
    Awaited,
    /// A `CUhostFn`, followed by its data.
    HostFn,
    /// A `CUstreamCallback`, followed by its data.
    StreamFn,
}

/// When a call holds the host until the device has caught up, as NVIDIA's "API synchronization
/// behavior" says and `tests/data/h200/host-waits.tsv` shows.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Waits {
    Never,
    /// For all the work of its context.
    ForContext,
    /// For its stream, unless the bytes stay on the device. A copy to the device from pageable
    /// memory waits only for the work before it.
    UnlessOnDevice,
    /// For its stream, if it writes pageable memory or copies from the host to the host. Pool memory
    /// on the host counts as the device's.
    IfHostCopies,
    /// For the work before it, if it copies pageable memory to the device.
    IfStaged,
}

/// A state of the driver that makes a call fail. Faults give a call no other.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Failure {
    Poison,
    ContextLoss,
    OutOfMemory,
}

/// Reads what `Arg` cannot describe, such as the fields of a struct.
pub type Reader = fn(&mut Reading<'_>);

#[derive(Clone, Copy)]
pub enum Fact {
    /// In place of the default, which is poison and the loss of its context.
    FailsOnly(&'static [Failure]),
    /// The same as `FailsOnly(&[])`.
    NeedsNoContext,
    /// It can also run out of memory there.
    Allocates(Place),
    /// It gives cached memory back.
    Trims,
    Blocks(Waits),
    /// It takes or drops one reference, and the resource lives until the last has gone.
    Counted,
    /// What it hands out was made by another process.
    Imports,
    /// Programs call it to see whether it fails, as they do a query.
    Probe,
    /// A scenario's log leaves it out unless it fails.
    Plumbing,
    /// A cudart calls it to put itself away.
    Housekeeping,
    /// Its work waits for something that the log cannot show.
    HidesOrder,
    /// Its work tells the host, or another process, how far its stream has come.
    Signals,
    /// It gives the thread's last error, and may clear it.
    ReadsLastError,
    ClearsLastError,
    /// Runs before the call.
    Inputs(Reader),
    /// Runs once the call has succeeded.
    Outputs(Reader),
}

/// The facts of some calls. Each field is set by the [`Fact`] of its name.
#[derive(Clone, Copy)]
pub struct Row {
    pub action: Action,
    pub args: &'static [Arg],
    /// The kind of the handle that its arguments say it hands out, owned or lent.
    pub hands_out: Option<Kind>,
    /// A query of which nothing is read, before the call or after.
    pub is_bare_query: bool,
    failures: &'static [Failure],
    pub allocates: Option<Place>,
    pub trims: bool,
    pub waits: Waits,
    pub counted: bool,
    pub imports: bool,
    pub probe: bool,
    pub plumbing: bool,
    pub housekeeping: bool,
    pub hides_order: bool,
    pub signals: bool,
    pub reads_last_error: bool,
    pub clears_last_error: bool,
    pub(crate) inputs: Option<Reader>,
    pub(crate) outputs: Option<Reader>,
}

impl Row {
    pub(crate) const fn new(action: Action, args: &'static [Arg], mut facts: &[Fact]) -> Row {
        use Action::*;
        let mut row = Row {
            action,
            args,
            hands_out: None,
            is_bare_query: false,
            failures: &[Failure::Poison, Failure::ContextLoss],
            allocates: None,
            trims: false,
            waits: Waits::Never,
            counted: false,
            imports: false,
            probe: matches!(action, Query | Init),
            plumbing: matches!(action, Query | Init | Find),
            housekeeping: matches!(action, Query | Other | ReleasePrimary),
            hides_order: false,
            signals: false,
            reads_last_error: false,
            clears_last_error: false,
            inputs: None,
            outputs: None,
        };
        let mut unread = args;
        while let [arg, rest @ ..] = unread {
            if let Arg::New(kind) | Arg::Lent(kind) | Arg::Adopt(kind) = *arg {
                row.hands_out = Some(kind);
            }
            unread = rest;
        }
        while let [fact, rest @ ..] = facts {
            match *fact {
                Fact::FailsOnly(failures) => row.failures = failures,
                Fact::NeedsNoContext => row.failures = &[],
                Fact::Allocates(place) => row.allocates = Some(place),
                Fact::Trims => row.trims = true,
                Fact::Blocks(waits) => row.waits = waits,
                Fact::Counted => row.counted = true,
                Fact::Imports => row.imports = true,
                Fact::Probe => row.probe = true,
                Fact::Plumbing => row.plumbing = true,
                Fact::Housekeeping => row.housekeeping = true,
                Fact::HidesOrder => row.hides_order = true,
                Fact::Signals => row.signals = true,
                Fact::ReadsLastError => row.reads_last_error = true,
                Fact::ClearsLastError => row.clears_last_error = true,
                Fact::Inputs(reader) => row.inputs = Some(reader),
                Fact::Outputs(reader) => row.outputs = Some(reader),
            }
            facts = rest;
        }
        let has_reader = row.inputs.is_some() || row.outputs.is_some();
        row.is_bare_query = matches!(action, Query) && args.is_empty() && !has_reader;
        row
    }

    pub fn can_fail_by(&self, failure: Failure) -> bool {
        self.failures.contains(&failure)
            || failure == Failure::OutOfMemory && self.allocates.is_some()
    }

    #[inline]
    pub fn has_outputs(&self) -> bool {
        self.hands_out.is_some() || self.outputs.is_some()
    }
}

/// A row as its file has it. Each call is a symbol, its twin or "", and its words on the stack.
pub(crate) struct Written {
    pub row: Row,
    pub calls: &'static [(&'static str, &'static str, u8)],
}

/// One exported symbol. A per-thread twin comes right after its legacy twin.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub symbol: &'static str,
    pub row: &'static Row,
    pub per_thread: bool,
    pub stack_words: u8,
}

pub(crate) const fn count(mut rows: &[Written]) -> usize {
    let mut count = 0;
    while let [written, rest @ ..] = rows {
        let mut calls = written.calls;
        while let [(_, twin, _), later @ ..] = calls {
            (count, calls) = (count + if twin.is_empty() { 1 } else { 2 }, later);
        }
        rows = rest;
    }
    count
}

pub(crate) const fn entries<const N: usize>(mut rows: &'static [Written]) -> [Entry; N] {
    let blank = Entry { symbol: "", row: &rows[0].row, per_thread: false, stack_words: 0 };
    let (mut entries, mut next) = ([blank; N], 0);
    while let [Written { row, calls }, rest @ ..] = rows {
        let mut calls = *calls;
        while let &[(symbol, twin, stack_words), ref later @ ..] = calls {
            entries[next] = Entry { symbol, row, per_thread: false, stack_words };
            if !twin.is_empty() {
                next += 1;
                entries[next] = Entry { symbol: twin, row, per_thread: true, stack_words };
            }
            (next, calls) = (next + 1, later);
        }
        rows = rest;
    }
    entries
}
