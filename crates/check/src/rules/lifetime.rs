//! `use-after-context` and `use-after-release`: a call named something that the log shows dead, and
//! the driver did not accept the value as a new one's. A kernel may never follow its pointer, so one
//! from a struct, or into a reservation that is partly mapped, is only a warning.

use cuexit_calls::{Action, Code, Kind, Operand, Reuse, Source};

use super::Verdict;
use crate::finding::Findings;
use crate::world::resources::Death;
use crate::world::{FinishedCall, Use, World};
use crate::{Rule, Severity};

/// None if the use shows nothing.
fn severity(world: &World, call: &FinishedCall, used: &Use) -> Option<Severity> {
    let resource = &used.resource;
    if !call.speaks_for(resource.kind) || used.driver_accepted_as_new_handle(call) {
        return None;
    }
    if call.effects.injected
        && let Some(death) = used.death
    {
        // The program may have ended the context only because a fault had taken it already.
        if death.of == Kind::Context
            && world.injections.releases_before.is_some_and(|count| death.order > count)
        {
            return None;
        }
        // A real driver was not asked, and might have taken the value as that of something new.
        if !world.resources.is_simulated && resource.kind.reuse_shown_by() != Reuse::Never {
            return Some(Severity::Warning);
        }
    }
    match used.operand {
        // A node's arguments can be replaced before it runs.
        Operand::Pointer(..) if call.action != Action::Queue => None,
        Operand::Pointer(Source::Argument, _)
            if !world.resources.is_still_partly_mapped(resource.span()) =>
        {
            Some(Severity::Error)
        }
        Operand::Pointer(..) => Some(Severity::Warning),
        _ => Some(Severity::Error),
    }
}

#[inline]
pub fn check_handles(world: &World, call: &FinishedCall, findings: &mut Findings) -> Verdict {
    let stale =
        call.uses.iter().filter_map(|used| Some((used.death?, used, severity(world, call, used)?)));
    let Some((death, used, severity)) = stale.min_by_key(|(.., severity)| *severity) else {
        return Verdict::Open;
    };
    if !(call.is_cudart_housekeeping() && death.of == Kind::Context) {
        report(world, call, used, death, severity, findings);
    }
    if severity == Severity::Error { Verdict::Explained } else { Verdict::Open }
}

fn report(
    world: &World,
    call: &FinishedCall,
    used: &Use,
    death: Death,
    severity: Severity,
    findings: &mut Findings,
) {
    let resource = &used.resource;
    let releasing = call.releases(resource.kind);
    let (rule, what_happened) = match death.of {
        owner if owner == resource.kind && (owner != Kind::Context || releasing) => {
            (Rule::UseAfterRelease, None)
        }
        Kind::Context if resource.kind == Kind::Context => {
            (Rule::UseAfterContext, Some("it was destroyed".into()))
        }
        owner @ (Kind::Module | Kind::Library) => {
            (Rule::UseAfterRelease, Some(format!("its {} was unloaded", owner.noun())))
        }
        owner => {
            let is_context = matches!(owner, Kind::Context | Kind::GreenContext);
            let rule = if is_context { Rule::UseAfterContext } else { Rule::UseAfterRelease };
            (rule, Some(format!("its {} was destroyed", owner.noun())))
        }
    };
    findings.add_as(world, rule, severity, call.site, |draft| {
        let verb = match (releasing, severity) {
            (true, _) => "released",
            (false, Severity::Error) => "used",
            (false, _) => "pointed to",
        };
        let (name, what, result) = (call.name(), resource.describe(), call.result());
        let when = what_happened.as_deref().unwrap_or("it had been released");
        draft
            .message(format!("{name} {verb} {what} after {when}, and {result}"))
            .place(format!("{verb} here"), call.site)
            .place(
                format!("{} here", what_happened.as_deref().unwrap_or("it was released")),
                death.site,
            )
            .creation_of(resource);
    });
}

#[inline]
pub fn check_context(world: &World, call: &FinishedCall, findings: &mut Findings) -> Verdict {
    let (rule, context, problem) = match (call.code, call.action) {
        (Some(Code::INVALID_CONTEXT), Action::ReleasePrimary) => {
            let context = call.number().and_then(|device| world.resources.primaries.get(&device));
            (Rule::UseAfterRelease, context, "released a primary context once too often")
        }
        // cudart tries a call first, and starts a context if there is none.
        (Some(Code::CONTEXT_IS_DESTROYED), _)
            if !world.injections.broke_state && !call.is_probe() && !call.origin.cudart =>
        {
            (
                Rule::UseAfterContext,
                call.context.as_ref(),
                "ran under a context that had been destroyed",
            )
        }
        _ => return Verdict::Open,
    };
    if !call.is_cudart_housekeeping() {
        findings.add(world, rule, call.site, |draft| {
            draft
                .message(format!("{} {problem}, and {}", call.name(), call.result()))
                .place("called here", call.site)
                .place(
                    "the context was destroyed here",
                    context.and_then(|context| Some(context.death()?.site)),
                )
                .origin_of(call);
        });
    }
    Verdict::Explained
}
