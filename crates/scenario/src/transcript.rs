//! A run as a short log. It has names and no addresses, pids or times, so that one snapshot holds
//! on both backends.

use std::collections::HashMap;

use cuexit_calls::fault::Fault;
use cuexit_calls::{Code, Event, Kind, Notice, Operand, Phase};
use cuexit_check::{FinishedCall, Rule, Stacks};
use cuexit_lab::{Observer, Run};

/// Lines past this are counted, not kept.
const MAX_LINES: usize = 100_000;

#[derive(Default)]
pub struct Transcript {
    processes: Vec<Process>,
}

#[derive(Default)]
struct Process {
    lines: Vec<String>,
    left_out: u64,
    names: HashMap<(Kind, u64), String>,
    /// The name for what the current step makes.
    naming: Option<String>,
    /// A phase is shown only once something happens in it.
    unshown_phase: Option<Phase>,
}

impl Observer for Transcript {
    fn event(&mut self, process: usize, event: &Event<'_>) {
        if self.processes.len() <= process {
            self.processes.resize_with(process + 1, Process::default);
        }
        self.processes[process].event(event);
    }

    fn call(&mut self, process: usize, call: &FinishedCall, _: &Stacks) {
        self.processes[process].call(call);
    }
}

impl Process {
    fn event(&mut self, event: &Event<'_>) {
        match event {
            Event::Phase { phase, .. } => self.unshown_phase = Some(*phase),
            Event::Notice { notice: Notice::Say, text } => {
                self.naming = None;
                self.push(text.clone());
            }
            Event::Notice { notice: Notice::Name, text } => match text.split_once('@') {
                None => self.naming = Some(text.clone()),
                Some((name, address)) => {
                    if let Some(last) =
                        self.names.insert((Kind::Memory, address.parse().unwrap_or(0)), name.into())
                    {
                        self.push(format!("  it gets the bytes that {last} had"));
                    }
                }
            },
            _ => {}
        }
    }

    fn push(&mut self, line: String) {
        if self.lines.len() >= MAX_LINES {
            self.left_out += 1;
            return;
        }
        self.lines
            .extend(self.unshown_phase.take().map(|phase| format!("-- exit: {} --", phase.name())));
        self.lines.push(line);
    }

    fn call(&mut self, call: &FinishedCall) {
        // The arena's chunks start where some buffer did, but are not that buffer.
        let is_range =
            matches!(call.inputs[..], [Operand::Handle(Kind::Memory, _), Operand::Bytes(_)]);
        let (handles, bytes): (Vec<&Operand>, _) =
            call.inputs.iter().partition(|it| matches!(it, Operand::Handle(..)));
        let named =
            handles.into_iter().chain(bytes).filter(|_| !is_range).filter_map(Operand::names);
        let names: Vec<_> = named.filter_map(|named| self.names.get(&named)).cloned().collect();
        if let Some((kind, handle)) = call.new_handle().filter(|_| !call.call.row().probe) {
            let name = match kind {
                Kind::Function => names.first(),
                Kind::Context | Kind::Module | Kind::Library | Kind::Stream | Kind::GraphExec => {
                    self.naming.as_ref()
                }
                // The runtime makes events of its own, in steps that create something else.
                Kind::Event => self
                    .naming
                    .as_ref()
                    .filter(|_| self.lines.last().is_some_and(|it| it.starts_with("create event"))),
                _ if kind.is_memory() && kind != Kind::MappedMemory => self.naming.as_ref(),
                _ => None,
            };
            match name {
                Some(name) => self.names.insert((kind.namespace(), handle), name.clone()),
                None if kind == Kind::Context => None,
                None => self.names.remove(&(kind.namespace(), handle)),
            };
        }
        let result = match call.code {
            None => "never returned".into(),
            // Whether work has finished yet is a matter of time.
            Some(Code::SUCCESS | Code::NOT_READY) if call.call.row().plumbing => return,
            Some(Code::SUCCESS | Code::NOT_READY) => Code::SUCCESS.to_string(),
            Some(_) => call.call.api().describe(call.status),
        };
        self.push(format!("  {}({}) -> {result}", call.name(), names.join(", ")));
    }

    fn finish(mut self) -> Vec<String> {
        self.lines
            .extend((self.left_out > 0).then(|| format!("... and {} more lines", self.left_out)));
        self.lines
    }
}

impl Transcript {
    /// A program tells its story in its output, where steps tell theirs in the log.
    pub fn finish(self, run: &Run, faults: &[Fault], with_output: bool) -> String {
        let mut lines: Vec<_> = faults.iter().map(|fault| format!("-- with {fault} --")).collect();
        for (index, process) in self.processes.into_iter().enumerate() {
            lines.extend((index > 0).then(|| format!("-- process {} --", index + 1)));
            lines.extend(process.finish());
        }
        lines.extend(
            run.output
                .lines()
                .filter(|_| with_output)
                .map(|line| format!("| {line}").trim_end().to_owned()),
        );
        lines.push(format!("=> {}", run.outcome));
        lines.extend(
            run.findings().map(|it| format!("{}[{}]: {}", it.severity, it.rule, it.message)),
        );
        let mut log = lines.join("\n");
        if run.findings().any(|it| it.rule == Rule::UseAfterContext) {
            for code in Code::STALE_HANDLE {
                log = log.replace(&code.to_string(), "a stale-handle error");
            }
        }
        log
    }
}
