//! The steps of a story. Each is a table whose verb is one of its keys.

use std::str::FromStr;

use cuexit_runtime::tensor_map::{DataType, Swizzle};
use serde::Deserialize;

use super::Parsed;

pub type Name = String;
/// The target of a launch that is meant to fault.
pub const NULL: &str = "null";

pub enum Step {
    Create(Create, Thing),
    Action(Action),
    /// What its steps create dies at its end.
    Scope(Vec<Step>),
    /// Runs on a new thread, which is then joined.
    Thread(Vec<Step>),
    /// An error skips the rest of the list that it is in, and goes no further.
    Try {
        body: Vec<Step>,
        finally: Vec<Step>,
    },
    /// Runs in a fresh process. Numbered in the order of the file.
    Isolate(usize, Vec<Step>),
}

impl Step {
    /// These steps and those inside them, in the order of the file.
    pub fn flatten(steps: &[Step]) -> Vec<&Step> {
        fn inside(step: &Step) -> Vec<&Step> {
            match step {
                Step::Scope(steps) | Step::Thread(steps) | Step::Isolate(_, steps) => {
                    Step::flatten(steps)
                }
                Step::Try { body, finally } => {
                    [Step::flatten(body), Step::flatten(finally)].concat()
                }
                Step::Create(..) | Step::Action(_) => Vec::new(),
            }
        }
        steps.iter().flat_map(|step| [step].into_iter().chain(inside(step))).collect()
    }
}

/// The keys that every `create` takes.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Create {
    pub name: Name,
    #[serde(default)]
    pub owner: Owner,
    #[serde(default)]
    pub on_error: OnError,
    /// Select the device before the release, and skip the release if that fails.
    #[serde(default)]
    pub select_device: bool,
}

impl Create {
    pub const KEYS: [&str; 4] = ["name", "owner", "on-error", "select-device"];
}

#[derive(Clone, PartialEq, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Owner {
    #[default]
    Scope,
    ThreadLocal,
    Static,
    Leak,
    #[serde(untagged)]
    Object(Name),
}

impl Owner {
    pub const KEYWORDS: [&str; 4] = ["scope", "thread-local", "static", "leak"];
}

/// What a failed release does.
#[derive(Clone, Copy, PartialEq, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnError {
    /// Like a C++ exception: it fails the step, and aborts if it leaves a destructor.
    #[default]
    Raise,
    Abort,
    Log,
}

#[derive(Deserialize)]
#[serde(
    tag = "create",
    rename_all = "kebab-case",
    rename_all_fields = "kebab-case",
    deny_unknown_fields
)]
pub enum Thing {
    Context {},
    PrimaryContext {},
    Stream {},
    Module {
        registry: Option<Name>,
    },
    Registry {},
    Memory {
        #[serde(default = "default_bytes")]
        bytes: u32,
        pool: Option<Name>,
        stream: Option<Name>,
    },
    Pool {},
    Workspace {
        #[serde(default = "default_bytes")]
        bytes: u32,
        stream: Name,
    },
    /// A host object that does nothing but own others.
    Object {},
    Lock {},
    TensorMap {
        memory: Name,
        data_type: Parsed<Choice<DataType>>,
        swizzle: Option<Parsed<Choice<Swizzle>>>,
        dims: Vec<u64>,
        tile: Vec<u32>,
    },
}

fn default_bytes() -> u32 {
    4096
}

impl Thing {
    pub fn noun(&self) -> &'static str {
        match self {
            Thing::Context {} | Thing::PrimaryContext {} => "context",
            Thing::Stream {} => "stream",
            Thing::Module { .. } => "module",
            Thing::Registry {} => "registry",
            Thing::Memory { .. } | Thing::Workspace { .. } => "memory",
            Thing::Pool {} => "pool",
            Thing::Object {} => "object",
            Thing::Lock {} => "lock",
            Thing::TensorMap { .. } => "tensor-map",
        }
    }
}

/// Read from a table whose verb's value has been moved to `it`.
#[derive(Deserialize)]
#[serde(tag = "verb", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Action {
    Release {
        it: Name,
    },
    /// Makes a context current.
    Use {
        it: Name,
    },
    /// Runs a module's kernel, which stores `value` in each of the first four bytes of `target`.
    Launch {
        it: Name,
        target: Name,
        #[serde(default)]
        value: u8,
        stream: Option<Name>,
    },
    Fill {
        it: Name,
        value: u8,
        stream: Option<Name>,
    },
    Copy {
        it: Name,
        to: Name,
        stream: Option<Name>,
    },
    /// Fails unless the first byte has this value.
    Verify {
        it: Name,
        value: u8,
    },
    /// Waits for a stream, or for a whole context.
    Sync {
        it: Name,
    },
    /// Keeps a stream's later work from starting, as a long kernel would.
    Hold {
        it: Name,
    },
    Resume {
        it: Name,
    },
    Probe {
        it: Probe,
    },
    Require {
        it: Condition,
        #[serde(default)]
        otherwise: Otherwise,
    },
}

impl Action {
    pub const VERBS: [&str; 11] = [
        "release", "use", "launch", "fill", "copy", "verify", "sync", "hold", "resume", "probe",
        "require",
    ];
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Probe {
    /// Like `cudaMemGetInfo`, it starts the primary context and leaves it running.
    FreeMemory,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    NoContext,
}

#[derive(Clone, Copy, PartialEq, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Otherwise {
    #[default]
    Fail,
    /// Skip the rest of the list.
    Skip,
}

/// A tensor-map choice, by the driver's name for it.
#[derive(Clone, Copy)]
pub struct Choice<T>(pub T);

fn choose<T: Copy>(
    name: &str,
    all: &[T],
    name_of: fn(T) -> &'static str,
) -> Result<Choice<T>, String> {
    let names: Vec<_> = all.iter().copied().map(name_of).collect();
    let index = names.iter().position(|known| *known == name);
    index
        .map(|index| Choice(all[index]))
        .ok_or_else(|| format!("unknown choice `{name}`, expected one of `{}`", names.join("`, `")))
}

impl FromStr for Choice<DataType> {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        choose(name, DataType::ALL, DataType::name)
    }
}

impl FromStr for Choice<Swizzle> {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        choose(name, Swizzle::ALL, Swizzle::name)
    }
}
