//! `cuexit replay`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use cuexit_calls::fault::Fault;
use cuexit_lab::{Job, Mode, Symbolizer, find_program};
use cuexit_scenario::{Failure, Selected, Status, job_for, run_suite, select};

use super::{check, run};
use crate::args::{ReplayArgs, with_hint};
use crate::artifact::{Artifact, Subject, unpack};
use crate::render::{self, STRONG, errln, paint, plain, suite};
use crate::session::{self, Session};
use crate::status::{ALL_WELL, FAILED, Fatal, NOT_JUDGED};

pub fn replay(args: &ReplayArgs) -> Result<u8, Fatal> {
    let artifact = Artifact::load(&args.artifact)?;
    if let Some(path) = &args.html {
        render::check_writable([path], [&args.artifact])?;
        let page = render::html::one_run(
            &artifact.backend,
            &artifact.subject.title(),
            &artifact.events,
            Some(&artifact.exit),
            &artifact.findings,
        );
        return render::write(path, &page).map(|()| ALL_WELL);
    }
    show(&artifact);

    let faults =
        artifact.faults.iter().map(|it| with_hint(it)).collect::<Result<Vec<Fault>, _>>()?;
    session::check_limit(&faults)?;
    let scratch = tempfile::tempdir().map_err(cuexit_lab::Error::from)?;
    let selected = scenario_in(&artifact, scratch.path())?;
    let mut session = Session::start(
        args.backend,
        if selected.is_empty() { 0 } else { run::devices_needed(&selected) },
    )?;
    session.template.sim = artifact.sim.parse()?;
    session.template.timeout = artifact.timeout.and_then(|it| Duration::try_from_secs_f64(it).ok());
    errln!(
        "{}",
        paint(STRONG, format!("Running it again {}", render::on_backend(session.lab.backend.id())))
    );

    let job = match (&artifact.subject, selected.first()) {
        (Subject::Command { words, directory }, _) => {
            let command = if args.command.is_empty() {
                words.iter().map(Into::into).collect()
            } else {
                args.command.clone()
            };
            let directory =
                Some(PathBuf::from(directory)).filter(|it| it.is_dir() && args.command.is_empty());
            Job { command, directory, ..session.template.clone() }.with_faults(faults)
        }
        (_, Some(Selected { scenario, variants })) if args.gdb => {
            let variant = &scenario.variants[variants.first().copied().unwrap_or(0)];
            job_for(&session.lab, &run::settings(&session, faults, 1, false)?, scenario, variant)
                .map_err(|status| match status {
                    Status::Skipped(why) | Status::Failed(Failure::NotJudged(why)) => why,
                    _ => String::new(),
                })?
        }
        _ => return rerun_variant(&session, &selected, faults),
    };
    if job.command.is_empty() {
        return Err("the artifact has no command".to_string().into());
    }
    if args.gdb {
        return debug(&session, job, &artifact);
    }
    let suppressions = crate::config::suppressions(crate::config::find(None).as_deref())?;
    match check::judge(&session, job, &suppressions, false, None) {
        Err(Fatal::Message(why)) => {
            Err(format!("{why}; name the program on this machine after `--`").into())
        }
        report => Ok(report?.status),
    }
}

/// The text is from another machine, and must not steer this one's terminal.
fn show(artifact: &Artifact) {
    let gpu = artifact.gpu.as_ref().map(|name| format!(", {name}")).unwrap_or_default();
    let heading = format!(
        "Recorded {}{gpu}: {}",
        render::on_backend(&artifact.backend),
        artifact.subject.title()
    );
    errln!("{}", paint(STRONG, plain(&heading)));
    let mut lines: Vec<_> = artifact.faults.iter().map(|fault| format!("fault: {fault}")).collect();
    lines.extend(artifact.reason.clone());
    lines.extend(artifact.output.lines().map(|line| format!("  {line}")));
    if matches!(artifact.subject, Subject::Command { .. }) {
        lines.extend(artifact.findings.iter().map(|it| it.rendered.clone()));
        lines.push(format!("it ended with {}", artifact.exit.text));
    }
    errln!("{}\n", plain(&lines.join("\n")));
}

fn scenario_in(artifact: &Artifact, scratch: &Path) -> Result<Vec<Selected>, Fatal> {
    let Subject::Scenario { file, variant, files } = &artifact.subject else {
        return Ok(Vec::new());
    };
    if !files.contains_key(file) {
        return Err("the artifact lacks its scenario file".to_string().into());
    }
    let folder = unpack(files, scratch)?;
    Ok(select(&folder, &[format!("{}:{variant}", folder.join(file).display())])?)
}

fn rerun_variant(
    session: &Session,
    selected: &[Selected],
    faults: Vec<Fault>,
) -> Result<u8, Fatal> {
    let mut status = NOT_JUDGED;
    run_suite(&session.lab, selected, &run::settings(session, faults, 1, false)?, |result| {
        let findings = run::findings_of(&result, &mut Symbolizer::default(), true);
        errln!("{}{}", suite::line(&result, 0), suite::details(&result, &findings));
        status = match result.status {
            Status::Passed | Status::Blessed => ALL_WELL,
            Status::Skipped(_) | Status::Failed(Failure::NotJudged(_)) => NOT_JUDGED,
            Status::Failed(_) => FAILED,
        };
    });
    Ok(status)
}

/// gdb runs under the shim too, and passes it on. With no call to stop at, it stops at the crash.
fn debug(session: &Session, mut job: Job, artifact: &Artifact) -> Result<u8, Fatal> {
    let gdb = find_program("gdb".as_ref())
        .ok_or("--gdb needs gdb, which is not installed".to_string())?;
    let mut setup = vec!["set confirm off"];
    if let Some((stop, in_child)) = &artifact.stop {
        // First, since a fault at the same call may end the process.
        job.faults.get_or_insert_default().insert(0, with_hint(stop)?);
        setup.extend(in_child.then_some("set follow-fork-mode child"));
    }
    let commands = setup.into_iter().chain(["run", "backtrace"]).flat_map(|it| ["-ex", it]);
    let options = ["-q"].into_iter().chain(commands).chain(["--args"]).map(Into::into);
    job.command = [gdb.into()].into_iter().chain(options).chain(job.command).collect();
    session.lab.run(&Job { mode: Mode::Attached, timeout: None, ..job }, &mut ())?;
    Ok(NOT_JUDGED)
}
