//! How a finished call changes the world.

use std::rc::Rc;

use cuexit_calls::{Call, Code, Kind, Operand, Phase, Role, Span};

use super::order::{self, Access, Mode, Stream};
use super::resources::Resource;
use super::{Failure, Fault, Made, Use, World};

/// A write this small to memory that the host can read may be a flag that the host polls.
const MAX_FLAG_BYTES: u64 = 8;

impl Use {
    /// Whether the driver's success shows that a dead value has come to mean something else. It
    /// checks addresses and functions, and makes both without any call that the shim sees.
    pub fn is_vindicated_by(&self, made: &Made) -> bool {
        use Kind::*;
        let checked_by_driver = match (self.resource.kind, self.operand) {
            (Memory | PooledMemory | MappedMemory, Operand::Pointer(_)) => false,
            (PooledMemory, _) => made.role().is_release(),
            (Function, _) => made.call.first_in_row() != Call::cuGraphLaunch,
            (Context, _) => self
                .resource
                .made
                .is_none_or(|site| site.call.is_some_and(|it| it.role() != Role::Create)),
            (Stream | Event | Module | Library | Graph, _) => false,
            _ => true,
        };
        checked_by_driver && made.succeeded() && !self.resource.set_aside.get()
    }
}

impl World {
    pub fn apply(&mut self, made: Box<Made>) {
        if made.role() != Role::Query {
            self.failures_in_a_row = if matches!(made.code, Some(Code::SUCCESS | Code::NOT_READY)) {
                0
            } else {
                self.failures_in_a_row + 1
            };
        }
        match made.code {
            Some(Code::SUCCESS) if !made.call.is_runtime_api() => self.apply_success(&made),
            Some(Code::SUCCESS | Code::NOT_READY) | None => {}
            Some(code) => self.note_failure(&made, code),
        }
        self.recycle(made);
    }

    fn note_failure(&mut self, made: &Made, code: Code) {
        let failure =
            Failure { is_release: made.call.releases(&made.operands), site: made.site, code };
        if let Some(Operand::Callback(token)) = made.operands.last() {
            self.order.cancel_callback(*token);
        }
        // A capture is over even if it ended badly.
        if made.role() == Role::EndCapture
            && code != Code::STREAM_CAPTURE_UNMATCHED
            && let Some(capture) = self.order.stream_of(made).and_then(|stream| stream.capture())
        {
            capture.ended.set(true);
        }
        if code.is_sticky() {
            let last_launch = self.last_launch;
            let fault = self.first_fault.get_or_insert(Fault {
                site: made.site,
                code,
                last_launch,
                seen_outside_cleanup: false,
            });
            // The runtime call around it is the one that tells.
            fault.seen_outside_cleanup |=
                !made.nested && !failure.is_release && made.site.phase == Phase::Running;
            // The driver drops the callbacks that were queued behind a fault.
            self.order.cancel_all_callbacks();
        }
        // cudart's own failures reach the program only through the call that it is serving.
        if made.is_cudart_housekeeping() && made.role().is_release() {
            return;
        }
        if !made.is_probe() {
            self.last_failure = Some(failure);
        }
        if failure.is_release {
            self.failed_release = Some(failure);
        }
    }

