//! The last calls of a process, for drawing its end.

use std::collections::VecDeque;

use cuexit_calls::{Action, Call, Code, Kind, Phase, ThreadId};

use crate::world::FinishedCall;

const KEPT: usize = 300;

/// A call, or a line of a scenario's story.
#[derive(Clone, Default, Debug)]
pub struct Moment {
    pub call: Option<Call>,
    pub thread: ThreadId,
    pub phase: Phase,
    /// Which call of its kind it was in that phase.
    pub nth: u64,
    /// Later than `phase`, if exit overtook the call.
    pub ended_in: Phase,
    /// None if it never returned.
    pub code: Option<Code>,
    pub context: u64,
    pub stream: Option<u64>,
    /// What it made, or else the first thing that it named.
    pub subject: Option<(Kind, u64)>,
    pub begins_life: bool,
    pub ends_life: bool,
    /// The story's line, or its name for what was made.
    pub text: Option<Box<str>>,
}

#[derive(Default, Debug)]
pub struct Trace {
    pub moments: VecDeque<Moment>,
    /// How many came before these.
    pub dropped: u64,
    naming: Option<Box<str>>,
}

impl Trace {
    fn push(&mut self, moment: Moment) {
        if self.moments.len() == KEPT {
            self.moments.pop_front();
            self.dropped += 1;
        }
        self.moments.push_back(moment);
    }

    pub(crate) fn say(&mut self, line: &str, phase: Phase) {
        self.naming = None;
        self.push(Moment { phase, ended_in: phase, text: Some(line.into()), ..Moment::default() });
    }

    pub(crate) fn name(&mut self, name: &str) {
        self.naming = (!name.contains('@')).then(|| name.into());
    }

    #[inline]
    pub(crate) fn add(&mut self, call: &FinishedCall, primary: Option<u64>, ended_in: Phase) {
        use Action::*;
        let action = call.action;
        if call.succeeded() && matches!(action, Query | Other | Init | Find | AddNode) {
            return;
        }
        let new_handle = call.new_handle();
        let begins_life =
            new_handle.is_some() && (action != RetainPrimary || call.effects.context_born);
        let named = || {
            let named = call.uses.iter().map(|used| (used.resource.kind, used.resource.value));
            named.min_by_key(|(kind, _)| *kind == Kind::Stream)
        };
        self.push(Moment {
            call: Some(call.call),
            thread: call.site.thread,
            phase: call.site.phase,
            nth: call.site.nth,
            ended_in,
            code: call.code,
            context: call.context.as_ref().map_or(0, |context| context.value),
            stream: call.stream,
            subject: new_handle.or(primary.map(|context| (Kind::Context, context))).or_else(named),
            begins_life,
            ends_life: call.succeeded() && action == Release || call.effects.context_died,
            text: self.naming.as_ref().filter(|_| begins_life).cloned(),
        });
    }
}
