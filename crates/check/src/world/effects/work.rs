//! Work is queued on a stream, and the host may wait for it.

use cuexit_calls::{Action, Kind, Operand, Place, Waits};

use crate::world::accesses::{Access, Mode};
use crate::world::streams::Stream;
use crate::world::{FinishedCall, Use, World};

/// A copy or a fill this small may be of a flag that somebody polls.
const MAX_FLAG_BYTES: u64 = 8;

#[derive(PartialEq)]
enum HostWait {
    None,
    ForEarlierWork,
    ForThisWork,
}

/// Which sorts of memory one side of a copy touches. An array has no address, and counts as none.
#[derive(Default)]
struct Side {
    pinned: bool,
    pooled: bool,
    managed: bool,
    /// Memory that was never seen allocated counts as this too.
    pageable: bool,
}

impl Side {
    fn of(call: &FinishedCall, is_side: fn(&Operand) -> bool) -> Side {
        let (mut side, mut known) = (Side::default(), 0);
        for Use { operand, resource, .. } in call.live_uses().filter(|used| is_side(&used.operand))
        {
            side.pinned |= resource.place == Some(Place::Host);
            side.pooled |= resource.kind == Kind::PooledMemory;
            side.managed |= resource.place == Some(Place::Managed);
            known += usize::from(
                operand.names().is_some_and(|(_, start)| resource.span().contains(start)),
            );
        }
        Side {
            pageable: call.inputs.iter().filter(|operand| is_side(operand)).count() > known,
            ..side
        }
    }
}

/// Whether the work can tell the host, or another process, how far its stream has come.
#[inline]
pub(super) fn can_signal(call: &FinishedCall) -> bool {
    let may_raise_flag = |used: &Use| match used.operand {
        _ if !used.resource.is_watchable() => false,
        Operand::Pointer(..) => true,
        Operand::Write(region) => region.bounds().len <= MAX_FLAG_BYTES,
        _ => false,
    };
    call.call.row().signals
        || call.inputs.contains(&Operand::Signals)
        || call.live_uses().any(may_raise_flag)
}

impl World {
    /// What can happen before the call that queues work has returned.
    #[inline]
    pub(in crate::world) fn work_began(&mut self, call: &FinishedCall) {
        let callback = call.callback();
        let (graph, signals) = (call.resource_of(Kind::GraphExec), can_signal(call));
        if callback.is_none() && graph.is_none() && !signals {
            return;
        }
        let Some(stream) = self.order.stream_of(call).filter(|stream| stream.capture().is_none())
        else {
            return;
        };
        if let Some(graph) = graph {
            self.graph_began(graph, &stream);
        }
        self.order.callbacks.extend(callback.map(|token| (token, stream.clock().clone())));
        if signals {
            stream.clock().signal();
        }
    }

    #[inline]
    pub(super) fn queue(&mut self, call: &FinishedCall, stream: &Stream) {
        if let [Operand::Handle(Kind::Function | Kind::GraphExec, _), ..] = call.inputs[..] {
            self.last_launch = Some(call.site);
        }
        let wait = self.host_wait(call);
        if wait == HostWait::ForEarlierWork {
            stream.clock().finish();
        }
        let recorded = |at_start: bool| {
            call.live_uses().filter(move |used| match used.operand {
                Operand::RecordsAtStart(_) => at_start,
                Operand::Records(_) => !at_start,
                _ => false,
            })
        };
        recorded(true).for_each(|event| event.resource.record(&stream.clock()));

        self.order.time += 1;
        let tick = stream.queue(self.order.time);
        for Use { operand, resource, .. } in call.live_uses() {
            let Some((mode, region)) = Mode::of(operand, resource.value) else { continue };
            let mut accesses = resource.accesses.borrow_mut();
            // The host may be polling for a flag that a kernel raises in device memory.
            if mode == Mode::Read && region.bounds().len <= MAX_FLAG_BYTES {
                accesses
                    .lanes()
                    .iter()
                    .map(|lane| &lane.latest)
                    .filter(|access| {
                        access.mode == Mode::Kernel && !stream.clock().follows(&access.tick)
                    })
                    .for_each(|access| access.tick.signal());
            }
            accesses.add(Access { tick: tick.clone(), region, mode, site: call.site });
        }
        recorded(false).for_each(|event| event.resource.record(&stream.clock()));
        if let Some(graph) = call.resource_of(Kind::GraphExec) {
            self.graph_queued(graph, stream);
        }
        if can_signal(call) {
            stream.clock().signal();
        }
        if wait == HostWait::ForThisWork {
            stream.clock().finish();
        }
    }

    /// `SYNC_MEMOPS`. A new context gets its flag when it is added.
    pub(super) fn set_always_waits(&mut self, call: &FinishedCall, address: u64, on: bool) {
        if let Some(memory) = self.resources.containing(address) {
            memory.always_waits.set(on);
            // The call itself waits for the copies that are under way.
            memory
                .accesses
                .borrow()
                .lanes()
                .iter()
                .filter(|_| on)
                .for_each(|lane| lane.latest.tick.finish());
        } else if call.number().is_some() {
            self.order.primary_copies_wait |= on;
        } else if address == 0 && call.action == Action::Other {
            call.context.iter().for_each(|context| context.always_waits.set(on));
        }
    }

    #[inline]
    fn host_wait(&self, call: &FinishedCall) -> HostWait {
        let waits = call.call.row().waits;
        if waits == Waits::Never {
            return HostWait::None;
        }
        let source = Side::of(call, |operand| matches!(operand, Operand::Read(_)));
        let target = Side::of(call, |operand| matches!(operand, Operand::Write(_)));
        let was_asked_to = self.order.primary_copies_wait
            || call
                .context
                .iter()
                .flat_map(|it| [it].into_iter().chain(it.context()))
                .any(|it| it.always_waits.get())
            || call.live_uses().any(|used| used.resource.always_waits.get());
        let on_host = |side: &Side| side.pageable || side.pinned && !side.pooled;
        let needs_host = |side: &Side| side.pinned || side.managed;
        match waits {
            Waits::IfStaged if source.pageable && !target.pageable && !target.pinned => {
                HostWait::ForEarlierWork
            }
            Waits::IfStaged => HostWait::None,
            _ if target.pageable => HostWait::ForThisWork,
            Waits::IfHostCopies if on_host(&source) && on_host(&target) => HostWait::ForThisWork,
            Waits::IfHostCopies => HostWait::None,
            _ if was_asked_to || needs_host(&source) || needs_host(&target) => {
                HostWait::ForThisWork
            }
            _ if source.pageable => HostWait::ForEarlierWork,
            _ => HostWait::None,
        }
    }
}
