//! Findings with their places looked up, and folded across the processes of a run.

use std::collections::HashMap;

use cuexit_calls::Phase;
use cuexit_check::{Place, Rule, Severity};

use crate::{Run, SourceFrame, Symbolizer};

#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub rule: Rule,
    pub severity: Severity,
    pub message: String,
    pub phase: Phase,
    /// The process in which it first happened.
    pub pid: u32,
    pub count: u64,
    pub locations: Vec<Location>,
}

#[derive(Clone, Debug)]
pub struct Location {
    pub label: String,
    pub call: Option<&'static str>,
    pub thread: u32,
    pub phase: Phase,
    /// Innermost first.
    pub frames: Vec<SourceFrame>,
}

impl Location {
    /// The index of the innermost frame that the user wrote, or of the best substitute.
    pub fn own_frame(&self) -> Option<usize> {
        let find = |wanted: fn(&SourceFrame) -> bool| self.frames.iter().position(wanted);
        find(|it| !it.is_system() && it.line.is_some())
            .or_else(|| find(|it| !it.is_system() && it.function.is_some()))
            .or_else(|| find(|it| !it.is_system()))
            .or_else(|| find(|it| it.object.is_none()))
            .or_else(|| self.frames.iter().rposition(|it| !it.is_language_runtime()))
            .or_else(|| find(|_| true))
    }
}

/// What findings have in common when one fix would end them all.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Cause(Rule, Severity, Option<&'static str>, Option<SourceFrame>);

impl Diagnosis {
    pub fn cause(&self) -> Cause {
        let first = self.locations.iter().find(|location| !location.frames.is_empty());
        let mut call = first.and_then(|location| location.call);
        let mut frame = first.and_then(|it| Some(it.frames[it.own_frame()?].clone()));
        if let Some(frame) = &mut frame {
            // To its user, one function of an installed library is one call.
            let is_library_call =
                frame.is_system() && frame.function.is_some() && frame.line.is_none();
            call = call.filter(|_| !is_library_call);
            // One line may be compiled to several calls.
            frame.address.take_if(|_| is_library_call || frame.line.is_some());
        }
        Cause(self.rule, self.severity, call, frame)
    }

    /// Keeps the repeat that explains most.
    fn absorb(&mut self, repeat: Diagnosis) {
        let count = self.count + repeat.count;
        if repeat.locations.len() > self.locations.len() {
            *self = repeat;
        }
        self.count = count;
    }
}

/// The worst first. `is_suppressed` sees each before folding, and the second result counts those.
pub fn diagnose(
    run: &Run,
    symbolizer: &mut Symbolizer,
    is_suppressed: impl Fn(&Diagnosis) -> bool,
) -> (Vec<Diagnosis>, u64) {
    let (mut list, mut by_cause, mut suppressed) = (Vec::<Diagnosis>::new(), HashMap::new(), 0);
    for process in &run.processes {
        for finding in &process.judgement.findings {
            let locate = |place: &Place| Location {
                label: place.label.clone(),
                call: place.call.map(|call| call.name()),
                thread: place.thread,
                phase: place.phase,
                frames: symbolizer.resolve(&place.stack),
            };
            let diagnosis = Diagnosis {
                rule: finding.rule,
                severity: finding.severity,
                message: finding.message.clone(),
                phase: finding.phase,
                pid: process.pid,
                count: finding.count,
                locations: finding.places.iter().map(locate).collect(),
            };
            if is_suppressed(&diagnosis) {
                suppressed += diagnosis.count;
                continue;
            }
            match *by_cause.entry(diagnosis.cause()).or_insert(list.len()) {
                index if index < list.len() => list[index].absorb(diagnosis),
                _ => list.push(diagnosis),
            }
        }
    }
    list.sort_by_key(|diagnosis| diagnosis.severity);
    (list, suppressed)
}
