//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use cuexit_calls::settings::SimSettings;
use cuexit_lab::BackendChoice;
use cuexit_scenario::player::{DESCRIBE_COMMAND, PLAY_COMMAND};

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
    /// List scenarios and their variants
    List {
        /// Files, folders or names [default: ./scenarios]
        #[arg(value_name = "PATH or NAME")]
        scenarios: Vec<String>,
    },
    /// Explain a rule, or list them all
    Explain { rule: Option<String> },
    #[command(name = PLAY_COMMAND, hide = true)]
    Play { variant: String, isolate: usize },
    #[command(name = DESCRIBE_COMMAND, hide = true)]
    Describe,
}

#[derive(clap::Args)]
pub struct Common {
    /// `auto` is the GPU where a driver is installed, and the simulator where none is
    #[arg(long, default_value = "auto", value_parser = backend())]
    pub backend: BackendChoice,
    /// Write a JSON report
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Kill a child after this long [default: 60 for run, never for check]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// The machine that the simulator plays; give any of these keys
    #[arg(long, value_name = "KEY=VALUE,...", default_value_t)]
    pub sim: SimSettings,
    /// Let a child that crashes dump core
    #[arg(long)]
    pub core_dumps: bool,
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// Files, folders or names, each with an optional `:variant` [default: ./scenarios]
    #[arg(value_name = "PATH or NAME")]
    pub scenarios: Vec<String>,
    #[command(flatten)]
    pub common: Common,
    /// Record the log of each variant that ends as expected as its snapshot
    #[arg(long)]
    pub bless: bool,
    /// How many variants run at once [default: one for each core, and 8 at most on a GPU]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Print the log and findings of passing variants too
    #[arg(short, long)]
    pub verbose: bool,
}

#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    pub common: Common,
    /// Pass a program that makes no CUDA call through with its own status
    #[arg(long)]
    pub allow_no_cuda: bool,
    /// Also list what was alive at exit
    #[arg(long)]
    pub leaks: bool,
    /// Read suppressions from this file [default: the nearest cuexit.toml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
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
