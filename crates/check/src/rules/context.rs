//! `wrong-context` and `context-created-in-teardown`.

use std::rc::Rc;

use cuexit_calls::{Code, Kind, Phase, Role};

use crate::Rule;
use crate::finding::Findings;
use crate::world::{Made, World};

pub fn check(world: &World, made: &Made, findings: &mut Findings) -> bool {
    let call = made.call;
    let born = made.effects.context_born
        || made.role() == Role::Create && made.call.makes() == Some(Kind::Context);
    if born && made.succeeded() && made.site.phase > Phase::Running {
        findings.add(world, Rule::ContextCreatedInTeardown, made.site, |draft| {
            draft
                .message(format!("{} brought a context to life during exit", call.name()))
                .place("created here", made.site);
        });
    }

    let problem = match made.code {
        // cudart tries a call first, and starts a context if there is none.
        Some(Code::INVALID_CONTEXT) if made.is_probe() || made.origin.cudart => return false,
        Some(Code::INVALID_CONTEXT) if made.context.is_none() => "no context was current",
        Some(Code::INVALID_CONTEXT | Code::INVALID_HANDLE)
            if !made.is_probe() && mixes_contexts(made) =>
        {
            "it mixed handles of different contexts"
        }
        _ => return false,
    };
    findings.add(world, Rule::WrongContext, made.site, |draft| {
        draft
            .message(format!("{} {} because {problem}", call.name(), made.result()))
            .place("called here", made.site)
            .origin_of(made);
    });
    true
}

/// A named stream brings its own context. Otherwise the call runs in the current one.
fn mixes_contexts(made: &Made) -> bool {
    let Some(running_in) =
        made.resource_of(Kind::Stream).map_or(made.context.as_ref(), |it| it.context())
    else {
        return false;
    };
    let handles = made.uses.iter().filter(|it| !it.resource.kind.is_memory());
    handles.filter_map(|it| it.resource.context()).any(|context| !Rc::ptr_eq(context, running_in))
}
