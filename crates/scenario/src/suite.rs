//! Runs variants in parallel, and compares their logs with their snapshots.

use std::collections::BTreeMap;

use cuexit_lab::{Lab, Outcome, in_parallel};

use crate::Selected;
use crate::format::Scenario;
use crate::snapshot::Snapshot;
use crate::variant::{self, Failure, Settings, Status, VariantResult, not_judged};

/// Reports each scenario's results in order, as they become known. It stops early if interrupted.
pub fn run_suite<'a>(
    lab: &Lab,
    selected: &'a [Selected],
    settings: &Settings,
    mut report: impl FnMut(VariantResult<'a>),
) {
    let work: Vec<_> = selected.iter().flat_map(Selected::chosen).collect();
    let mut finish = |mut results: Vec<VariantResult<'a>>| {
        results.retain(|it| it.run.as_ref().is_none_or(|run| run.outcome != Outcome::Interrupted));
        // A log under somebody else's faults is not the variant's own.
        if let Some(scenario) =
            results.first().map(|it| it.scenario).filter(|_| settings.faults.is_empty())
        {
            check_snapshot(scenario, &mut results, settings.bless);
        }
        results.into_iter().for_each(&mut report);
    };
    // Results wait here until their whole scenario, and every earlier one, is done.
    let (mut early, mut rest, mut next) = (BTreeMap::new(), selected.iter().peekable(), 0);
    let run = |&(scenario, variant): &_| Some(variant::run(lab, settings, scenario, variant));
    in_parallel(&work, settings.jobs, run, |index, result| {
        early.insert(index, result);
        while let Some(done) =
            rest.next_if(|it| (next..next + it.variants.len()).all(|i| early.contains_key(&i)))
        {
            next += done.variants.len();
            let later = early.split_off(&next);
            finish(std::mem::replace(&mut early, later).into_values().collect());
        }
    });
    early.into_values().for_each(|result| finish(vec![result]));
    lab.kill_orphans();
}

/// Only a run that ended in its variant's first expected way has a log to compare or to keep.
fn check_snapshot(scenario: &Scenario, results: &mut [VariantResult<'_>], bless: bool) {
    let file_error =
        |error| not_judged(format!("{}: {error}", scenario.path.with_extension("snap").display()));
    let is_usual = |result: &VariantResult| {
        result.variant.has_snapshot
            && result.run.as_ref().is_some_and(|run| result.variant.expect[0].is_met_by(run))
    };
    let mut passed: Vec<_> =
        results.iter_mut().filter(|it| matches!(it.status, Status::Passed)).collect();
    let snapshot = match Snapshot::load(scenario) {
        Ok(snapshot) => snapshot,
        Err(error) => {
            return passed
                .into_iter()
                .for_each(|result| result.status = file_error(error.to_string()));
        }
    };
    let (path, stray) = (&snapshot.path, snapshot.stray_section(scenario));
    let prunes = bless && snapshot.has_unused_log(scenario);
    for result in &mut passed {
        let recorded = snapshot.log_of(&result.variant.name);
        result.status = match (snapshot.has_log(&result.variant.name, &result.log), stray) {
            _ if prunes => Status::Blessed,
            _ if !is_usual(result) => Status::Passed,
            (true, None) => Status::Passed,
            _ if bless => Status::Blessed,
            (true, Some(variant)) => Status::Failed(Failure::StraySection {
                path: path.clone(),
                variant: variant.into(),
            }),
            (false, _) => Status::Failed(Failure::Snapshot {
                path: path.clone(),
                recorded: recorded.map(String::from),
            }),
        };
    }
    passed.retain(|result| matches!(result.status, Status::Blessed));
    let usual = passed.iter().filter(|result| is_usual(result));
    let logs: Vec<_> = usual.map(|it| (it.variant.name.as_str(), it.log.as_str())).collect();
    if let Some(Err(error)) = (!passed.is_empty()).then(|| snapshot.save(scenario, &logs)) {
        passed.into_iter().for_each(|result| result.status = file_error(error.to_string()));
    }
}
