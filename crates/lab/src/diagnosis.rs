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

/// The worst first. `is_suppressed` sees each before folding, and the second result counts those.
pub fn diagnose(
    run: &Run,
    symbolizer: &mut Symbolizer,
    is_suppressed: impl Fn(&Diagnosis) -> bool,
) -> (Vec<Diagnosis>, u64) {
    let (mut list, mut by_source, mut suppressed) = (Vec::<Diagnosis>::new(), HashMap::new(), 0);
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
            let source = diagnosis.locations.first().map(|location| {
                let frame = location.own_frame().map(|index| location.frames[index].clone());
                // One line may be compiled to several calls.
                (
                    location.call,
                    frame.map(|it| SourceFrame {
                        address: it.address.filter(|_| it.line.is_none()),
                        ..it
                    }),
                )
            });
            match *by_source
                .entry((diagnosis.rule, diagnosis.severity, source))
                .or_insert(list.len())
            {
                index if index < list.len() => list[index].count += diagnosis.count,
                _ => list.push(diagnosis),
            }
        }
    }
    list.sort_by_key(|diagnosis| diagnosis.severity);
    (list, suppressed)
}
