//! Writing reports and other files.

use std::path::{Path, PathBuf};

use cuexit_lab::write_atomically;

use super::{html, junit};
use crate::args::Outputs;
use crate::report::Report;
use crate::status::{self, Fatal};

/// So that a long run does not end with a report that has nowhere to go, or that destroys a file
/// which the command was given.
pub fn check_writable<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<(), Fatal> {
    let mut taken = Vec::new();
    for path in outputs {
        let refuse = |why: String| format!("cannot write {}: {why}", path.display());
        std::fs::create_dir_all(path.parent().unwrap_or(path))
            .map_err(|error| refuse(error.to_string()))?;
        let real = path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        match path.metadata() {
            Ok(it) if it.is_dir() => Err(refuse("it is a folder".into()))?,
            // Such as /dev/null.
            Ok(it) if !it.is_file() => {}
            _ if taken.contains(&real) => Err(refuse("two reports have this name".into()))?,
            _ => taken.push(real),
        }
    }
    let mut inputs = inputs.into_iter().take_while(|_| !taken.is_empty());
    match inputs.find(|it| it.as_ref().canonicalize().is_ok_and(|it| taken.contains(&it))) {
        Some(input) => Err(format!(
            "cannot write {}: it is one of this command's inputs",
            input.as_ref().display()
        )
        .into()),
        None => Ok(()),
    }
}

pub fn write(path: &Path, contents: &(impl AsRef<[u8]> + ?Sized)) -> Result<(), Fatal> {
    let written = std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| write_atomically(path, contents.as_ref()));
    Ok(written.map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}

/// Returns the status to exit with.
pub fn write_reports(report: &Report, outputs: &Outputs) -> u8 {
    let json = |report: &Report| serde_json::to_string_pretty(report).unwrap_or_default() + "\n";
    let formats = [
        (&outputs.report, json as fn(&Report) -> String),
        (&outputs.junit, junit::report),
        (&outputs.html, html::report),
    ];
    let errors = formats
        .into_iter()
        .filter_map(|(path, format)| write(path.as_ref()?, &format(report)).err());
    errors.map(Fatal::print).fold(report.status, status::worst)
}
