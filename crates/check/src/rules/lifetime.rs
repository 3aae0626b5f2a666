//! `use-after-context` and `use-after-release`.

use cuexit_calls::{Code, Kind, Role};

use crate::Rule;
use crate::finding::Findings;
use crate::world::{Made, World};

pub fn check(world: &World, made: &Made, findings: &mut Findings) -> bool {
    let call = made.call;
    let stale = made
        .uses
        .iter()
        .find_map(|it| it.death.filter(|_| !it.is_vindicated_by(made)).map(|death| (it, death)));
    if let Some((used, death)) = stale {
        if made.is_cudart_housekeeping() && death.of == Kind::Context {
            return true;
        }
        let resource = &used.resource;
        let releasing =
            made.role().is_release() && !(resource.kind == Kind::Stream && made.uses.len() > 1);
        let (rule, when, where_label) = match death.of {
            Kind::Context if resource.kind != Kind::Context || !releasing => {
                let whose = if resource.kind == Kind::Context { "it" } else { "its context" };
                (
                    Rule::UseAfterContext,
                    format!("{whose} was destroyed"),
                    format!("{whose} was destroyed here"),
                )
            }
            owner if owner != resource.kind => {
                let noun = owner.noun();
                (
                    Rule::UseAfterRelease,
                    format!("its {noun} was unloaded"),
                    format!("its {noun} was unloaded here"),
                )
            }
            _ => (
                Rule::UseAfterRelease,
                "it had been released".into(),
                "it was released here".into(),
            ),
        };
        findings.add(world, rule, made.site, |draft| {
            let verb = if releasing { "released" } else { "used" };
            draft
                .message(format!(
                    "{} {verb} {} after {when}, and {}",
                    call.name(),
                    resource.describe(),
                    made.result()
                ))
                .place(format!("{verb} here"), made.site)
                .place(where_label, death.site)
                .place(format!("the {} was made here", resource.kind.noun()), resource.made);
        });
        return true;
    }

    let (rule, context, problem) = match (made.code, made.role()) {
        (Some(Code::INVALID_CONTEXT), Role::ReleasePrimary) => {
            let context = made.number().and_then(|device| world.resources.primaries.get(&device));
            (Rule::UseAfterRelease, context, "released a primary context once too often")
        }
        // cudart tries a call first, and starts a context if there is none.
        (Some(Code::CONTEXT_IS_DESTROYED), _) if !made.is_probe() && !made.origin.cudart => (
            Rule::UseAfterContext,
            made.context.as_ref(),
            "ran under a context that had been destroyed",
        ),
        _ => return false,
    };
    if !made.is_cudart_housekeeping() {
        findings.add(world, rule, made.site, |draft| {
            draft
                .message(format!("{} {problem}, and {}", call.name(), made.result()))
                .place("called here", made.site)
                .place(
                    "the context was destroyed here",
                    context.and_then(|it| Some(it.death()?.site)),
                )
                .origin_of(made);
        });
    }
    true
}