    fn apply_success(&mut self, made: &Made) {
        // A primary context may be made current while it is inactive, and is still the same one.
        let reused = |it: &&Use| {
            it.death.is_some() && it.resource.kind != Kind::Context && it.is_vindicated_by(made)
        };
        made.uses.iter().filter(reused).for_each(|it| self.resources.forget(&it.resource));

        let role = made.role();
        self.initialized |= role == Role::Init;
        if matches!(role, Role::Query | Role::Other | Role::Init) {
            return;
        }
        let stream = self.order.stream_of(made);
        self.order.partly_hidden |=
            stream.is_none() && made.handle_of(Kind::Stream).is_some() && role != Role::Release;
        match (role, stream) {
            (Role::Create | Role::Derive, stream) => self.create(made, stream),
            (Role::Release, stream) => self.release(made, stream),
            (Role::RetainPrimary, _) => self.retain_primary(made),
            (Role::ReleasePrimary | Role::ResetPrimary, _) if made.effects.context_died => {
                if let Some(context) =
                    made.number().and_then(|device| self.resources.primaries.get(&device)).cloned()
                {
                    self.end_context(&context, made);
                }
            }
            (Role::Queue | Role::BlockingCopy, Some(stream)) => self.queue(made, &stream),
            (Role::Wait | Role::Poll, Some(stream)) => stream.clock().finish(),
            (Role::Wait | Role::Poll, None) => self.wait(made),
            (Role::RecordEvent, Some(stream)) => {
                let captured = stream.capture().map(order::Role::Captured);
                if let Some(event) = made.resource_of(Kind::Event) {
                    event.role.replace(
                        captured.unwrap_or_else(|| order::Role::Recorded(stream.clock().clone())),
                    );
                }
            }
            (Role::WaitEvent, Some(stream)) => self.wait_on_stream(made, &stream),
            (Role::BeginCapture, Some(stream)) => {
                self.last_capture = Some(made.site);
                self.order.begin_capture(&stream);
            }
            (Role::EndCapture, stream) => {
                let graph = self.resources.add(Resource::new(
                    Kind::Graph,
                    made.handle,
                    0,
                    Some(made.site),
                    None,
                ));
                if let Some(capture) = stream.and_then(|stream| stream.capture()) {
                    capture.ended.set(true);
                    graph.role.replace(order::Role::Captured(capture));
                }
            }
            (Role::HiddenOrder, _) => self.order.partly_hidden = true,
            (Role::EditGraph, _) => self.order.graph_edits += 1,
            _ => {}
        }
    }

    fn create(&mut self, made: &Made, stream: Option<Rc<Stream>>) {
        let Some(kind) = made.call.makes().filter(|_| made.handle != 0) else { return };
        let len = made.bytes().unwrap_or(0);
        // Memory that a graph allocates comes and goes with each launch of it.
        if stream.is_some_and(|stream| stream.capture().is_some()) {
            return self.resources.forget_memory(Span { start: made.handle, len });
        }
        let source = made.uses.first().map(|it| it.resource.clone());
        let owner = match made.role() {
            Role::Derive
                if self.resources.get(kind, made.handle).is_some_and(|it| it.death().is_none()) =>
            {
                return;
            }
            Role::Derive => source.clone(),
            _ if kind.dies_with_context() => self.live_context(made),
            _ => None,
        };
        let role = match (kind, &owner, source) {
            (Kind::Stream, Some(context), _) => {
                order::Role::Stream(Stream::create(context, made.number() == Some(1)))
            }
            (Kind::Graph | Kind::GraphExec, _, Some(graph)) => graph.role.borrow().clone(),
            _ => order::Role::None,
        };
        self.resources
            .add(Resource::new(kind, made.handle, len, Some(made.site), owner))
            .role
            .replace(role);
    }

