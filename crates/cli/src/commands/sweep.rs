//! `cuexit sweep`.

use cuexit_calls::fault::Fault;
use cuexit_calls::settings::SimSettings;
use cuexit_lab::sweep::{self, Options, Sweep};
use cuexit_lab::{Backend, Diagnosis, Input, Job, Mode, Outcome, signals};
use indicatif::{ProgressBar, ProgressStyle};

use super::check::{self, NO_CALLS};
use crate::args::SweepArgs;
use crate::artifact::Artifact;
use crate::render::{self, count, errln, shell_line};
use crate::report::{Coverage, Exit, Finding, Program, Report, Trigger};
use crate::session::Session;
use crate::status::{self, ALL_WELL, Fatal};
use crate::timeline::Timeline;

pub fn sweep(args: &SweepArgs) -> Result<u8, Fatal> {
    let suppressions = check::prepare(&args.program, &args.common)?;
    let session = Session::with_options(&args.common, usize::MAX)?;
    let mut job = Job {
        command: args.program.command.clone(),
        mode: Mode::Isolated { input: Input::of_cuexit().map_err(cuexit_lab::Error::from)? },
        ..session.template.clone()
    };
    // cuexit holds the machine's own locks, which the program would wait for.
    let locks = session.lab.scratch()?;
    job.env.push((cuexit_scenario::LOCK_FOLDER_VAR.into(), locks.path().into()));
    let (all_calls, exhaustive, budget, partition) =
        (args.all_calls, args.exhaustive, args.budget, args.spread.partition);
    let options =
        Options { jobs: session.jobs(args.spread.jobs), all_calls, exhaustive, budget, partition };

    let style =
        ProgressStyle::with_template("{bar:30} {pos}/{len} faults, {msg} failed, {eta} left");
    let bar = ProgressBar::no_length().with_style(style.unwrap_or(ProgressStyle::default_bar()));
    let is_suppressed = |it: &Diagnosis| suppressions.iter().any(|rule| rule.matches(it));
    let swept = sweep::sweep(&session.lab, &job, &options, &is_suppressed, |coverage| {
        bar.set_length(coverage.planned as u64);
        bar.set_message(coverage.failed.to_string());
        bar.set_position(coverage.runs() as u64);
    })?;
    bar.finish_and_clear();

    let (mut program, coverage) =
        (Program::new(&swept.first_run, &swept.findings, swept.suppressed), coverage(&swept));
    let saved = print_findings(&session, &job, &swept, args, &mut program);
    program.not_judged = program.not_judged.or(why_not_judged(&swept, &coverage));
    let status = signals::interrupted_by()
        .map_or(status::worst(check::status_of(&program), saved), status::of_signal);
    let report = Report::new(&session.lab.backend, status).of_part(partition);
    errln!("{}", render::sweep::summary(&report, &program, &coverage));
    let selection =
        Some(cuexit_lab::content_hash((all_calls, exhaustive, args.common.sim.to_string())));
    Ok(render::write_reports(
        &Report { selection, program: Some(program), coverage: Some(coverage), ..report },
        &args.common.outputs,
    ))
}

fn why_not_judged(swept: &Sweep, coverage: &Coverage) -> Option<String> {
    let diverged = coverage.diverged.len() + coverage.never_fired.len();
    Some(match coverage.not_judged.first() {
        _ if swept.first_run.processes.is_empty() => NO_CALLS.into(),
        Some(first) => first.clone(),
        _ if diverged > 0 => format!(
            "{} diverged, even alone; each run must make the calls that the first made",
            count(diverged, "run")
        ),
        _ if signals::interrupted_by().is_some() => "the sweep was interrupted".into(),
        _ if swept.coverage.sites_left > 0 => {
            format!("the budget left {} untried", count(swept.coverage.sites_left, "call site"))
        }
        _ if coverage.sites == 0 && swept.first_run.outcome == Outcome::Exited(0) => {
            "the program makes no call that a fault could strike".into()
        }
        _ => return None,
    })
}

