//! Results as text, JSON, JUnit and HTML. Text has colours, which the output stream may strip.

pub mod check;
pub mod finding;
pub mod html;
mod junit;
pub mod suite;
pub mod sweep;

use std::fmt::Display;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use cuexit_lab::write_atomically;
use cuexit_scenario::format::Problem;

use crate::args::Outputs;
use crate::report::Report;
use crate::status::{self, Fatal};

pub const STRONG: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const UNSURE: Style = AnsiColor::Yellow.on_default().bold();

pub const KERNELS_SKIPPED: &str =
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

pub fn verdict(status: u8) -> String {
    match status {
        status::ALL_WELL => paint(GOOD, "passed"),
        status::FAILED => paint(BAD, "failed"),
        status::NOT_JUDGED => paint(UNSURE, "not judged"),
        _ => paint(UNSURE, "interrupted"),
    }
}

pub fn on_backend(backend: &str) -> &'static str {
    if backend == "sim" { "on the simulator (backend sim)" } else { "on the GPU (backend gpu)" }
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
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

/// With no colours, and no other control character but a line's end or a tab.
pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// A command as a shell would take it.
pub fn shell_line(words: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> String {
    // shlex would quote the `=`, `,` and `@` that every fault has.
    let is_plain = |word: &str| {
        !word.is_empty()
            && word.chars().all(|it| it.is_ascii_alphanumeric() || "-_./:=,@+".contains(it))
    };
    let quote = |word: &str| {
        if is_plain(word) {
            word.into()
        } else {
            shlex::try_quote(word).unwrap_or_default().into_owned()
        }
    };
    words
        .into_iter()
        .map(|word| quote(&word.as_ref().to_string_lossy()))
        .collect::<Vec<String>>()
        .join(" ")
}

/// So that a long run does not end with a report that has nowhere to go.
pub fn check_writable(outputs: &Outputs) -> Result<(), Fatal> {
    for path in [&outputs.report, &outputs.junit, &outputs.html].into_iter().flatten() {
        let is_folder =
            || if path.is_dir() { Err(std::io::Error::other("it is a folder")) } else { Ok(()) };
        let ready =
            std::fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| is_folder());
        ready.map_err(|why| format!("cannot write {}: {why}", path.display()))?;
    }
    Ok(())
}

pub fn write(path: &Path, text: &str) -> Result<(), Fatal> {
    let written = std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| write_atomically(path, text.as_bytes()));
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
