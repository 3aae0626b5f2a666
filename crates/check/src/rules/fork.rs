//! `call-after-fork`.

use cuexit_calls::{Code, Operand};

use crate::Rule;
use crate::finding::Findings;
use crate::world::{Made, World};

pub fn check(world: &World, parent: Option<&World>, made: &Made, findings: &mut Findings) -> bool {
    if world.cuda_parent.is_none() {
        return false;
    }
    // cudart answers some calls, such as `cudaSetDevice` on a fresh thread, without the driver.
    let harmless =
        made.call.is_runtime_api() && made.code == Some(Code::SUCCESS) && !made.role().is_release();
    if !(made.is_probe() || made.nested || made.is_cudart_housekeeping() || harmless) {
        findings.add(world, Rule::CallAfterFork, made.site, |draft| {
            let (name, result) = (made.call.name(), made.result());
            draft
                .message(format!(
                    "a forked child called {name} on its parent's CUDA state, and it {result}"
                ))
                .place("called here, in the child", made.site)
                .foreign_place(parent.and_then(|parent| {
                    let resource = made.operands.iter().find_map(|operand| match *operand {
                        Operand::Handle(kind, value) => parent.resources.get(kind, value),
                        Operand::Read(span) | Operand::Write(span) => {
                            parent.resources.containing(span.start)
                        }
                        _ => None,
                    })?;
                    Some(parent.place(
                        format!("the parent made the {} here", resource.kind.noun()),
                        resource.made?,
                    ))
                }));
        });
    }
    true
}
