//! The care that a destructor takes around its release, as its step asks.

use std::sync::atomic::{AtomicBool, Ordering};

use cuexit_calls::Code;

use super::driver::{call, retain_primary};
use super::log::say;
use super::{Played, owners, process};
use crate::format::{Create, Guard, OnError};

static EXITING: AtomicBool = AtomicBool::new(false);

/// A step's clean-up keys, and what they need to remember from the object's creation.
#[derive(Clone)]
pub struct Cleanup {
    keys: &'static Create,
    pid: u32,
    context: usize,
    context_id: Option<u64>,
}

fn context_id(context: usize) -> Option<u64> {
    let mut id = 0;
    call!(cuCtxGetId(context as _, &mut id)).ok().map(|()| id)
}

impl Cleanup {
    pub fn new(keys: &'static Create) -> Cleanup {
        extern "C" fn exiting() {
            EXITING.store(true, Ordering::Relaxed);
        }
        if keys.only_if == Some(Guard::NotExiting) {
            // SAFETY: a plain function.
            unsafe { libc::atexit(exiting) };
        }
        let (mut context, compares) =
            (std::ptr::null_mut(), keys.only_if == Some(Guard::SameContext));
        if keys.bind || compares {
            let _ = call!(cuCtxGetCurrent(&mut context));
        }
        let context_id = compares.then(|| context_id(context as usize)).flatten();
        Cleanup { keys, pid: std::process::id(), context: context as usize, context_id }
    }

    fn objection(&self) -> Option<&'static str> {
        let (passes, otherwise) = match self.keys.only_if? {
            Guard::NotExiting => (!EXITING.load(Ordering::Relaxed), "the process is exiting"),
            Guard::ContextActive => {
                (process::primary_is_active() == Ok(true), "no context is active")
            }
            Guard::SameContext => {
                (context_id(self.context) == self.context_id, "its context is gone")
            }
            Guard::SameProcess => (std::process::id() == self.pid, "it is another process's"),
            Guard::DeviceSelected => (retain_primary(0).is_ok(), "the device cannot be selected"),
        };
        (!passes).then_some(otherwise)
    }

    pub fn run(&self, release: impl FnOnce() -> Played) -> Played {
        if let Some(why) = self.objection() {
            say(format!("  {why}: skip the release"));
            return Ok(());
        }
        let result = if self.keys.bind {
            call!(cuCtxPushCurrent_v2(self.context as _))
                .and_then(|()| release().and(call!(cuCtxPopCurrent_v2(&mut std::ptr::null_mut()))))
        } else {
            release()
        };
        let Err(error) = result else { return Ok(()) };
        match self.keys.on_error {
            _ if self
                .keys
                .ignore
                .iter()
                .any(|code| error.ends_with(&format!(" {}", Code(*code)))) =>
            {
                say(format!("  ignored: {error}"))
            }
            OnError::Log => say(format!("  logged: {error}")),
            OnError::Abort => owners::abort(&error),
            OnError::Raise => return Err(error),
        }
        Ok(())
    }
}
