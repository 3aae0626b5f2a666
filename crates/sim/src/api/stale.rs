//! What the driver answers to a stream or a module whose context has died.
//!
//! It reads memory that it has freed, so the answer is undefined, and depends on what lay beside the
//! object in its heap. These rules give the answers that were recorded. Code must not rely on them.

use cuexit_calls::Code;

use crate::driver::{Driver, Outcome, Owner};

/// Where in its context's life an object was made.
#[derive(Clone, Copy, PartialEq, Default)]
pub enum StaleAnswer {
    First,
    #[default]
    Later,
}

/// What has shaped the driver's heap during one life of a context.
#[derive(Default)]
pub struct History {
    has_stream: bool,
    has_module: bool,
    library_loaded: bool,
    library_unloaded: bool,
}

impl Driver {
    fn note(&mut self, owner: Option<Owner>, change: fn(&mut History) -> bool) -> StaleAnswer {
        let mut first = false;
        match owner {
            Some(owner) => {
                _ = self
                    .contexts
                    .entry(owner.context)
                    .and_modify(|it| first = change(&mut it.history))
            }
            None => self
                .contexts
                .values_mut()
                .filter(|it| it.alive)
                .for_each(|it| _ = change(&mut it.history)),
        }
        if first { StaleAnswer::First } else { StaleAnswer::Later }
    }

    pub fn note_new_stream(&mut self, owner: Owner) -> StaleAnswer {
        self.note(Some(owner), |it| {
            !(std::mem::replace(&mut it.has_stream, true) || it.has_module || it.library_unloaded)
        })
    }

    /// A library has no owner.
    pub fn note_loaded_code(&mut self, owner: Option<Owner>) -> StaleAnswer {
        match owner {
            Some(_) => self.note(owner, |it| !std::mem::replace(&mut it.has_module, true)),
            None => self.note(None, |it| std::mem::replace(&mut it.library_loaded, true)),
        }
    }

    pub fn note_unloaded_library(&mut self) {
        self.note(None, |it| std::mem::replace(&mut it.library_unloaded, true));
    }

    pub fn stale_module_code(&self, owner: Owner, made: StaleAnswer) -> Code {
        let context = &self.contexts[&owner.context];
        let intact =
            made == StaleAnswer::First && !context.history.library_loaded && !context.alive;
        if intact { Code::CONTEXT_IS_DESTROYED } else { Code::INVALID_HANDLE }
    }

    pub fn check_stream_not_stale(&self, owner: Owner, made: StaleAnswer) -> Outcome {
        if self.is_alive(owner) {
            return Ok(());
        }
        self.crash_if_revived(owner);
        Err(if made == StaleAnswer::First {
            Code::INVALID_CONTEXT
        } else {
            Code::CONTEXT_IS_DESTROYED
        }
        .into())
    }

    /// The driver crashed on the streams and events of a primary context's earlier life.
    pub fn crash_if_revived(&self, owner: Owner) {
        if self.settings.crashes && !self.is_alive(owner) && self.contexts[&owner.context].alive {
            crate::process::crash();
        }
    }
}
