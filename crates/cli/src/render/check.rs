//! What `cuexit check` prints.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use cuexit_check::Severity;
use cuexit_lab::{Backend, Run};

use super::{BAD, GOOD, KERNELS_SKIPPED, UNSURE, count, finding, on_backend, paint};
use crate::check::Checked;
use crate::status::{ALL_WELL, FAILED};

/// The objects whose cudart was not watched, by the reason.
pub fn blind_spots(run: &Run) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, BTreeSet<_>>::new();
    for (object, why) in run.processes.iter().flat_map(|process| &process.judgement.blind_spots) {
        by_reason
            .entry(why)
            .or_default()
            .insert(Path::new(object).file_name().unwrap_or_default().to_string_lossy());
    }
    let line = |(why, objects): (_, BTreeSet<_>)| {
        format!(
            "late runtime-API calls cannot be seen in a cudart when {why}: {}",
            Vec::from_iter(objects).join(", ")
        )
    };
    by_reason.into_iter().map(line).collect()
}

pub fn report(checked: &Checked, backend: &Backend) -> String {
    let run = &checked.run;
    let mut lines: Vec<_> = checked.findings.iter().map(|it| finding::render(it) + "\n").collect();
    let notes =
        blind_spots(run).into_iter().chain(run.kernels_skipped().then(|| KERNELS_SKIPPED.into()));
    lines.extend(notes.map(|note| format!("cuexit: note: {note}")));
    lines.extend(
        checked
            .not_judged
            .iter()
            .map(|why| format!("cuexit: {}: {why}", paint(UNSURE, "could not judge"))),
    );

    let number =
        |severity| checked.findings.iter().filter(|it| it.severity == severity).count() as u64;
    let mut counts =
        vec![count(number(Severity::Error), "error"), count(number(Severity::Warning), "warning")];
    counts.extend((number(Severity::Note) > 0).then(|| count(number(Severity::Note), "note")));
    counts.extend((checked.suppressed > 0).then(|| format!("{} suppressed", checked.suppressed)));
    let verdict = match checked.status {
        ALL_WELL => paint(GOOD, "passed"),
        FAILED => paint(BAD, "failed"),
        _ => paint(UNSURE, "not judged"),
    };
    let calls = count(run.processes.iter().map(|it| it.judgement.calls).sum(), "call");
    let processes = count(run.processes.len() as u64, "process");
    let (backend, counts) = (on_backend(backend), counts.join(", "));
    lines.push(format!(
        "cuexit: {verdict} {backend}: {counts}; {calls} in {processes}; the program ended with {}",
        run.outcome
    ));
    lines.join("\n")
}
