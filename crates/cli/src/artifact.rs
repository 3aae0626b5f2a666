//! The one file that a failure leaves, with all that another machine needs to see it and rerun it.
//! It holds no environment variable.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use cuexit_calls::Phase;
use cuexit_calls::fault::{Effect, Fault, Target, When};
use cuexit_lab::{Diagnosis, Job, Run, content_hash};
use cuexit_scenario::VariantResult;
use cuexit_scenario::format::Story;
use serde::{Deserialize, Serialize};

use crate::render::{self, shell_line};
use crate::report::{Exit, Finding};
use crate::session::Session;
use crate::status::Fatal;
use crate::timeline::Timeline;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;
const SIGTRAP: i32 = 5;

#[derive(Serialize, Deserialize)]
pub struct Artifact {
    version: u32,
    pub cuexit: String,
    pub backend: String,
    pub gpu: Option<String>,
    pub subject: Subject,
    /// Those that were given besides a variant's own.
    pub faults: Vec<String>,
    /// The seed, and the machine for the simulator to play.
    pub sim: String,
    pub timeout: Option<f64>,
    /// A fault that stops a debugger at the offending call, and whether that is in a child process.
    pub stop: Option<(String, bool)>,
    pub reason: Option<String>,
    pub exit: Exit,
    pub findings: Vec<Finding>,
    pub events: Vec<Timeline>,
    /// A variant's log, or else the end of the output. `check` leaves the output to the program.
    pub output: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Command {
        words: Vec<Bytes>,
        directory: Bytes,
    },
    /// The files are named from the scenario's folder.
    Scenario {
        file: PathBuf,
        variant: String,
        files: BTreeMap<PathBuf, Bytes>,
    },
}

/// A JSON string holds only UTF-8, so anything else is an array of numbers.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Bytes {
    Text(String),
    Raw(Vec<u8>),
}

impl Bytes {
    fn of(bytes: &[u8]) -> Bytes {
        str::from_utf8(bytes).map_or_else(|_| Bytes::Raw(bytes.into()), |it| Bytes::Text(it.into()))
    }
}

impl AsRef<OsStr> for Bytes {
    fn as_ref(&self) -> &OsStr {
        match self {
            Bytes::Text(text) => text.as_ref(),
            Bytes::Raw(bytes) => OsStr::from_bytes(bytes),
        }
    }
}

impl Subject {
    fn of_job(job: &Job) -> Subject {
        let words = job.command.iter().map(|word| Bytes::of(word.as_bytes())).collect();
        let directory = std::path::absolute(job.directory.as_deref().unwrap_or(".".as_ref()));
        let directory = Bytes::of(directory.unwrap_or_default().as_os_str().as_bytes());
        Subject::Command { words, directory }
    }

    pub fn title(&self) -> String {
        match self {
            Subject::Command { words, .. } => shell_line(words),
            Subject::Scenario { file, variant, .. } => {
                format!("{}:{variant}", file.with_extension("").display())
            }
        }
    }
}

impl Artifact {
    pub fn of_command(session: &Session, job: &Job, run: &Run, findings: &[Diagnosis]) -> Artifact {
        let offending = findings.iter().find_map(|it| Some((it.offending_call()?, it.process)));
        let stop = offending.and_then(|(place, process)| {
            let trap = Fault::new(Effect::Signal(SIGTRAP), Target::Named(place.call?.symbol()));
            let (phase, number) = (
                Some(When::In(place.phase)),
                (run.processes.len() > 1).then_some(process as u32 + 1),
            );
            let phase = phase.filter(|_| place.phase > Phase::Running);
            Some((
                Fault { occurrence: place.nth, phase, process: number, ..trap }.to_string(),
                process > 0,
            ))
        });
        Artifact {
            version: VERSION,
            cuexit: env!("CARGO_PKG_VERSION").into(),
            backend: session.lab.backend.id().into(),
            gpu: session.gpus().first().map(|gpu| gpu.name.clone()),
            subject: Subject::of_job(job),
            faults: job.faults.iter().flatten().map(ToString::to_string).collect(),
            sim: job.sim.to_string(),
            timeout: job.timeout.map(|it| it.as_secs_f64()),
            stop,
            reason: None,
            exit: Exit::of(&run.outcome),
            findings: findings.iter().map(Finding::of).collect(),
            events: Timeline::all(run, findings),
            output: run.output.clone(),
        }
    }

