//! The vocabulary of the call table.

/// What a call does, as far as teardown is concerned.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    /// Finds a symbol or a message. Neither recorded nor judged.
    Lookup,
    Init,
    /// Asks about state, and may be a probe for whether CUDA is usable at all.
    Query,
    /// Uses its handles and changes nothing that is tracked.
    Other,
    Create,
    /// Returns a handle that belongs to another one, such as a module's function.
    Derive,
    Release,
    RetainPrimary,
    ReleasePrimary,
    ResetPrimary,
    /// Queues work on a stream.
    Queue,
    /// Queues a copy and waits for it.
    BlockingCopy,
    /// Waits for a stream or an event, or for a context if it names neither.
    Wait,
    /// Asks whether a stream or an event is done.
    Poll,
    RecordEvent,
    WaitEvent,
    /// Orders work in a way that the log cannot show.
    HiddenOrder,
    BeginCapture,
    EndCapture,
    /// Changes what some graph does.
    EditGraph,
}

impl Role {
    pub fn is_release(self) -> bool {
        matches!(self, Role::Release | Role::ReleasePrimary | Role::ResetPrimary)
    }
}

/// What one parameter of a call means. Parameters past the end of a row are not read.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Arg {
    Skip,
    /// A handle, or the base address of memory.
    Use(Kind),
    /// Where the call stores a handle.
    New(Kind),
    /// An address that the call turns into a resource.
    Adopt(Kind),
    /// A size, in units of this many bytes.
    Size(u8),
    /// A factor of the size.
    Rows,
    /// An address from which `Size` bytes are read.
    Source,
    /// An address to which `Size` bytes are written.
    Target,
    /// A device ordinal or flags.
    Number,
    KernelParams,
    /// The `extra` list of a launch, which may hold packed parameters.
    KernelExtra,
    /// A `CUlaunchConfig`, which holds the stream.
    LaunchConfig,
    Copy2D,
    Copy3D,
    /// A `CUhostFn`.
    HostFn,
    /// A `CUstreamCallback`.
    StreamFn,
    /// The pointer that a `HostFn` or `StreamFn` is given.
    UserData,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident $noun:literal,)*) => {
        /// A kind of resource.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum Kind { $($(#[$doc])* $kind,)* }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$kind),*];

            pub fn noun(self) -> &'static str {
                match self { $(Kind::$kind => $noun,)* }
            }
        }
    };
}

kinds! {
    /// Also stands for memory of any kind in a parameter, since all share one address space.
    Memory "device memory",
    ManagedMemory "managed memory",
    PinnedMemory "pinned memory",
    RegisteredMemory "registered host memory",
    PooledMemory "pool memory",
    MappedMemory "mapped memory",
    ImportedMemory "imported memory",
    /// A `__device__` variable.
    Global "device variable",
    AddressRange "address range",
    PhysicalMemory "physical memory",
    Pool "memory pool",
    Context "context",
    Module "module",
    Library "library",
    /// A `CUfunction` or a `CUkernel`: launches take either.
    Function "kernel",
    Stream "stream",
    Event "event",
    Graph "graph",
    GraphExec "executable graph",
}

impl Kind {
    pub fn is_memory(self) -> bool {
        self as u8 <= Kind::Global as u8
    }

    /// The kind under which values of this kind are unique.
    pub fn namespace(self) -> Kind {
        if self.is_memory() { Kind::Memory } else { self }
    }

    pub fn dies_with_context(self) -> bool {
        use Kind::*;
        matches!(
            self,
            Memory
                | ManagedMemory
                | PinnedMemory
                | RegisteredMemory
                | ImportedMemory
                | Module
                | Stream
                | Event
                | GraphExec
        )
    }
}
