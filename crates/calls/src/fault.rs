//! Faults, in the one syntax that `--inject`, scenario files and replay lines share:
//! `EFFECT@CALL[:N][,thread=T][,phase=P][,process=N]`. `docs/faults.md` is the reference.

use std::fmt;
use std::str::FromStr;

use crate::{Action, Call, Code, Phase};

/// The most that one run takes.
pub const MAX_FAULTS: usize = 64;

const SIGNALS: [(&str, i32); 8] = [
    ("SIGHUP", 1),
    ("SIGINT", 2),
    ("SIGQUIT", 3),
    ("SIGTRAP", 5),
    ("SIGKILL", 9),
    ("SIGUSR1", 10),
    ("SIGUSR2", 12),
    ("SIGTERM", 15),
];
const PHASES: [(&str, When); 7] = [
    ("running", When::In(Phase::Running)),
    ("exit", When::Exiting),
    ("python", When::In(Phase::Interpreter)),
    ("thread-locals", When::In(Phase::ThreadLocals)),
    ("handlers", When::In(Phase::Handlers)),
    ("driver-shutdown", When::In(Phase::DriverShutdown)),
    ("driver-gone", When::In(Phase::DriverGone)),
];
const PAUSE_UNTIL: [(&str, Phase); 3] = [
    ("exit", Phase::ThreadLocals),
    ("handlers", Phase::Handlers),
    ("driver-gone", Phase::DriverGone),
];
const CLASSES: [(&str, Target); 3] =
    [("any", Target::Any), ("release", Target::Release), ("alloc", Target::Allocation)];
