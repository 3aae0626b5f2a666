//! `call-after-fork`: a child that inherited a started driver made a call that was no probe. A child
//! that was forked before `cuInit` has nothing to inherit, and is judged as any other process.

use cuexit_calls::{Code, Operand};

use super::Verdict;
use crate::Rule;
use crate::finding::Findings;
use crate::world::{FinishedCall, World};

pub fn check(
    world: &World,
    parent: Option<&World>,
    call: &FinishedCall,
    findings: &mut Findings,
) -> Verdict {
    if world.cuda_parent.is_none() {
        return Verdict::Open;
    }
    // cudart answers some calls, such as `cudaSetDevice` on a fresh thread, without the driver.
    let harmless =
        !call.call.is_drivers() && call.code == Some(Code::SUCCESS) && !call.action.is_release();
    if !(call.is_probe() || call.nested || call.is_cudart_housekeeping() || harmless) {
        findings.add(world, Rule::CallAfterFork, call.site, |draft| {
            let (name, result) = (call.name(), call.result());
            draft
                .message(format!(
                    "a forked child called {name} on its parent's CUDA state, and it {result}"
                ))
                .place("called here, in the child", call.site)
                .foreign_place(parent.and_then(|parent| {
                    let mut named = call.inputs.iter().filter_map(Operand::names);
                    let resource = named.find_map(|(kind, value)| match kind.is_memory() {
                        true => parent.resources.containing(value),
                        false => parent.resources.get(kind, value),
                    })?;
                    Some(parent.place(
                        format!("the parent made the {} here", resource.kind.noun()),
                        resource.created_at?,
                    ))
                }));
        });
    }
    Verdict::Explained
}
