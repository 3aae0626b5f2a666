//! The `cuexit` command: arguments in, rendered results out.

#![forbid(unsafe_code)]

mod args;
mod artifact;
mod commands;
mod config;
mod render;
mod report;
mod scenarios;
mod session;
mod status;
mod timeline;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use cuexit_scenario::{format, gpus, player};

use args::{Args, Command};
use commands::*;
use render::outln;
use status::{ALL_WELL, Fatal};

fn main() -> ExitCode {
    let status = match Args::parse().command {
        Command::Run(args) => run::run(&args),
        Command::Check(args) => check::check(&args),
        Command::Sweep(args) => sweep::sweep(&args),
        Command::Replay(args) => replay::replay(&args),
        Command::List(args) => list::list(&args),
        Command::New { name } => new::new(&name),
        Command::Explain { rule } => explain::explain(rule.as_deref()),
        Command::Doctor => doctor::doctor(),
        Command::Conform(args) => conform::conform(&args),
        Command::Merge { reports, outputs } => merge::merge(&reports, &outputs),
        Command::Schema => {
            outln!("{:#}", format::schema());
            Ok(ALL_WELL)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "cuexit", &mut script);
            outln!("{}", String::from_utf8_lossy(&script));
            Ok(ALL_WELL)
        }
        Command::Play { path, variant, isolate } => return player::play(&path, &variant, isolate),
        Command::Gpus { wanted } => return gpus::hold(wanted),
        Command::Sequence { seed } => return cuexit_conform::player::play(seed),
    };
    ExitCode::from(status.unwrap_or_else(Fatal::print))
}