fn coverage(swept: &Sweep) -> Coverage {
    let (it, names) =
        (&swept.coverage, |faults: &[Fault]| faults.iter().map(ToString::to_string).collect());
    Coverage {
        calls: it.calls,
        sites: it.sites,
        calls_struck: it.points,
        planned: it.planned,
        handled: it.handled,
        failed: it.failed,
        not_run: it.planned - it.runs(),
        never_fired: names(&it.never_fired),
        diverged: names(&it.diverged),
        not_judged: it.not_judged.iter().map(|(fault, why)| format!("{fault}: {why}")).collect(),
    }
}

fn replay_line(backend: &Backend, job: &Job, fault: Fault) -> String {
    let mut words = vec!["cuexit".to_string(), "check".into()];
    // A failure on a GPU leaves the choice open, so that the same line runs on a laptop.
    if *backend == Backend::Sim {
        words.extend(["--backend".into(), "sim".into()]);
    }
    if job.sim != SimSettings::default() {
        words.extend(["--sim".into(), job.sim.to_string()]);
    }
    words.extend(
        job.timeout.iter().flat_map(|it| ["--timeout".into(), it.as_secs_f64().to_string()]),
    );
    words.extend(["--inject".into(), fault.to_string(), "--".into()]);
    format!("{} {}", shell_line(words), shell_line(&job.command))
}

/// Also adds the sweep's findings to `program`. Returns the status that saving them leaves.
fn print_findings(
    session: &Session,
    job: &Job,
    swept: &Sweep,
    args: &SweepArgs,
    program: &mut Program,
) -> u8 {
    let (backend, artifacts, mut status) =
        (&session.lab.backend, args.common.artifacts.as_ref(), ALL_WELL);
    swept.findings.iter().for_each(|it| errln!("{}\n", render::finding::render(it)));
    if check::status_of(program) != ALL_WELL || swept.first_run.processes.is_empty() {
        swept
            .first_run
            .output
            .lines()
            .rev()
            .take(20)
            .collect::<Vec<_>>()
            .iter()
            .rev()
            .for_each(|line| errln!("| {line}"));
    }
    let mut add = |diagnosis: &Diagnosis, trigger: Trigger| {
        errln!(
            "{}\nfault: {}, the smallest of {}",
            render::finding::render(diagnosis),
            trigger.fault,
            count(diagnosis.count, "such fault")
        );
        errln!("run it: {}", trigger.replay);
        program.findings.push(Finding { trigger: Some(trigger), ..Finding::of(diagnosis) });
    };
    let trigger = |job: &Job, fault: Fault| Trigger {
        fault: fault.to_string(),
        replay: replay_line(backend, job, fault),
        confirmed: false,
        exit: None,
        timelines: Vec::new(),
    };
    for (fault, warning) in &swept.warnings {
        add(warning, trigger(job, *fault));
        errln!("");
    }
    for failure in &swept.failures {
        let (findings, run) = (std::slice::from_ref(&failure.diagnosis), &failure.run);
        let mut job = job.clone().with_faults(vec![failure.fault]);
        job.timeout = job.timeout.or(run.timeout_to_replay());
        let (exit, timelines) = (Some(Exit::of(&run.outcome)), Timeline::all(run, findings));
        add(
            &Diagnosis { count: failure.triggers as u64, ..failure.diagnosis.clone() },
            Trigger {
                confirmed: failure.confirmed,
                exit,
                timelines,
                ..trigger(&job, failure.fault)
            },
        );
        if !failure.confirmed {
            errln!("note: it did not come again when it was run a second time");
        }
        artifacts.iter().for_each(|folder| {
            errln!("{}", Artifact::of_command(session, &job, run, findings).save(folder, ()))
        });
        match args.save.as_ref().map(|folder| super::save::save(folder, &job, failure)) {
            Some(Ok(path)) => errln!("saved: {}", path.display()),
            Some(Err(fatal)) => status = fatal.print(),
            None => {}
        }
        errln!("");
    }
    status
}
