//! The one checker of a run: its processes, how they are related, and what they share.

use cuexit_calls::{Event, ThreadId};
use rustc_hash::FxHashMap;

use crate::process::Process;
use crate::{Ending, FinishedCall, Judgement, Options, Place, Rule, Stacks, Suspects};

/// Later exports are not remembered, which costs a finding one of its places.
const MAX_EXPORTS: usize = 1 << 16;

enum State {
    Running(Box<Process>),
    Ended(Box<Judgement>),
}

/// Processes are numbered from 0, as they are added. One that calls `exec` is added again.
#[derive(Default)]
pub struct Run {
    options: Options,
    processes: Vec<(u32, State)>,
    /// Where each shared resource was exported, by [`cuexit_calls::Operand::SharedAs`].
    exports: FxHashMap<u64, Place>,
}

/// The process with this number, if it is running, and the one whose CUDA state it inherited.
#[inline]
fn with_parent(
    processes: &mut [(u32, State)],
    number: usize,
) -> Option<(&mut Process, Option<&Process>)> {
    let (older, [(_, State::Running(process)), ..]) = processes.split_at_mut_checked(number)?
    else {
        return None;
    };
    let parent = process.world.cuda_parent.and_then(|wanted| {
        older.iter().find_map(|(pid, state)| match state {
            State::Running(parent) if *pid == wanted => Some(&**parent),
            _ => None,
        })
    });
    Some((process, parent))
}

impl Run {
    pub fn new(options: Options) -> Run {
        Run { options, ..Run::default() }
    }

    /// Returns its number.
    pub fn add_process(&mut self, pid: u32) -> usize {
        self.processes.push((pid, State::Running(Box::default())));
        self.processes.len() - 1
    }

    /// Takes a process's next event. If that ends a call, `observe` is shown the whole call.
    #[inline]
    pub fn feed(
        &mut self,
        number: usize,
        event: &Event<'_>,
        mut observe: impl FnMut(&FinishedCall, &Stacks),
    ) {
        let Some((process, parent)) = with_parent(&mut self.processes, number) else { return };
        let Some(call) = process.feed(event, parent) else { return };
        observe(&call, &process.world.stacks);
        if let Some(name) = call.exported_as().filter(|_| self.exports.len() < MAX_EXPORTS) {
            self.exports
                .insert(name, process.world.place("another process shared it here", call.site));
        }
        process.world.apply(call);
    }

    /// `observe` is shown the calls that never returned.
    pub fn end(
        &mut self,
        number: usize,
        ending: &Ending,
        observe: impl FnMut(&FinishedCall, &Stacks),
    ) {
        if let Some((process, parent)) = with_parent(&mut self.processes, number) {
            let judgement = std::mem::take(process).finish(ending, self.options, parent, observe);
            self.processes[number].1 = State::Ended(Box::new(judgement));
        }
    }

    /// For when events were lost. What was found so far stands.
    pub fn give_up(&mut self, number: usize, why: &str) {
        if let Some((process, _)) = with_parent(&mut self.processes, number) {
            process.give_up(why);
        }
    }

    fn running(&self, number: usize) -> Option<&Process> {
        if let (_, State::Running(process)) = self.processes.get(number)? {
            Some(process)
        } else {
            None
        }
    }

    pub fn suspects(&self, number: usize) -> Option<Suspects> {
        self.running(number).map(Process::suspects)
    }

    /// Whether a stall would be a hang in teardown. This may read symbols, so it is asked last.
    pub fn is_in_teardown(&self, number: usize) -> bool {
        self.running(number).is_some_and(|process| process.is_in_teardown(self.options))
    }

    /// The threads of a process that belong to the driver, and are not running the program's code.
    pub fn driver_threads(&self, number: usize) -> Vec<ThreadId> {
        let Some(Process { world, .. }) = self.running(number) else { return Vec::new() };
        world.driver_threads.iter().copied().filter(|it| !world.in_callbacks.contains(it)).collect()
    }

    /// The id and the judgement of each process, in the order of their numbers.
    pub fn into_judgements(self, program_failed: bool) -> Vec<(u32, Judgement)> {
        let judge = |(pid, state)| {
            let mut judgement = match state {
                State::Ended(judgement) => *judgement,
                State::Running(process) => {
                    process.finish(&Ending::Unknown, self.options, None, |_, _| {})
                }
            };
            judgement.findings.retain(|it| !(program_failed && it.rule == Rule::HiddenCrash));
            // Only now, since one process's log may be read before another's.
            for finding in &mut judgement.findings {
                finding
                    .places
                    .extend(finding.import.and_then(|name| self.exports.get(&name)).cloned());
            }
            (pid, judgement)
        };
        self.processes.into_iter().map(judge).collect()
    }
}
