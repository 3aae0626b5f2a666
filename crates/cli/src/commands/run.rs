//! `cuexit run`.

use std::time::{Duration, Instant};

use cuexit_calls::fault::Fault;
use cuexit_lab::{Diagnosis, Partition, Symbolizer, content_hash, diagnose, signals};
use cuexit_scenario::format::Story;
use cuexit_scenario::{Failure, Selected, Settings, Status, VariantResult, run_suite};

use crate::args::RunArgs;
use crate::artifact::Artifact;
use crate::render::{self, KERNELS_SKIPPED, outln, suite};
use crate::report::{self, Case, Exit, Finding, Report, Verdict};
use crate::session::{self, Session};
use crate::status::{self, ALL_WELL, FAILED, Fatal, NOT_JUDGED};
use crate::timeline::Timeline;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub fn settings(
    session: &Session,
    faults: Vec<Fault>,
    jobs: usize,
    bless: bool,
) -> Result<Settings, Fatal> {
    let mut template = session.template.clone();
    template.timeout.get_or_insert(DEFAULT_TIMEOUT);
    Ok(Settings {
        player: session::own_executable()?,
        template,
        faults,
        gpus: session.gpus().into(),
        jobs,
        bless,
    })
}

fn names(selected: &[Selected]) -> Vec<(&str, &str)> {
    let all = selected.iter().flat_map(Selected::chosen);
    all.map(|(scenario, variant)| (&*scenario.name, &*variant.name)).collect()
}

pub fn devices_needed(selected: &[Selected]) -> usize {
    selected
        .iter()
        .flat_map(Selected::chosen)
        .map(|(_, variant)| variant)
        .filter(|it| !it.requires.simulator)
        .filter_map(|it| it.requires.devices)
        .max()
        .unwrap_or(1)
        .max(1)
        .into()
}

/// Variants are dealt out in the order of their paths, so every machine deals them alike.
fn keep_part(selected: &mut Vec<Selected>, partition: Partition) {
    let mut indexes = 0..;
    selected.retain_mut(|it| {
        it.variants.retain(|_| indexes.next().is_some_and(|index| partition.has(index)));
        !it.variants.is_empty()
    });
}

pub fn status_of(cases: &[Case]) -> u8 {
    let failures = cases.iter().filter(|it| it.status == Verdict::Failed);
    let nothing_judged = !cases.is_empty() && cases.iter().all(|it| it.status == Verdict::Skipped);
    failures
        .map(|it| if it.not_judged { NOT_JUDGED } else { FAILED })
        .fold(if nothing_judged { NOT_JUDGED } else { ALL_WELL }, status::worst)
}

pub fn run(args: &RunArgs) -> Result<u8, Fatal> {
    let start = Instant::now();
    let mut selected = args.choice.select()?;
    let all = names(&selected);
    let in_all_parts = all.len();
    let selection = content_hash((all, format!("{:?}", args.inject), args.common.sim.to_string()));
    keep_part(&mut selected, args.spread.partition);
    session::check_limit(&args.inject)?;
    render::check_writable(
        args.common.outputs.paths(),
        selected.iter().flat_map(|it| it.scenario.files()),
    )?;
    let session = Session::with_options(&args.common, devices_needed(&selected))?;
    let settings =
        settings(&session, args.inject.clone(), session.jobs(args.spread.jobs), args.bless)?;

    let (width, mut symbolizer) = (suite::name_width(&selected), Symbolizer::default());
    let (mut cases, mut blessed, mut kernels_skipped) = (Vec::new(), 0, false);
    run_suite(&session.lab, &selected, &settings, |mut result| {
        if let (Status::Skipped(why), true) = (&result.status, args.no_skips) {
            result.status = Status::Failed(Failure::Skipped(why.clone()));
        }
        let failed = matches!(result.status, Status::Failed(_));
        let findings = findings_of(
            &result,
            &mut symbolizer,
            failed || args.verbose || args.common.outputs.html.is_some(),
        );
        let mut details =
            if failed || args.verbose { suite::details(&result, &findings) } else { String::new() };
        if let Some(folder) = args.common.artifacts.as_ref().filter(|_| failed)
            && let Some(artifact) = Artifact::of_variant(&session, &result, &args.inject, &findings)
        {
            details += &format!(
                "      {}\n",
                artifact.save(folder, (&result.scenario.path, &result.variant.name))
            );
        }
        outln!("{}{details}", suite::line(&result, width));
        blessed += usize::from(matches!(result.status, Status::Blessed));
        kernels_skipped |= result.run.as_ref().is_some_and(|run| run.kernels_skipped());
        cases.push(case(result, &findings, &details, args));
    });

    let status = signals::interrupted_by().map_or(status_of(&cases), status::of_signal);
    let report = Report::new(&session.lab.backend, status).of_part(args.spread.partition);
    let extras = [
        (blessed, "blessed"),
        (cases.iter().filter(|it| it.not_judged).count(), "could not be judged"),
        (names(&selected).len() - cases.len(), "not run, because of an interrupt"),
    ];
    let mut extras = render::extras("; ", &extras);
    extras.extend(kernels_skipped.then(|| format!("\nnote: {KERNELS_SKIPPED}")));
    outln!(
        "\n{} {} in {:.2} s{extras}",
        suite::counts(&cases),
        render::on_backend(&report.backend),
        start.elapsed().as_secs_f64()
    );
    // Only a build tells what a program includes.
    let headers = selected.iter().flat_map(|it| it.scenario.headers(&session.lab));
    render::check_writable(args.common.outputs.paths(), headers)?;
    Ok(render::write_reports(
        &Report {
            scenarios: Some(cases),
            selected: Some(in_all_parts),
            selection: Some(selection),
            ..report
        },
        &args.common.outputs,
    ))
}

/// The source of a finding in steps would only be the player's.
pub fn findings_of(
    result: &VariantResult<'_>,
    symbolizer: &mut Symbolizer,
    with_source: bool,
) -> Vec<Diagnosis> {
    let (with_source, blind) = (
        with_source && !matches!(result.variant.story, Story::Steps { .. }),
        &mut Symbolizer::blind(),
    );
    let symbolizer = if with_source { symbolizer } else { blind };
    result.run.as_ref().map(|run| diagnose(run, symbolizer, |_| false).0).unwrap_or_default()
}

fn case(result: VariantResult<'_>, findings: &[Diagnosis], details: &str, args: &RunArgs) -> Case {
    let (outputs, run) = (&args.common.outputs, result.run.as_ref());
    Case {
        name: result.scenario.name.clone(),
        variant: result.variant.name.clone(),
        status: match result.status {
            Status::Passed | Status::Blessed => Verdict::Passed,
            Status::Skipped(_) => Verdict::Skipped,
            Status::Failed(_) => Verdict::Failed,
        },
        reason: suite::reason(&result),
        not_judged: matches!(result.status, Status::Failed(Failure::NotJudged(_))),
        title: result.scenario.title.clone(),
        path: result.scenario.path.to_string_lossy().into_owned(),
        command: run.map(|run| report::words(&run.command)).unwrap_or_default(),
        exit: run.map(|run| Exit::of(&run.outcome)),
        seconds: run.map(|run| run.elapsed.as_secs_f64()),
        findings: findings.iter().map(Finding::of).collect(),
        details: render::plain(details),
        timelines: run
            .filter(|_| outputs.html.is_some())
            .map(|run| Timeline::all(run, findings))
            .unwrap_or_default(),
        log: if outputs.report.is_some() { result.log } else { String::new() },
    }
}
