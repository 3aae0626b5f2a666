//! One finding, in the manner of a compiler's error.

use std::fmt::Write;
use std::io::{BufRead, BufReader};
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use cuexit_calls::Phase;
use cuexit_check::Severity;
use cuexit_lab::{Diagnosis, Location, SourceFrame};

/// How many callers are listed below the line where it happened, and below each other line.
const CALLERS: [usize; 2] = [3, 1];

pub fn render(diagnosis: &Diagnosis) -> String {
    let level = match diagnosis.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let times =
        if diagnosis.count > 1 { format!(" ({} times)", diagnosis.count) } else { String::new() };
    let mut group = Group::with_title(
        level.primary_title(format!("{}{times}", diagnosis.message)).id(diagnosis.rule.id()),
    );
    let mut groups = Vec::new();
    for (index, location) in diagnosis.locations.iter().enumerate() {
        if index > 0 {
            let next = Group::with_title(
                Level::NOTE.primary_title(heading(location, &diagnosis.locations[0])),
            );
            groups.push(std::mem::replace(&mut group, next));
        }
        group = add_location(group, location, index == 0);
        if index == 0 {
            group = group.element(phase_line(diagnosis));
        }
    }
    if diagnosis.locations.is_empty() {
        group = group.element(phase_line(diagnosis));
    }
    let help = format!("{}; see `cuexit explain {}`", diagnosis.rule.usual_fix(), diagnosis.rule);
    groups.extend([group, Group::with_title(Level::HELP.primary_title(help))]);
    Renderer::styled().render(&groups)
}

fn phase_line(diagnosis: &Diagnosis) -> annotate_snippets::Message<'static> {
    Level::NOTE.with_name("phase").message(format!(
        "{} (process {})",
        diagnosis.phase.name(),
        diagnosis.pid
    ))
}

fn heading(location: &Location, first: &Location) -> String {
    let mut heading = location.label.clone();
    if let Some(call) = location.call {
        let _ = write!(heading, ", by {}", call.name());
    }
    if location.thread != first.thread {
        heading += ", on another thread";
    }
    if location.phase != Phase::Running {
        let _ = write!(heading, " ({})", location.phase.name());
    }
    heading
}

fn add_location<'a>(mut group: Group<'a>, location: &'a Location, labelled: bool) -> Group<'a> {
    let Some(own) = location.own_frame() else { return group };
    let frame = &location.frames[own];
    let source = source_line(frame);
    let function = frame.function.as_deref().map(|name| format!("in {name}"));
    let label = [labelled.then(|| location.label.clone()), function]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ");
    let shown = source.is_some();
    if let Some((path, number, text)) = source {
        let span = text.len() - text.trim_start().len()..text.len();
        let snippet = Snippet::source(text).path(path).line_start(number);
        group = group.element(snippet.annotation(AnnotationKind::Primary.span(span).label(label)));
    }
    // The library that made the call on the user's behalf, then the user's own callers.
    let named = |frame: &&SourceFrame| frame.function.is_some() && !frame.is_language_runtime();
    let is_the_call =
        |frame: &SourceFrame| frame.function.as_deref() == location.call.map(|call| call.name());
    let mut library = location.frames[..own].iter().filter(named).filter(|it| !is_the_call(it));
    let (entry, innermost) = (library.next_back(), library.next().filter(|_| labelled));
    let outer = location.frames[own + 1..]
        .iter()
        // Where nothing is the user's own, even a container's destructor says whose object it was.
        .filter(|it| {
            it.function.is_some()
                && !(if frame.is_system() { it.is_in_system_object() } else { it.is_system() })
        })
        .take(CALLERS[usize::from(!labelled)]);
    let lines = [("in", innermost), ("through", entry), ("at", (!shown).then_some(frame))];
    let lines = lines
        .into_iter()
        .filter_map(|(name, frame)| Some((name, frame?)))
        .chain(outer.map(|it| ("called by", it)));
    group.elements(lines.map(|(name, frame)| Level::NOTE.with_name(name).message(describe(frame))))
}

fn shorten(path: &str) -> String {
    if let Some((_, in_crate)) =
        path.split_once("/registry/src/").and_then(|(_, rest)| rest.split_once('/'))
    {
        return in_crate.into();
    }
    let here = std::env::current_dir().unwrap_or_default();
    Path::new(path).strip_prefix(here).unwrap_or(path.as_ref()).display().to_string()
}

fn describe(frame: &SourceFrame) -> String {
    let place = match (&frame.file, frame.line) {
        (Some(file), Some(line)) => format!("{}:{line}", shorten(file)),
        _ => format!("{}+{:#x}", frame.object_name().unwrap_or("?"), frame.address.unwrap_or(0)),
    };
    frame.function.as_ref().map_or(place.clone(), |function| format!("{function} ({place})"))
}

fn source_line(frame: &SourceFrame) -> Option<(String, usize, String)> {
    let (path, number) =
        (frame.file.as_ref().filter(|it| Path::new(it).is_file())?, frame.line? as usize);
    let line = BufReader::new(std::fs::File::open(path).ok()?)
        .split(b'\n')
        .nth(number.checked_sub(1)?)?
        .ok()?;
    Some((shorten(path), number, String::from_utf8_lossy(&line).trim_end().to_owned()))
}
