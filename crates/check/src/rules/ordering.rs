//! `release-in-flight` and `stream-race`.
//!
//! A kernel's pointer shows that it uses an allocation, which is enough to judge a release. It does
//! not show which bytes or in which direction, so a race with a kernel is only ever a warning, and
//! two kernels are never compared.

use cuexit_calls::{Call, Kind, Role};

use crate::finding::Findings;
use crate::world::order::{Access, Clock, Mode};
use crate::world::{Made, Use, World};
use crate::{Rule, Severity};

pub fn check(world: &World, made: &Made, findings: &mut Findings) {
    let role = made.role();
    let has_history = |it: &Use| !it.resource.accesses.borrow().is_empty();
    if !made.succeeded() || !made.uses.iter().any(has_history) {
        return;
    }
    let clock = match world.order.stream_of(made) {
        Some(stream) if stream.capture().is_some() => return,
        Some(stream) => Some(stream),
        None if made.handle_of(Kind::Stream).is_some() => return,
        None => None,
    };
    let (clock, on_host) = (clock.as_ref().map(|stream| stream.clock()), Clock::default());
    let clock = clock.as_deref().unwrap_or(&on_host);
    for used in &made.uses {
        match role {
            Role::Release => check_release(world, made, used, clock, findings),
            Role::Queue | Role::BlockingCopy => check_race(world, made, used, clock, findings),
            _ => {}
        }
    }
}

fn severity(world: &World, earlier: &Access, certain: bool) -> Severity {
    if certain && !world.order.partly_hidden && !earlier.tick.may_be_known_done() {
        Severity::Error
    } else {
        Severity::Warning
    }
}

fn check_release(world: &World, made: &Made, used: &Use, clock: &Clock, findings: &mut Findings) {
    let resource = &used.resource;
    // Every other release of memory waits for the device.
    if made.call.first_in_row() != Call::cuMemFreeAsync
        && !matches!(resource.kind, Kind::PooledMemory | Kind::MappedMemory)
    {
        return;
    }
    if let Some(access) =
        resource.accesses.borrow().iter().rev().find(|it| !clock.follows(&it.tick))
    {
        findings.add_as(
            world,
            Rule::ReleaseInFlight,
            severity(world, access, true),
            made.site,
            |draft| {
                let (name, what, user) =
                    (made.call.name(), resource.describe(), access.site.name());
                draft
                    .message(format!(
                        "{name} released {what} with no ordering after a queued {user} that uses it"
                    ))
                    .place("released here", made.site)
                    .place("the work was queued here", access.site)
                    .origin_of(made);
            },
        );
    }
}

fn check_race(world: &World, made: &Made, used: &Use, clock: &Clock, findings: &mut Findings) {
    let Some((mode, span)) = Mode::of(used.operand) else { return };
    let accesses = used.resource.accesses.borrow();
    let conflicts = accesses.iter().filter(|it| {
        (mode == Mode::Write || it.mode == Mode::Write)
            && it.span.overlaps(span)
            && !clock.follows(&it.tick)
    });
    let Some(earlier) =
        conflicts.max_by_key(|it| (it.mode != Mode::Kernel, !it.tick.may_be_known_done()))
    else {
        return;
    };
    let certain = mode != Mode::Kernel && earlier.mode != Mode::Kernel;
    findings.add_as(world, Rule::StreamRace, severity(world, earlier, certain), made.site, |draft| {
        let verb = |mode| match mode {
            Mode::Kernel => "points to",
            Mode::Read => "reads",
            Mode::Write => "writes",
        };
        let (name, other, what) = (made.call.name(), earlier.site.name(), used.resource.describe());
        let (does, other_does) = (verb(mode), verb(earlier.mode));
        draft
            .message(format!("{name} {does} bytes of {what} that {other} {other_does} on another stream, with no ordering between them"))
            .place("the second access", made.site)
            .place("the first access", earlier.site)
            .place(format!("the {} was made here", used.resource.kind.noun()), used.resource.made);
    });
}
