//! What the log keeps of a call's arguments and results.

use crate::{Kind, Place, Region};

/// `CU_STREAM_LEGACY`. The log never holds the null stream, only this or [`PER_THREAD_STREAM`].
pub const LEGACY_STREAM: u64 = 1;
/// `CU_STREAM_PER_THREAD`.
pub const PER_THREAD_STREAM: u64 = 2;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operand {
    /// A handle that the call uses.
    Handle(Kind, u64),
    /// A handle that the call gave the program to own.
    New(Kind, u64),
    /// A handle that the call only lent.
    Lent(Kind, u64),
    Read(Region),
    Write(Region),
    /// A word among a kernel's arguments that could be an address.
    Pointer(Source, u64),
    Bytes(u64),
    /// A device ordinal or flags.
    Number(u32),
    /// Where the new resource's bytes are, if its kind does not say.
    Place(Place),
    /// The token that [`crate::Event::Callback`] will carry.
    Callback(u64),
    /// An event that the work records when it ends.
    Records(u64),
    /// An event that the work records when it starts.
    RecordsAtStart(u64),
    /// An event that the work waits for.
    Awaits(u64),
    /// What the facts of these names say of a whole row, for one call.
    Signals,
    HidesOrder,
    /// Whether plain copies and fills wait from now on: those of the memory at this address, or
    /// with 0, those of a context.
    AlwaysWaits(u64, bool),
    /// A hash of the bytes by which processes name a shared resource.
    SharedAs(u64),
}

/// Where a kernel's pointer was found, from the least sure to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Source {
    /// Unused slots of a large struct hold whatever was there before.
    LargeStruct,
    SmallStruct,
    Argument,
}

impl Operand {
    /// The handle that it names, or the first address.
    #[inline]
    pub fn names(&self) -> Option<(Kind, u64)> {
        match *self {
            Operand::Handle(kind, value) => Some((kind, value)),
            Operand::Read(region) | Operand::Write(region) => Some((Kind::Memory, region.start())),
            _ => None,
        }
    }

    /// The handle that it hands out, owned or lent.
    #[inline]
    pub fn hands_out(&self) -> Option<(Kind, u64)> {
        match *self {
            Operand::New(kind, value) | Operand::Lent(kind, value) => Some((kind, value)),
            _ => None,
        }
    }

    #[inline]
    pub fn bytes(&self) -> Option<u64> {
        if let Operand::Bytes(bytes) = *self { Some(bytes) } else { None }
    }
}
