//! What `cuexit sweep` prints.

use super::{count, on_backend, verdict};
use crate::report::{Coverage, Program, Report};

const EXAMPLES: usize = 3;

pub fn coverage(it: &Coverage) -> String {
    let text = format!(
        "{} planned, at {} of {} from {}: {} handled, {} failed",
        count(it.planned, "fault"),
        it.calls_struck,
        count(it.calls, "call"),
        count(it.sites, "call site"),
        it.handled,
        it.failed
    );
    let extras = [
        (it.never_fired.len(), "never fired"),
        (it.diverged.len(), "diverged"),
        (it.not_judged.len(), "not judged"),
        (it.not_run, "skipped for lack of time"),
    ];
    text + &super::extras(", ", &extras)
}

pub fn summary(report: &Report, program: &Program, covered: &Coverage) -> String {
    let (mut text, counts) = super::check::notes_and_counts(program);
    let lists = [
        (&covered.diverged, "diverged from the first run, and met the fault at another place"),
        (&covered.never_fired, "diverged from the first run, and never met the fault"),
        (&covered.not_judged, "could not be judged"),
    ];
    for (faults, what) in lists.iter().filter(|it| !it.0.is_empty()) {
        let more = if faults.len() > EXAMPLES { "; ..." } else { "" };
        text += &format!(
            "cuexit: note: {} {what}: {}{more}\n",
            count(faults.len(), "run"),
            faults[..faults.len().min(EXAMPLES)].join("; ")
        );
    }
    if covered.calls > covered.calls_struck as u64 {
        let how = if report.backend == "sim" {
            "; --exhaustive strikes them too"
        } else {
            ", as always on a GPU"
        };
        text += &format!(
            "cuexit: note: {} repeat a call site and were left out{how}\n",
            count(covered.calls - covered.calls_struck as u64, "call")
        );
    }
    let (verdict, backend) = (verdict(report.status), on_backend(&report.backend));
    text + &format!(
        "cuexit: {verdict} {backend}: {counts}; {}; with no fault the program ended with {}",
        coverage(covered),
        program.exit.text
    )
}
