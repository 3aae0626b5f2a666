//! The keys of a file and of a variant. Their comments are the schema's descriptions.

use std::fmt;
use std::str::FromStr;

use cuexit_calls::fault::Fault;
use cuexit_calls::settings::Version;
use cuexit_check::Rule;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::Parsed;
use super::schema::Steps;

/// A bug in how a CUDA program ends. Every table is a variant.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FileKeys {
    /// The format's version, which is 1.
    #[serde(rename = "version")]
    _version: Option<u32>,
    /// What goes wrong, in one line.
    pub title: String,
    /// Where it was reported.
    pub source: Option<OneOrMore<String>>,
    /// How it happens.
    #[serde(rename = "about")]
    _about: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
pub(super) enum OneOrMore<T> {
    One(T),
    More(Vec<T>),
}

/// One telling of the story, with exactly one of `steps`, `program` and `command`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct VariantKeys {
    /// What is different about it.
    #[serde(rename = "about")]
    _about: Option<String>,
    #[serde(rename = "steps")]
    #[schemars(with = "Option<Steps>")]
    _steps: Option<IgnoredAny>,
    /// How steps reach the driver.
    pub api: Option<Api>,
    /// A .c, .cc, .cpp, .cu or .py file, from the scenario's folder.
    #[schemars(with = "Option<String>")]
    pub program: Option<Spanned<String>>,
    /// Source files to build as shared libraries. Their paths follow `args`.
    #[schemars(with = "Option<Vec<String>>")]
    pub libraries: Option<Vec<Spanned<String>>>,
    /// The program's arguments.
    pub args: Option<Vec<String>>,
    /// Your own program and its arguments.
    pub command: Option<Vec<String>>,
    /// Where the command runs, from the scenario's folder.
    pub directory: Option<String>,
    /// Faults, such as "poison@cuModuleUnload".
    #[serde(default)]
    pub inject: Vec<Parsed<Fault>>,
    #[serde(default)]
    pub requires: Requires,
    /// Settings of the simulator, such as "crashes=true".
    #[schemars(with = "Option<String>")]
    pub sim: Option<Spanned<String>>,
    /// Whether the log is compared. It is not for a command, or with a background thread.
    pub snapshot: Option<bool>,
    /// How it must end. A list allows several endings.
    #[serde(rename = "expect")]
    #[schemars(with = "OneOrMore<Expect>")]
    _expect: Option<IgnoredAny>,
}

#[derive(Clone, Copy, PartialEq, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    /// Bare driver calls, which do just what the steps say.
    #[default]
    Driver,
    /// `cuexit-runtime`.
    Runtime,
}

/// The simulator plays such a machine. A GPU that falls short skips the variant.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Requires {
    /// How many devices.
    pub devices: Option<u8>,
    /// "9.0" for exactly that, or ">=9.0".
    pub compute_capability: Option<Parsed<Wanted>>,
    /// The driver's CUDA version: "12.8" for exactly that, or ">=12.8".
    pub cuda: Option<Parsed<Wanted>>,
    /// Never run it on a GPU.
    #[serde(default)]
    pub simulator: bool,
}

#[derive(Clone, Copy)]
pub struct Wanted {
    pub version: Version,
    or_later: bool,
}

impl Wanted {
    pub fn accepts(self, actual: Version) -> bool {
        actual == self.version || self.or_later && actual > self.version
    }
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(text: &str) -> Result<Wanted, String> {
        let version = text.trim_start_matches(">=");
        Ok(Wanted { version: version.trim().parse()?, or_later: version != text })
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.version, if self.or_later { " or later" } else { "" })
    }
}

/// An ending, with exactly one of `exit`, `signal` and `hang`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    /// The exit status, or "any".
    pub exit: Option<Exit>,
    /// The signal that it dies of, such as "SIGABRT".
    pub signal: Option<Parsed<SignalName>>,
    /// Part of what it must be blocked on.
    pub hang: Option<String>,
    /// Exactly the errors that it gives. A warning that is listed must come too.
    #[serde(default)]
    pub findings: Vec<Parsed<Rule>>,
    /// Part of what it prints.
    pub output: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a status from 0 to 255, or \"any\"")]
pub enum Exit {
    Status(u8),
    Any(AnyStatus),
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AnyStatus {
    Any,
}

#[derive(Clone, Copy)]
pub struct SignalName(pub nix::sys::signal::Signal);

impl SignalName {
    pub const USUAL: [&str; 8] =
        ["SIGABRT", "SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGKILL", "SIGTERM", "SIGINT"];
}

impl FromStr for SignalName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown =
            |_| format!("unknown signal `{name}`, expected one of `{}`", Self::USUAL.join("`, `"));
        name.parse().map(SignalName).map_err(unknown)
    }
}
