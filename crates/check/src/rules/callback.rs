//! `call-in-callback`: the program made a call on a thread of the driver's, or inside a callback that
//! the shim wrapped. The result does not matter: the driver lets some such calls through, and gives
//! `NOT_PERMITTED` for other reasons too.

use super::Verdict;
use crate::Rule;
use crate::finding::Findings;
use crate::world::{FinishedCall, World};

pub fn check(world: &World, call: &FinishedCall, findings: &mut Findings) -> Verdict {
    if !call.origin.callback {
        return Verdict::Open;
    }
    findings.add(world, Rule::CallInCallback, call.site, |draft| {
        draft
            .message(format!("a host callback called {}, which {}", call.name(), call.result()))
            .place("called here", call.site)
            .origin_of(call);
    });
    Verdict::Explained
}
