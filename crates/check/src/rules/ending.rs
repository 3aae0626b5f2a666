//! `hang-in-teardown`: the process stalled during exit, or after clean-up failed. It says where, and
//! not that CUDA was the cause.
//! `lost-device-error`: the process exited 0 after a device fault that only clean-up saw.

use cuexit_calls::{Phase, ThreadId};

use super::cleanup::Cleanup;
use crate::Rule;
use crate::finding::{Draft, Findings};
use crate::world::{Failure, Site, World};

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

impl Ending {
    pub(super) fn status(&self, world: &World) -> Option<u8> {
        match self {
            Ending::Exited(status) => Some(*status),
            Ending::Unknown => {
                world.exit_status.filter(|_| world.signals.iter().all(|it| it.handled))
            }
            _ => None,
        }
    }
}

pub fn check(cleanup: Cleanup<'_>, ending: &Ending, findings: &mut Findings) {
    let world = cleanup.world;
    if let Ending::Stalled { thread, blocked_on } = ending {
        let site = Site { thread: *thread, phase: world.phase, ..Site::default() };
        findings.add(world, Rule::HangInTeardown, site, |draft| {
            let when = when(world.phase, cleanup.last_failure(), draft);
            draft.message(format!("the process hung {when}, blocked on {blocked_on}"));
        });
    }
    if let (Some(0), Some(fault)) = (ending.status(world), &world.first_fault)
        && fault.seen_by.iter().all(|stack| cleanup.has_destructor(*stack))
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
}

/// Also adds the place of the failure.
pub(super) fn when(phase: Phase, failure: Option<Failure>, draft: &mut Draft<'_>) -> String {
    let Some(failure) = failure else {
        let is_before_handlers = phase == Phase::Running;
        return if is_before_handlers { "as exit waited for its threads" } else { "during exit" }
            .into();
    };
    draft.place(
        if failure.is_release { "the release failed here" } else { "the call failed here" },
        failure.site,
    );
    let exiting = if phase > Phase::Running { "during exit, " } else { "" };
    format!("{exiting}after {}", failure.describe())
}
