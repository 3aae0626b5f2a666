//! The story's objects, and the destructors that end them.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::log::say;
use super::{Played, driver, runtime};
use crate::format::{Create, Name, OnError, Owner};

pub enum Value {
    Driver(driver::Handle),
    Runtime(runtime::Handle),
    /// What it owns, oldest first.
    Object(Vec<Name>),
}

struct Entry {
    create: Create,
    /// A driver handle stays after its release, as it would in a variable.
    value: Option<Value>,
    released: bool,
}

static ENTRIES: Mutex<BTreeMap<Name, Entry>> = Mutex::new(BTreeMap::new());

fn entries() -> MutexGuard<'static, BTreeMap<Name, Entry>> {
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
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
    pub fn adopt(&mut self, create: &Create, value: Value) -> Played {
        extern "C" fn destructor(name: *mut c_void) {
            // SAFETY: libc passes back, once, the box that it was given below.
            destroy(&unsafe { Box::from_raw(name.cast::<Name>()) });
        }
        let name = create.name.clone();
        entries().insert(
            name.clone(),
            Entry { create: create.clone(), value: Some(value), released: false },
        );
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
        release(name).unwrap_or_else(|error| abort(&format!("a destructor raised: {error}")));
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
        Some((std::mem::replace(&mut entry.value, copy)?, entry.create.clone()))
    });
    match taken.ok_or_else(|| format!("{name} does not exist at this point"))? {
        (Value::Object(owned), _) => drop(Scope(owned)),
        (Value::Runtime(handle), _) => drop(handle),
        (Value::Driver(_), create) if create.select_device && !driver::select_device() => {
            say("  the device cannot be selected: skip the release");
        }
        (Value::Driver(handle), create) => match (driver::release(handle), create.on_error) {
            (Err(error), OnError::Log) => say(format!("  logged: {error}")),
            (Err(error), OnError::Abort) => abort(&error),
            (result, _) => return result,
        },
    }
    Ok(())
}

fn abort(why: &str) -> ! {
    say(format!("  abort: {why}"));
    std::process::abort()
}
