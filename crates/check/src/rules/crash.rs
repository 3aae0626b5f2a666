//! `crash-in-teardown`: the process crashed during exit, inside clean-up, or after clean-up failed. It
//! says where, and not that CUDA was the cause.
//! `hidden-crash`: it crashed anywhere else. The run keeps that only if the program exits 0.

use cuexit_calls::{CRASHES, Phase, SANITIZER_ERROR};

use super::cleanup::Cleanup;
use super::ending::{Ending, when};
use crate::Rule;
use crate::finding::Findings;
use crate::world::{FinishedCall, Signal, Site, World};

const SIGABRT: i32 = 6;

fn name(number: i32) -> Option<&'static str> {
    let signal = CRASHES.iter().find(|(crash, _)| *crash == number).map(|(_, name)| *name);
    signal.or((number == SANITIZER_ERROR).then_some("an error that AddressSanitizer found"))
}

/// What the process died of, even if a handler then chose how it ended.
fn cause(world: &World, ending: &Ending) -> Option<(i32, Site)> {
    let exited_0 = ending.status(world) == Some(0);
    // Exit may overtake another thread's handler, and a sanitizer may have been told to go on.
    let is_fatal = |it: &&Signal| {
        let overtaken = world.phase > Phase::Running && it.site.thread != world.exiting_thread;
        !(exited_0 && (overtaken || it.number == SANITIZER_ERROR))
    };
    let unfinished = world.signals.iter().find(is_fatal);
    match *ending {
        Ending::Signalled(number) if name(number).is_some() => {
            let logged = unfinished.copied().or(world.last_signal.filter(|it| it.number == number));
            let somewhere = Site { phase: world.phase, ..Site::default() };
            Some(logged.map_or((number, somewhere), |it| (it.number, it.site)))
        }
        Ending::Stalled { .. } => None,
        _ => unfinished.map(|it| (it.number, it.site)),
    }
}

/// A Rust program that dies of a panic ends with a plain status.
fn check_panics(cleanup: Cleanup<'_>, ending: &Ending, findings: &mut Findings) {
    let world = cleanup.world;
    if ending.status(world).is_some_and(|status| status != 0)
        && let Some(&site) = world.panics.values().find(|it| cleanup.has_destructor(it.stack))
    {
        findings.add(world, Rule::CrashInTeardown, site, |draft| {
            draft.place("it panicked here", site);
            let failure = cleanup.last_failure().map(|it| when(site.phase, Some(it), draft));
            let when = failure.unwrap_or("and the process failed".into());
            draft.message(format!("a destructor panicked {when}"));
        });
    }
}

/// Returns whether the process crashed.
pub fn check(
    cleanup: Cleanup<'_>,
    open: &[FinishedCall],
    ending: &Ending,
    findings: &mut Findings,
) -> bool {
    let world = cleanup.world;
    let Some((number, site)) = cause(world, ending) else {
        check_panics(cleanup, ending, findings);
        return false;
    };
    let Some(signal) = name(number).filter(|_| world.injections.signals >> number & 1 == 0) else {
        return false;
    };
    // An exception can pass through destructors, whose calls fail, and end the program further out.
    let gives_up = || {
        number == SIGABRT
            && world.last_failure.is_some_and(|it| cleanup.has_destructor(it.site.stack))
            && site.stack != 0
            && !cleanup.has_destructor(site.stack)
            && cleanup.has_ordinary_failure()
    };
    let exiting = site.phase > Phase::Running;
    let failed = world.last_failure.filter(|it| cleanup.includes(it) && (exiting || !gives_up()));
    let failed_in_exit = world.last_failure.filter(|it| it.site.phase > Phase::Running);
    let inside = open.iter().find(|it| {
        [0, it.site.thread].contains(&site.thread)
            && (it.action.is_release() || cleanup.has_destructor(it.site.stack))
    });
    let in_destructor = || match number {
        SIGABRT => cleanup.is_destructors_abort(site.stack),
        _ => cleanup.has_destructor(site.stack),
    };
    let rule = if exiting || failed.is_some() || inside.is_some() || in_destructor() {
        Rule::CrashInTeardown
    } else if world.injections.releases_before.is_none() {
        Rule::HiddenCrash
    } else {
        // It gave up on an ordinary call that a fault failed.
        return true;
    };
    findings.add(world, rule, site, |draft| {
        draft.place("the signal struck here", (site.stack != 0).then_some(site));
        let when = match (inside, failed.or(failed_in_exit)) {
            (Some(call), _) => {
                draft.place("this call never returned", call.site);
                format!("inside {}", call.name())
            }
            _ if rule == Rule::HiddenCrash => {
                "before exit, and the program's status hides that".into()
            }
            (None, None) if !exiting => "in a destructor".into(),
            (None, failure) => when(site.phase, failure, draft),
        };
        draft.message(format!("the process died of {signal} {when}"));
    });
    true
}
