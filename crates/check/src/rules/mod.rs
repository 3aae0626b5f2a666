//! The rules, a file for each family.

mod callback;
mod capture;
mod context;
mod ending;
mod fork;
mod leak;
mod lifetime;
mod ordering;
mod shutdown;

use crate::finding::{Draft, Findings};
use crate::world::{Made, World};
use crate::{Ending, Options};

/// Runs before the call changes the world. A rule that returns true has explained the call, and the
/// later ones would only repeat it.
pub fn on_call(world: &World, parent: Option<&World>, made: &Made, findings: &mut Findings) {
    let explained = fork::check(world, parent, made, findings)
        || shutdown::check_call(world, made, findings)
        // The driver calls inside a runtime-API call are judged one by one.
        || made.call.is_runtime_api()
        || callback::check(world, made, findings)
        || lifetime::check(world, made, findings)
        || capture::check(world, made, findings)
        || context::check(world, made, findings);
    if !explained {
        ordering::check(world, made, findings);
    }
}

pub fn on_end(
    world: &World,
    open: &[Made],
    ending: &Ending,
    options: Options,
    findings: &mut Findings,
) {
    let crashed = ending::check(world, open, ending, findings);
    shutdown::check_threads(world, crashed, findings);
    if options.leaks {
        leak::check(world, findings);
    }
}

impl Draft<'_> {
    /// Adds where the first resource that a call names was made.
    fn origin_of(&mut self, made: &Made) -> &mut Self {
        match made.uses.first() {
            Some(used) => self.place(
                format!("the {} was made here", used.resource.kind.noun()),
                used.resource.made,
            ),
            None => self,
        }
    }
}
