//! The rules, a file for each family.

mod callback;
mod capture;
pub mod cleanup;
mod context;
mod crash;
mod ending;
mod forgotten;
mod fork;
mod leak;
mod lifetime;
mod ordering;
mod shutdown;

use crate::Stack;
use crate::finding::Findings;
use crate::world::{FinishedCall, World};
pub use ending::Ending;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub leaks: bool,
    /// Reading a stack takes symbols, and so I/O.
    pub has_destructor: Option<fn(&Stack) -> bool>,
    /// For the stack of a SIGABRT.
    pub is_destructors_abort: Option<fn(&Stack) -> bool>,
}

/// What a rule makes of a call.
#[derive(PartialEq)]
enum Verdict {
    /// The rule knows what happened, and later rules would only repeat it.
    Explained,
    Open,
}

impl Verdict {
    #[inline(always)]
    fn or_else(self, next_rule: impl FnOnce() -> Verdict) -> Verdict {
        if self == Verdict::Open { next_rule() } else { self }
    }
}

/// Runs before the call changes the world.
#[inline]
pub fn on_call(
    world: &World,
    parent: Option<&World>,
    call: &FinishedCall,
    findings: &mut Findings,
) {
    let verdict = fork::check(world, parent, call, findings)
        .or_else(|| shutdown::check_call(world, call, findings));
    // The driver calls inside a library's call are judged one by one. Only its own handles are left.
    if !call.call.is_drivers() {
        verdict.or_else(|| lifetime::check_handles(world, call, findings));
        return;
    }
    let verdict = verdict
        .or_else(|| callback::check(world, call, findings))
        .or_else(|| lifetime::check_handles(world, call, findings))
        // The rest go by the call's result.
        .or_else(|| if call.effects.injected { Verdict::Explained } else { Verdict::Open })
        .or_else(|| forgotten::check(world, call, findings))
        .or_else(|| lifetime::check_context(world, call, findings))
        .or_else(|| capture::check(world, call, findings))
        .or_else(|| context::check(world, call, findings));
    if verdict == Verdict::Open {
        ordering::check(world, call, findings);
    }
}

pub fn on_end(
    world: &World,
    open: &[FinishedCall],
    ending: &Ending,
    options: Options,
    findings: &mut Findings,
) {
    let cleanup = cleanup::Cleanup { world, options };
    ending::check(cleanup, ending, findings);
    let crashed = crash::check(cleanup, open, ending, findings);
    shutdown::check_threads(world, crashed, findings);
    if options.leaks {
        leak::check(world, findings);
    }
}
