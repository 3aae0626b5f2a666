//! `Call`: one exported function of one API, and the way to its row.

use std::fmt;

use crate::row::Entry;
use crate::{Action, Api, Operand, Row, apis};

/// An id holds the API's number above this many bits.
const INDEX_BITS: u16 = 11;

/// Each API's file declares its own, as constants such as `Call::cuMemFree_v2`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Call(u16);

const COUNT: usize = {
    let (mut count, mut api) = (0, 0);
    while api < apis::ALL.len() {
        (count, api) = (count + apis::ALL[api].entries.len(), api + 1);
    }
    count
};

impl Call {
    pub const ALL: &[Call] = &{
        let (mut all, mut next, mut api, mut index) = ([Call(0); COUNT], 0, 0, 0);
        while next < COUNT {
            all[next] = Call::new(api as u16, index as u16);
            (next, index) = (next + 1, index + 1);
            if index == apis::ALL[api].entries.len() {
                (api, index) = (api + 1, 0);
            }
        }
        all
    };

    /// Every id is below this.
    pub const ID_LIMIT: usize = apis::ALL.len() << INDEX_BITS;

    pub(crate) const fn new(api: u16, index: u16) -> Call {
        assert!(index < 1 << INDEX_BITS && api < 1 << (16 - INDEX_BITS));
        Call(api << INDEX_BITS | index)
    }

    /// A number for this build alone: it is never stored.
    #[inline]
    pub const fn id(self) -> u16 {
        self.0
    }

    #[inline]
    pub fn from_id(id: u16) -> Option<Call> {
        let api = apis::ALL.get(usize::from(id >> INDEX_BITS))?;
        (Call(id).index() < api.entries.len()).then_some(Call(id))
    }

    /// Its position among the calls of its API.
    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0 & ((1 << INDEX_BITS) - 1))
    }

    pub fn of(api: &'static Api) -> impl Iterator<Item = Call> {
        Call::ALL.iter().copied().filter(move |call| call.belongs_to(api))
    }

    #[inline]
    pub fn api(self) -> &'static Api {
        apis::ALL[usize::from(self.0 >> INDEX_BITS)]
    }

    #[inline]
    pub fn belongs_to(self, api: &'static Api) -> bool {
        std::ptr::eq(self.api(), api)
    }

    /// Every other API is a library on top of the driver.
    #[inline]
    pub fn is_drivers(self) -> bool {
        self.0 >> INDEX_BITS == apis::Number::driver as u16
    }

    #[inline]
    fn entry(self) -> &'static Entry {
        &self.api().entries[self.index()]
    }

    #[inline]
    pub fn row(self) -> &'static Row {
        self.entry().row
    }

    #[inline]
    pub fn action(self) -> Action {
        self.row().action
    }

    /// The exported name.
    pub fn symbol(self) -> &'static str {
        self.entry().symbol
    }

    /// The name as source code has it, with no version or stream suffix. It is for people to read
    /// and write: no fact follows from it.
    pub fn name(self) -> &'static str {
        let symbol = self.legacy_twin().symbol().trim_start_matches('_');
        let versioned = symbol.rsplit_once("_v").filter(|(_, number)| number.parse::<u8>().is_ok());
        versioned.map_or(symbol, |(name, _)| name)
    }

    /// How many words of its arguments are passed on the stack.
    #[inline]
    pub fn stack_words(self) -> usize {
        self.entry().stack_words.into()
    }

    /// Whether the null stream means the per-thread default stream.
    #[inline]
    pub fn is_per_thread(self) -> bool {
        self.entry().per_thread
    }

    /// The twin of this call in which the null stream means the legacy stream.
    #[inline]
    pub fn legacy_twin(self) -> Call {
        Call(self.0 - u16::from(self.is_per_thread()))
    }

    /// The twin in which it means the per-thread stream, or else the call itself.
    pub fn per_thread_twin(self) -> Call {
        Call::from_id(self.legacy_twin().0 + 1).filter(|next| next.is_per_thread()).unwrap_or(self)
    }

    /// `cudaFree(0)` is how programs start CUDA, and releases nothing.
    pub fn releases(self, operands: &[Operand]) -> bool {
        self.action().is_release() && !matches!(operands.first(), Some(Operand::Handle(_, 0)))
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.symbol())
    }
}
