//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use cuexit_calls::fault::Fault;
use cuexit_calls::settings::SimSettings;
use cuexit_check::Rule;
use cuexit_lab::{BackendChoice, Partition};
use cuexit_scenario::format::Problem;

/// A shutdown-safety test lab for CUDA programs.
#[derive(Parser)]
#[command(
    name = "cuexit",
    version,
    after_help = "Exit status: 0 all well; 1 an error finding, a failed scenario or a failed program; 2 could not judge."
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run scenarios
    Run(RunArgs),
    /// Run any program once and report its teardown bugs
    Check(CheckArgs),
    /// Run any program under every fault that its teardown could meet
    Sweep(SweepArgs),
    /// Show a failure's artifact, and run it again
    Replay(ReplayArgs),
    /// List scenarios and their variants
    List(ListArgs),
    /// Write a commented scenario to start from
    New {
        /// A name under ./scenarios, or a path that ends in .toml
        name: String,
    },
    /// Explain a rule, or list them all
    Explain { rule: Option<String> },
    /// Say what backend, devices and tools are here
    Doctor,
    /// Compare the simulator with what a real driver answers
    Conform(ConformArgs),
    /// Join the JSON reports of the parts of a run or a sweep
    Merge {
        #[arg(required = true, value_name = "REPORT")]
        reports: Vec<PathBuf>,
        #[command(flatten)]
        outputs: Outputs,
    },
    /// Print the JSON Schema of scenario files
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = cuexit_scenario::player::PLAY_COMMAND, hide = true)]
    Play { path: PathBuf, variant: String, isolate: usize },
    #[command(name = cuexit_scenario::gpus::COMMAND, hide = true)]
    Gpus { wanted: usize },
    #[command(name = cuexit_conform::player::COMMAND, hide = true)]
    Sequence { seed: Option<u64> },
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Reports")]
pub struct Outputs {
    /// Write a JSON report
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write a page that draws the end of each process
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

impl Outputs {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.report, &self.junit, &self.html].into_iter().flatten()
    }
}

#[derive(clap::Args, Clone)]
pub struct Common {
    /// `auto` is the GPU where a driver is installed, and the simulator where none is
    #[arg(long, default_value = "auto", value_parser = backend())]
    pub backend: BackendChoice,
    /// Kill a child after this long [default: 60 for run, never for check, 10 more than ten first runs for sweep]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// The machine that the simulator plays; give any of these keys
    #[arg(long, value_name = "KEY=VALUE,...", default_value_t)]
    pub sim: SimSettings,
    /// Let a child that crashes dump core
    #[arg(long)]
    pub core_dumps: bool,
    #[command(flatten)]
    pub outputs: Outputs,
    /// Where each failure leaves the file that `cuexit replay` takes
    #[arg(long, value_name = "DIR", default_value = "cuexit-artifacts", help_heading = "Reports")]
    pub artifacts: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Spread {
    /// How many children run at once [default: one for each core, and 8 at most on a GPU]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Do only the Kth of N parts of the work
    #[arg(long, value_name = "K/N", default_value = "1/1")]
    pub partition: Partition,
}

#[derive(clap::Args)]
pub struct Choice {
    /// Files, folders or names, each with an optional `:variant` [default: ./scenarios, or else the built-in ones]
    #[arg(value_name = "PATH or NAME")]
    pub scenarios: Vec<String>,
    /// Take the built-in scenarios, even where there is a ./scenarios
    #[arg(long)]
    pub built_in: bool,
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub choice: Choice,
    /// Record the log of each variant that ends as expected as its snapshot
    #[arg(long, conflicts_with_all = ["inject", "partition", "built_in"])]
    pub bless: bool,
    /// Fail a variant that would be skipped
    #[arg(long)]
    pub no_skips: bool,
    /// Print the log and findings of passing variants too
    #[arg(short, long)]
    pub verbose: bool,
    /// Add a fault to every variant, such as poison@cuModuleUnload
    #[arg(long, value_name = "FAULT", value_parser = with_hint::<Fault>)]
    pub inject: Vec<Fault>,
    #[command(flatten)]
    pub spread: Spread,
    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Args)]
pub struct Program {
    /// Read suppressions from this file [default: the nearest cuexit.toml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Pass a program that makes no CUDA call through with its own status
    #[arg(long)]
    pub allow_no_cuda: bool,
    /// Also list what was alive at exit
    #[arg(long)]
    pub leaks: bool,
    /// Inject a fault, such as poison@cuModuleUnload
    #[arg(long, value_name = "FAULT", value_parser = with_hint::<Fault>)]
    pub inject: Vec<Fault>,
    #[command(flatten)]
    pub program: Program,
    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Args)]
pub struct SweepArgs {
    /// Strike every call, and not only releases and calls during exit
    #[arg(long)]
    pub all_calls: bool,
    /// Strike each call that a line makes, and not only a few of them (simulator only)
    #[arg(long)]
    pub exhaustive: bool,
    /// Start no run after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub budget: Option<Duration>,
    /// Write each failure as a scenario file
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    #[command(flatten)]
    pub spread: Spread,
    #[command(flatten)]
    pub program: Program,
    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Args)]
pub struct ReplayArgs {
    pub artifact: PathBuf,
    /// `auto` is the GPU where a driver is installed, and the simulator where none is
    #[arg(long, default_value = "auto", value_parser = backend())]
    pub backend: BackendChoice,
    /// Start the child under gdb, stopped at the offending call
    #[arg(long)]
    pub gdb: bool,
    /// Write a page that draws the recorded run, and run nothing
    #[arg(long, value_name = "FILE", conflicts_with = "gdb")]
    pub html: Option<PathBuf>,
    /// Run this in place of the recorded command
    #[arg(last = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    pub choice: Choice,
    /// Only those in the folder of this name
    #[arg(long)]
    pub class: Option<String>,
    /// Only those that expect a finding of this rule
    #[arg(long, value_parser = with_hint::<Rule>)]
    pub rule: Option<Rule>,
    /// Only those whose source has this in its address, such as `tvm`
    #[arg(long)]
    pub project: Option<String>,
    /// Print a Markdown table
    #[arg(long)]
    pub markdown: bool,
}

#[derive(clap::Args)]
pub struct ConformArgs {
    /// Recordings to play on the simulator
    #[arg(required_unless_present = "record", value_name = "RECORDING")]
    pub recordings: Vec<PathBuf>,
    /// First record fresh random sequences on this machine's GPU
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// How many to record
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub count: u32,
    /// The first sequence's seed [default: from the clock]
    #[arg(long)]
    pub seed: Option<u32>,
    /// The share of each recording that must agree, in percent
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u8).range(1..=100))]
    pub at_least: u8,
}

fn backend() -> impl TypedValueParser<Value = BackendChoice> {
    PossibleValuesParser::new(["auto", "gpu", "sim"]).map(|name| match name.as_str() {
        "gpu" => BackendChoice::Gpu,
        "sim" => BackendChoice::Sim,
        _ => BackendChoice::Auto,
    })
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|it| !it.is_zero()).ok_or("give a number of seconds above 0")
}

/// Gives an option the same "did you mean" that a file gets.
pub fn with_hint<T: FromStr<Err = String>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|why: String| {
        let Problem { message, fix, .. } = *Problem::from_serde(0..0, &why, &[]);
        fix.map_or(message.clone(), |fix| format!("{message}; {fix}"))
    })
}
