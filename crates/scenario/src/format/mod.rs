//! What a scenario file can say. `docs/scenarios.md` is the reference.

mod load;
mod names;
mod problem;
mod step;

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use cuexit_calls::settings::Version;
use cuexit_check::Rule;
use serde::{Deserialize, Deserializer};

pub use problem::{Problem, closest, parse_toml, read_text};
pub use step::*;

pub struct Scenario {
    /// The file's name without its extension.
    pub name: String,
    pub path: PathBuf,
    pub text: String,
    pub title: String,
    pub source: Option<String>,
    pub variants: Vec<Variant>,
}

pub struct Variant {
    pub name: String,
    pub story: Story,
    pub device: DeviceWanted,
    /// Any of these passes. The snapshot is that of the first.
    pub expect: Vec<Expect>,
}

pub enum Story {
    Steps {
        api: Api,
        steps: Vec<Step>,
    },
    /// A source file beside the scenario.
    Program {
        file: PathBuf,
        args: Vec<String>,
    },
}

#[derive(Clone, Copy, PartialEq, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    /// Bare driver calls, which do just what the steps say.
    #[default]
    Driver,
    /// `cuexit-runtime`.
    Runtime,
}

/// The simulator plays this device. A GPU that differs skips the variant.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct DeviceWanted {
    pub compute_capability: Option<Parsed<Version>>,
    pub cuda: Option<Parsed<Version>>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    pub exit: Option<u8>,
    pub signal: Option<Parsed<SignalName>>,
    /// Part of what the child must be blocked on.
    pub hang: Option<String>,
    #[serde(default)]
    pub findings: Vec<Parsed<Rule>>,
}

/// A value that is written as a string.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Parsed).map_err(serde::de::Error::custom)
    }
}

#[derive(Clone, Copy)]
pub struct SignalName(pub nix::sys::signal::Signal);

impl FromStr for SignalName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        name.parse().map(SignalName).map_err(|_| {
            format!("unknown signal `{name}`, expected one of `SIGABRT`, `SIGSEGV`, `SIGBUS`, `SIGILL`, `SIGFPE`, `SIGKILL`, `SIGTERM`, `SIGINT`")
        })
    }
}
