//! One call, with the resources that it named as they were when it began. Another thread may free
//! and reuse a value before the call's result is logged.

use std::rc::Rc;

use cuexit_calls::{
    Call, Code, Effects, Enter, Kind, Leave, Operand, Origin, PER_THREAD_STREAM, Phase, Role, Span,
};

use super::resources::{Death, Resource};
use super::{Site, World};

/// Deeper calls are dropped. Only a damaged log nests this far.
const MAX_NESTING: usize = 16;

/// A call that was made.
pub struct Made {
    pub call: Call,
    pub site: Site,
    pub origin: Origin,
    /// Made by cudart on behalf of a runtime-API call that is itself in the log.
    pub nested: bool,
    pub context: Option<Rc<Resource>>,
    pub operands: Vec<Operand>,
    pub uses: Vec<Use>,
    /// None if the process ended first.
    pub code: Option<Code>,
    pub handle: u64,
    pub effects: Effects,
}

pub struct Use {
    pub operand: Operand,
    pub resource: Rc<Resource>,
    pub death: Option<Death>,
}

impl Made {
    pub fn role(&self) -> Role {
        self.call.role()
    }

    pub fn succeeded(&self) -> bool {
        self.code == Some(Code::SUCCESS)
    }

    /// "returned 4 DEINITIALIZED", to follow the call's name.
    pub fn result(&self) -> String {
        match self.code {
            None => "never returned".into(),
            Some(Code::SUCCESS) => "succeeded".into(),
            Some(code) => format!("returned {code}"),
        }
    }

    pub fn handle_of(&self, wanted: Kind) -> Option<u64> {
        self.operands.iter().find_map(|operand| match operand {
            Operand::Handle(kind, value) if *kind == wanted => Some(*value),
            _ => None,
        })
    }

    pub fn resource_of(&self, wanted: Kind) -> Option<&Rc<Resource>> {
        let named = |it: &&Use| matches!(it.operand, Operand::Handle(kind, _) if kind == wanted);
        self.uses.iter().find(named).map(|it| &it.resource)
    }

    pub fn bytes(&self) -> Option<u64> {
        self.operands
            .iter()
            .find_map(|it| if let Operand::Bytes(bytes) = it { Some(*bytes) } else { None })
    }

    pub fn number(&self) -> Option<u32> {
        self.operands
            .iter()
            .find_map(|it| if let Operand::Number(number) = it { Some(*number) } else { None })
    }

    /// Whether it may only be asking if CUDA or a context is there.
    pub fn is_probe(&self) -> bool {
        match self.role() {
            Role::Query | Role::Init => true,
            Role::Poll => {
                self.handle_of(Kind::Stream).is_some_and(|stream| stream <= PER_THREAD_STREAM)
            }
            _ => false,
        }
    }

    pub fn is_cudart_housekeeping(&self) -> bool {
        self.origin.cudart && self.call.is_cudart_housekeeping()
    }
}

impl World {
    pub fn enter(&mut self, enter: &Enter<'_>) {
        let Enter { thread, call, origin, stack, context, operands } = *enter;
        self.counts.resize(Call::ALL.len(), 0);
        self.counts[call as usize] += 1;
        let site = Site {
            call: Some(call),
            thread,
            phase: self.phase,
            nth: self.counts[call as usize],
            stack,
        };
        let (mut own_operands, mut uses, spare) = match self.spare_calls.pop() {
            Some(mut spare) => {
                (std::mem::take(&mut spare.operands), std::mem::take(&mut spare.uses), Some(spare))
            }
            None => Default::default(),
        };
        own_operands.extend_from_slice(operands);
        self.resolve(call, operands, &mut uses);

        let state = self.threads.entry(thread).or_default();
        let nested = state.open_calls.last().is_some_and(|outer| outer.call.is_runtime_api());
        let context = (context != 0).then(|| self.resources.context(context));
        let made = Made {
            call,
            site,
            origin,
            nested,
            context,
            operands: own_operands,
            uses,
            code: None,
            handle: 0,
            effects: Effects::default(),
        };
        let made = match spare {
            Some(mut spare) => {
                *spare = made;
                spare
            }
            None => Box::new(made),
        };
        if self.phase >= Phase::ThreadLocals && thread != self.exiting_thread && !origin.callback {
            state.first_late_call.get_or_insert(site);
        }
        // A callback can run before the call that queued it returns.
        if let [Operand::Handle(Kind::Stream, _), Operand::Callback(token)] = *operands {
            let stream = self.order.stream_of(&made);
            self.order.queue_callback(stream, token);
        }
        if call.first_in_row() == Call::cuGraphLaunch
            && let Some(last) =
                made.handle_of(Kind::GraphExec).and_then(|it| self.order.graph_launches.get(&it))
            && let Some(stream) = self.order.stream_of(&made)
        {
            stream.wait_for(last);
        }
        if state.open_calls.len() < MAX_NESTING {
            state.open_calls.push(made);
        }
    }

    fn resolve(&self, call: Call, operands: &[Operand], uses: &mut Vec<Use>) {
        for &operand in operands {
            let resource = match operand {
                Operand::Handle(Kind::Stream, ..=PER_THREAD_STREAM) => None,
                Operand::Handle(kind, value) => self.resources.get(kind, value),
                Operand::Read(span) | Operand::Write(span) => self.resources.containing(span.start),
                Operand::Pointer(address) if !self.may_be_an_end(address, operands) => {
                    self.resources.containing(address)
                }
                _ => None,
            };
            uses.extend(resource.map(|resource| Use::new(operand, resource)));
        }
        match (call.first_in_row(), operands) {
            (Call::cuMemUnmap, &[Operand::Handle(_, start), Operand::Bytes(len)]) => {
                let rest =
                    self.resources.starting_in(Span { start, len }).filter(|it| it.value != start);
                uses.extend(rest.map(|it| Use::new(Operand::Handle(Kind::Memory, it.value), it)));
            }
            (Call::cuGraphLaunch, _) => {
                if let Some(captured) =
                    uses.first().and_then(|graph| self.order.captured_in(&graph.resource))
                {
                    self.resolve(Call::cuLaunchKernel, &captured, uses);
                }
            }
            _ => {}
        }
    }

    /// A kernel that takes `begin, end` is not using the allocation that starts at `end`.
    fn may_be_an_end(&self, address: u64, operands: &[Operand]) -> bool {
        address.is_multiple_of(256)
            && operands.len() <= 24
            && self.resources.containing(address.wrapping_sub(1)).is_some_and(|before| {
                let points_into = |it: &Operand| matches!(it, Operand::Pointer(other) if before.span().contains(*other));
                before.span().end() == address && operands.iter().any(points_into)
            })
    }

    pub fn take_call(&mut self, leave: &Leave) -> Option<Box<Made>> {
        let thread = self.threads.get_mut(&leave.thread)?;
        let mut made = thread.open_calls.pop()?;
        thread.held_at = None;
        (made.code, made.handle, made.effects) = (Some(leave.code), leave.made, leave.effects);
        Some(made)
    }

    pub fn take_open_calls(&mut self) -> Vec<Made> {
        self.threads
            .values_mut()
            .flat_map(|thread| thread.open_calls.drain(..))
            .map(|it| *it)
            .collect()
    }

    pub(super) fn recycle(&mut self, mut made: Box<Made>) {
        made.operands.clear();
        made.uses.clear();
        self.spare_calls.push(made);
    }
}

impl Use {
    fn new(operand: Operand, resource: &Rc<Resource>) -> Use {
        Use { operand, resource: resource.clone(), death: resource.death() }
    }
}
