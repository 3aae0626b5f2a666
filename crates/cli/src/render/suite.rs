//! What `cuexit run` prints.

use std::time::Duration;

use anstyle::AnsiColor;
use cuexit_lab::{Backend, Symbolizer, diagnose};
use cuexit_scenario::{Failure, Selected, Status, VariantResult};
use similar::TextDiff;

use super::{BAD, GOOD, KERNELS_SKIPPED, UNSURE, finding, on_backend, paint};
use cuexit_scenario::format::Story;

#[derive(Default)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    skipped: usize,
    /// Those of `passed` whose snapshots changed.
    blessed: usize,
    /// Those of `failed` that got no verdict.
    pub not_judged: usize,
    pub not_run: usize,
    kernels_skipped: bool,
}

impl Tally {
    pub fn add(&mut self, result: &VariantResult<'_>) {
        match result.status {
            Status::Passed | Status::Blessed => self.passed += 1,
            Status::Skipped(_) => self.skipped += 1,
            Status::Failed(_) => self.failed += 1,
        }
        self.blessed += usize::from(matches!(result.status, Status::Blessed));
        self.not_judged +=
            usize::from(matches!(result.status, Status::Failed(Failure::NotJudged(_))));
        self.kernels_skipped |= result.run.as_ref().is_some_and(|run| run.kernels_skipped());
    }

    pub fn total(&self) -> usize {
        self.passed + self.failed + self.skipped
    }
}

pub fn name_width(selected: &[Selected]) -> usize {
    let widths = selected.iter().flat_map(|it| {
        it.scenario.variants.iter().map(|variant| it.scenario.name.len() + 1 + variant.name.len())
    });
    widths.max().unwrap_or(0).min(60)
}

/// Why it failed or was skipped, in one line.
pub fn reason(result: &VariantResult<'_>) -> Option<String> {
    Some(match &result.status {
        Status::Passed | Status::Blessed => return None,
        Status::Skipped(why) => why.clone(),
        Status::Failed(Failure::NotJudged(why)) => format!("could not judge: {why}"),
        Status::Failed(Failure::Unexpected { expected }) => {
            format!("expected [{expected}], got [{}]", result.summary)
        }
        Status::Failed(Failure::Snapshot { path, recorded: Some(_) }) => {
            format!("the log differs from {}", path.display())
        }
        Status::Failed(Failure::Snapshot { path, recorded: None }) => {
            format!("{} has no log for this variant", path.display())
        }
        Status::Failed(Failure::StraySection { path, variant }) => {
            format!("{} has a log for `{variant}`, which is no variant", path.display())
        }
    })
}

pub fn line(result: &VariantResult<'_>, width: usize) -> String {
    let status = match result.status {
        Status::Passed => paint(GOOD, "PASS "),
        Status::Blessed => paint(GOOD, "BLESS"),
        Status::Skipped(_) => paint(UNSURE, "SKIP "),
        Status::Failed(_) => paint(BAD, "FAIL "),
    };
    let name = format!("{}:{}", result.scenario.name, result.variant.name);
    let time = result
        .run
        .as_ref()
        .map(|run| format!("{} ms", run.elapsed.as_millis()))
        .unwrap_or_default();
    format!(
        "{status} {name:width$} {time:>7}  {}",
        reason(result).unwrap_or_else(|| result.summary.clone())
    )
}

/// The lines that go below a variant's own, each with a newline in front.
pub fn details(result: &VariantResult<'_>, symbolizer: &mut Symbolizer) -> String {
    let Some(run) = &result.run else { return String::new() };
    let mut text = match &result.status {
        Status::Failed(Failure::Snapshot { recorded: Some(recorded), .. }) => {
            diff(recorded, &result.log)
        }
        _ => result.log.clone(),
    };
    match (&result.status, &result.variant.story) {
        (Status::Failed(Failure::Snapshot { .. } | Failure::StraySection { .. }), _) => {
            text += &format!(
                "\nif this is right, record it with: cuexit run --bless {:?}",
                result.scenario.path
            );
        }
        // The source of a finding in steps would only be the player's.
        (_, Story::Program { .. }) => {
            text.extend(
                diagnose(run, symbolizer, |_| false)
                    .0
                    .iter()
                    .map(|it| format!("\n{}", finding::render(it))),
            );
        }
        (_, Story::Steps { .. }) => {
            text.extend(run.output.lines().map(|line| format!("\n| {line}")))
        }
    }
    text.lines().map(|line| format!("\n      {line}")).collect::<String>() + "\n"
}

fn diff(recorded: &str, log: &str) -> String {
    let (recorded, log) = (format!("{recorded}\n"), format!("{log}\n"));
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&recorded, &log);
    let text = diff.unified_diff().header("snapshot", "this run").to_string();
    let lines = text.lines().map(|line| match line.as_bytes().first() {
        Some(b'-') => paint(AnsiColor::Red.on_default(), line),
        Some(b'+') => paint(AnsiColor::Green.on_default(), line),
        _ => line.into(),
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub fn summary(tally: &Tally, backend: &Backend, elapsed: Duration) -> String {
    let Tally { passed, failed, skipped, .. } = tally;
    let mut text = format!(
        "{passed} passed, {failed} failed, {skipped} skipped {} in {:.2} s",
        on_backend(backend),
        elapsed.as_secs_f64()
    );
    let extras = [
        (tally.blessed, "blessed"),
        (tally.not_judged, "could not be judged"),
        (tally.not_run, "not run, because of an interrupt"),
    ];
    text.extend(
        extras
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, what)| format!("; {number} {what}")),
    );
    text.extend(tally.kernels_skipped.then(|| format!("\nnote: {KERNELS_SKIPPED}")));
    text
}
