//! What a scenario file can say. `docs/scenarios.md` is the reference.

mod keys;
mod load;
mod load_steps;
mod names;
mod problem;
mod schema;
mod step;

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use cuexit_calls::fault::Fault;
use cuexit_check::Rule;
use serde::{Deserialize, Deserializer};

pub use keys::*;
pub use problem::{Problem, closest, parse_toml, read_text};
pub use schema::schema;
pub use step::*;

pub struct Scenario {
    /// The file's name without its extension.
    pub name: String,
    pub path: PathBuf,
    pub title: String,
    pub sources: Vec<String>,
    pub variants: Vec<Variant>,
}

impl Scenario {
    /// The name of its folder.
    pub fn class(&self) -> String {
        let folder = std::path::absolute(&self.path)
            .ok()
            .and_then(|it| Some(it.parent()?.file_name()?.to_owned()));
        folder.unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The rules that its variants expect to break.
    pub fn rules(&self) -> std::collections::BTreeSet<Rule> {
        self.variants.iter().flat_map(|variant| variant.expect[0].rules()).collect()
    }
}

pub struct Variant {
    pub name: String,
    pub story: Story,
    pub requires: Requires,
    /// Settings of the simulator, on top of the run's.
    pub sim: String,
    pub faults: Vec<Fault>,
    pub has_snapshot: bool,
    /// Any of these passes. The snapshot is that of the first.
    pub expect: Vec<Expect>,
}

pub enum Story {
    Steps {
        api: Api,
        steps: Vec<Step>,
    },
    /// Source files beside the scenario.
    Program {
        file: PathBuf,
        libraries: Vec<PathBuf>,
        args: Vec<String>,
    },
    Command {
        words: Vec<String>,
        directory: PathBuf,
    },
}

/// A value that is written as a string.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Parsed).map_err(serde::de::Error::custom)
    }
}
