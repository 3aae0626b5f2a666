//! Feeds one process's events to the world and the rules.

use cuexit_calls::{Event, Notice, Phase, Role, ThreadId};

use crate::finding::Findings;
use crate::world::{Made, World};
use crate::{Finding, Place, Trace, rules};

/// After this many failed calls in a row, a process that reaches its deadline has hung.
const ENDLESS_RETRIES: u64 = 100;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub leaks: bool,
}

/// How a process ended, as far as its supervisor knows.
#[derive(Clone, PartialEq, Debug)]
pub enum Ending {
    Exited(u8),
    Signalled(i32),
    Stalled {
        thread: ThreadId,
        blocked_on: String,
    },
    /// It was not the supervisor's child, or it called `exec`, or the supervisor killed it.
    Unknown,
}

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

/// Where to look for a stall.
pub struct Suspects {
    /// The thread that is exiting, or whose release failed.
    pub thread: ThreadId,
    pub exiting: bool,
    /// A call or a callback is outstanding, so the process may be waiting for the GPU.
    pub awaits_gpu: bool,
    /// The call that it keeps making, and that keeps failing.
    pub retrying: Option<&'static str>,
}

#[derive(Default)]
pub struct Checker {
    options: Options,
    world: World,
    findings: Findings,
    judgement: Judgement,
}

impl Checker {
    pub fn new(options: Options) -> Checker {
        Checker { options, ..Checker::default() }
    }

    /// The process whose CUDA state this one inherited. [`Checker::feed`] wants its checker.
    pub fn cuda_parent(&self) -> Option<u32> {
        self.world.cuda_parent
    }

    pub fn feed(&mut self, event: &Event<'_>, parent: Option<&Checker>) {
        // What follows a gap in the simulator is not the program's doing.
        let judging = self.judgement.cannot_judge.is_none();
        match event {
            Event::Enter(enter) => {
                self.judgement.calls += 1;
                self.world.enter(enter);
            }
            Event::Leave(leave) => {
                if let Some(call) = self.world.take_call(leave) {
                    // A driver that does not start is the machine's fault, and hides the program's.
                    if call.role() == Role::Init && !call.succeeded() && self.world.is_first_init()
                    {
                        self.give_up(&format!(
                            "the driver did not start: cuInit {}",
                            call.result()
                        ));
                    } else if judging {
                        rules::on_call(
                            &self.world,
                            parent.map(|it| &it.world),
                            &call,
                            &mut self.findings,
                        );
                    }
                    self.trace(&call);
                    self.world.apply(call);
                }
            }
            Event::Notice { notice: Notice::CannotJudge, text } => self.give_up(text),
            Event::Notice { notice: Notice::BlindSpot, text } => {
                let (object, why) = text.split_once('\0').unwrap_or((text, ""));
                self.judgement.blind_spots.push((object.into(), why.into()));
            }
            Event::Notice { notice: Notice::KernelSkipped, .. } => {
                self.judgement.kernels_skipped = true
            }
            Event::Notice { notice: Notice::Say, text } => {
                self.judgement.trace.say(text, self.world.phase)
            }
            Event::Notice { notice: Notice::Name, text } => self.judgement.trace.name(text),
            other => self.world.observe(other),
        }
    }

    fn trace(&mut self, made: &Made) {
        let of_device = matches!(made.role(), Role::ReleasePrimary | Role::ResetPrimary);
        let primary =
            of_device.then(|| self.world.resources.primaries.get(&made.number()?)).flatten();
        self.judgement.trace.add(made, primary.map(|context| context.value), self.world.phase);
    }

    /// For when events were lost. What was found so far stands.
    pub fn give_up(&mut self, why: &str) {
        self.judgement.cannot_judge.get_or_insert_with(|| why.into());
    }

    /// None unless the process is in teardown.
    pub fn suspects(&self) -> Option<Suspects> {
        let world = &self.world;
        let exiting = (world.phase > Phase::Running).then_some(world.exiting_thread);
        let thread = exiting.or(world.failed_release.map(|failure| failure.site.thread))?;
        Some(Suspects {
            thread,
            exiting: exiting.is_some(),
            retrying: world
                .last_failure
                .filter(|_| world.failures_in_a_row >= ENDLESS_RETRIES)
                .map(|it| it.site.name()),
            awaits_gpu: world.has_open_call() || world.order.has_queued_callback(),
        })
    }

    pub fn finish(mut self, ending: &Ending, parent: Option<&Checker>) -> Judgement {
        if self.judgement.cannot_judge.is_none() {
            let open = self.world.take_open_calls();
            for call in &open {
                self.trace(call);
                rules::on_call(&self.world, parent.map(|it| &it.world), call, &mut self.findings);
            }
            rules::on_end(&self.world, &open, ending, self.options, &mut self.findings);
        }
        let place = |&(index, site)| {
            (usize::from(index), self.world.place("the fault was injected here", site))
        };
        let injections = self.world.injections.iter().map(place).collect();
        Judgement { findings: self.findings.list, injections, ..self.judgement }
    }
}
