//! `crash-in-teardown`, `hang-in-teardown` and `lost-device-error`.

use cuexit_calls::Phase;

use crate::finding::{Draft, Findings};
use crate::world::{Failure, Made, Site, World};
use crate::{Ending, Rule};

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
pub fn check(world: &World, open: &[Made], ending: &Ending, findings: &mut Findings) -> bool {
    let somewhere = |thread| Site { thread, phase: world.phase, ..Site::default() };
    let (ending_signal, status) = match ending {
        Ending::Exited(status) => (None, Some(*status)),
        Ending::Signalled(number) => {
            (Some((*number, world.signal.map_or(somewhere(0), |it| it.1))), None)
        }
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
        open.iter().find(|it| it.role().is_release() && [0, it.site.thread].contains(&site.thread));
    if world.phase > Phase::Running || failed_release.is_some() || in_release.is_some() {
        findings.add(world, Rule::CrashInTeardown, site, |draft| {
            draft.place("the signal struck here", (site.stack != 0).then_some(site));
            let when = match in_release {
                Some(made) => {
                    draft.place("this call never returned", made.site);
                    format!("inside {}", made.call.name())
                }
                None => when(world, failed_release.or(failed_in_exit), draft),
            };
            draft.message(format!("the process died of {signal} {when}"));
        });
    }
    true
}

fn when(world: &World, failure: Option<Failure>, draft: &mut Draft<'_>) -> String {
    let Some(Failure { is_release, site, code }) = failure else { return "during exit".into() };
    draft.place(if is_release { "the release failed here" } else { "the call failed here" }, site);
    let exiting = if world.phase > Phase::Running { "during exit, " } else { "" };
    format!("{exiting}after {} returned {code}", site.name())
}