    pub fn of_variant(
        session: &Session,
        result: &VariantResult<'_>,
        extra: &[Fault],
        findings: &[Diagnosis],
    ) -> Option<Artifact> {
        let (scenario, mut job) =
            (result.scenario, session.template.clone().with_faults(extra.into()));
        let subject = if let Story::Command { words, directory } = &result.variant.story {
            job = job.with_faults(result.faults.clone());
            (job.command, job.directory) =
                (words.iter().map(Into::into).collect(), Some(directory.clone()));
            job.sim = result.variant.simulated(job.sim);
            Subject::of_job(&job)
        } else {
            let folder = std::path::absolute(&scenario.path).ok()?.parent()?.to_owned();
            // The compiler names a header from the file that includes it, `..` and all.
            let read = |path: PathBuf| {
                let name = std::path::absolute(&path).ok()?.strip_prefix(&folder).ok()?.into();
                Some((name, Bytes::of(&std::fs::read(&path).ok()?)))
            };
            let files = scenario.files().into_iter().chain(scenario.headers(&session.lab));
            let files = files.filter_map(read).collect();
            Subject::Scenario {
                file: scenario.path.file_name()?.into(),
                variant: result.variant.name.clone(),
                files,
            }
        };
        let (reason, output) = (render::suite::reason(result), result.log.clone());
        Some(Artifact {
            subject,
            reason,
            output,
            ..Artifact::of_command(session, &job, result.run.as_ref()?, findings)
        })
    }

    /// Returns a line that gives the replay command, or says why there is none. The same failure
    /// takes the same name each time.
    pub fn save(&self, folder: &Path, origin: impl std::hash::Hash) -> String {
        let title = self.subject.title();
        let name = title.split(' ').next().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
        let name: String = name
            .chars()
            .take(80)
            .map(|it| if it.is_ascii_alphanumeric() { it } else { '-' })
            .collect();
        let path = folder.join(format!(
            "{}-{:.8}.json",
            name.trim_matches('-'),
            content_hash((&title, &self.faults, origin))
        ));
        let json = serde_json::to_string_pretty(self).map_err(|error| error.to_string().into());
        match json.and_then(|json| render::write(&path, &(json + "\n"))) {
            Err(Fatal::Message(why)) => format!("no artifact: {why}"),
            _ => format!("replay: cuexit replay {}", shell_line([path])),
        }
    }

    pub fn load(path: &Path) -> Result<Artifact, Fatal> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        let damaged = |error| format!("it is damaged, or is not an artifact: {error}");
        let artifact = match read {
            Err(error) => Err(error.to_string()),
            Ok(len) if len as u64 > MAX_BYTES => {
                Err("it is larger than the limit of 64 MiB".into())
            }
            Ok(_) => match serde_json::from_slice(&bytes).map_err(damaged) {
                Ok(Versioned { version: VERSION }) => {
                    serde_json::from_slice(&bytes).map_err(damaged)
                }
                Ok(Versioned { version }) => {
                    Err(format!("its format is version {version}; upgrade cuexit"))
                }
                Err(why) => Err(why),
            },
        };
        Ok(artifact.map_err(|why| format!("cannot read {}: {why}", path.display()))?)
    }
}

/// Writes a scenario's files under `root`, and returns the scenario's folder. A file may lie above
/// that folder, but never outside `root`.
pub fn unpack(files: &BTreeMap<PathBuf, Bytes>, root: &Path) -> Result<PathBuf, Fatal> {
    let ups = |path: &Path| path.components().filter(|it| *it == Component::ParentDir).count();
    let folder = root.join("in/".repeat(files.keys().map(|path| ups(path)).max().unwrap_or(0)));
    for (name, contents) in files {
        if name.is_absolute() {
            return Err(format!(
                "the artifact names a file outside its scenario: {}",
                name.display()
            )
            .into());
        }
        render::write(&folder.join(name), contents.as_ref().as_bytes())?;
    }
    Ok(folder)
}
