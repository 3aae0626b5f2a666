//! Runs variants in parallel, and judges each.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use cuexit_calls::settings::{SimSettings, Version};
use cuexit_lab::{Backend, Job, Lab, Mode, Outcome, Run, signals};
use cuexit_runtime::DeviceLock;

use crate::format::{Action, DeviceWanted, Scenario, Step, Story, Thing, Variant};
use crate::player::{DESCRIBE_COMMAND, PLAY_COMMAND};
use crate::program::{self, BuildError};
use crate::snapshot::Snapshot;
use crate::transcript::Transcript;
use crate::{Selected, expect};

/// How many hardware queues a context gets. The driver makes them one at a time for the whole
/// machine, and the default of eight is most of what a variant costs.
const CONNECTIONS_VAR: &str = "CUDA_DEVICE_MAX_CONNECTIONS";

pub struct Settings {
    /// The executable that has the player's commands.
    pub player: PathBuf,
    pub jobs: usize,
    pub timeout: Duration,
    pub bless: bool,
    pub core_dumps: bool,
    pub sim: SimSettings,
}

pub struct VariantResult<'a> {
    pub scenario: &'a Scenario,
    pub variant: &'a Variant,
    pub status: Status,
    /// None if it never started.
    pub run: Option<Run>,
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
    /// This is no verdict on the scenario.
    NotJudged(String),
}

fn not_judged(why: impl ToString) -> Status {
    Status::Failed(Failure::NotJudged(why.to_string()))
}

/// Reports each scenario's results in order, as they become known. It stops early if interrupted.
pub fn run_suite<'a>(
    lab: &Lab,
    selected: &'a [Selected],
    settings: &Settings,
    mut report: impl FnMut(VariantResult<'a>),
) {
    let work: Vec<_> = selected
        .iter()
        .flat_map(|it| it.variants.iter().map(move |i| (&it.scenario, &it.scenario.variants[*i])))
        .collect();
    let (runner, next) = (Runner { lab, settings, device: OnceLock::new() }, AtomicUsize::new(0));
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|threads| {
        for sender in vec![sender; settings.jobs.min(work.len())] {
            let (runner, next, work) = (&runner, &next, &work);
            threads.spawn(move || {
                let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for index in indexes
                    .take_while(|index| *index < work.len() && signals::interrupted_by().is_none())
                {
                    let _ = sender.send((index, runner.run(work[index].0, work[index].1)));
                }
            });
        }
        let (mut early, mut indexes) = (BTreeMap::new(), 0..);
        for Selected { scenario, variants } in selected {
            let wait_for = |index| loop {
                match early.remove(&index) {
                    None => early.extend([receiver.recv().ok()?]),
                    result => return result,
                }
            };
            let mut results: Vec<_> =
                indexes.by_ref().take(variants.len()).map_while(wait_for).collect();
            results.retain(|result: &VariantResult| {
                result.run.as_ref().is_none_or(|run| run.outcome != Outcome::Interrupted)
            });
            check_snapshot(scenario, &mut results, settings.bless);
            results.into_iter().for_each(&mut report);
        }
    });
    lab.kill_orphans();
}

struct Runner<'a> {
    lab: &'a Lab,
    settings: &'a Settings,
    /// The GPU's compute capability and CUDA version, asked for when a variant first cares.
    device: OnceLock<Result<[Version; 2], String>>,
}

