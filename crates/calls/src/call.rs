//! `Call`, generated from the table.

use crate::Operand;
use crate::signature::{Arg, Kind, Role};

struct Row {
    symbol: &'static str,
    name: &'static str,
    first: Call,
    role: Role,
    args: &'static [Arg],
    per_thread: bool,
    runtime: bool,
}

macro_rules! define_calls {
    ($($api:ident { $($role:ident $args:tt: $first:ident $($name:ident)*;)* })*) => {
        /// An entry point of the driver or of the runtime API.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(u16)]
        pub enum Call { $($($first, $($name,)*)*)* }

        impl Call {
            pub const ALL: &[Call] = &[$($(Call::$first, $(Call::$name,)*)*)*];
        }

        static ROWS: [Row; Call::ALL.len()] = {
            use {Arg::*, Kind::*};
            [$($(
                Row::new(stringify!($first), Call::$first, Role::$role, &$args),
                $(Row::new(stringify!($name), Call::$first, Role::$role, &$args),)*
            )*)*]
        };
    };
}
crate::with_call_table!(define_calls);

impl Row {
    const fn new(symbol: &'static str, first: Call, role: Role, args: &'static [Arg]) -> Row {
        let per_thread = matches!(
            symbol.as_bytes(),
            [.., b'_', b'p', b't', b's', b'z'] | [.., b'_', b'p', b't', b'd', b's']
        );
        let runtime = matches!(symbol.as_bytes(), [b'c', b'u', b'd', b'a', ..] | [b'_', ..]);
        let (_, name) = symbol.split_at(if symbol.as_bytes()[0] == b'_' { 2 } else { 0 });
        let mut len = 0;
        while len < name.len() && name.as_bytes()[len] != b'_' {
            len += 1;
        }
        Row { symbol, name: name.split_at(len).0, first, role, args, per_thread, runtime }
    }
}

impl Call {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub fn from_index(index: usize) -> Option<Call> {
        Call::ALL.get(index).copied()
    }

    /// The exported name.
    pub fn symbol(self) -> &'static str {
        self.row().symbol
    }

    /// The name as source code spells it, with no version or stream suffix.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The first call of this call's row.
    pub fn first_in_row(self) -> Call {
        self.row().first
    }

    pub fn role(self) -> Role {
        self.row().role
    }

    pub fn args(self) -> &'static [Arg] {
        self.row().args
    }

    /// Whether the null stream means the per-thread default stream.
    pub fn is_per_thread(self) -> bool {
        self.row().per_thread
    }

    /// The twin of this call in which the null stream means the legacy stream.
    pub fn legacy_twin(self) -> Call {
        if self.is_per_thread() { Call::ALL[self as usize - 1] } else { self }
    }

    /// The twin in which it means the per-thread stream, or else the call itself.
    pub fn per_thread_twin(self) -> Call {
        let next = Call::from_index(self as usize + 1);
        next.filter(|next| next.is_per_thread() && next.legacy_twin() == self).unwrap_or(self)
    }

    pub fn is_runtime_api(self) -> bool {
        self.row().runtime
    }

    /// Whether it is the sort of call that a cudart makes to put itself away.
    pub fn is_cudart_housekeeping(self) -> bool {
        matches!(self, Call::cuLibraryUnload | Call::cuModuleUnload)
            || matches!(self.role(), Role::Query | Role::Other | Role::ReleasePrimary)
    }

    /// `cudaFree(0)` is how programs start CUDA, and releases nothing.
    pub fn releases(self, operands: &[Operand]) -> bool {
        self.role().is_release() && !matches!(operands.first(), Some(Operand::Handle(_, 0)))
    }

    pub fn allocates(self) -> bool {
        let name = self.name();
        self.role() != Role::Query
            && (name.contains("Alloc") || name.contains("Malloc") || name == "cuMemCreate")
    }

    /// Whether it fails once its context is poisoned or gone.
    pub fn needs_context(self) -> bool {
        const FREE_OF_CONTEXT: [&str; 24] = [
            "cuInit",
            "cuDriver",
            "cuDevice",
            "cuCtxGetCurrent",
            "cuCtxSetCurrent",
            "cuCtxPush",
            "cuCtxPop",
            "cuCtxGetDevice",
            "cuCtxCreate",
            "cuCtxDestroy",
            "cuThread",
            "cuLibraryLoad",
            "cuLibraryUnload",
            "cuLibraryGetKernel",
            "cuGraphCreate",
            "cuGraphDestroy",
            "cuUserObject",
            "cuMemPool",
            "cuMemAddress",
            "cuMemRelease",
            "cuMemUnmap",
            "cudaGetDevice",
            "cudaGraphDestroy",
            "cudaMemPool",
        ];
        !FREE_OF_CONTEXT.iter().any(|start| self.name().starts_with(start))
    }

    /// The kind of resource that the call hands out.
    pub fn makes(self) -> Option<Kind> {
        self.args().iter().find_map(|arg| match arg {
            Arg::New(kind) | Arg::Adopt(kind) => Some(*kind),
            _ => None,
        })
    }
}
