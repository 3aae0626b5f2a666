//! Pairs the start of each call with its end, and looks up what its inputs name.

use cuexit_calls::{
    Action, Call, Code, Current, Effects, Enter, Kind, Leave, Operand, Origin, PER_THREAD_STREAM,
    Phase, Source, Span,
};

use super::resources::Ordering;
use super::{FinishedCall, Site, Use, World};

/// Deeper calls are dropped. Only a damaged log nests this far.
const MAX_NESTING: usize = 16;

fn blank(call: Call) -> Box<FinishedCall> {
    Box::new(FinishedCall {
        call,
        site: Site::default(),
        thread_number: 0,
        origin: Origin::default(),
        nested: false,
        inputs: Vec::new(),
        outputs: Vec::new(),
        code: None,
        status: Code::SUCCESS,
        effects: Effects::default(),
        action: Action::Other,
        stream: None,
        context: None,
        uses: Vec::new(),
    })
}

impl World {
    #[inline]
    pub fn enter(&mut self, enter: &Enter<'_>) {
        let Enter { thread, call, origin, stack, context, operands } = *enter;
        self.counts.resize(Call::ID_LIMIT, 0);
        let count = &mut self.counts[usize::from(call.id())];
        *count += 1;
        let site = Site { call: Some(call), thread, phase: self.phase, nth: *count, stack };

        let mut open = self.spare_calls.pop().unwrap_or_else(|| blank(call));
        (open.call, open.action, open.site, open.origin) = (call, call.action(), site, origin);
        (open.code, open.effects) = (None, Effects::default());
        if !self.leading_inputs.is_empty() {
            open.inputs.extend(self.leading_inputs.remove(&thread).into_iter().flatten());
        }
        open.inputs.extend_from_slice(operands);
        open.stream = open.handle_of(Kind::Stream);
        self.resolve(&open.inputs, &open.inputs, &mut open.uses);
        self.resolve_implied(&mut open);
        open.context = match context {
            Current::None => None,
            Current::OfStream => {
                open.resource_of(Kind::Stream).and_then(|stream| stream.context()).cloned()
            }
            Current::Context(value) => Some(self.resources.context(value)),
        };
        if open.action == Action::Queue && call.is_drivers() {
            self.work_began(&open);
        }

        let state = self.threads.entry(thread).or_default();
        open.thread_number = state.number;
        open.nested = state.open_calls.last().is_some_and(|outer| !outer.call.is_drivers());
        if self.phase >= Phase::DriverShutdown
            && thread != self.exiting_thread
            && origin.is_programs(call)
        {
            state.late_call.get_or_insert(site);
        }
        if state.open_calls.len() < MAX_NESTING {
            state.open_calls.push(open);
        }
    }

    /// `beside` has the pointers that one of them could be the end of.
    #[inline]
    fn resolve(&self, operands: &[Operand], beside: &[Operand], uses: &mut Vec<Use>) {
        for operand in operands {
            let resource = match *operand {
                Operand::Handle(Kind::Stream, ..=PER_THREAD_STREAM) => None,
                Operand::Handle(kind, value) => self.resources.get(kind, value),
                Operand::Records(event)
                | Operand::RecordsAtStart(event)
                | Operand::Awaits(event) => self.resources.get(Kind::Event, event),
                Operand::Read(region) | Operand::Write(region) => {
                    self.resources.containing(region.start())
                }
                Operand::Pointer(source, address) => {
                    self.resources.containing(address).filter(|resource| {
                        let is_stale_word =
                            source == Source::LargeStruct && resource.death().is_some();
                        !(is_stale_word
                            || address == resource.value && self.may_be_an_end(address, beside))
                    })
                }
                _ => None,
            };
            let Some(resource) = resource else { continue };
            uses.push(Use::new(*operand, resource));
            // A copy can run on from one mapping into the next.
            if let (Kind::MappedMemory, Operand::Read(region) | Operand::Write(region)) =
                (resource.kind, operand)
            {
                let later = self
                    .resources
                    .starting_in(region.bounds())
                    .filter(|next| next.value != resource.value);
                let touched = later.filter(|next| region.overlaps(next.span().into()));
                uses.extend(touched.map(|next| Use::new(*operand, next)));
            }
        }
    }

    /// Adds what a call uses without naming it: all of a range that it releases, or a graph's work.
    #[inline]
    fn resolve_implied(&self, open: &mut FinishedCall) {
        match (open.action, &open.inputs[..]) {
            (Action::Release, &[Operand::Handle(_, start), Operand::Bytes(len)]) => {
                let rest = self
                    .resources
                    .starting_in(Span { start, len })
                    .filter(|next| next.value != start);
                open.uses.extend(
                    rest.map(|next| Use::new(Operand::Handle(Kind::Memory, next.value), next)),
                );
            }
            (Action::Release, &[named @ Operand::Handle(Kind::Memory, start), ..]) => {
                let covered = self.resources.covered.get(&start);
                let stale = covered.filter(|_| self.resources.get(Kind::Memory, start).is_none());
                open.uses.extend(stale.map(|memory| Use::new(named, memory)));
            }
            (Action::Queue, [Operand::Handle(Kind::GraphExec, _), ..]) => {
                let Some(graph) = open.resource_of(Kind::GraphExec).cloned() else { return };
                if let Ordering::Graph(content) = &*graph.ordering.borrow() {
                    let uses = content.uses_after(self.order.node_edits);
                    self.resolve(
                        &uses.map(|(_, operand)| *operand).collect::<Vec<_>>(),
                        &[],
                        &mut open.uses,
                    );
                }
            }
            _ => {}
        }
    }

    /// A kernel that takes `begin, end` is not using the allocation that starts at `end`.
    fn may_be_an_end(&self, address: u64, operands: &[Operand]) -> bool {
        let before = self.resources.containing(address.wrapping_sub(1));
        before.is_some_and(|before| {
            operands.iter().any(
                |it| matches!(*it, Operand::Pointer(_, begin) if before.span().contains(begin)),
            )
        })
    }

    #[inline]
    pub fn leave(&mut self, leave: &Leave<'_>) -> Option<Box<FinishedCall>> {
        let thread = self.threads.get_mut(&leave.thread)?;
        let mut call = thread.open_calls.pop()?;
        (call.status, call.effects) = (leave.status, leave.effects);
        call.code = Some(call.call.api().meaning(leave.status));
        match *leave.outputs {
            // Only a failed call has this, in place of the context that its start left out.
            [Operand::Handle(Kind::Context, current)] => {
                call.context = (current != 0).then(|| self.resources.context(current));
            }
            _ => call.outputs.extend_from_slice(leave.outputs),
        }
        Some(call)
    }

    pub fn take_open_calls(&mut self) -> Vec<FinishedCall> {
        let open = self.threads.values_mut().flat_map(|thread| thread.open_calls.drain(..));
        let mut open: Vec<_> = open.map(|call| *call).collect();
        open.sort_by_key(|call| call.call);
        open
    }

    #[inline]
    pub(super) fn recycle(&mut self, mut call: Box<FinishedCall>) {
        call.inputs.clear();
        call.outputs.clear();
        call.uses.clear();
        self.spare_calls.push(call);
    }
}
