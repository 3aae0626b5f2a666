//! `call-after-shutdown`: a call was answered with `DEINITIALIZED`, or crashed once the driver had gone.
//! `thread-active-at-exit`: a thread called after exit began, and was not joined before the driver
//! went. A thread that is stopped by other means looks the same.

use cuexit_calls::{Code, Phase, apis};

use super::Verdict;
use crate::Rule;
use crate::finding::Findings;
use crate::world::{FinishedCall, World};

pub fn check_call(world: &World, call: &FinishedCall, findings: &mut Findings) -> Verdict {
    // The driver's answer decides, unless the call crashed before it gave one.
    let late =
        call.code.map_or(call.site.phase == Phase::DriverGone, |code| code == Code::DEINITIALIZED);
    if late && !call.nested && !call.is_cudart_housekeeping() {
        findings.add(world, Rule::CallAfterShutdown, call.site, |draft| {
            let is_runtimes = call.call.belongs_to(&apis::runtime::API);
            let gone = if is_runtimes { "the CUDA runtime" } else { "the driver" };
            let (name, result) = (call.name(), call.result());
            draft
                .message(format!("{name} came after {gone} had shut down, and {result}"))
                .place("called here", call.site)
                .origin_of(call);
        });
    }
    if late { Verdict::Explained } else { Verdict::Open }
}

pub fn check_threads(world: &World, crashed: bool, findings: &mut Findings) {
    // A process that leaves by `_exit` never shuts the driver down under anyone.
    if world.phase < Phase::DriverShutdown && !crashed {
        return;
    }
    let unjoined = world.threads.values().filter(|thread| !thread.joined_in_time);
    let mut late_calls: Vec<_> = unjoined.filter_map(|thread| thread.first_late_call).collect();
    late_calls.sort_by_key(|site| site.thread);
    for site in late_calls {
        findings.add(world, Rule::ThreadActiveAtExit, site, |draft| {
            draft
                .message(format!(
                    "a thread that was not joined called {} after exit began",
                    site.name()
                ))
                .place("its first call after exit began", site);
        });
    }
}
