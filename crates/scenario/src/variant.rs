//! Runs one variant, and judges it against what it expects.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use cuexit_calls::fault::Fault;
use cuexit_calls::settings::SimSettings;
use cuexit_lab::{Job, Lab, Run};
use cuexit_runtime::DeviceLock;

use crate::expect;
use crate::format::{Action, Requires, Scenario, Step, Story, Thing, Variant};
use crate::gpus::Gpu;
use crate::player::PLAY_COMMAND;
use crate::program::{self, BuildError};
use crate::transcript::Transcript;

/// How many hardware queues a context gets. The driver makes them one at a time for the whole
/// machine, and the default of eight is most of what a variant costs.
pub const CONNECTIONS_VAR: &str = "CUDA_DEVICE_MAX_CONNECTIONS";

pub struct Settings {
    /// The executable that has the player's commands.
    pub player: PathBuf,
    /// Gives each job its environment, its deadline and the simulator's settings.
    pub template: Job,
    /// Added to each variant's own.
    pub faults: Vec<Fault>,
    /// Empty on the simulator.
    pub gpus: Vec<Gpu>,
    pub jobs: usize,
    pub bless: bool,
}

pub struct VariantResult<'a> {
    pub scenario: &'a Scenario,
    pub variant: &'a Variant,
    pub status: Status,
    /// None if it never started.
    pub run: Option<Run>,
    pub faults: Vec<Fault>,
    /// The ending and the rules that were broken, in one line.
    pub summary: String,
    pub log: String,
}

pub enum Status {
    Passed,
    /// Passed, and its snapshot was rewritten.
    Blessed,
    Skipped(String),
    Failed(Failure),
}

pub enum Failure {
    Unexpected {
        expected: String,
    },
    /// `recorded` is None if the variant has no snapshot yet.
    Snapshot {
        path: PathBuf,
        recorded: Option<String>,
    },
    StraySection {
        path: PathBuf,
        variant: String,
    },
    /// It could not run here, and the user allows no skips.
    Skipped(String),
    /// This is no verdict on the scenario.
    NotJudged(String),
}

pub(crate) fn not_judged(why: impl ToString) -> Status {
    Status::Failed(Failure::NotJudged(why.to_string()))
}

pub(crate) fn run<'a>(
    lab: &Lab,
    settings: &Settings,
    scenario: &'a Scenario,
    variant: &'a Variant,
) -> VariantResult<'a> {
    let (mut transcript, faults) =
        (Transcript::default(), [&variant.faults[..], &settings.faults].concat());
    let run = job_for(lab, settings, scenario, variant).and_then(|mut job| {
        // Its locks are its own, so that variants do not wait for each other.
        let locks = lab.scratch().map_err(not_judged)?;
        // One snapshot holds on both backends. A command has none, and runs as it did under `check`.
        job.reuses_addresses = !matches!(variant.story, Story::Command { .. });
        job.env.push((DeviceLock::DIRECTORY_VAR.into(), locks.path().into()));
        lab.run(&job, &mut transcript).map_err(not_judged)
    });
    let (status, summary, log, run) = match run {
        Err(status) => (status, String::new(), String::new(), None),
        Ok(run) => {
            let log =
                transcript.finish(&run, &faults, !matches!(variant.story, Story::Steps { .. }));
            (judge(variant, &run), expect::summary(&run), log, Some(run))
        }
    };
    VariantResult { scenario, variant, status, run, faults, summary, log }
}

