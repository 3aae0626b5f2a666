//! `release-in-flight` and `stream-race`: nothing in the log orders a call after earlier work on the
//! same memory. Once the program may know more than the log shows, they are only warnings.
//!
//! A kernel's pointer shows that it uses an allocation, which is enough to judge a release. It does
//! not show which bytes or in which direction, so a race with a kernel is only ever a warning, and
//! two kernels are never compared. Nor are the contents of arrays, or two mappings of one memory.

use cuexit_calls::{Action, Operand, Span};

use crate::finding::Findings;
use crate::world::accesses::{Access, Mode};
use crate::world::clock::{Clock, Tick};
use crate::world::{FinishedCall, Use, World};
use crate::{Rule, Severity};

#[inline]
pub fn check(world: &World, call: &FinishedCall, findings: &mut Findings) {
    let check_use = match call.action {
        Action::Release => check_release,
        Action::Queue => check_race,
        _ => return,
    };
    let has_history = |used: &&Use| !used.resource.accesses.borrow().lanes().is_empty();
    if !call.succeeded() || !call.uses.iter().any(|used| has_history(&used)) {
        return;
    }
    let stream = match world.order.stream_of(call) {
        Some(stream) if stream.capture().is_some() => return,
        None if call.stream.is_some() => return,
        stream => stream,
    };
    let (on_stream, on_host) = (stream.as_ref().map(|stream| stream.clock()), Clock::default());
    for used in call.uses.iter().filter(has_history) {
        check_use(world, call, used, on_stream.as_deref().unwrap_or(&on_host), findings);
    }
}

fn is_unordered(world: &World, clock: &Clock, tick: &Tick) -> bool {
    !clock.follows(tick) && tick.time > world.order.excused_until
}

/// Whether a clock has dropped what might have ordered it. That leaves a gap, if it hides an error.
fn is_in_doubt(earlier: &Access, severity: Severity, findings: &mut Findings) -> bool {
    if earlier.tick.was_dropped() && severity == Severity::Error {
        findings.gap(
            "thousands of streams had unfinished work at once, so their order was not followed",
        );
    }
    earlier.tick.was_dropped()
}

fn severity(world: &World, earlier: &Access, is_certain: bool) -> Severity {
    let is_proven =
        is_certain && !world.order.has_unseen_ordering && !earlier.tick.may_be_known_done();
    if is_proven { Severity::Error } else { Severity::Warning }
}

/// The latest of those that are most severe.
fn worst<'a>(
    judged: impl Iterator<Item = (Severity, &'a Access)>,
) -> Option<(Severity, &'a Access)> {
    judged.min_by_key(|(severity, access)| {
        (*severity, std::cmp::Reverse((access.tick.time, access.mode)))
    })
}

fn check_release(
    world: &World,
    call: &FinishedCall,
    used: &Use,
    clock: &Clock,
    findings: &mut Findings,
) {
    let resource = &used.resource;
    // Every other release of memory waits for the device.
    if call.stream.is_none() && !resource.kind.is_released_at_once() {
        return;
    }
    let is_certain = |access: &Access| match (access.mode, &call.inputs[..]) {
        (Mode::Guess, _) => false,
        (Mode::Kernel, &[Operand::Handle(_, start), Operand::Bytes(len)]) => {
            !world.resources.is_still_partly_mapped(Span { start, len })
        }
        _ => true,
    };
    let accesses = resource.accesses.borrow();
    let latest = accesses.lanes().iter().map(|lane| &lane.latest);
    let unordered = latest.filter(|access| is_unordered(world, clock, &access.tick));
    let judged = unordered.map(|access| (severity(world, access, is_certain(access)), access));
    let sure = judged.filter(|(severity, access)| !is_in_doubt(access, *severity, findings));
    let Some((severity, access)) = worst(sure) else { return };
    findings.add_as(world, Rule::ReleaseInFlight, severity, call.site, |draft| {
        let (name, what, user) = (call.name(), resource.describe(), access.site.name());
        let uses = if access.mode == Mode::Guess { "may use" } else { "uses" };
        draft
            .message(format!(
                "{name} released {what} with no ordering after a queued {user} that {uses} it"
            ))
            .place("released here", call.site)
            .place("the work was queued here", access.site)
            .origin_of(call);
    });
}

fn check_race(
    world: &World,
    call: &FinishedCall,
    used: &Use,
    clock: &Clock,
    findings: &mut Findings,
) {
    let Some((mode, region)) = Mode::of(&used.operand, used.resource.value) else { return };
    let accesses = used.resource.accesses.borrow();
    let is_unordered = |tick: &Tick| is_unordered(world, clock, tick);
    let lanes = accesses.lanes().iter().filter(|lane| {
        let Access { mode: other, tick, .. } = &lane.latest;
        mode.max(*other) == Mode::Write && mode.min(*other) > Mode::Guess && is_unordered(tick)
    });
    let conflicts = lanes.filter_map(|lane| {
        let is_certain = mode.min(lane.latest.mode) > Mode::Kernel;
        let Some(earlier) = lane.conflict(region, is_unordered) else {
            if is_certain && lane.dropped_near(region).is_some_and(is_unordered) {
                findings.gap("one allocation had too many unfinished accesses to compare them all");
            }
            return None;
        };
        let severity = severity(world, earlier, is_certain);
        (!is_in_doubt(earlier, severity, findings)).then_some((severity, earlier))
    });
    let Some((severity, earlier)) = worst(conflicts) else { return };
    findings.add_as(world, Rule::StreamRace, severity, call.site, |draft| {
        let verb = |mode| match mode {
            Mode::Guess | Mode::Kernel => "points to",
            Mode::Read => "reads",
            Mode::Write => "writes",
        };
        let (name, other, what) = (call.name(), earlier.site.name(), used.resource.describe());
        let (does, other_does) = (verb(mode), verb(earlier.mode));
        draft
            .message(format!(
                "{name} {does} bytes of {what} that {other} {other_does} on another stream, with no ordering between them"
            ))
            .place("the second access", call.site)
            .place("the first access", earlier.site)
            .creation_of(&used.resource);
    });
}
