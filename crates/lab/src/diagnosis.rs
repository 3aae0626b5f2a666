//! Findings with their places looked up, and folded across the processes of a run.

use std::collections::HashMap;

use cuexit_calls::{Call, Phase};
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
    /// That process's place among those of the run.
    pub process: usize,
    pub count: u64,
    pub locations: Vec<Location>,
}

#[derive(Clone, Debug)]
pub struct Location {
    pub label: String,
    pub call: Option<Call>,
    pub thread: u32,
    pub phase: Phase,
    /// Which call of its kind it was in that phase, from 1.
    pub nth: u64,
    /// Innermost first.
    pub frames: Vec<SourceFrame>,
}

impl Location {
    pub fn of(place: &Place, symbolizer: &mut Symbolizer) -> Location {
        let Place { call, thread, phase, nth, .. } = *place;
        Location {
            label: place.label.clone(),
            call,
            thread,
            phase,
            nth,
            frames: symbolizer.resolve(&place.stack),
        }
    }

    /// Its call and its line, with what differs between repeats left out.
    fn source(&self) -> Option<(Option<&'static str>, SourceFrame)> {
        let mut frame = self.frames[self.own_frame()?].clone();
        // To its user, one function of an installed library is one call.
        let is_library_call = frame.is_system() && frame.function.is_some() && frame.line.is_none();
        // One line may be compiled to several calls.
        frame.address.take_if(|_| is_library_call || frame.line.is_some());
        Some((self.call.filter(|_| !is_library_call).map(Call::name), frame))
    }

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
pub struct Cause(Rule, Severity, Vec<(Option<&'static str>, SourceFrame)>);

impl Diagnosis {
    pub fn cause(&self) -> Cause {
        // Many destructors may abort in one helper, so the call that failed counts too.
        let with_call = self.locations.iter().position(|location| location.call.is_some());
        let leading = self.locations.iter().take(with_call.map_or(1, |index| index + 1));
        Cause(self.rule, self.severity, leading.filter_map(Location::source).collect())
    }

    /// The call that the finding is about, or that led to it.
    pub fn offending_call(&self) -> Option<&Location> {
        self.locations.iter().find(|location| location.call.is_some())
    }

    /// Keeps the repeat that explains most.
    fn absorb(&mut self, repeat: Diagnosis) {
        let count = self.count + repeat.count;
        let worth = |it: &Diagnosis| {
            (
                it.locations.len(),
                it.offending_call()
                    .and_then(|it| it.call)
                    .is_some_and(|call| call.action().is_release()),
            )
        };
        if worth(&repeat) > worth(self) {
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
    for (index, process) in run.processes.iter().enumerate() {
        for finding in &process.judgement.findings {
            let mut locations: Vec<_> =
                finding.places.iter().map(|it| Location::of(it, symbolizer)).collect();
            for (_, place) in process.judgement.injections.iter().filter(|_| finding.follows_fault)
            {
                match locations
                    .iter_mut()
                    .find(|it| (it.call, it.phase, it.nth) == (place.call, place.phase, place.nth))
                {
                    Some(same) => same.label += ", where the fault was injected",
                    None => locations.push(Location::of(place, symbolizer)),
                }
            }
            let diagnosis = Diagnosis {
                process: index,
                rule: finding.rule,
                severity: finding.severity,
                message: finding.message.clone(),
                phase: finding.phase,
                pid: process.pid,
                count: finding.count,
                locations,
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
