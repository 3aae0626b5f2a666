//! `use-after-release`, for a resource that died too long ago for its story to be kept. The simulator
//! makes no resource unseen, so a value that it refuses, among those of the dead, is one of theirs.

use cuexit_calls::{Action, Code, Kind, Operand, Source};

use super::Verdict;
use crate::Rule;
use crate::finding::Findings;
use crate::world::{FinishedCall, World};

#[inline]
pub fn check(world: &World, call: &FinishedCall, findings: &mut Findings) -> Verdict {
    let resources = &world.resources;
    if !resources.has_forgotten() || call.action == Action::Query || call.is_probe() {
        return Verdict::Open;
    }
    let is_forgotten_pointer = |it: &Operand| matches!(*it, Operand::Pointer(Source::Argument, address) if resources.is_forgotten(Kind::Memory, address));
    if call.action == Action::Queue && call.inputs.iter().any(is_forgotten_pointer) {
        findings
            .gap("a kernel was given a pointer among those that were freed too long ago to tell");
    }
    let refused = call
        .code
        .is_some_and(|code| code == Code::INVALID_VALUE || Code::STALE_HANDLE.contains(&code));
    let mut named = call.inputs.iter().filter_map(Operand::names);
    let Some((kind, _)) =
        named.find(|(kind, value)| refused && resources.is_forgotten(*kind, *value))
    else {
        return Verdict::Open;
    };
    findings.add(world, Rule::UseAfterRelease, call.site, |draft| {
        let (name, noun, result) = (call.name(), kind.noun(), call.result());
        draft
            .message(format!(
                "{name} named {noun} that had been released long before, and {result}"
            ))
            .place("called here", call.site);
    });
    Verdict::Explained
}
