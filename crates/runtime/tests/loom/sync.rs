//! `src/sync.rs`, for loom.

use std::sync::atomic::Ordering::SeqCst;

pub use loom::sync::atomic::AtomicUsize;
pub use loom::sync::{Mutex, MutexGuard};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

/// loom has no `Weak`. These are std's, with an operation on a loom atomic wherever the count
/// decides something, so that loom tries every order of those moments.
pub struct Arc<T>(std::sync::Arc<T>, Turn);
pub struct Weak<T>(std::sync::Weak<T>, Turn);

#[derive(Clone)]
struct Turn(std::sync::Arc<AtomicUsize>);

impl Turn {
    fn take(&self) -> Turn {
        if !std::thread::panicking() {
            self.0.fetch_add(1, SeqCst);
        }
        self.clone()
    }
}

impl<T> Arc<T> {
    pub fn new(value: T) -> Arc<T> {
        Arc(value.into(), Turn(AtomicUsize::new(0).into()))
    }

    pub fn downgrade(this: &Arc<T>) -> Weak<T> {
        Weak(std::sync::Arc::downgrade(&this.0), this.1.clone())
    }

    pub fn strong_count(this: &Arc<T>) -> usize {
        this.1.take();
        std::sync::Arc::strong_count(&this.0)
    }

    pub fn as_ptr(this: &Arc<T>) -> *const T {
        std::sync::Arc::as_ptr(&this.0)
    }

    pub fn ptr_eq(this: &Arc<T>, other: &Arc<T>) -> bool {
        std::sync::Arc::ptr_eq(&this.0, &other.0)
    }
}

impl<T> Clone for Arc<T> {
    fn clone(&self) -> Self {
        Arc(self.0.clone(), self.1.clone())
    }
}

impl<T> Drop for Arc<T> {
    fn drop(&mut self) {
        self.1.take();
    }
}

impl<T> std::ops::Deref for Arc<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Weak<T> {
    pub fn upgrade(&self) -> Option<Arc<T>> {
        let turn = self.1.take();
        self.0.upgrade().map(|value| Arc(value, turn))
    }

    pub fn strong_count(&self) -> usize {
        self.1.take();
        self.0.strong_count()
    }
}

/// loom has none of these either. `make` must not reach loom, which could switch threads in it.
pub struct OnceLock<T>(std::sync::OnceLock<T>, Turn);

impl<T> OnceLock<T> {
    pub fn new() -> OnceLock<T> {
        OnceLock(std::sync::OnceLock::new(), Turn(AtomicUsize::new(0).into()))
    }

    pub fn get(&self) -> Option<&T> {
        self.1.take();
        self.0.get()
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.1.take();
        self.0.get_or_init(make)
    }
}
