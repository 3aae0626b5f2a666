//! Shows the driver's lock to ThreadSanitizer, which sees pthread mutexes but not Rust's futexes.
//! Without it, a host callback seems to race with the call that queued it and the wait that follows.

use std::cell::UnsafeCell;

struct Witness(UnsafeCell<libc::pthread_mutex_t>);

// SAFETY: a pthread mutex is made to be shared, and only pthread's functions touch it.
unsafe impl Sync for Witness {}

/// Orders this thread after each thread that did this before. It is called only under the driver's
/// lock, so it never waits.
pub fn show_ordering() {
    static WITNESS: Witness = Witness(UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER));
    // SAFETY: the mutex is initialized and never moves, and the thread that locks it unlocks it.
    unsafe {
        libc::pthread_mutex_lock(WITNESS.0.get());
        libc::pthread_mutex_unlock(WITNESS.0.get());
    }
}
