//! Feeds one process's events to its world and to the rules.

use cuexit_calls::{Action, Event, MAX_INPUTS, Notice, Phase, ThreadId};

use crate::finding::Findings;
use crate::rules::cleanup::Cleanup;
use crate::world::{FinishedCall, World};
use crate::{Ending, Finding, Options, Place, Stacks, Trace, rules};

/// After this many failed calls in a row, a process that reaches its deadline has hung.
const ENDLESS_RETRIES: u64 = 100;

#[derive(Default, Debug)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    pub calls: u64,
    pub cannot_judge: Option<String>,
    /// Objects whose cudart was not watched, each with the reason.
    pub blind_spots: Vec<(String, String)>,
    pub kernels_skipped: bool,
    /// Where each fault first struck, by its index.
    pub injections: Vec<(usize, Place)>,
    pub trace: Trace,
}

/// How near to its end a process is.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Running,
    /// A call has failed, which may have been clean-up.
    AfterFailure,
    /// Python's script has ended, but its other threads may have work to do.
    PythonJoins,
    Exiting,
}

/// Where to look for a stall.
pub struct Suspects {
    /// The thread that is exiting, or whose call failed. None stands for the main one.
    pub thread: Option<ThreadId>,
    pub stage: Stage,
    /// A call or a callback is outstanding, so the process may be waiting for the GPU.
    pub awaits_gpu: bool,
    /// It handles SIGINT only because Python does.
    pub has_plain_interrupt: bool,
    /// The call that it keeps making, and that keeps failing.
    pub retrying: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Process {
    pub world: World,
    findings: Findings,
    judgement: Judgement,
    has_plain_interrupt: bool,
}

impl Process {
    /// Returns the call that the event ended. It has been judged, and has yet to change the world.
    #[inline]
    pub fn feed(
        &mut self,
        event: &Event<'_>,
        parent: Option<&Process>,
    ) -> Option<Box<FinishedCall>> {
        match event {
            Event::Enter(enter) => {
                self.judgement.calls += 1;
                self.world.enter(enter);
            }
            Event::Leave(leave) => {
                let call = self.world.leave(leave)?;
                // A driver that does not start is the machine's fault, and hides the program's.
                if call.action == Action::Init && !call.succeeded() && self.world.is_first_init() {
                    self.give_up(&format!(
                        "the driver did not start: {} {}",
                        call.name(),
                        call.result()
                    ));
                }
                if call.inputs.len() >= MAX_INPUTS && call.succeeded() {
                    self.findings
                        .gap("a call had millions of operands, and the rest were not read");
                }
                self.judge(&call, parent);
                return Some(call);
            }
            Event::Notice { notice, text } => self.take_notice(*notice, text),
            other => self.world.observe(other),
        }
        None
    }

    fn take_notice(&mut self, notice: Notice, text: &str) {
        match notice {
            Notice::CannotJudge => self.give_up(text),
            Notice::BlindSpot => {
                let (object, why) = text.split_once('\0').unwrap_or((text, ""));
                self.judgement.blind_spots.push((object.into(), why.into()));
            }
            Notice::KernelSkipped => self.judgement.kernels_skipped = true,
            Notice::Say => self.judgement.trace.say(text, self.world.phase),
            Notice::Name => self.judgement.trace.name(text),
            Notice::Gap => self.findings.gap(text),
            Notice::PythonJoins => self.world.python_joins = true,
            Notice::PlainInterrupt => self.has_plain_interrupt = true,
            Notice::Catches => {}
        }
    }

    #[inline]
    fn judge(&mut self, call: &FinishedCall, parent: Option<&Process>) {
        // What follows a gap in the simulator is not the program's doing.
        if self.judgement.cannot_judge.is_none() {
            rules::on_call(
                &self.world,
                parent.map(|parent| &parent.world),
                call,
                &mut self.findings,
            );
        }
        let of_device = matches!(call.action, Action::ReleasePrimary | Action::ResetPrimary);
        let primary =
            of_device.then(|| self.world.resources.primaries.get(&call.number()?)).flatten();
        self.judgement.trace.add(call, primary.map(|context| context.value), self.world.phase);
    }

    pub fn give_up(&mut self, why: &str) {
        self.judgement.cannot_judge.get_or_insert_with(|| why.into());
    }

    pub fn suspects(&self) -> Suspects {
        let world = &self.world;
        let (stage, thread) = match world.failed_release.or(world.last_failure) {
            _ if world.phase > Phase::Running => (Stage::Exiting, Some(world.exiting_thread)),
            _ if world.python_joins => (Stage::PythonJoins, None),
            Some(failure) => (Stage::AfterFailure, Some(failure.site.thread)),
            None => (Stage::Running, None),
        };
        let endless = world.last_failure.filter(|_| world.failures_in_a_row >= ENDLESS_RETRIES);
        Suspects {
            thread,
            stage,
            has_plain_interrupt: self.has_plain_interrupt,
            retrying: endless.map(|failure| failure.site.name()),
            awaits_gpu: world.has_open_call() || world.order.may_call_back(),
        }
    }

    pub fn is_in_teardown(&self, options: Options) -> bool {
        let world = &self.world;
        world.phase > Phase::Running
            || world.python_joins
            || Cleanup { world, options }.last_failure().is_some()
    }

    pub fn finish(
        mut self,
        ending: &Ending,
        options: Options,
        parent: Option<&Process>,
        mut observe: impl FnMut(&FinishedCall, &Stacks),
    ) -> Judgement {
        // For a crash that came before the driver's shutdown.
        if self.world.phase >= Phase::ThreadLocals {
            self.world.note_late_calls();
        }
        let open = self.world.take_open_calls();
        for call in &open {
            self.judge(call, parent);
            observe(call, &self.world.stacks);
        }
        if self.judgement.cannot_judge.is_none() {
            rules::on_end(&self.world, &open, ending, options, &mut self.findings);
        }
        let place = |&(index, site)| {
            (usize::from(index), self.world.place("the fault was injected here", site))
        };
        let injections = self.world.injections.sites.iter().map(place).collect();
        let cannot_judge = self.judgement.cannot_judge.take().or(self.findings.gap);
        Judgement { findings: self.findings.list, injections, cannot_judge, ..self.judgement }
    }
}
