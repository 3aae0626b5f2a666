//! What to run, and what came of it.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use cuexit_calls::fault::Fault;
use cuexit_calls::settings::SimSettings;
use cuexit_calls::{Event, Phase};
use cuexit_check::{Finding, FinishedCall, Judgement, Options, Place, Rule, Severity, Stacks};
use nix::sys::signal::Signal;

use crate::Input;

#[derive(Clone)]
pub struct Job {
    /// The program, then its arguments.
    pub command: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    /// The working directory, if not cuexit's own.
    pub directory: Option<PathBuf>,
    pub mode: Mode,
    /// With a list, even an empty one, the shim logs every call and counts it as faults do.
    pub faults: Option<Vec<Fault>>,
    pub timeout: Option<Duration>,
    pub core_dumps: bool,
    pub sim: SimSettings,
    /// Whether the simulator hands a freed address out again, as a driver does.
    pub reuses_addresses: bool,
    pub options: Options,
}

impl Job {
    /// Isolated, with no input, no faults and no deadline.
    pub fn new(command: Vec<OsString>) -> Job {
        let (env, directory, faults, timeout, core_dumps, sim, options) = Default::default();
        Job {
            command,
            env,
            directory,
            mode: Mode::Isolated { input: Input::default() },
            reuses_addresses: false,
            faults,
            timeout,
            core_dumps,
            sim,
            options,
        }
    }

    /// With no faults the shim takes its fast path.
    pub fn with_faults(self, faults: Vec<Fault>) -> Job {
        Job { faults: Some(faults).filter(|it| !it.is_empty()), ..self }
    }
}

#[derive(Clone)]
pub enum Mode {
    /// In its own process group, with this input and its output captured. Nothing of it survives.
    Isolated { input: Input },
    /// With cuexit's descriptors, terminal and signals. Only one such job may run at a time.
    Attached,
}

/// Hears of a run as it goes.
pub trait Observer {
    /// Processes are numbered in the order of their first CUDA calls.
    fn event(&mut self, _process: usize, _event: &Event<'_>) {}
    /// A call has returned, or its process has ended first.
    fn call(&mut self, _process: usize, _call: &FinishedCall, _stacks: &Stacks) {}
    /// The program has ended, and the lab goes on waiting for these children that use CUDA.
    fn waiting_for(&mut self, _pids: &[u32]) {}
    /// A process in teardown has been blocked on this for long, but something could still wake it.
    fn may_be_stuck(&mut self, _pid: u32, _blocked_on: &str) {}
}

impl Observer for () {}

/// How the program's first process ended.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Outcome {
    Exited(u8),
    Signalled(i32),
    /// It could not have gone on, so the lab killed it.
    Hung {
        blocked_on: String,
    },
    /// It was killed at its deadline, while doing this.
    TimedOut {
        doing: String,
    },
    /// cuexit was told to stop, and killed it.
    Interrupted,
}

const ENDLESS_RETRY: &str = "an endless retry of ";

impl Outcome {
    /// What a process that keeps making this failing call is blocked on.
    pub(crate) fn retrying(call: &str) -> String {
        format!("{ENDLESS_RETRY}{call}")
    }

    pub fn signal_name(number: i32) -> String {
        Signal::try_from(number).map_or(format!("signal {number}"), |signal| signal.to_string())
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Outcome::Exited(status) => write!(f, "exit {status}"),
            Outcome::Signalled(number) => f.write_str(&Outcome::signal_name(*number)),
            Outcome::Hung { blocked_on } => write!(f, "hang, blocked on {blocked_on}"),
            Outcome::TimedOut { doing } => write!(f, "timeout, {doing}"),
            Outcome::Interrupted => f.write_str("interrupted"),
        }
    }
}

#[derive(Debug)]
pub struct Run {
    pub command: Vec<OsString>,
    pub outcome: Outcome,
    /// Those that made a CUDA call. A process that calls `exec` may be here twice.
    pub processes: Vec<ProcessReport>,
    /// The end of what an isolated job printed.
    pub output: String,
    pub elapsed: Duration,
    /// Children of an attached job that outlived it, and had made no CUDA call.
    pub left_running: usize,
    /// The processes that were still at work when the run was over.
    pub cut_short: usize,
    /// Why a process was not judged at all.
    pub lost: Option<String>,
    /// The faults that met no call.
    pub never_fired: Vec<Fault>,
}

#[derive(Debug)]
pub struct ProcessReport {
    pub pid: u32,
    pub judgement: Judgement,
}

impl Run {
    pub(crate) const LEFT_AT_WORK: &str =
        "the program ended while children of its own were still at work; have it wait for them";

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.processes.iter().flat_map(|process| &process.judgement.findings)
    }

    pub fn has_error(&self) -> bool {
        self.findings().any(|finding| finding.severity == Severity::Error)
    }

    /// Why part of the run was not judged.
    pub fn cannot_judge(&self) -> Option<String> {
        let gap = self.processes.iter().find_map(|process| process.judgement.cannot_judge.clone());
        gap.or(self.lost.clone()).or_else(|| {
            Some(format!("the fault {} never fired: no call matched it", self.never_fired.first()?))
        })
    }

    /// For a hang that only a deadline would end, if the program had cuexit's own signals.
    pub fn timeout_to_replay(&self) -> Option<Duration> {
        let Outcome::Hung { blocked_on } = &self.outcome else { return None };
        let is_before_exit =
            |it: &Finding| it.rule == Rule::HangInTeardown && it.phase == Phase::Running;
        match blocked_on.starts_with(ENDLESS_RETRY) {
            true => Some(self.elapsed),
            false => self
                .findings()
                .any(is_before_exit)
                .then(|| Duration::from_secs(2 + 3 * self.elapsed.as_secs())),
        }
    }

    pub fn injections(&self) -> impl Iterator<Item = &(usize, Place)> {
        self.processes.iter().flat_map(|process| &process.judgement.injections)
    }

    pub fn kernels_skipped(&self) -> bool {
        self.processes.iter().any(|process| process.judgement.kernels_skipped)
    }
}
