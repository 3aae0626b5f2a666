//! The story's objects, and the destructors that end them.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::cleanup::Cleanup;
use super::log::say;
use super::{Played, driver, runtime};
use crate::format::{Create, Name, Owner};

pub enum Value {
    Driver(driver::Handle),
    Runtime(runtime::Handle),
    /// What it owns, oldest first.
    Object(Vec<Name>),
    Destructor(Destructor),
}

pub type Destructor = Box<dyn FnOnce() -> Played + Send>;

struct Entry {
    cleanup: Cleanup,
    /// A driver handle stays after its release, as it would in a variable.
    value: Option<Value>,
    released: bool,
}

static ENTRIES: Mutex<BTreeMap<Name, Entry>> = Mutex::new(BTreeMap::new());

fn entries() -> MutexGuard<'static, BTreeMap<Name, Entry>> {
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A copy, so that threads can use one handle at the same time.
pub fn driver_handle(name: &str) -> Played<driver::Handle> {
    match entries().get(name).and_then(|entry| entry.value.as_ref()) {
        Some(Value::Driver(handle)) => Ok(handle.clone()),
        _ => Err(format!("{name} does not exist at this point")),
    }
}

/// Lends a value out, so that `work` may borrow others too.
pub fn with<T>(name: &str, work: impl FnOnce(&mut Value) -> Played<T>) -> Played<T> {
    let taken = entries().get_mut(name).and_then(|entry| entry.value.take());
    let mut value = taken.ok_or_else(|| format!("{name} does not exist at this point"))?;
    let result = work(&mut value);
    entries().entry(name.into()).and_modify(|entry| entry.value = Some(value));
    result
}

// What a C++ compiler calls for a `thread_local` and for a `static`.
unsafe extern "C" {
    static __dso_handle: u8;
    fn __cxa_thread_atexit_impl(
        destructor: extern "C" fn(*mut c_void),
        object: *mut c_void,
        dso: *const u8,
    ) -> c_int;
    fn __cxa_atexit(
        destructor: extern "C" fn(*mut c_void),
        object: *mut c_void,
        dso: *const u8,
    ) -> c_int;
}

/// The objects that a list of steps owns, oldest first.
#[derive(Default)]
pub struct Scope(Vec<Name>);

impl Scope {
    /// Hands a new object to its owner.
    pub fn adopt(&mut self, create: &'static Create, value: Value) -> Played {
        extern "C" fn destructor(name: *mut c_void) {
            // SAFETY: libc passes back, once, the box that it was given below.
            destroy(&unsafe { Box::from_raw(name.cast::<Name>()) });
        }
        let (name, cleanup) = (create.name.clone(), Cleanup::new(create));
        entries().insert(name.clone(), Entry { cleanup, value: Some(value), released: false });
        let register = match &create.owner {
            Owner::Scope => {
                self.0.push(name);
                return Ok(());
            }
            Owner::Leak => return Ok(()),
            Owner::Object(owner) => {
                return with(owner, |owner| {
                    if let Value::Object(owned) = owner {
                        owned.push(name);
                    }
                    Ok(())
                });
            }
            Owner::ThreadLocal => __cxa_thread_atexit_impl,
            Owner::Static => __cxa_atexit,
        };
        // SAFETY: the destructor takes this box, and the handle is this executable's.
        unsafe {
            register(destructor, Box::into_raw(Box::new(name)).cast(), &raw const __dso_handle)
        };
        Ok(())
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.0.iter().rev().for_each(|name| destroy(name));
    }
}

fn destroy(name: &str) {
    if entries().get(name).is_some_and(|entry| !entry.released) {
        say(format!("drop {name}"));
        abort_on(release(name), "a destructor raised");
    }
}

pub fn release(name: &str) -> Played {
    let taken = entries().get_mut(name).and_then(|entry| {
        entry.released = true;
        let copy = if let Some(Value::Driver(handle)) = &entry.value {
            Some(Value::Driver(handle.clone()))
        } else {
            None
        };
        Some((std::mem::replace(&mut entry.value, copy)?, entry.cleanup.clone()))
    });
    let (value, cleanup) = taken.ok_or_else(|| format!("{name} does not exist at this point"))?;
    // What is skipped is leaked.
    let value = std::mem::ManuallyDrop::new(value);
    cleanup.run(|| {
        match std::mem::ManuallyDrop::into_inner(value) {
            Value::Object(owned) => drop(Scope(owned)),
            Value::Runtime(handle) => drop(handle),
            Value::Driver(handle) => driver::release(handle)?,
            Value::Destructor(steps) => steps()?,
        }
        Ok(())
    })
}

/// For an error that nothing can catch.
pub fn abort_on(played: Played, what: &str) {
    played.unwrap_or_else(|error| abort(&format!("{what}: {error}")));
}

pub fn abort(why: &str) -> ! {
    say(format!("  abort: {why}"));
    std::process::abort()
}
