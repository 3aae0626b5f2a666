//! `crash-in-teardown` and `hang-in-teardown`: the process died or stalled during exit, inside a
//! release, or after one failed. They say where, and not that CUDA was the cause.
//! `lost-device-error`: the process exited 0 after a device fault that only clean-up saw.

use cuexit_calls::{Phase, ThreadId};

use crate::Rule;
use crate::finding::{Draft, Findings};
use crate::world::{Failure, FinishedCall, Site, World};

/// How a process ended, as far as its supervisor knows.
#[derive(Clone, PartialEq, Debug)]
pub enum Ending {
    Exited(u8),
    Signalled(i32),
    Stalled {
        thread: ThreadId,
        blocked_on: String,
    },
    /// It called `exec`, and its new program has a log of its own.
    Replaced,
    /// It was not the supervisor's child, or the supervisor killed it.
    Unknown,
}

/// The signals that a process brings on itself. SIGINT or SIGKILL is somebody else's doing.
const CRASHES: [(i32, &str); 7] = [
    (4, "SIGILL"),
    (5, "SIGTRAP"),
    (6, "SIGABRT"),
    (7, "SIGBUS"),
    (8, "SIGFPE"),
    (11, "SIGSEGV"),
    (31, "SIGSYS"),
];

/// Returns whether the process crashed.
pub fn check(
    world: &World,
    open: &[FinishedCall],
    ending: &Ending,
    findings: &mut Findings,
) -> bool {
    let somewhere = |thread| Site { thread, phase: world.phase, ..Site::default() };
    let (ending_signal, status) = match ending {
        Ending::Exited(status) => (None, Some(*status)),
        Ending::Signalled(number) => {
            (Some((*number, world.signal.map_or(somewhere(0), |it| it.1))), None)
        }
        Ending::Replaced => (None, None),
        Ending::Unknown => (world.signal, world.exit_status.filter(|_| world.signal.is_none())),
        Ending::Stalled { thread, blocked_on } => {
            findings.add(world, Rule::HangInTeardown, somewhere(*thread), |draft| {
                let when = when(world, world.failed_release, draft);
                draft.message(format!("the process hung {when}, blocked on {blocked_on}"));
            });
            (None, None)
        }
    };
    if let (Some(0), Some(fault)) = (status, &world.first_fault)
        && !fault.seen_outside_cleanup
    {
        findings.add(world, Rule::LostDeviceError, fault.site, |draft| {
            let (code, name) = (fault.code, fault.site.name());
            draft
                .message(format!(
                    "the process exited 0 after a device fault, {code}, that only clean-up saw"
                ))
                .place(format!("{name} returned it here"), fault.site);
        });
    }

    let name = |(number, site)| CRASHES.iter().find(|it| it.0 == number).map(|it| (it.1, site));
    let Some((signal, site)) = ending_signal.and_then(name) else { return false };
    if ending_signal.is_some_and(|(number, _)| world.injected_signals >> number & 1 == 1) {
        return false;
    }
    let failed_release = world.last_failure.filter(|it| it.is_release);
    let failed_in_exit = world.last_failure.filter(|it| it.site.phase > Phase::Running);
    let in_release =
        open.iter().find(|it| it.action.is_release() && [0, it.site.thread].contains(&site.thread));
    if world.phase > Phase::Running || failed_release.is_some() || in_release.is_some() {
        findings.add(world, Rule::CrashInTeardown, site, |draft| {
            draft.place("the signal struck here", (site.stack != 0).then_some(site));
            let when = match in_release {
                Some(call) => {
                    draft.place("this call never returned", call.site);
                    format!("inside {}", call.name())
                }
                None => when(world, failed_release.or(failed_in_exit), draft),
            };
            draft.message(format!("the process died of {signal} {when}"));
        });
    }
    true
}

fn when(world: &World, failure: Option<Failure>, draft: &mut Draft<'_>) -> String {
    let Some(failure) = failure else { return "during exit".into() };
    draft.place(
        if failure.is_release { "the release failed here" } else { "the call failed here" },
        failure.site,
    );
    let exiting = if world.phase > Phase::Running { "during exit, " } else { "" };
    format!("{exiting}after {}", failure.describe())
}
