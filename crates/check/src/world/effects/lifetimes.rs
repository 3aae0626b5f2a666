//! Resources begin and end.

use std::rc::Rc;

use cuexit_calls::{Action, Kind, Operand, Span, Waits};

use crate::world::resources::{Ordering, Resource};
use crate::world::streams::{Blocking, Context, Stream};
use crate::world::{FinishedCall, Site, World};

const NON_BLOCKING: u32 = 1;

impl World {
    #[inline]
    pub(super) fn add_outputs(&mut self, call: &FinishedCall) {
        for operand in &call.outputs {
            match *operand {
                Operand::New(_, 0) | Operand::Lent(_, 0) => {}
                Operand::New(kind, value) if call.speaks_for(kind) => {
                    self.add(call, kind, value, true)
                }
                Operand::Lent(kind, value) if call.speaks_for(kind) => {
                    self.add(call, kind, value, false)
                }
                _ => {}
            }
        }
    }

    fn add(&mut self, call: &FinishedCall, kind: Kind, value: u64, is_new: bool) {
        let counted = call.call.row().counted;
        if (counted || !is_new)
            && let Some(same) =
                self.resources.get(kind, value).filter(|known| known.death().is_none())
        {
            return same.references.update(|count| count + u64::from(counted));
        }
        let source =
            call.live_uses().map(|used| &used.resource).find(|source| source.kind != Kind::Stream);
        let owner = match kind {
            // A part of what it was found in. A node's graph is not a part of the node's own inputs.
            _ if !is_new => {
                source.filter(|_| matches!(call.action, Action::Find | Action::Query)).cloned()
            }
            Kind::GreenContext => {
                let primary =
                    call.number().and_then(|device| self.resources.primaries.get(&device));
                primary.filter(|primary| primary.death().is_none()).cloned()
            }
            // Only its streams are a green context's own. The rest is its primary context's.
            Kind::Stream => source.cloned().or_else(|| self.live_context(call)),
            _ if kind.dies_with_context() => {
                self.live_context(call).and_then(|context| match context.owner {
                    Some(_) => context.context().filter(|root| root.kind == Kind::Context).cloned(),
                    None => Some(context),
                })
            }
            _ => None,
        };
        let ordering = match (kind, &owner, source) {
            (Kind::Stream, Some(context), _) => {
                let blocking =
                    if call.number() == Some(NON_BLOCKING) { Blocking::No } else { Blocking::Yes };
                Ordering::Stream(Stream::new(context.as_context(), blocking))
            }
            (Kind::GreenContext, ..) => {
                let primary = self.order.primaries.entry(call.number().unwrap_or(0)).or_default();
                Ordering::Context(Context::green(primary.clone()))
            }
            (Kind::Context, Some(green), _) => Ordering::Context(green.as_context()),
            (Kind::Graph | Kind::GraphExec, _, Some(graph)) if is_new => {
                graph.ordering.borrow().clone()
            }
            _ => Ordering::None,
        };
        let mut resource = Resource::new(kind, value, call.bytes(), Some(call.site), owner);
        resource.is_owned = is_new && call.action != Action::Find;
        resource.place = source
            .filter(|source| !source.kind.is_memory())
            .and_then(|source| source.place)
            .or(resource.place);
        resource.ordering = ordering.into();
        for operand in &call.inputs {
            match *operand {
                Operand::Place(place) => resource.place = Some(place),
                Operand::AlwaysWaits(_, on) => resource.always_waits.set(on),
                Operand::SharedAs(name) => resource.shared_as.set(Some(name)),
                _ => {}
            }
        }
        self.resources.add(resource);
    }

    /// The addresses of a graph's own memory mean nothing that they meant before.
    pub(super) fn forget_graph_memory(&mut self, call: &FinishedCall, start: u64) {
        self.resources.add_graph_memory(Span { start, len: call.bytes() });
    }

    /// The call worked, so a context that seems dead was revived out of sight.
    fn live_context(&mut self, call: &FinishedCall) -> Option<Rc<Resource>> {
        let context = call.context.as_ref()?;
        if context.death().is_none() {
            return Some(context.clone());
        }
        let latest = self.resources.context(context.value);
        Some(if latest.death().is_none() {
            latest
        } else {
            self.begin_context(context.value, None)
        })
    }

    fn begin_context(&mut self, value: u64, created_at: Option<Site>) -> Rc<Resource> {
        let old = self.resources.context(value);
        self.order.context_ended(&old);
        let context = self.resources.add(Resource::new(Kind::Context, value, 0, created_at, None));
        for (device, primary) in
            self.resources.primaries.iter_mut().filter(|(_, primary)| primary.value == value)
        {
            *primary = context.clone();
            context.ordering.replace(Ordering::Context(
                self.order.primaries.entry(*device).or_default().clone(),
            ));
        }
        context
    }

    pub(super) fn retain_primary(&mut self, call: &FinishedCall) {
        let Some((_, value)) = call.new_handle() else { return };
        let (mut context, device) = (self.resources.context(value), call.number().unwrap_or(0));
        if call.effects.context_born || context.death().is_some() {
            context = self.begin_context(value, Some(call.site));
        }
        let is_unused = matches!(*context.ordering.borrow(), Ordering::None);
        if let Some(made_for_green) = self.order.primaries.get(&device).filter(|_| is_unused) {
            context.ordering.replace(Ordering::Context(made_for_green.clone()));
        }
        self.order.primaries.insert(device, context.as_context());
        self.resources.primaries.insert(device, context);
    }

    pub(super) fn release_primary(&mut self, call: &FinishedCall) {
        let Some(device) = call.number().filter(|_| call.effects.context_died) else { return };
        if let Some(context) = self.resources.primaries.get(&device).cloned() {
            self.order.context_ended(&context);
            self.resources.release(&context, call.site);
        }
        self.order.primaries.remove(&device);
    }

    #[inline]
    pub(super) fn release(&mut self, call: &FinishedCall) {
        let row = call.call.row();
        for resource in
            call.uses.iter().map(|used| &used.resource).filter(|it| call.releases(it.kind))
        {
            if row.counted && resource.references.get() > 1 {
                resource.references.update(|count| count - 1);
                continue;
            }
            match resource.kind {
                Kind::Context | Kind::GreenContext => self.order.context_ended(resource),
                Kind::GraphExec => _ = self.order.graph_launches.remove(&resource.value),
                kind if row.waits == Waits::ForContext && !kind.is_released_at_once() => {
                    resource
                        .context()
                        .into_iter()
                        .chain(call.whole_context())
                        .for_each(|context| self.order.finish_context(context));
                }
                _ => {}
            }
            self.resources.release(resource, call.site);
        }
    }
}
