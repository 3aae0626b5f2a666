//! Results as text, JSON, JUnit and HTML. Text has colours, which the output stream may strip.

pub mod check;
mod files;
pub mod finding;
pub mod html;
mod junit;
mod shell;
pub mod suite;
pub mod sweep;

use std::fmt::Display;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use cuexit_scenario::format::Problem;

use crate::status;
pub use files::{check_writable, write, write_reports};
pub use shell::shell_line;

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

/// "; 2 blessed", for each count that is not 0.
pub fn extras(separator: &str, counts: &[(usize, &str)]) -> String {
    let shown = counts.iter().filter(|(number, _)| *number > 0);
    shown.map(|(number, what)| format!("{separator}{number} {what}")).collect()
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
