//! `cuexit sweep --save`: a failure as a scenario file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuexit_calls::settings::SimSettings;
use cuexit_check::Severity;
use cuexit_lab::sweep::Failure;
use cuexit_lab::{Job, Outcome, content_hash};
use toml::{Table, Value};

use crate::render;
use crate::status::Fatal;

/// The path from one absolute folder to another.
fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let ups = from.components().skip(shared).map(|_| "..".as_ref());
    ups.chain(to.components().skip(shared).map(|it| it.as_os_str())).collect::<PathBuf>().join("")
}

/// A file of the same name is from the same failure, and may have been edited, so it is kept.
pub fn save(folder: &Path, job: &Job, failure: &Failure) -> Result<PathBuf, Fatal> {
    let (fault, rule) = (failure.fault, failure.diagnosis.rule);
    let path = folder.join(format!(
        "{rule}-{}-{:.8}.toml",
        fault.target,
        content_hash((&job.command, fault.to_string()))
    ));
    if path.exists() {
        return Ok(path);
    }
    let directory = std::fs::create_dir_all(folder)
        .and_then(|()| Ok(relative(&folder.canonicalize()?, &std::env::current_dir()?)));
    let directory =
        directory.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    let text_of = |word: &std::ffi::OsStr| {
        word.to_str()
            .map(Value::from)
            .ok_or(format!("a scenario cannot hold {word:?}, which is not UTF-8"))
    };
    let command = job.command.iter().map(|word| text_of(word)).collect::<Result<Vec<_>, _>>()?;

    let ending = match &failure.run.outcome {
        Outcome::Signalled(number) => ("signal", Outcome::signal_name(*number).into()),
        // A lock file's name may differ from run to run.
        Outcome::Hung { blocked_on } => {
            ("hang", blocked_on.split(" of ").next().unwrap_or_default().into())
        }
        _ => ("exit", "any".into()),
    };
    let errors: BTreeSet<_> = failure
        .run
        .findings()
        .filter(|it| it.severity == Severity::Error)
        .map(|it| it.rule.id())
        .collect();
    let expect: Table = [ending, ("findings", Vec::from_iter(errors).into())]
        .into_iter()
        .map(|(key, value)| (key.into(), value))
        .collect();
    let sim = if job.sim == SimSettings::default() {
        String::new()
    } else {
        format!("sim = \"{}\"\n", job.sim)
    };
    let text = format!(
        "title = {}\n\n[buggy]\ncommand = {}\ndirectory = {}\ninject = [\"{fault}\"]\n{sim}\
         # This passes for as long as the bug is there. Once it is fixed, keep it fixed with:\n\
         # expect = {{ exit = \"any\" }}\nexpect = {}\n",
        Value::from(format!("Under {fault}, {}", failure.diagnosis.message)),
        Value::from(command),
        text_of(if directory.as_os_str().is_empty() {
            ".".as_ref()
        } else {
            directory.as_os_str()
        })?,
        Value::from(expect),
    );
    render::write(&path, &text).map(|()| path)
}
