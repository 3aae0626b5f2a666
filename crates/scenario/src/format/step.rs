//! The steps of a story. Each is a table whose verb is one of its keys.

use std::str::FromStr;

use cuexit_runtime::tensor_map::{DataType, Swizzle};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Parsed;

pub type Name = String;
/// The target of a launch that is meant to fault.
pub const NULL: &str = "null";

pub enum Step {
    Create(Create, Thing),
    Action(Action),
    Scope(Vec<Step>),
    Thread(Vec<Step>),
    Try {
        body: Vec<Step>,
        finally: Vec<Step>,
    },
    /// Numbered in the order of the file.
    Isolate(usize, Vec<Step>),
    Fork(Vec<Step>),
    Callback {
        stream: Name,
        steps: Vec<Step>,
    },
    Defer(Create, Vec<Step>),
    Background(Create, Vec<Step>),
}

/// A list of steps, which the loader reads by itself to keep their places in the file.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Inner(#[schemars(with = "super::schema::Steps")] IgnoredAny);

/// The steps that hold others. Read as an [`Action`] is.
#[derive(Deserialize, JsonSchema)]
#[serde(tag = "verb", rename_all = "kebab-case", deny_unknown_fields)]
#[allow(dead_code, reason = "serde only checks the lists")]
pub(super) enum Block {
    /// What its steps create dies at its end.
    Scope { it: Inner },
    /// Runs on a new thread, which is then joined.
    Thread { it: Inner },
    /// An error skips the rest of the list that it is in, and goes no further.
    Try { it: Inner, finally: Option<Inner> },
    /// Runs in a fresh process.
    Isolate { it: Inner },
    /// Runs in a forked child, which is waited for.
    Fork { it: Inner },
    /// Queues the steps as a host callback.
    Callback { it: Inner, stream: Name },
    /// An object whose destructor runs the steps.
    Defer { it: Inner },
    /// A thread that repeats the steps. Its destructor stops and joins it.
    Background { it: Inner },
}

impl Block {
    pub const VERBS: [&str; 8] =
        ["scope", "thread", "try", "isolate", "fork", "callback", "defer", "background"];
    /// These take the keys of `create` too.
    pub const OWNED: [&str; 2] = ["defer", "background"];
}

impl Step {
    /// These steps and those inside them, in the order of the file.
    pub fn flatten(steps: &[Step]) -> Vec<&Step> {
        fn inside(step: &Step) -> Vec<&Step> {
            match step {
                Step::Scope(steps)
                | Step::Thread(steps)
                | Step::Isolate(_, steps)
                | Step::Fork(steps)
                | Step::Callback { steps, .. }
                | Step::Defer(_, steps)
                | Step::Background(_, steps) => Step::flatten(steps),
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
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct Create {
    pub name: Name,
    /// Whose death releases it: "scope", "thread-local", "static", "leak", or an object's name.
    #[serde(default)]
    pub owner: Owner,
    #[serde(default)]
    pub on_error: OnError,
    /// Errors that the release takes for success.
    #[serde(default)]
    pub ignore: Vec<u32>,
    pub only_if: Option<Guard>,
    /// Make the context that it was created in current around the release.
    #[serde(default)]
    pub bind: bool,
}

/// What the release checks first. It is skipped otherwise.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Guard {
    /// An exit handler, registered when the object was created, has not run.
    NotExiting,
    /// The driver says that device 0's primary context is active.
    ContextActive,
    /// The context's id is the one that it had when the object was created.
    SameContext,
    SameProcess,
    /// Selecting device 0 works. Like `cudaSetDevice`, this starts its primary context.
    DeviceSelected,
}

impl Create {
    pub const KEYS: [&str; 6] = ["name", "owner", "on-error", "ignore", "only-if", "bind"];
}

#[derive(Clone, PartialEq, Default, Deserialize, JsonSchema)]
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
#[derive(Clone, Copy, PartialEq, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnError {
    /// Like a C++ exception: it fails the step, and aborts if it leaves a destructor.
    #[default]
    Raise,
    Abort,
    Log,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    tag = "create",
    rename_all = "kebab-case",
    rename_all_fields = "kebab-case",
    deny_unknown_fields
)]
pub enum Thing {
    Context {
        #[serde(default)]
        device: u8,
    },
    PrimaryContext {
        #[serde(default)]
        device: u8,
    },
    Stream {
        /// Whether it is ordered against the legacy default stream.
        #[serde(default)]
        blocking: bool,
    },
    Event {},
    /// Ends a stream's capture, and instantiates the graph.
    Graph {
        stream: Name,
    },
    Module {
        registry: Option<Name>,
    },
    Registry {},
    Memory {
        #[serde(default = "default_bytes")]
        bytes: u32,
        #[serde(default)]
        kind: MemoryKind,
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

#[derive(Clone, Copy, PartialEq, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MemoryKind {
    #[default]
    Device,
    Pinned,
    Managed,
    /// Allocated and freed in the order of its `stream`.
    StreamOrdered,
    /// Virtual memory, which a release unmaps.
    Mapped,
}

fn default_bytes() -> u32 {
    4096
}

impl Thing {
    pub fn noun(&self) -> &'static str {
        match self {
            Thing::Context { .. } | Thing::PrimaryContext { .. } => "context",
            Thing::Stream { .. } => "stream",
            Thing::Event {} => "event",
            Thing::Graph { .. } => "graph",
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
#[derive(Deserialize, JsonSchema)]
#[serde(tag = "verb", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Action {
    /// Releases an object before its owner would.
    Release {
        it: Name,
    },
    /// Makes a context current.
    Use {
        it: Name,
    },
    /// Runs a graph, or a module's kernel, which stores `value` in the first four bytes of `target`.
    Launch {
        it: Name,
        target: Option<Name>,
        #[serde(default)]
        value: u8,
        stream: Option<Name>,
    },
    /// Queues a fill of every byte.
    Fill {
        it: Name,
        value: u8,
        stream: Option<Name>,
    },
    /// Queues a copy.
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
    /// Waits for a stream, an event, or a whole context.
    Sync {
        it: Name,
    },
    /// Asks whether a stream or an event is done.
    Query {
        it: Name,
    },
    /// Records an event on a stream.
    Record {
        it: Name,
        stream: Option<Name>,
    },
    /// Makes a stream wait for an event.
    Wait {
        it: Name,
        stream: Option<Name>,
    },
    /// Begins a capture in global mode. Creating a graph ends it.
    Capture {
        it: Name,
    },
    /// Keeps a stream's later work from starting, as a long kernel would.
    Hold {
        it: Name,
    },
    /// Lets a held stream go on.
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
    pub const VERBS: [&str; 15] = [
        "release", "use", "launch", "fill", "copy", "verify", "sync", "query", "record", "wait",
        "capture", "hold", "resume", "probe", "require",
    ];
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Probe {
    /// Like `cudaMemGetInfo`, it starts the primary context and leaves it running.
    FreeMemory,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    NoContext,
}

#[derive(Clone, Copy, PartialEq, Default, Deserialize, JsonSchema)]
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