impl Runner<'_> {
    fn run<'s>(&self, scenario: &'s Scenario, variant: &'s Variant) -> VariantResult<'s> {
        let mut transcript = Transcript::default();
        match self.start(scenario, variant, &mut transcript) {
            Err(status) => VariantResult {
                scenario,
                variant,
                status,
                run: None,
                summary: String::new(),
                log: String::new(),
            },
            Ok(run) => {
                let log = transcript.finish(&run, matches!(variant.story, Story::Program { .. }));
                VariantResult {
                    scenario,
                    variant,
                    status: judge(variant, &run),
                    summary: expect::summary(&run),
                    log,
                    run: Some(run),
                }
            }
        }
    }

    fn job(&self, command: Vec<OsString>, input: &str) -> Job {
        let Settings { timeout, core_dumps, sim, .. } = *self.settings;
        let mode = Mode::Isolated { input: input.into() };
        Job {
            command,
            env: Vec::new(),
            mode,
            timeout: Some(timeout),
            core_dumps,
            sim,
            options: Default::default(),
        }
    }

    fn start(
        &self,
        scenario: &Scenario,
        variant: &Variant,
        transcript: &mut Transcript,
    ) -> Result<Run, Status> {
        self.check_device(variant.device)?;
        let mut job = match &variant.story {
            Story::Steps { .. } => self.job(
                vec![
                    self.settings.player.clone().into(),
                    PLAY_COMMAND.into(),
                    (&variant.name).into(),
                    "0".into(),
                ],
                &scenario.text,
            ),
            Story::Program { file, args } => match program::build(self.lab, file) {
                Ok(executable) => self.job(
                    [executable.into()]
                        .into_iter()
                        .chain(args.iter().map(OsString::from))
                        .collect(),
                    "",
                ),
                Err(BuildError::ToolMissing(why)) => return Err(Status::Skipped(why)),
                Err(BuildError::Failed(why)) => return Err(not_judged(why)),
            },
        };
        job.sim.compute_capability =
            variant.device.compute_capability.map_or(job.sim.compute_capability, |it| it.0);
        job.sim.cuda = variant.device.cuda.map_or(job.sim.cuda, |it| it.0);
        if let Story::Steps { steps, .. } = &variant.story
            && std::env::var_os(CONNECTIONS_VAR).is_none()
        {
            job.env.push((CONNECTIONS_VAR.into(), queues_needed(steps).to_string().into()));
        }
        // Its locks are its own, so that variants do not wait for each other.
        let locks =
            tempfile::Builder::new().prefix("cuexit-locks-").tempdir().map_err(not_judged)?;
        job.env.push((DeviceLock::DIRECTORY_VAR.into(), locks.path().into()));
        self.lab.run(&job, transcript).map_err(not_judged)
    }

    fn check_device(&self, wanted: DeviceWanted) -> Result<(), Status> {
        let wanted = [("compute capability", wanted.compute_capability), ("CUDA", wanted.cuda)];
        if self.lab.backend == Backend::Sim || wanted.iter().all(|(_, version)| version.is_none()) {
            return Ok(());
        }
        let actual =
            self.device.get_or_init(|| self.describe_device()).as_ref().map_err(not_judged)?;
        let mut pairs = wanted
            .iter()
            .zip(actual)
            .filter_map(|((what, wanted), actual)| Some((what, (*wanted)?.0, *actual)));
        match pairs.find(|(_, wanted, actual)| wanted != actual) {
            Some((what, wanted, actual)) => {
                Err(Status::Skipped(format!("needs {what} {wanted}, and this GPU has {actual}")))
            }
            None => Ok(()),
        }
    }

    fn describe_device(&self) -> Result<[Version; 2], String> {
        let job = self.job(vec![self.settings.player.clone().into(), DESCRIBE_COMMAND.into()], "");
        let output = self.lab.run(&job, &mut ()).map_err(|error| error.to_string())?.output;
        let versions: Vec<_> = output
            .lines()
            .last()
            .unwrap_or("")
            .split(' ')
            .filter_map(|it| it.parse().ok())
            .collect();
        versions.try_into().map_err(|_| format!("the driver did not start: {}", output.trim_end()))
    }
}

/// One for each stream, and one for the default stream if it may have to pass a held one.
fn queues_needed(steps: &[Step]) -> usize {
    let steps = Step::flatten(steps);
    let streams = steps.iter().filter(|it| matches!(it, Step::Create(_, Thing::Stream {}))).count();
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
    let expected: Vec<_> = variant.expect.iter().map(ToString::to_string).collect();
    Status::Failed(Failure::Unexpected { expected: expected.join(" or ") })
}

/// Only a run that ended in its variant's first expected way has a log to compare or to keep.
fn check_snapshot(scenario: &Scenario, results: &mut [VariantResult<'_>], bless: bool) {
    let is_usual = |result: &&mut VariantResult| {
        matches!(result.status, Status::Passed)
            && result.run.as_ref().is_some_and(|run| result.variant.expect[0].is_met_by(run))
    };
    let mut usual: Vec<_> = results.iter_mut().filter(is_usual).collect();
    let file_error =
        |error| not_judged(format!("{}: {error}", scenario.path.with_extension("snap").display()));
    let snapshot = match Snapshot::load(scenario) {
        Ok(snapshot) => snapshot,
        Err(error) => {
            return usual
                .into_iter()
                .for_each(|result| result.status = file_error(error.to_string()));
        }
    };
    let (path, stray) = (&snapshot.path, snapshot.stray_section(scenario));
    for result in &mut usual {
        let recorded = snapshot.log_of(&result.variant.name);
        result.status = match (recorded == Some(&result.log), stray) {
            (true, None) => Status::Passed,
            _ if bless => Status::Blessed,
            (true, Some(variant)) => Status::Failed(Failure::StraySection {
                path: path.clone(),
                variant: variant.into(),
            }),
            (false, _) => Status::Failed(Failure::Snapshot {
                path: path.clone(),
                recorded: recorded.map(String::from),
            }),
        };
    }
    usual.retain(|result| matches!(result.status, Status::Blessed));
    let logs: Vec<_> =
        usual.iter().map(|result| (result.variant.name.as_str(), result.log.as_str())).collect();
    if let Some(Err(error)) = (!logs.is_empty()).then(|| snapshot.save(scenario, &logs)) {
        usual.into_iter().for_each(|result| result.status = file_error(error.to_string()));
    }
}
