//! Atomics that are loom's only while a model runs, and only where it touches them.
//!
//! A log has millions of words, far too many for loom. So a test sets it up once, with plain
//! values, and each run of the model lays a fresh few of loom's atomics over those.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use core::sync::atomic::{Ordering, compiler_fence};

/// A word that holds this is bulk, which a model may read but loom never hears of.
pub const FILLER: u64 = 0xf111_e4f1_11e4;
const MOST_WORDS: usize = 40;

type Word = Rc<loom::sync::atomic::AtomicU64>;

thread_local! {
    /// loom's threads all run on the test's own. Each word comes with the address that it covers.
    static OVERLAY: RefCell<Vec<(Option<usize>, Word)>> = RefCell::default();
}

/// Puts every atomic back to its value from before the model. loom wants its atomics made before
/// the threads that share them.
pub fn start_run() {
    OVERLAY.set((0..MOST_WORDS).map(|_| (None, Word::default())).collect());
}

#[derive(Default)]
pub struct Atomic<T>(Cell<T>);

pub type AtomicBool = Atomic<bool>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;

pub trait Value: Copy + Into<u64> {
    fn from_word(word: u64) -> Self;
}

impl Value for bool {
    fn from_word(word: u64) -> bool {
        word != 0
    }
}

impl Value for u32 {
    fn from_word(word: u64) -> u32 {
        word as u32
    }
}

impl Value for u64 {
    fn from_word(word: u64) -> u64 {
        word
    }
}

impl<T: Value> Atomic<T> {
    /// None before the model starts.
    fn word(&self) -> Option<Word> {
        let address = std::ptr::from_ref(self).addr();
        OVERLAY.with_borrow_mut(|words| {
            words.first()?;
            let found = words.iter_mut().find(|(it, _)| it.is_none_or(|it| it == address));
            let (covered, word) = found.expect("the model touches too many words");
            *covered = Some(address);
            Some(word.clone())
        })
    }

    // loom's word starts at zero, so it holds the bits that differ from the plain value.
    fn to_word(&self, value: T) -> u64 {
        value.into() ^ self.0.get().into()
    }

    fn to_value(&self, word: u64) -> T {
        T::from_word(word ^ self.0.get().into())
    }

    pub fn load(&self, order: Ordering) -> T {
        let plain = self.0.get();
        if plain.into() == FILLER {
            return plain;
        }
        self.word().map_or(plain, |word| self.to_value(word.load(order)))
    }

    pub fn store(&self, value: T, order: Ordering) {
        match self.word() {
            Some(word) => {
                assert_ne!(self.0.get().into(), FILLER, "filler was overwritten");
                word.store(self.to_word(value), order);
            }
            None => self.0.set(value),
        }
    }

    pub fn try_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        change: impl Fn(T) -> Option<T>,
    ) -> Result<T, T> {
        let Some(word) = self.word() else {
            return change(self.0.get()).map(|new| self.0.replace(new)).ok_or(self.0.get());
        };
        let change = |old| change(self.to_value(old)).map(|new| self.to_word(new));
        let result = word.fetch_update(set, fetch, change);
        result.map(|old| self.to_value(old)).map_err(|old| self.to_value(old))
    }
}

impl AtomicU64 {
    pub fn fetch_add(&self, amount: u64, order: Ordering) -> u64 {
        self.try_update(order, Ordering::Relaxed, |old| Some(old.wrapping_add(amount))).unwrap()
    }

    pub fn fetch_or(&self, bits: u64, order: Ordering) -> u64 {
        self.try_update(order, Ordering::Relaxed, |old| Some(old | bits)).unwrap()
    }
}