    /// The call worked, so a context that seems dead was revived out of sight.
    fn live_context(&mut self, made: &Made) -> Option<Rc<Resource>> {
        let context = made.context.as_ref()?;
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

    fn begin_context(&mut self, value: u64, made: Option<&Made>) -> Rc<Resource> {
        let old = self.resources.context(value);
        self.order.context_ended(&old);
        let context = self.resources.add(Resource::new(
            Kind::Context,
            value,
            0,
            made.map(|it| it.site),
            None,
        ));
        self.resources
            .primaries
            .values_mut()
            .filter(|it| it.value == value)
            .for_each(|it| *it = context.clone());
        context
    }

    fn retain_primary(&mut self, made: &Made) {
        let mut context = self.resources.context(made.handle);
        if made.effects.context_born || context.death().is_some() {
            context = self.begin_context(made.handle, Some(made));
        }
        self.resources.primaries.insert(made.number().unwrap_or(0), context);
    }

    fn end_context(&mut self, context: &Resource, made: &Made) {
        self.order.context_ended(context);
        self.resources.release(context, made.site);
    }

    fn release(&mut self, made: &Made, stream: Option<Rc<Stream>>) {
        let asynchronous = made.call.first_in_row() == Call::cuMemFreeAsync;
        if asynchronous && stream.is_some_and(|stream| stream.capture().is_some()) {
            return;
        }
        for Use { resource, .. } in
            made.uses.iter().filter(|it| !asynchronous || it.resource.kind.is_memory())
        {
            use Kind::*;
            match resource.kind {
                Context => self.end_context(resource, made),
                GraphExec => _ = self.order.graph_launches.remove(&resource.value),
                // These releases wait for the device.
                Memory | ManagedMemory | PinnedMemory | RegisteredMemory | Module | Library
                    if !asynchronous =>
                {
                    resource
                        .context()
                        .into_iter()
                        .chain(&made.context)
                        .for_each(|it| self.order.finish_context(it));
                }
                _ => {}
            }
            self.resources.release(resource, made.site);
        }
    }

    fn queue(&mut self, made: &Made, stream: &Stream) {
        if made.handle_of(Kind::Function).or(made.handle_of(Kind::GraphExec)).is_some() {
            self.last_launch = Some(made.site);
        }
        if let Some(capture) = stream.capture() {
            let used = made.uses.iter().filter(|it| it.resource.kind != Kind::Stream);
            return used.for_each(|it| capture.add_use(&it.resource, it.operand));
        }
        let tick = self.order.queue(stream);
        for Use { operand, resource, .. } in made.uses.iter().filter(|it| it.death.is_none()) {
            if let Some((mode, span)) = Mode::of(*operand) {
                resource.add_access(Access { tick: tick.clone(), span, mode, site: made.site });
                let host_sees = matches!(
                    resource.kind,
                    Kind::PinnedMemory | Kind::RegisteredMemory | Kind::ManagedMemory
                );
                if mode == Mode::Write && span.len <= MAX_FLAG_BYTES && host_sees {
                    stream.clock().flag();
                }
            }
        }
        if let Some(graph) = made.handle_of(Kind::GraphExec) {
            self.order.graph_launches.insert(graph, stream.clock().clone());
        }
        // A copy into pageable memory returns only when it is done.
        let is_write = |operand: &Operand| matches!(operand, Operand::Write(_));
        let to_pageable = made.operands.iter().any(is_write)
            && !made.uses.iter().any(|it| is_write(&it.operand) && it.death.is_none());
        if made.role() == Role::BlockingCopy || to_pageable {
            stream.clock().finish();
        }
    }

    fn wait(&mut self, made: &Made) {
        if made.handle_of(Kind::Event).is_some() {
            for event in &made.uses {
                match &*event.resource.role.borrow() {
                    order::Role::Recorded(clock) => clock.finish(),
                    _ => self.order.partly_hidden |= is_opaque_event(&event.resource),
                }
            }
            self.order.partly_hidden |= made.uses.is_empty();
        } else if made.handle_of(Kind::Stream).is_none()
            && let Some(context) = made.resource_of(Kind::Context).or(made.context.as_ref())
        {
            self.order.finish_context(context);
        }
    }

    fn wait_on_stream(&mut self, made: &Made, stream: &Stream) {
        let Some(event) = made.resource_of(Kind::Event) else {
            return self.order.partly_hidden = true;
        };
        match &*event.role.borrow() {
            order::Role::Captured(capture) if !capture.ended.get() => {
                stream.join_capture(capture.clone())
            }
            order::Role::Recorded(clock) if stream.capture().is_none() => stream.wait_for(clock),
            _ => self.order.partly_hidden |= stream.capture().is_some() || is_opaque_event(event),
        }
    }
}

/// Whether another process or a graph may record the event.
fn is_opaque_event(event: &Resource) -> bool {
    let imported =
        event.made.and_then(|site| site.call).is_none_or(|call| call.role() == Role::Derive);
    imported || matches!(*event.role.borrow(), order::Role::Captured(_))
}
