//! The JSON report, which `docs/reports.md` describes. JUnit and HTML are made from it.

use cuexit_lab::{Backend, Diagnosis, Outcome, Partition, Run, SourceFrame};
use serde::{Deserialize, Serialize};

use crate::render;
use crate::timeline::Timeline;

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize, Default)]
pub struct Report {
    pub version: u32,
    pub backend: String,
    pub status: u8,
    /// Which part this is, and how many parts there are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<(usize, usize)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scenarios: Option<Vec<Case>>,
    /// How many variants there are in all parts together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selected: Option<usize>,
    /// A hash of what was chosen and of the options, which the parts of one run or sweep share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<String>,
    #[serde(flatten)]
    pub program: Option<Program>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
}

impl Report {
    pub fn new(backend: &Backend, status: u8) -> Report {
        Report { version: VERSION, backend: backend.id().into(), status, ..Report::default() }
    }

    pub fn of_part(self, partition: Partition) -> Report {
        Report { partition: Some((partition.part, partition.of)), ..self }
    }
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
    Skipped,
}

/// One variant of a scenario.
#[derive(Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    pub variant: String,
    pub status: Verdict,
    pub reason: Option<String>,
    /// Whether it failed for want of a verdict.
    pub not_judged: bool,
    pub title: String,
    pub path: String,
    /// The child that played it.
    pub command: Vec<String>,
    pub exit: Option<Exit>,
    pub seconds: Option<f64>,
    pub findings: Vec<Finding>,
    pub log: String,
    /// What is printed below a failure.
    pub details: String,
    #[serde(skip)]
    pub timelines: Vec<Timeline>,
}

#[derive(Serialize, Deserialize)]
pub struct Program {
    pub command: Vec<String>,
    pub exit: Exit,
    pub seconds: f64,
    pub findings: Vec<Finding>,
    pub suppressed: u64,
    pub not_judged: Option<String>,
    pub blind_spots: Vec<String>,
    pub kernels_skipped: bool,
    pub processes: Vec<Process>,
    #[serde(skip)]
    pub timelines: Vec<Timeline>,
}

#[derive(Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub calls: u64,
}

pub fn words(command: &[std::ffi::OsString]) -> Vec<String> {
    command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

impl Program {
    pub fn new(run: &Run, findings: &[Diagnosis], suppressed: u64) -> Program {
        Program {
            command: words(&run.command),
            exit: Exit::of(&run.outcome),
            seconds: run.elapsed.as_secs_f64(),
            findings: findings.iter().map(Finding::of).collect(),
            suppressed,
            not_judged: run.cannot_judge(),
            blind_spots: render::check::blind_spots(run),
            kernels_skipped: run.kernels_skipped(),
            processes: run
                .processes
                .iter()
                .map(|it| Process { pid: it.pid, calls: it.judgement.calls })
                .collect(),
            timelines: Timeline::all(run, findings),
        }
    }
}

#[derive(Serialize, Deserialize, Clone)]
pub struct Exit {
    #[serde(flatten)]
    pub ending: Ending,
    /// The same in words.
    pub text: String,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Ending {
    Exit { code: u8 },
    Signal { signal: String },
    Hang { blocked_on: String },
    Timeout { doing: String },
    Interrupted,
}

impl Exit {
    pub fn of(outcome: &Outcome) -> Exit {
        let ending = match outcome.clone() {
            Outcome::Exited(code) => Ending::Exit { code },
            Outcome::Signalled(number) => Ending::Signal { signal: Outcome::signal_name(number) },
            Outcome::Hung { blocked_on } => Ending::Hang { blocked_on },
            Outcome::TimedOut { doing } => Ending::Timeout { doing },
            Outcome::Interrupted => Ending::Interrupted,
        };
        Exit { ending, text: outcome.to_string() }
    }
}

#[derive(Serialize, Deserialize, Clone)]
pub struct Finding {
    pub rule: String,
    pub severity: String,
    pub message: String,
    pub count: u64,
    pub phase: String,
    pub pid: u32,
    pub fix: String,
    pub locations: Vec<Location>,
    /// As the terminal shows it.
    pub rendered: String,
    /// The same for findings that one fix would end.
    pub cause: String,
    #[serde(flatten)]
    pub trigger: Option<Trigger>,
}

/// How a sweep brought a finding out.
#[derive(Serialize, Deserialize, Clone)]
pub struct Trigger {
    pub fault: String,
    pub replay: String,
    /// Whether it came again when it was run a second time.
    pub confirmed: bool,
    pub exit: Option<Exit>,
    #[serde(skip)]
    pub timelines: Vec<Timeline>,
}

#[derive(Serialize, Deserialize, Clone)]
pub struct Location {
    pub label: String,
    pub call: Option<String>,
    pub thread: u32,
    pub phase: String,
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub frames: Vec<SourceFrame>,
}

impl Finding {
    pub fn of(diagnosis: &Diagnosis) -> Finding {
        let location = |it: &cuexit_lab::Location| {
            let own = it.own_frame().map(|index| it.frames[index].clone());
            let (function, file, line) =
                own.map(|it| (it.function, it.file, it.line)).unwrap_or_default();
            let (call, phase) = (it.call.map(|call| call.name().into()), it.phase.name().into());
            Location {
                label: it.label.clone(),
                call,
                thread: it.thread,
                phase,
                function,
                file,
                line,
                frames: it.frames.clone(),
            }
        };
        Finding {
            rule: diagnosis.rule.id().into(),
            severity: diagnosis.severity.to_string(),
            message: diagnosis.message.clone(),
            count: diagnosis.count,
            phase: diagnosis.phase.name().into(),
            pid: diagnosis.pid,
            fix: diagnosis.rule.usual_fix().into(),
            locations: diagnosis.locations.iter().map(location).collect(),
            rendered: render::plain(&render::finding::render(diagnosis)),
            cause: cuexit_lab::content_hash(diagnosis.cause()),
            trigger: None,
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == "error"
    }
}

/// What a sweep tried and what it left out.
#[derive(Serialize, Deserialize, Default)]
pub struct Coverage {
    pub calls: u64,
    pub sites: usize,
    pub calls_struck: usize,
    pub planned: usize,
    pub handled: usize,
    pub failed: usize,
    pub not_run: usize,
    pub never_fired: Vec<String>,
    pub diverged: Vec<String>,
    pub not_judged: Vec<String>,
}
