//! A call between its two records in the log.

use cuexit_calls::log::Order;
use cuexit_calls::{
    Action, Code, Current, Effects, Enter, Event, Kind, Leave, MAX_OPERANDS, Operand, Origin,
    PER_THREAD_STREAM, Phase, Span, Waits,
};

use crate::forward::{ANY_CALL, Forward};
use crate::program::InProgram;
use crate::stack::Depth;
use crate::thread::{self, Thread};
use crate::x86_64::Frame;
use crate::{backend, callbacks, exit, guard, kernel_params};

/// A thread keeps these between its calls, so that a call allocates nothing.
#[derive(Default)]
pub struct Operands {
    pub inputs: Vec<Operand>,
    /// Empty until the call has returned.
    pub outputs: Vec<Operand>,
}

pub struct OpenCall<'a, const ID: u16 = ANY_CALL> {
    pub thread: &'static Thread,
    pub forward: &'a Forward<'a, ID>,
    pub origin: Origin,
    pub context: Current,
    pub operands: &'a mut Operands,
    returned: bool,
}

fn is_queued(action: Action) -> bool {
    matches!(action, Action::Queue | Action::RecordEvent | Action::WaitEvent)
}

impl<'a, const ID: u16> OpenCall<'a, ID> {
    /// Logs the call before it is made, so that it is there if it crashes. `frame` is that of the
    /// program's call, where there is one.
    #[inline(always)]
    pub fn enter(
        thread: &'static Thread,
        forward: &'a mut Forward<'_, ID>,
        operands: &'a mut Operands,
        frame: Option<&Frame>,
        by_cudart: bool,
    ) -> Self {
        let origin = Origin { cudart: by_cudart, callback: thread::local().in_callback.get() };
        operands.inputs.clear();
        operands.outputs.clear();
        let context = guard::catching_panics(|| {
            let (process, call, action) = (thread.process, forward.call(), forward.row().action);
            exit::notice_python_finalizing();
            let inputs = &mut operands.inputs;
            call.read_inputs(forward.words, &InProgram(thread), inputs);
            let names_stream = matches!(inputs.last(), Some(Operand::Handle(Kind::Stream, stream)) if *stream > PER_THREAD_STREAM);
            let context = match names_stream && action != Action::Query && process.faults.is_none()
            {
                true => Current::OfStream,
                false => backend::get().current_context(),
            };
            callbacks::wrap(forward, inputs);
            let is_frequent =
                is_queued(action) || matches!(action, Action::Query | Action::Poll | Action::Other);
            // A sweep looks for destructors in the stacks.
            let depth =
                if is_frequent && exit::phase() == Phase::Running && process.faults.is_none() {
                    Depth::Shallow
                } else {
                    Depth::Deep
                };
            let stack = frame.map_or(0, |frame| process.stacks.capture_call(thread, frame, depth));
            let operands =
                if inputs.len() > MAX_OPERANDS { log_leading(thread, inputs) } else { inputs };
            let enter = Enter { thread: thread.id(), call, origin, stack, context, operands };
            thread.log(enter, Order::AfterOthers);
            context
        });
        let context = context.unwrap_or(Current::None);
        OpenCall { thread, forward, origin, context, operands, returned: false }
    }

    #[inline(always)]
    pub fn hold_if_late(&self) {
        if exit::phase() >= Phase::ThreadLocals && self.origin.is_programs(self.forward.call()) {
            guard::guarded(|| exit::late_calls::hold(self.thread));
        }
    }

    /// Reads what the call has just handed out.
    #[inline(always)]
    fn read_outputs(&mut self) {
        let (call, words) = (self.forward.call(), &self.forward.words);
        if call.row().has_outputs() {
            self.operands.outputs.clear();
            call.read_outputs(words, &InProgram(self.thread), &mut self.operands.outputs);
            if let Some((kind, start)) = self.handed_out()
                && (kind.is_memory() || kind == Kind::AddressRange)
            {
                kernel_params::note_memory(Span { start, len: self.bytes().unwrap_or(1) });
            }
        }
    }

    /// Makes the call.
    #[inline(always)]
    pub fn run(&mut self) -> Code {
        let status = self.forward.run();
        if status.is_ok() {
            self.read_outputs();
        }
        status
    }

    #[inline(always)]
    pub fn handed_out(&self) -> Option<(Kind, u64)> {
        self.operands.outputs.first()?.hands_out()
    }

    /// The length of what it handed out, if that has one.
    #[inline(always)]
    pub fn bytes(&self) -> Option<u64> {
        self.operands.outputs.iter().chain(&self.operands.inputs).find_map(Operand::bytes)
    }

    #[inline(always)]
    pub fn leave(&mut self, status: Code, effects: Effects) -> Code {
        let row = self.forward.row();
        // Queuing takes effect as of its start, so no other thread's call can have come between.
        let only_queued = status.is_ok() && is_queued(row.action) && row.waits == Waits::Never;
        // Why it failed may depend on the context after all.
        if !status.is_ok() && self.context == Current::OfStream {
            let current = if let Current::Context(context) = backend::get().current_context() {
                context
            } else {
                0
            };
            self.operands.outputs.push(Operand::Handle(Kind::Context, current));
        }
        let leave =
            Leave { thread: self.thread.id(), status, outputs: &self.operands.outputs, effects };
        self.thread.log(leave, if only_queued { Order::AfterOwn } else { Order::AfterOthers });
        self.returned = true;
        status
    }
}

impl<const ID: u16> Drop for OpenCall<'_, ID> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.returned {
            unwound(self.thread);
        }
    }
}

/// Logs the inputs that a call's own record has no room for, and returns the rest.
#[cold]
fn log_leading<'a>(thread: &Thread, inputs: &'a [Operand]) -> &'a [Operand] {
    let (leading, rest) = inputs.split_at(inputs.len() - MAX_OPERANDS);
    for operands in leading.chunks(MAX_OPERANDS) {
        thread.process.log(&Event::Inputs { thread: thread.id(), operands });
    }
    rest
}

/// A cancellation goes on into the program. A panic must not.
#[cold]
fn unwound(thread: &Thread) {
    if std::thread::panicking() {
        guard::report_panic();
        std::process::abort();
    }
    thread.process.log(&Event::Cancelled { thread: thread.id() });
}