/// Builds what the variant needs. An error is why it cannot run here.
pub fn job_for(
    lab: &Lab,
    settings: &Settings,
    scenario: &Scenario,
    variant: &Variant,
) -> Result<Job, Status> {
    if let Some(why) =
        settings.gpus.first().and_then(|gpu| shortfall(variant.requires, gpu, settings.gpus.len()))
    {
        return Err(Status::Skipped(why));
    }
    let mut job =
        settings.template.clone().with_faults([&variant.faults[..], &settings.faults].concat());
    job.sim = variant.simulated(job.sim);
    match &variant.story {
        Story::Steps { steps, .. } => {
            let path = std::path::absolute(&scenario.path).map_err(not_judged)?;
            job.command = vec![
                settings.player.clone().into(),
                PLAY_COMMAND.into(),
                path.into(),
                (&variant.name).into(),
                "0".into(),
            ];
            if std::env::var_os(CONNECTIONS_VAR).is_none() {
                job.env.push((CONNECTIONS_VAR.into(), queues_needed(steps).to_string().into()));
            }
        }
        Story::Program { file, libraries, args } => {
            let prepare = |file: &Path, as_library| {
                program::prepare(lab, file, as_library).map_err(|error| match error {
                    BuildError::ToolMissing(why) => Status::Skipped(why),
                    BuildError::Failed(why) => not_judged(why),
                })
            };
            job.command = prepare(file, false)?;
            job.command.extend(args.iter().map(OsString::from));
            for library in libraries {
                job.command.extend(prepare(library, true)?);
            }
        }
        Story::Command { words, directory } => {
            (job.command, job.directory) =
                (words.iter().map(OsString::from).collect(), Some(directory.clone()));
        }
    }
    Ok(job)
}

impl Scenario {
    /// The files that it names.
    pub fn files(&self) -> Vec<PathBuf> {
        let own = [self.path.clone(), self.path.with_extension("snap")];
        let sources = self.sources().into_iter().map(|(file, _)| file.into());
        own.into_iter().chain(sources).filter(|file| file.exists()).collect()
    }

    /// What its programs included when they were last built.
    pub fn headers(&self, lab: &Lab) -> Vec<PathBuf> {
        let headers = |(file, as_library)| program::headers(lab, file, as_library);
        self.sources().into_iter().filter_map(headers).flatten().collect()
    }

    /// Each with whether it is a library.
    fn sources(&self) -> BTreeSet<(&Path, bool)> {
        let mut sources = BTreeSet::new();
        for variant in &self.variants {
            if let Story::Program { file, libraries, .. } = &variant.story {
                sources.insert((file.as_path(), false));
                sources.extend(libraries.iter().map(|it| (it.as_path(), true)));
            }
        }
        sources
    }
}

fn shortfall(requires: Requires, gpu: &Gpu, devices: usize) -> Option<String> {
    if requires.simulator {
        return Some("runs only on the simulator".into());
    }
    if let Some(wanted) = requires.devices.filter(|wanted| usize::from(*wanted) > devices) {
        return Some(format!("needs {wanted} devices, and this machine shows {devices}"));
    }
    let wanted = [("compute capability", requires.compute_capability), ("CUDA", requires.cuda)];
    wanted.into_iter().zip(gpu.versions()).find_map(|((what, wanted), actual)| {
        let wanted = wanted.filter(|wanted| !wanted.0.accepts(actual))?.0;
        Some(format!("needs {what} {wanted}, and this GPU has {actual}"))
    })
}

impl Variant {
    /// The machine that the simulator plays for it.
    pub fn simulated(&self, mut sim: SimSettings) -> SimSettings {
        let Requires { devices, compute_capability, cuda, .. } = self.requires;
        sim.devices = sim.devices.max(devices.unwrap_or(0));
        for (actual, wanted) in
            [(&mut sim.compute_capability, compute_capability), (&mut sim.cuda, cuda)]
        {
            *actual = wanted
                .filter(|wanted| !wanted.0.accepts(*actual))
                .map_or(*actual, |it| it.0.version);
        }
        format!("{sim},{}", self.sim).parse().unwrap_or(sim)
    }
}

/// One for each stream, and one for the default stream if it may have to pass a held one.
fn queues_needed(steps: &[Step]) -> usize {
    let steps = Step::flatten(steps);
    let streams =
        steps.iter().filter(|it| matches!(it, Step::Create(_, Thing::Stream { .. }))).count();
    let holds = steps.iter().any(|it| matches!(it, Step::Action(Action::Hold { .. })));
    (streams + usize::from(holds)).clamp(1, 32)
}

fn judge(variant: &Variant, run: &Run) -> Status {
    if let Some(why) = run.cannot_judge() {
        return not_judged(why);
    }
    if run.processes.is_empty() {
        return not_judged(format!("no CUDA call was seen, and it ended with {}", run.outcome));
    }
    if variant.expect.iter().any(|expect| expect.is_met_by(run)) {
        return Status::Passed;
    }
    let expected: Vec<_> = variant.expect.iter().map(|expect| expect.beside(run)).collect();
    Status::Failed(Failure::Unexpected { expected: expected.join(" or ") })
}