const EFFECTS: [&str; 10] = [
    "error",
    "poison",
    "shutdown",
    "context-loss",
    "oom",
    "crash",
    "delay",
    "pause",
    "signal",
    "kernel-fault",
];

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Fault {
    pub effect: Effect,
    pub target: Target,
    /// Which of the calls that match, from 1.
    pub occurrence: u64,
    /// Whether it also strikes every later one.
    pub repeats: bool,
    pub thread: Option<Thread>,
    pub phase: Option<When>,
    /// Processes are numbered from 1, in the order of their first CUDA calls.
    pub process: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Effect {
    Error(Code),
    Poison(Code),
    Shutdown,
    ContextLoss,
    OutOfMemory,
    Crash,
    Delay {
        millis: u32,
    },
    PauseUntilPhase(Phase),
    /// Until another thread has finished such a call.
    PauseUntilCall(Target),
    Signal(i32),
    /// A real one, on the device.
    KernelFault,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Target {
    Any,
    Release,
    Allocation,
    /// A call's name, or one exported form of it.
    Named(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Thread {
    /// The main thread is 0. The others count from 1, in the order of their first CUDA calls.
    Number(u32),
    NotMain,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum When {
    In(Phase),
    Exiting,
}

impl Target {
    /// A class takes only the program's own calls, and not those that cudart makes for it.
    pub fn matches(self, call: Call, by_cudart: bool) -> bool {
        match self {
            Target::Named(name) => name == call.name() || name == call.symbol(),
            _ if by_cudart => false,
            Target::Any => true,
            Target::Release => call.action().is_release(),
            Target::Allocation => call.row().allocates.is_some(),
        }
    }
}

impl Fault {
    /// At the first call that matches, in any thread, phase or process.
    pub fn new(effect: Effect, target: Target) -> Fault {
        Fault {
            effect,
            target,
            occurrence: 1,
            repeats: false,
            thread: None,
            phase: None,
            process: None,
        }
    }

    pub fn applies_in(&self, thread: u32, phase: Phase) -> bool {
        let in_thread =
            |wanted| wanted == Thread::Number(thread) || wanted == Thread::NotMain && thread != 0;
        let in_phase = |wanted| {
            wanted == When::In(phase) || wanted == When::Exiting && phase != Phase::Running
        };
        self.thread.is_none_or(in_thread) && self.phase.is_none_or(in_phase)
    }
}

/// Worded as serde words it, so that the same code can add a "did you mean".
fn unknown<'a>(what: &str, given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    format!("unknown {what} `{given}`, expected one of `{}`", Vec::from_iter(known).join("`, `"))
}

fn look_up<T: Copy>(what: &str, table: &[(&str, T)], given: &str) -> Result<T, String> {
    let found = table.iter().find(|(name, _)| *name == given);
    found.map(|(_, value)| *value).ok_or_else(|| unknown(what, given, table.iter().map(|it| it.0)))
}

fn name_of<T: PartialEq>(table: &[(&'static str, T)], value: T) -> &'static str {
    table.iter().find(|(_, known)| *known == value).map_or("?", |(name, _)| name)
}

fn positive<T: FromStr + PartialOrd + Default>(text: &str, what: &str) -> Result<T, String> {
    let number = text.parse().ok().filter(|number| *number > T::default());
    number.ok_or_else(|| format!("`{text}` cannot be {what}: give a whole number from 1"))
}

/// Only codes that the driver has, since clients read them into closed enums.
fn code(text: &str) -> Result<Code, String> {
    let name = text.trim_start_matches("CUDA_ERROR_");
    let mut known = (1..1000).map(Code).filter(|code| code.name().is_some());
    let found = known.find(|code| text.parse() == Ok(code.0) || code.name() == Some(name));
    found.ok_or_else(|| {
        format!("`{text}` is not one of the driver's errors, such as 700 or ILLEGAL_ADDRESS")
    })
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Target, String> {
        let calls = || Call::ALL.iter().filter(|call| call.action() != Action::Lookup);
        let named =
            calls().flat_map(|call| [call.name(), call.symbol()]).find(|name| *name == text);
        let names = || CLASSES.iter().map(|it| it.0).chain(calls().map(|call| call.name()));
        named
            .map(Target::Named)
            .or(look_up("", &CLASSES, text).ok())
            .ok_or_else(|| unknown("call", text, names()))
    }
}

impl FromStr for Effect {
    type Err = String;

    fn from_str(text: &str) -> Result<Effect, String> {
        let (name, value) =
            text.split_once('=').map_or((text, None), |(name, it)| (name, Some(it)));
        Ok(match (name, value) {
            ("error", value) => Effect::Error(value.map_or(Ok(Code::UNKNOWN), code)?),
            ("poison", value) => match value.map_or(Ok(Code::ILLEGAL_ADDRESS), code)? {
                code if code.is_sticky() => Effect::Poison(code),
                code => return Err(format!("{code} does not poison a context, as 700 and 719 do")),
            },
            ("shutdown", None) => Effect::Shutdown,
            ("context-loss", None) => Effect::ContextLoss,
            ("oom", None) => Effect::OutOfMemory,
            ("crash", None) => Effect::Crash,
            ("kernel-fault", None) => Effect::KernelFault,
            ("delay", Some(time)) => {
                Effect::Delay { millis: positive(time.trim_end_matches("ms"), "milliseconds")? }
            }
            ("pause", Some(until))
                if until.starts_with("cu") || until.parse::<Target>().is_ok() =>
            {
                Effect::PauseUntilCall(until.parse()?)
            }
            ("pause", Some(until)) => {
                Effect::PauseUntilPhase(look_up("phase", &PAUSE_UNTIL, until)?)
            }
            ("signal", Some(signal)) => Effect::Signal(look_up("signal", &SIGNALS, signal)?),
            ("delay" | "pause" | "signal", None) => {
                return Err(format!(
                    "`{name}` needs a value, as in delay=50ms, pause=exit or signal=SIGINT"
                ));
            }
            _ if EFFECTS.contains(&name) => return Err(format!("`{name}` takes no value")),
            _ => return Err(unknown("effect", name, EFFECTS)),
        })
    }
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Fault, String> {
        let mut parts = text.split(',').map(str::trim);
        let (effect, place) = parts
            .next()
            .and_then(|it| it.split_once('@'))
            .ok_or("a fault is written EFFECT@CALL, such as poison@cuModuleUnload")?;
        let (target, occurrence) = place.split_once(':').unwrap_or((place, "1"));
        let mut fault = Fault::new(effect.parse()?, target.parse()?);
        fault.repeats = occurrence.ends_with('+');
        fault.occurrence = positive(occurrence.trim_end_matches('+'), "an occurrence")?;
        for part in parts {
            match part.split_once('=').unwrap_or((part, "")) {
                ("thread", "main") => fault.thread = Some(Thread::Number(0)),
                ("thread", "other") => fault.thread = Some(Thread::NotMain),
                ("thread", it) => {
                    fault.thread =
                        Some(Thread::Number(positive(it, "a thread other than main or other")?))
                }
                ("phase", it) => fault.phase = Some(look_up("phase", &PHASES, it)?),
                ("process", it) => fault.process = Some(positive(it, "a process")?),
                (key, _) => return Err(unknown("filter", key, ["thread", "phase", "process"])),
            }
        }
        Ok(fault)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Target::Named(name) = self { name } else { name_of(&CLASSES, *self) })
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Effect::Error(Code::UNKNOWN) => f.write_str("error"),
            Effect::Error(code) => write!(f, "error={}", code.0),
            Effect::Poison(Code::ILLEGAL_ADDRESS) => f.write_str("poison"),
            Effect::Poison(code) => write!(f, "poison={}", code.0),
            Effect::Shutdown => f.write_str("shutdown"),
            Effect::ContextLoss => f.write_str("context-loss"),
            Effect::OutOfMemory => f.write_str("oom"),
            Effect::Crash => f.write_str("crash"),
            Effect::Delay { millis } => write!(f, "delay={millis}ms"),
            Effect::PauseUntilPhase(phase) => write!(f, "pause={}", name_of(&PAUSE_UNTIL, phase)),
            Effect::PauseUntilCall(target) => write!(f, "pause={target}"),
            Effect::Signal(number) => write!(f, "signal={}", name_of(&SIGNALS, number)),
            Effect::KernelFault => f.write_str("kernel-fault"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.effect, self.target)?;
        if self.occurrence != 1 || self.repeats {
            write!(f, ":{}{}", self.occurrence, if self.repeats { "+" } else { "" })?;
        }
        match self.thread {
            Some(Thread::Number(0)) => f.write_str(",thread=main")?,
            Some(Thread::Number(number)) => write!(f, ",thread={number}")?,
            Some(Thread::NotMain) => f.write_str(",thread=other")?,
            None => {}
        }
        self.phase.map_or(Ok(()), |phase| write!(f, ",phase={}", name_of(&PHASES, phase)))?;
        self.process.map_or(Ok(()), |process| write!(f, ",process={process}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_prints_as_it_was_written() {
        for text in [
            "poison@cuModuleUnload",
            "poison=719@release:3+,thread=main,phase=exit,process=2",
            "error=400@cuMemFree_v2:2,thread=4",
            "error@any,phase=driver-gone",
            "shutdown@cudaFree,thread=other",
            "context-loss@any",
            "oom@alloc",
            "crash@cuInit",
            "kernel-fault@release",
            "delay=5ms@any",
            "pause=driver-gone@cuEventQuery",
            "pause=cuStreamBeginCapture@cuMemFree",
            "signal=SIGINT@any",
        ] {
            assert_eq!(text.parse::<Fault>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, why) in [
            ("poison", "EFFECT@CALL"),
            ("poisn@any", "unknown effect `poisn`"),
            ("oom@cuMemAloc", "unknown call"),
            ("error=12345@any", "not one of the driver's errors"),
            ("error=0@any", "not one of"),
            ("poison=1@any", "does not poison"),
            ("oom@any:0", "from 1"),
            ("oom@any,phase=late", "unknown phase"),
            ("delay@any", "needs a value"),
        ] {
            assert!(text.parse::<Fault>().unwrap_err().contains(why), "{text}");
        }
    }
}
