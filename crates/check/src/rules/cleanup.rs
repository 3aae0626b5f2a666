//! What counts as clean-up before exit: a release, and any call under a destructor.

use cuexit_calls::StackId;

use super::Options;
use crate::world::{Failure, World};

#[derive(Clone, Copy)]
pub struct Cleanup<'a> {
    pub world: &'a World,
    pub options: Options,
}

impl Cleanup<'_> {
    pub fn has_destructor(self, stack: StackId) -> bool {
        self.options.has_destructor.is_some_and(|look| look(&self.world.stacks.get(stack)))
    }

    pub fn is_destructors_abort(self, stack: StackId) -> bool {
        self.options.is_destructors_abort.is_some_and(|look| look(&self.world.stacks.get(stack)))
    }

    pub fn includes(self, failure: &Failure) -> bool {
        failure.is_release || self.has_destructor(failure.site.stack)
    }

    /// The last failed release, or else the last failed call under a destructor.
    pub fn last_failure(self) -> Option<Failure> {
        self.world.failed_release.or_else(|| {
            let failures = self.world.other_failures.values().filter(|(_, it)| self.includes(it));
            failures.max_by_key(|(number, _)| number).map(|(_, failure)| *failure)
        })
    }

    pub fn has_ordinary_failure(self) -> bool {
        self.world.other_failures.values().any(|(_, failure)| !self.includes(failure))
    }
}
