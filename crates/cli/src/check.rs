//! `cuexit check`.

use cuexit_check::{Options, Severity};
use cuexit_lab::{Diagnosis, Job, Mode, Observer, Outcome, Run, Symbolizer, diagnose};

use crate::args::CheckArgs;
use crate::render::{self, errln, json, junit};
use crate::status::{self, ALL_WELL, FAILED, Fatal, NOT_JUDGED};

/// Everything that is reported about one program.
pub struct Checked {
    pub command: String,
    pub run: Run,
    pub findings: Vec<Diagnosis>,
    pub suppressed: u64,
    pub not_judged: Option<String>,
    pub status: u8,
}

struct Progress;

impl Observer for Progress {
    fn waiting_for(&mut self, pids: &[u32]) {
        errln!(
            "cuexit: the program has ended; waiting for its children that use CUDA (pid {pids:?})"
        );
    }
}

pub fn check(args: &CheckArgs) -> Result<u8, Fatal> {
    let suppressions = crate::config::suppressions(args.config.as_deref())?;
    let (lab, common) = (crate::open_lab(&args.common)?, &args.common);
    let job = Job {
        command: args.command.clone(),
        env: Vec::new(),
        mode: Mode::Attached,
        timeout: common.timeout,
        core_dumps: common.core_dumps,
        sim: common.sim,
        options: Options { leaks: args.leaks },
    };
    let run = lab.run(&job, &mut Progress)?;
    let (findings, suppressed) = diagnose(&run, &mut Symbolizer::default(), |it| {
        suppressions.iter().any(|rule| rule.matches(it))
    });

    let passed_through = run.processes.is_empty() && args.allow_no_cuda;
    let no_calls = (run.processes.is_empty() && !passed_through).then_some(
        "no CUDA call was seen. Use --allow-no-cuda if that is expected; a program that is static or \
         setuid, or that opens the driver by its full path, cannot be watched",
    );
    let not_judged = run.cannot_judge().or(no_calls).map(String::from);
    let status = match run.outcome {
        Outcome::Exited(own) if passed_through => own,
        Outcome::Signalled(number) if passed_through => status::of_signal(number),
        _ if findings.iter().any(|it| it.severity == Severity::Error) => FAILED,
        _ if not_judged.is_some() => NOT_JUDGED,
        Outcome::Exited(0) => ALL_WELL,
        _ => FAILED,
    };
    let command = args.command.join(" ".as_ref()).to_string_lossy().into_owned();
    let checked = Checked { command, run, findings, suppressed, not_judged, status };

    // A test runner's listing and its tests without CUDA should look as they always do.
    if !passed_through || matches!(checked.run.outcome, Outcome::TimedOut { .. }) {
        errln!("{}", render::check::report(&checked, &lab.backend));
    }
    Ok(render::write_reports(
        status,
        common,
        || json::check(&lab.backend, args, &checked),
        || junit::report(&lab.backend, junit::check(&checked)),
    ))
}
