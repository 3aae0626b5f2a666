//! `Call`, generated from the table.

use crate::signature::{Arg, Kind, Role};

struct Row {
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
    const fn new(name: &'static str, first: Call, role: Role, args: &'static [Arg]) -> Row {
        let per_thread = matches!(
            name.as_bytes(),
            [.., b'_', b'p', b't', b's', b'z'] | [.., b'_', b'p', b't', b'd', b's']
        );
        let runtime = matches!(name.as_bytes(), [b'c', b'u', b'd', b'a', ..]);
        Row { name, first, role, args, per_thread, runtime }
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
        self.row().name
    }

    /// The name as source code spells it, with no version or stream suffix.
    pub fn name(self) -> &'static str {
        self.symbol().split_once('_').map_or(self.symbol(), |(name, _)| name)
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

    pub fn is_runtime_api(self) -> bool {
        self.row().runtime
    }

    /// The kind of resource that the call hands out.
    pub fn makes(self) -> Option<Kind> {
        self.args().iter().find_map(|arg| match arg {
            Arg::New(kind) | Arg::Adopt(kind) => Some(*kind),
            _ => None,
        })
    }
}
