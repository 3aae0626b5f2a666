//! `cuexit check`.

use std::path::Path;

use cuexit_lab::{Job, Mode, Observer, Outcome, Suppression, Symbolizer, diagnose};

use crate::args::{CheckArgs, Common};
use crate::artifact::Artifact;
use crate::config;
use crate::render::{self, errln};
use crate::report::{Ending, Program, Report};
use crate::session::{self, Session};
use crate::status::{self, ALL_WELL, FAILED, Fatal, NOT_JUDGED};

pub const NO_CALLS: &str = "no CUDA call was seen. A program that is static or setuid, or that opens the driver by its \
    full path, cannot be watched; `check --allow-no-cuda` passes one that needs no CUDA";

struct Progress;

impl Observer for Progress {
    fn waiting_for(&mut self, pids: &[u32]) {
        errln!(
            "cuexit: the program has ended; waiting for its children that use CUDA (pid {pids:?})"
        );
    }

    fn may_be_stuck(&mut self, pid: u32, blocked_on: &str) {
        errln!(
            "cuexit: process {pid} is in teardown and blocked on {blocked_on}; it could still be woken, so only --timeout would end it"
        );
    }
}

/// Reads the suppressions, and sees that no report would overwrite them or the program's files.
pub fn prepare(program: &crate::args::Program, common: &Common) -> Result<Vec<Suppression>, Fatal> {
    let config = config::find(program.config.as_deref());
    let redirected = Some(Path::new("/dev/stdin")).filter(|it| it.is_file());
    let inputs = program.command.iter().map(Path::new).chain(config.as_deref()).chain(redirected);
    render::check_writable(common.outputs.paths(), inputs)?;
    Ok(config::suppressions(config.as_deref())?)
}

pub fn check(args: &CheckArgs) -> Result<u8, Fatal> {
    session::check_limit(&args.inject)?;
    let suppressions = prepare(&args.program, &args.common)?;
    let session = Session::with_options(&args.common, 0)?;
    let mut job = session.template.clone().with_faults(args.inject.clone());
    (job.command, job.options.leaks) = (args.program.command.clone(), args.leaks);
    let report =
        judge(&session, job, &suppressions, args.allow_no_cuda, args.common.artifacts.as_deref())?;
    Ok(render::write_reports(&report, &args.common.outputs))
}

pub fn status_of(program: &Program) -> u8 {
    match program.exit.ending {
        _ if program.findings.iter().any(|it| it.is_error()) => FAILED,
        _ if program.not_judged.is_some() => NOT_JUDGED,
        Ending::Exit { code: 0 } => ALL_WELL,
        _ => FAILED,
    }
}

/// Runs the job with cuexit's own input and output, and prints what was found.
pub fn judge(
    session: &Session,
    job: Job,
    suppressions: &[Suppression],
    allow_no_cuda: bool,
    artifacts: Option<&Path>,
) -> Result<Report, Fatal> {
    let job = Job { mode: Mode::Attached, ..job };
    let run = session.lab.run(&job, &mut Progress)?;
    let (findings, suppressed) = diagnose(&run, &mut Symbolizer::default(), |it| {
        suppressions.iter().any(|rule| rule.matches(it))
    });
    let is_silent = run.processes.is_empty() && run.lost.is_none();
    let (mut program, passed_through) =
        (Program::new(&run, &findings, suppressed), is_silent && allow_no_cuda);
    if is_silent {
        program.not_judged = (!allow_no_cuda).then(|| NO_CALLS.into());
    }
    let status = match run.outcome {
        Outcome::Exited(own) if passed_through => own,
        Outcome::Signalled(number) if passed_through => status::of_signal(number),
        _ => status_of(&program),
    };
    let mut report = Report::new(&session.lab.backend, status);

    // A test runner's listing and its tests without CUDA should look as they always do.
    if !passed_through || matches!(run.outcome, Outcome::TimedOut { .. }) {
        findings.iter().for_each(|it| errln!("{}\n", render::finding::render(it)));
        if let Some(folder) = artifacts.filter(|_| status == FAILED) {
            errln!(
                "cuexit: {}",
                Artifact::of_command(session, &job, &run, &findings).save(folder, ())
            );
        }
        errln!("{}", render::check::summary(&report, &program));
    }
    report.program = Some(program);
    Ok(report)
}
