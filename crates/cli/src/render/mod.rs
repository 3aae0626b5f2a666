//! Results as text, JSON and JUnit. Text always has colours, and the output stream strips them.

pub mod check;
mod finding;
pub mod json;
pub mod junit;
pub mod suite;

use std::fmt::Display;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use cuexit_lab::{Backend, write_atomically};
use cuexit_scenario::format::Problem;

use crate::args::Common;
use crate::status::{FAILED, Fatal, NOT_JUDGED};

pub const STRONG: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const UNSURE: Style = AnsiColor::Yellow.on_default().bold();

const KERNELS_SKIPPED: &str =
    "the simulator did not execute the kernels, so what they would compute is not a result";

// A reader that has gone away, such as `head`, must not stop a run halfway.
macro_rules! outln {
    ($($format:tt)*) => {{ let _ = std::io::Write::write_all(&mut anstream::stdout(), (format!($($format)*) + "\n").as_bytes()); }};
}
macro_rules! errln {
    ($($format:tt)*) => {{ let _ = std::io::Write::write_all(&mut anstream::stderr(), (format!($($format)*) + "\n").as_bytes()); }};
}
pub(crate) use {errln, outln};

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

fn on_backend(backend: &Backend) -> &'static str {
    if *backend == Backend::Sim {
        "on the simulator (backend sim)"
    } else {
        "on the GPU (backend gpu)"
    }
}

fn count(number: u64, noun: &str) -> String {
    let ending = if number == 1 {
        ""
    } else if noun.ends_with('s') {
        "es"
    } else {
        "s"
    };
    format!("{number} {noun}{ending}")
}

pub fn problem(problem: &Problem) -> String {
    let path = problem.path.to_string_lossy();
    let group = Group::with_title(Level::ERROR.primary_title(&problem.message));
    let group = match problem.span.clone() {
        Some(span) => group.element(
            Snippet::source(&problem.text)
                .path(path)
                .annotation(AnnotationKind::Primary.span(span)),
        ),
        None => group.element(Origin::path(path)),
    };
    Renderer::styled()
        .render(&[group.elements(problem.fix.iter().map(|fix| Level::HELP.message(fix)))])
}

/// So that a long run does not end with a report that has nowhere to go.
pub fn check_writable(path: &Path) -> Result<(), Fatal> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let why = match std::fs::create_dir_all(folder) {
        Err(error) => error.to_string(),
        Ok(()) if path.is_dir() => "it is a folder".into(),
        Ok(()) => return Ok(()),
    };
    Err(Fatal::Message(format!("cannot write {}: {why}", path.display())))
}

/// Returns the status to exit with. A failure that was found outranks a report that was lost.
pub fn write_reports(
    status: u8,
    common: &Common,
    json: impl FnOnce() -> String,
    junit: impl FnOnce() -> String,
) -> u8 {
    let reports = [
        common.report.as_ref().map(|path| (path, json())),
        common.junit.as_ref().map(|path| (path, junit())),
    ];
    reports.into_iter().flatten().fold(status, |status, (path, text)| {
        match write_atomically(path, text.as_bytes()) {
            Ok(()) => status,
            Err(error) => {
                Fatal::Message(format!("cannot write {}: {error}", path.display())).print();
                if status == FAILED { FAILED } else { NOT_JUDGED }
            }
        }
    })
}
