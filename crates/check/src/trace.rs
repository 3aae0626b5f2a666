//! The last calls of a process, for drawing its end.

use std::collections::VecDeque;

use cuexit_calls::{Call, Code, Kind, Phase, Role, ThreadId};

use crate::world::Made;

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
        self.naming = Some(name.into()).filter(|_| !name.contains('@'));
    }

    pub(crate) fn add(&mut self, made: &Made, primary: Option<u64>, ended_in: Phase) {
        let role = made.role();
        if made.succeeded() && matches!(role, Role::Query | Role::Other | Role::Init | Role::Derive)
        {
            return;
        }
        let begins_life =
            made.handle != 0 && (role != Role::RetainPrimary || made.effects.context_born);
        let named = || {
            made.uses
                .iter()
                .map(|it| (it.resource.kind, it.resource.value))
                .min_by_key(|it| it.0 == Kind::Stream)
        };
        let subject = if made.handle != 0 {
            made.call.makes().zip(Some(made.handle))
        } else {
            primary.map(|it| (Kind::Context, it)).or_else(named)
        };
        self.push(Moment {
            call: Some(made.call),
            thread: made.site.thread,
            phase: made.site.phase,
            nth: made.site.nth,
            ended_in,
            code: made.code,
            context: made.context.as_ref().map_or(0, |context| context.value),
            stream: made.handle_of(Kind::Stream),
            subject,
            begins_life,
            ends_life: made.succeeded() && role == Role::Release || made.effects.context_died,
            text: self.naming.clone().filter(|_| begins_life),
        });
    }
}
