//! The gate that every driver call passes through, and that shutdown closes.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::sync::AtomicUsize;

const CLOSED: usize = 1;
/// Closed, and no longer waiting for those inside.
const ABANDONED: usize = 2;
const ONE_INSIDE: usize = 4;

/// The flags and the count share a word, so that entering and closing cannot pass each other.
pub struct Gate(pub AtomicUsize);

/// Keeps shutdown waiting.
pub struct Pass<'a>(&'a Gate);

impl Gate {
    #[inline]
    pub fn enter(&self) -> Option<Pass<'_>> {
        let was_open = self.0.fetch_add(ONE_INSIDE, Acquire) & CLOSED == 0;
        let pass = Pass(self);
        was_open.then_some(pass)
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.0.load(Relaxed) & CLOSED == 0
    }

    /// Lets nobody else in, and waits for those inside while `keep_waiting` says so.
    pub fn close(&self, mut keep_waiting: impl FnMut() -> bool) {
        self.0.fetch_or(CLOSED, AcqRel);
        while self.0.load(Acquire) >= ONE_INSIDE && keep_waiting() {
            std::hint::spin_loop();
        }
        self.0.fetch_or(ABANDONED, AcqRel);
    }
}

impl Pass<'_> {
    /// False once shutdown has given up waiting and gone ahead.
    #[inline]
    pub fn is_valid(&self) -> bool {
        self.0.0.load(Relaxed) & ABANDONED == 0
    }
}

impl Drop for Pass<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.fetch_sub(ONE_INSIDE, Release);
    }
}
