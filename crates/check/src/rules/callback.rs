//! `call-in-callback`.

use crate::Rule;
use crate::finding::Findings;
use crate::world::{Made, World};

pub fn check(world: &World, made: &Made, findings: &mut Findings) -> bool {
    // The shim does not wrap the host nodes that a program adds to a graph by hand.
    let refused = made.code == Some(cuexit_calls::Code::NOT_PERMITTED) && made.role().is_release();
    let in_callback = made.origin.callback || refused;
    if in_callback {
        findings.add(world, Rule::CallInCallback, made.site, |draft| {
            draft
                .message(format!(
                    "a host callback called {}, which {}",
                    made.call.name(),
                    made.result()
                ))
                .place("called here", made.site)
                .origin_of(made);
        });
    }
    in_callback
}
