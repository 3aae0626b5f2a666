//! Kinds of resource, and what holds for each.

use std::fmt;

use crate::{Api, apis};

/// A kind of resource. Each API's file declares its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind(u16);

/// Where bytes are, which decides whether a copy waits and whether the host can watch them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Place {
    Device,
    Host,
    Managed,
}

/// When a call's success shows that a dead value has come to mean something else. The driver
/// checks some values, and makes some resources without any call that the shim sees.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Reuse {
    /// The driver reads through the handle, so success shows nothing.
    Never,
    AnyCall,
    /// The driver does not check what a kernel is given.
    AnyButKernel,
    /// A pool keeps its pages mapped, so only a release is checked.
    Release,
}

#[derive(Clone, Copy)]
pub enum KindFact {
    /// Its values are addresses, in the one address space that all memory shares.
    MemoryIn(Place),
    DiesWithContext,
    /// The shim keeps a value that died with its context from being handed out again.
    KeptApart,
    /// No release of it waits for the work that uses it.
    ReleasedAtOnce,
    ReuseShownBy(Reuse),
}

pub(crate) struct KindRow {
    noun: &'static str,
    place: Option<Place>,
    dies_with_context: bool,
    kept_apart: bool,
    released_at_once: bool,
    reuse: Reuse,
}

impl KindRow {
    pub const fn new(noun: &'static str, mut facts: &[KindFact]) -> KindRow {
        let mut row = KindRow {
            noun,
            place: None,
            dies_with_context: false,
            kept_apart: false,
            released_at_once: false,
            reuse: Reuse::AnyCall,
        };
        while let [fact, rest @ ..] = facts {
            match *fact {
                KindFact::MemoryIn(place) => row.place = Some(place),
                KindFact::DiesWithContext => row.dies_with_context = true,
                KindFact::KeptApart => row.kept_apart = true,
                KindFact::ReleasedAtOnce => row.released_at_once = true,
                KindFact::ReuseShownBy(reuse) => row.reuse = reuse,
            }
            facts = rest;
        }
        row
    }
}

impl Kind {
    pub(crate) const fn new(api: u16, index: u16) -> Kind {
        Kind(api << 8 | index)
    }

    pub fn all() -> impl Iterator<Item = Kind> {
        let of_api = |(number, api): (u16, &&Api)| {
            (0..api.kinds.len() as u16).map(move |index| Kind::new(number, index))
        };
        (0..).zip(&apis::ALL).flat_map(of_api)
    }

    pub(crate) fn id(self) -> u16 {
        self.0
    }

    #[inline]
    pub(crate) fn from_id(id: u16) -> Option<Kind> {
        apis::ALL.get(usize::from(id >> 8))?.kinds.get(usize::from(id & 0xff)).map(|_| Kind(id))
    }

    #[inline]
    pub fn api(self) -> &'static Api {
        apis::ALL[usize::from(self.0 >> 8)]
    }

    #[inline]
    fn row(self) -> &'static KindRow {
        &self.api().kinds[usize::from(self.0 & 0xff)]
    }

    pub fn noun(self) -> &'static str {
        self.row().noun
    }

    /// Where memory of this kind is, unless its pool or its physical memory says otherwise.
    #[inline]
    pub fn place(self) -> Option<Place> {
        self.row().place
    }

    #[inline]
    pub fn is_memory(self) -> bool {
        self.place().is_some()
    }

    /// The kind under which values of this kind are unique.
    #[inline]
    pub fn namespace(self) -> Kind {
        if self.is_memory() { Kind::Memory } else { self }
    }

    #[inline]
    pub fn dies_with_context(self) -> bool {
        self.row().dies_with_context
    }

    #[inline]
    pub fn is_kept_apart(self) -> bool {
        self.row().kept_apart
    }

    #[inline]
    pub fn is_released_at_once(self) -> bool {
        self.row().released_at_once
    }

    pub fn reuse_shown_by(self) -> Reuse {
        self.row().reuse
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.noun())
    }
}
