//! What `cuexit run` prints.

use std::time::Duration;

use anstyle::AnsiColor;
use cuexit_lab::Diagnosis;
use cuexit_scenario::format::Story;
use cuexit_scenario::{Failure, Selected, Status, VariantResult};
use similar::TextDiff;

use super::{BAD, GOOD, UNSURE, finding, paint, shell_line};
use crate::report::{Case, Verdict};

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
        Status::Failed(Failure::Skipped(why)) => format!("it {why}, and --no-skips was given"),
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
pub fn details(result: &VariantResult<'_>, findings: &[Diagnosis]) -> String {
    let Some(run) = &result.run else { return String::new() };
    let mut text = match &result.status {
        Status::Failed(Failure::Snapshot { recorded: Some(recorded), .. }) => {
            diff(recorded, &result.log)
        }
        _ => end_of(&result.log),
    };
    match (&result.status, &result.variant.story) {
        (Status::Failed(Failure::Snapshot { .. } | Failure::StraySection { .. }), _) => {
            text += &format!(
                "\nif this is right, record it with: cuexit run --bless {}",
                shell_line([&result.scenario.path])
            );
        }
        // The source of a finding in steps would only be the player's.
        (_, Story::Program { .. } | Story::Command { .. }) => {
            text.extend(findings.iter().map(|it| format!("\n{}", finding::render(it))))
        }
        (_, Story::Steps { .. }) => {
            text.extend(run.output.lines().map(|line| format!("\n| {line}")))
        }
    }
    text.lines().map(|line| format!("\n      {line}")).collect::<String>() + "\n"
}

/// A command's log may be very long.
fn end_of(log: &str) -> String {
    const SHOWN: usize = 200;
    let lines: Vec<_> = log.lines().collect();
    match lines.len().checked_sub(SHOWN + 1) {
        Some(cut) => format!("... {} earlier lines\n{}", cut + 1, lines[cut + 1..].join("\n")),
        None => log.into(),
    }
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

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Passed => "passed",
        Verdict::Failed => "failed",
        Verdict::Skipped => "skipped",
    }
}

pub fn counts(cases: &[Case]) -> String {
    let of = |wanted| {
        format!("{} {}", cases.iter().filter(|it| it.status == wanted).count(), verdict(wanted))
    };
    [Verdict::Passed, Verdict::Failed, Verdict::Skipped].map(of).join(", ")
}
