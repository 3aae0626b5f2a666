//! What `cuexit check` prints.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use cuexit_lab::Run;

use super::{KERNELS_SKIPPED, UNSURE, count, on_backend, paint, verdict};
use crate::report::{Program, Report};

/// The objects whose cudart was not watched, by the reason, and the children that were not.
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
    let left = format!(
        "the program left {} running that had made no CUDA call",
        count(run.left_running, "process")
    );
    by_reason.into_iter().map(line).chain((run.left_running > 0).then_some(left)).collect()
}

/// The notes that qualify a verdict, and the counts of findings.
pub fn notes_and_counts(program: &Program) -> (String, String) {
    let notes = program
        .blind_spots
        .iter()
        .map(String::as_str)
        .chain(program.kernels_skipped.then_some(KERNELS_SKIPPED));
    let mut lines: String = notes.map(|note| format!("cuexit: note: {note}\n")).collect();
    lines.extend(
        program
            .not_judged
            .iter()
            .map(|why| format!("cuexit: {}: {why}\n", paint(UNSURE, "could not judge"))),
    );

    let number = |severity| program.findings.iter().filter(|it| it.severity == severity).count();
    let mut counts = vec![count(number("error"), "error"), count(number("warning"), "warning")];
    counts.extend((number("note") > 0).then(|| count(number("note"), "note")));
    counts.extend((program.suppressed > 0).then(|| format!("{} suppressed", program.suppressed)));
    (lines, counts.join(", "))
}

pub fn summary(report: &Report, program: &Program) -> String {
    let (notes, counts) = notes_and_counts(program);
    let calls = count(program.processes.iter().map(|it| it.calls).sum::<u64>(), "call");
    let (verdict, backend, processes) = (
        verdict(report.status),
        on_backend(&report.backend),
        count(program.processes.len(), "process"),
    );
    format!(
        "{notes}cuexit: {verdict} {backend}: {counts}; {calls} in {processes}; the program ended with {}",
        program.exit.text
    )
}
