//! `wrong-context`: the driver refused a call, and the contexts of its handles say why. A mix that
//! the driver accepts is not reported.
//! `context-created-in-teardown`: a context came to life after exit had begun.

use std::rc::Rc;

use cuexit_calls::{Action, Code, Kind, Phase};

use super::Verdict;
use crate::Rule;
use crate::finding::Findings;
use crate::world::{FinishedCall, World};

pub fn check(world: &World, call: &FinishedCall, findings: &mut Findings) -> Verdict {
    let born = call.effects.context_born
        || call.action == Action::Create && call.call.row().hands_out == Some(Kind::Context);
    if born && call.succeeded() && call.site.phase > Phase::Running {
        findings.add(world, Rule::ContextCreatedInTeardown, call.site, |draft| {
            draft
                .message(format!("{} brought a context to life during exit", call.name()))
                .place("created here", call.site);
        });
    }

    let problem = match call.code {
        _ if world.injections.broke_state => return Verdict::Open,
        // cudart tries a call first, and starts a context if there is none.
        Some(Code::INVALID_CONTEXT) if call.is_probe() || call.origin.cudart => {
            return Verdict::Open;
        }
        Some(Code::INVALID_CONTEXT) if call.context.is_none() => "no context was current",
        Some(Code::INVALID_CONTEXT | Code::INVALID_HANDLE)
            if !call.is_probe() && mixes_contexts(call) =>
        {
            "it mixed handles of different contexts"
        }
        _ => return Verdict::Open,
    };
    findings.add(world, Rule::WrongContext, call.site, |draft| {
        draft
            .message(format!("{} {} because {problem}", call.name(), call.result()))
            .place("called here", call.site)
            .origin_of(call);
    });
    Verdict::Explained
}

/// A named stream brings its own context. Otherwise the call runs in the current one.
fn mixes_contexts(call: &FinishedCall) -> bool {
    let Some(running_in) =
        call.resource_of(Kind::Stream).map_or(call.whole_context(), |stream| stream.context())
    else {
        return false;
    };
    let handles = call.uses.iter().filter(|used| !used.resource.kind.is_memory());
    handles
        .filter_map(|used| used.resource.context())
        .any(|context| !Rc::ptr_eq(context, running_in))
}
