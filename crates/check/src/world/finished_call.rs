//! One call, from its start to its end, with the resources that it named as they were when it
//! began. Another thread may free and reuse a value before the call's result is logged.

use std::rc::Rc;

use cuexit_calls::{
    Action, Call, Code, Effects, Kind, LEGACY_STREAM, Operand, Origin, PER_THREAD_STREAM, Reuse,
    Waits,
};

use super::Site;
use super::resources::{Death, Resource};

/// A call that returned, or whose process ended first.
pub struct FinishedCall {
    pub call: Call,
    pub site: Site,
    /// As faults number threads.
    pub thread_number: u32,
    pub origin: Origin,
    /// Made by a library on behalf of a call that is itself in the log.
    pub nested: bool,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    /// What its result means, as the driver would say it. None if it never returned.
    pub code: Option<Code>,
    /// The result as its own API numbers it.
    pub status: Code,
    pub effects: Effects,
    pub action: Action,
    pub(crate) stream: Option<u64>,
    /// None if no context was current.
    pub(crate) context: Option<Rc<Resource>>,
    pub(crate) uses: Vec<Use>,
}

/// An input that names a resource which the checker knows.
pub struct Use {
    pub operand: Operand,
    pub resource: Rc<Resource>,
    pub death: Option<Death>,
}

impl FinishedCall {
    pub fn name(&self) -> &'static str {
        self.call.name()
    }

    #[inline]
    pub fn succeeded(&self) -> bool {
        self.code == Some(Code::SUCCESS)
    }

    /// "returned 4 DEINITIALIZED", to follow the call's name.
    pub fn result(&self) -> String {
        match self.code {
            None => "never returned".into(),
            Some(Code::SUCCESS) => "succeeded".into(),
            Some(_) => format!("returned {}", self.call.api().describe(self.status)),
        }
    }

    /// The handle that it gave the program, owned or lent.
    #[inline]
    pub fn new_handle(&self) -> Option<(Kind, u64)> {
        self.outputs.first()?.hands_out().filter(|(_, value)| *value != 0)
    }

    #[inline]
    pub(crate) fn handle_of(&self, wanted: Kind) -> Option<u64> {
        self.inputs.iter().find_map(|operand| match operand {
            Operand::Handle(kind, value) if *kind == wanted => Some(*value),
            _ => None,
        })
    }

    #[inline]
    pub(crate) fn resource_of(&self, wanted: Kind) -> Option<&Rc<Resource>> {
        let is_named =
            |used: &&Use| matches!(used.operand, Operand::Handle(kind, _) if kind == wanted);
        self.uses.iter().find(is_named).map(|used| &used.resource)
    }

    pub(crate) fn live_uses(&self) -> impl Iterator<Item = &Use> {
        self.uses.iter().filter(|used| used.death.is_none())
    }

    /// The length of what it handed out, or 0.
    pub(crate) fn bytes(&self) -> u64 {
        self.outputs.iter().chain(&self.inputs).find_map(Operand::bytes).unwrap_or(0)
    }

    /// The token of the host callback that it queues.
    #[inline]
    pub(crate) fn callback(&self) -> Option<u64> {
        if let Some(Operand::Callback(token)) = self.inputs.last() { Some(*token) } else { None }
    }

    /// The context that it ran in. A green context counts as its primary one.
    pub(crate) fn whole_context(&self) -> Option<&Rc<Resource>> {
        self.context.as_ref().map(|current| current.context().unwrap_or(current))
    }

    pub(crate) fn number(&self) -> Option<u32> {
        self.inputs.iter().find_map(|operand| match operand {
            Operand::Number(number) => Some(*number),
            _ => None,
        })
    }

    #[inline]
    pub(crate) fn exported_as(&self) -> Option<u64> {
        if let [Operand::SharedAs(name)] = self.outputs[..] { Some(name) } else { None }
    }

    /// Whether it may only be asking if CUDA or a context is there.
    pub(crate) fn is_probe(&self) -> bool {
        let on_default_stream = self.stream.is_some_and(|stream| stream <= PER_THREAD_STREAM);
        self.call.row().probe || self.action == Action::Poll && on_default_stream
    }

    /// Whether its success could put other work in order.
    pub(crate) fn would_order(&self) -> bool {
        let row = self.call.row();
        let links = |it: &Operand| {
            matches!(it, Operand::Records(_) | Operand::RecordsAtStart(_) | Operand::Awaits(_))
        };
        row.waits != Waits::Never
            || row.hides_order
            || self.stream == Some(LEGACY_STREAM)
            || match self.action {
                Action::Queue => {
                    self.callback().is_some()
                        || self.handle_of(Kind::GraphExec).is_some()
                        || self.inputs.iter().any(links)
                }
                Action::Wait | Action::Poll | Action::RecordEvent | Action::WaitEvent => true,
                // Work is then run that was meant to be captured.
                Action::BeginCapture => true,
                _ => false,
            }
    }

    pub fn is_cudart_housekeeping(&self) -> bool {
        self.origin.is_housekeeping(self.call)
    }

    /// Whether it releases its input of this kind. A stream that comes after another input only says
    /// when the release happens.
    #[inline]
    pub(crate) fn releases(&self, kind: Kind) -> bool {
        self.action.is_release()
            && self.speaks_for(kind)
            && (kind != Kind::Stream || self.inputs.len() == 1)
    }

    /// What a library's call does to the driver's resources shows in its own driver calls.
    #[inline]
    pub(crate) fn speaks_for(&self, kind: Kind) -> bool {
        self.call.belongs_to(kind.api())
    }
}

impl Use {
    #[inline]
    pub fn new(operand: Operand, resource: &Rc<Resource>) -> Use {
        Use { operand, resource: resource.clone(), death: resource.death() }
    }

    /// Whether the call's success shows that this dead value has come to mean something else.
    pub fn driver_accepted_as_new_handle(&self, call: &FinishedCall) -> bool {
        let resource = &self.resource;
        let is_checked = match resource.kind.reuse_shown_by() {
            // A context that the program did not create can come back under its old handle.
            _ if resource.kind == Kind::Context => !resource.is_owned,
            // A graph's kernels were checked when they were added to it.
            _ if resource.kind == Kind::Function => call.handle_of(Kind::GraphExec).is_none(),
            // A green context leaves its streams for the program to destroy.
            Reuse::Never => {
                call.action == Action::Release
                    && self.death.is_some_and(|death| death.of == Kind::GreenContext)
            }
            Reuse::AnyCall => true,
            Reuse::AnyButKernel => !matches!(self.operand, Operand::Pointer(..)),
            Reuse::Release => call.action.is_release(),
        };
        is_checked && call.succeeded() && !resource.set_aside.get()
    }
}
