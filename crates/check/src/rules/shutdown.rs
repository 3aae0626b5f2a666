//! `call-after-shutdown`: a call was answered with `DEINITIALIZED`, or crashed once the driver had gone.
//! `thread-active-at-exit`: exit came to the driver's shutdown while another thread was in a call, or
//! before it made one. The shim holds such a call for as long as exit does not wait.

use cuexit_calls::{Code, Phase, apis};

use super::Verdict;
use crate::Rule;
use crate::finding::Findings;
use crate::world::{FinishedCall, World};

pub fn check_call(world: &World, call: &FinishedCall, findings: &mut Findings) -> Verdict {
    // The driver's answer decides, unless the call crashed before it gave one.
    let late = match call.code {
        Some(code) if code != Code::DEINITIALIZED => false,
        Some(_) if !world.injections.gave_result_of(call) => true,
        _ => call.site.phase == Phase::DriverGone,
    };
    // `thread-active-at-exit` says all there is to say of a thread that a fault made late.
    let was_held = || {
        world.threads.get(&call.site.thread).is_some_and(|it| it.was_held && it.late_call.is_some())
    };
    if late && !was_held() && !call.nested && !call.is_cudart_housekeeping() {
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
    let mut late_calls: Vec<_> =
        world.threads.values().filter_map(|thread| thread.late_call).collect();
    late_calls.sort_by_key(|site| site.thread);
    for site in late_calls {
        findings.add(world, Rule::ThreadActiveAtExit, site, |draft| {
            draft
                .message(format!(
                    "a thread that was not joined called {} after exit began",
                    site.name()
                ))
                .place("exit went on without this call", site);
        });
    }
}
