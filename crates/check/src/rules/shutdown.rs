//! `call-after-shutdown` and `thread-active-at-exit`.

use cuexit_calls::{Code, Phase};

use crate::Rule;
use crate::finding::Findings;
use crate::world::{Made, World};

pub fn check_call(world: &World, made: &Made, findings: &mut Findings) -> bool {
    // The driver's answer decides, unless the call crashed before it gave one.
    let late =
        made.code.map_or(made.site.phase == Phase::DriverGone, |code| code == Code::DEINITIALIZED);
    if late && !made.nested && !made.is_cudart_housekeeping() {
        findings.add(world, Rule::CallAfterShutdown, made.site, |draft| {
            let gone = if made.call.is_runtime_api() { "the CUDA runtime" } else { "the driver" };
            let (name, result) = (made.call.name(), made.result());
            draft
                .message(format!("{name} came after {gone} had shut down, and {result}"))
                .place("called here", made.site)
                .origin_of(made);
        });
    }
    late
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
