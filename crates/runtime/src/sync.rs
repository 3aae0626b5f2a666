//! What the concurrent parts are built on. The loom tests compile those same files against a
//! module of this name that holds loom's types.

pub use std::sync::atomic::AtomicUsize;
pub use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

/// Ignores poisoning, so that a panic elsewhere never becomes a panic in a destructor.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
