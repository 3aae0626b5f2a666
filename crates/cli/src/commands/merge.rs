//! `cuexit merge`.

use std::path::{Path, PathBuf};

use super::run;
use crate::args::Outputs;
use crate::render::{self, outln};
use crate::report::{Coverage, Program, Report, VERSION};
use crate::status::{self, Fatal, NOT_JUDGED};

fn load(path: &Path) -> Result<Report, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let report: Report = serde_json::from_slice(&bytes)
        .map_err(|error| format!("it is damaged, or is not a report: {error}"))?;
    match (report.version, report.partition) {
        (VERSION, Some(_)) => Ok(report),
        (VERSION, None) => Err("it is not a part of a run or a sweep".into()),
        (version, _) => Err(format!("its format is version {version}; upgrade cuexit")),
    }
}

/// What all parts of one piece of work have in common.
fn identity(report: &Report) -> impl PartialEq {
    let command = report.program.as_ref().map(|it| it.command.clone());
    (
        report.backend.clone(),
        report.partition.map(|it| it.1),
        report.selection.clone(),
        command,
        report.coverage.is_some(),
    )
}

pub fn merge(paths: &[PathBuf], outputs: &Outputs) -> Result<u8, Fatal> {
    render::check_writable(outputs.paths(), paths)?;
    let load =
        |path: &PathBuf| load(path).map_err(|why| format!("cannot read {}: {why}", path.display()));
    let mut parts = paths.iter().map(load).collect::<Result<Vec<_>, _>>()?;
    if let Some(index) = parts.iter().position(|it| identity(it) != identity(&parts[0])) {
        return Err(format!(
            "{} and {} are not parts of the same run",
            paths[0].display(),
            paths[index].display()
        )
        .into());
    }
    parts.sort_by_key(|it| it.partition);
    let (numbers, of): (Vec<_>, _) = (
        parts.iter().filter_map(|it| Some(it.partition?.0)).collect(),
        parts[0].partition.unwrap_or_default().1,
    );
    if !numbers.iter().copied().eq(1..=of) {
        return Err(format!(
            "each of the {of} parts is needed once, and these are parts {numbers:?}"
        )
        .into());
    }

    let mut whole = Report { partition: Some((1, 1)), ..parts.remove(0) };
    for part in parts {
        whole.status = status::worst(whole.status, part.status);
        whole.scenarios.iter_mut().zip(part.scenarios).for_each(|(all, more)| all.extend(more));
        whole.program.iter_mut().zip(part.program).for_each(|(all, more)| add_findings(all, more));
        whole
            .coverage
            .iter_mut()
            .zip(part.coverage)
            .for_each(|(all, more)| add_coverage(all, more));
    }
    if let Some(cases) = &mut whole.scenarios {
        cases.sort_by(|a, b| a.path.cmp(&b.path));
        let missing = whole.selected.unwrap_or(0).saturating_sub(cases.len());
        // A part that held only skips was not judged, though the whole is.
        whole.status =
            status::worst(run::status_of(cases), if missing > 0 { NOT_JUDGED } else { 0 });
        for case in cases.iter().filter(|it| it.status == crate::report::Verdict::Failed) {
            outln!(
                "{}",
                render::plain(&format!(
                    "FAIL  {}:{}  {}",
                    case.name,
                    case.variant,
                    case.reason.as_deref().unwrap_or_default()
                ))
            );
        }
        let missing = render::extras("; ", &[(missing, "not run")]);
        outln!("{} {}{missing}", render::suite::counts(cases), render::on_backend(&whole.backend));
    }
    if let (Some(program), Some(coverage)) = (&whole.program, &whole.coverage) {
        outln!("{}", render::plain(&render::sweep::summary(&whole, program, coverage)));
    }
    Ok(render::write_reports(&whole, outputs))
}

fn add_findings(all: &mut Program, more: Program) {
    all.not_judged = all.not_judged.take().or(more.not_judged);
    for finding in more.findings {
        match all.findings.iter_mut().find(|known| known.cause == finding.cause) {
            // Every part finds what needs no fault.
            Some(known) if finding.trigger.is_some() => {
                known.count = known.count.saturating_add(finding.count)
            }
            Some(_) => {}
            None => all.findings.push(finding),
        }
    }
}

fn add_coverage(all: &mut Coverage, more: Coverage) {
    for (sum, part) in [
        (&mut all.planned, more.planned),
        (&mut all.handled, more.handled),
        (&mut all.failed, more.failed),
        (&mut all.not_run, more.not_run),
    ] {
        *sum = sum.saturating_add(part);
    }
    all.never_fired.extend(more.never_fired);
    all.diverged.extend(more.diverged);
    all.not_judged.extend(more.not_judged);
}
