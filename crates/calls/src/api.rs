//! An API as a value, and the macro with which its file declares it.

use crate::Code;
use crate::kind::KindRow;
use crate::row::Entry;

pub struct Api {
    pub name: &'static str,
    /// The files that export it, newest first. Each ends with its major version.
    pub libraries: &'static [&'static str],
    pub statuses: Statuses,
    pub logged: Logged,
    pub(crate) kinds: &'static [KindRow],
    pub(crate) entries: &'static [Entry],
}

/// What an API's calls return.
pub enum Statuses {
    /// The driver's codes. Rules and faults are written in these.
    Drivers,
    /// Codes of its own. One must mean `UNKNOWN`: it stands in for failures that have no other.
    Own(&'static [Status]),
}

/// A number, its name, and the driver's code that means the same.
pub struct Status(pub u32, pub &'static str, pub Code);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logged {
    Always,
    /// Only in exit, after a fork and under faults. At other times its driver calls say it all.
    InTeardown,
}

impl Api {
    /// The driver's code for a status that one of this API's calls returned.
    #[inline]
    pub fn meaning(&self, status: Code) -> Code {
        let Statuses::Own(own) = self.statuses else { return status };
        own.iter().find(|known| known.0 == status.0).map_or(Code::UNKNOWN, |known| known.2)
    }

    /// What one of this API's calls returns to say `meaning`.
    pub fn status_for(&self, meaning: Code) -> Code {
        let Statuses::Own(own) = self.statuses else { return meaning };
        let find = |wanted| own.iter().find(|known| known.2 == wanted);
        find(meaning).or(find(Code::UNKNOWN)).map_or(meaning, |known| Code(known.0))
    }

    /// "700 ILLEGAL_ADDRESS".
    pub fn describe(&self, status: Code) -> String {
        let Statuses::Own(own) = self.statuses else { return status.to_string() };
        match own.iter().find(|known| known.0 == status.0) {
            Some(Status(number, name, _)) => format!("{number} {name}"),
            None => format!("error {}", status.0),
        }
    }
}

/// Declares the API of a file in `src/apis`, with a constant on `Kind` or `Call` for each name.
///
/// A kind is `Name "noun" [KindFact, ...];`. A row is `Action [Arg, ...] with [Fact, ...]: calls;`.
/// A call is `symbol`, then `/twin` for its form in which the null stream is the per-thread one,
/// then `+N` if it takes N words of its arguments on the stack.
macro_rules! api {
    (
        name: $api:ident,
        libraries: $libraries:expr,
        statuses: $statuses:expr,
        logged: $logged:expr,
        kinds { $($(#[$doc:meta])* $kind:ident $noun:literal $kind_facts:tt;)* }
        rows { $($action:ident $args:tt $(with [$($fact:expr),*])?:
            $($call:ident $(/ $twin:ident)? $(+ $words:literal)?)+;)* }
    ) => {
        #[allow(non_upper_case_globals, non_camel_case_types, unused_imports, dead_code)]
        #[allow(clippy::enum_variant_names, clippy::upper_case_acronyms)]
        mod declared {
            use super::*;
            use $crate::{Arg::*, Fact::*, Failure::*, KindFact::*, Place::*, Waits::*};
            use $crate::{Api, Call, Code, Kind, Logged, Reuse, Status, Statuses, row};

            const NUMBER: u16 = $crate::apis::Number::$api as u16;
            enum Kinds { $($kind,)* }
            enum Calls { $($($call, $($twin,)?)+)* }

            /// For the rows of this and other APIs.
            pub mod kinds {
                $(pub const $kind: $crate::Kind = $crate::Kind::$kind;)*
            }
            use kinds::*;

            impl Kind {
                $($(#[$doc])* pub const $kind: Kind = Kind::new(NUMBER, Kinds::$kind as u16);)*
            }

            impl Call {$($(
                pub const $call: Call = Call::new(NUMBER, Calls::$call as u16);
                $(pub const $twin: Call = Call::new(NUMBER, Calls::$twin as u16);)?
            )+)*}

            static ROWS: &[row::Written] = &[$(row::Written {
                row: row::Row::new($crate::Action::$action, &$args, &[$($($fact),*)?]),
                calls: &[$((stringify!($call), concat!($(stringify!($twin))?), 0 $(+ $words)?)),+],
            }),*];
            static ENTRIES: [row::Entry; row::count(ROWS)] = row::entries(ROWS);

            pub static API: Api = Api {
                name: stringify!($api),
                libraries: &$libraries,
                statuses: $statuses,
                logged: $logged,
                kinds: &[$($crate::kind::KindRow::new($noun, &$kind_facts)),*],
                entries: &ENTRIES,
            };
        }
        pub use declared::{API, kinds};
    };
}
pub(crate) use api;
