//! The `cuexit` command: arguments in, rendered results out.

#![forbid(unsafe_code)]

mod args;
mod check;
mod config;
mod explain;
mod render;
mod run;
mod status;

use std::process::ExitCode;

use clap::Parser;
use cuexit_lab::{Backend, Lab};
use cuexit_scenario::player;

use args::{Args, Command, Common};
use status::Fatal;

static SHIM: &[u8] = include_bytes!(env!("CUEXIT_SHIM"));

fn main() -> ExitCode {
    let status = match Args::parse().command {
        Command::Run(args) => run::run(&args),
        Command::Check(args) => check::check(&args),
        Command::List { scenarios } => run::list(&scenarios),
        Command::Explain { rule } => explain::explain(rule.as_deref()),
        Command::Play { variant, isolate } => return player::play(&variant, isolate),
        Command::Describe => return player::describe_device(),
    };
    ExitCode::from(status.unwrap_or_else(Fatal::print))
}

fn open_lab(common: &Common) -> Result<Lab, Fatal> {
    for path in common.report.iter().chain(&common.junit) {
        render::check_writable(path)?;
    }
    Ok(Lab::open(Backend::choose(common.backend)?, SHIM)?)
}
