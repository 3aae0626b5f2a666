//! The JSON report. `docs/reports.md` describes it.

use cuexit_lab::{Backend, Diagnosis, Location, Outcome, Run};
use cuexit_scenario::{Status, VariantResult};
use serde_json::{Value, json};

use crate::args::CheckArgs;
use crate::check::Checked;

const VERSION: u32 = 1;

fn exit(run: &Run) -> Value {
    match &run.outcome {
        Outcome::Exited(code) => json!({ "kind": "exit", "code": code }),
        Outcome::Signalled(number) => {
            json!({ "kind": "signal", "signal": Outcome::signal_name(*number) })
        }
        Outcome::Hung { blocked_on } => json!({ "kind": "hang", "blocked_on": blocked_on }),
        Outcome::TimedOut { doing } => json!({ "kind": "timeout", "doing": doing }),
        Outcome::Interrupted => json!({ "kind": "interrupted" }),
    }
}

pub fn variant(result: &VariantResult<'_>) -> Value {
    let findings = result.run.iter().flat_map(Run::findings).map(|it| {
        json!({ "rule": it.rule.id(), "severity": it.severity.to_string(), "message": it.message })
    });
    json!({
        "name": result.scenario.name,
        "variant": result.variant.name,
        "status": match result.status {
            Status::Passed | Status::Blessed => "passed",
            Status::Skipped(_) => "skipped",
            Status::Failed(_) => "failed",
        },
        "reason": super::suite::reason(result),
        "path": result.scenario.path.to_string_lossy(),
        "exit": result.run.as_ref().map(exit),
        "seconds": result.run.as_ref().map(|run| run.elapsed.as_secs_f64()),
        "findings": findings.collect::<Value>(),
        "log": result.log,
    })
}

pub fn suite(backend: &Backend, status: u8, scenarios: Vec<Value>) -> String {
    format!(
        "{:#}\n",
        json!({ "version": VERSION, "backend": backend.id(), "status": status, "scenarios": scenarios })
    )
}

fn location(location: &Location) -> Value {
    let own = location.own_frame().map(|index| &location.frames[index]);
    json!({
        "label": location.label,
        "call": location.call,
        "thread": location.thread,
        "phase": location.phase.name(),
        "function": own.and_then(|it| it.function.as_ref()),
        "file": own.and_then(|it| it.file.as_ref()),
        "line": own.and_then(|it| it.line),
        "frames": location.frames,
    })
}

fn finding(finding: &Diagnosis) -> Value {
    json!({
        "rule": finding.rule.id(),
        "severity": finding.severity.to_string(),
        "message": finding.message,
        "count": finding.count,
        "phase": finding.phase.name(),
        "pid": finding.pid,
        "fix": finding.rule.usual_fix(),
        "locations": finding.locations.iter().map(location).collect::<Value>(),
    })
}

pub fn check(backend: &Backend, args: &CheckArgs, checked: &Checked) -> String {
    let run = &checked.run;
    let report = json!({
        "version": VERSION,
        "backend": backend.id(),
        "status": checked.status,
        "command": args.command.iter().map(|it| it.to_string_lossy()).collect::<Value>(),
        "exit": exit(run),
        "seconds": run.elapsed.as_secs_f64(),
        "findings": checked.findings.iter().map(finding).collect::<Value>(),
        "suppressed": checked.suppressed,
        "not_judged": checked.not_judged,
        "blind_spots": super::check::blind_spots(run),
        "kernels_skipped": run.kernels_skipped(),
        "processes": run.processes.iter().map(|it| json!({ "pid": it.pid, "calls": it.judgement.calls })).collect::<Value>(),
    });
    format!("{report:#}\n")
}
