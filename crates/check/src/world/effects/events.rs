//! Events are recorded and waited for, by streams, whole contexts and the host.

use std::rc::Rc;

use cuexit_calls::Kind;

use crate::world::graphs::Capture;
use crate::world::resources::{Ordering, Resource};
use crate::world::streams::Stream;
use crate::world::{FinishedCall, World};

/// `CU_EVENT_RECORD_EXTERNAL` and `CU_EVENT_WAIT_EXTERNAL`: under capture, the call becomes a node.
const EXTERNAL: u32 = 1;

fn named_context(call: &FinishedCall) -> Option<&Rc<Resource>> {
    call.resource_of(Kind::Context).or(call.resource_of(Kind::GreenContext))
}

/// Whether the event can be recorded with no call in this log.
fn is_recorded_unseen(event: &Resource) -> bool {
    event.shared_as.get().is_some() || matches!(*event.ordering.borrow(), Ordering::Captured(_))
}

impl World {
    #[inline]
    pub(super) fn record_event(
        &mut self,
        call: &FinishedCall,
        stream: Option<Rc<Stream>>,
        capture: Option<Rc<Capture>>,
    ) {
        let Some(event) = call.resource_of(Kind::Event) else { return };
        match (stream, capture, named_context(call)) {
            (Some(stream), None, _) => event.record(&stream.clock()),
            (_, Some(capture), _) if call.number() == Some(EXTERNAL) => {
                capture.content.borrow_mut().links.records.insert(event.value);
            }
            (_, Some(capture), _) => _ = event.ordering.replace(Ordering::Captured(capture)),
            (None, None, Some(context)) => {
                event.record(&context.as_context().clock(self.order.time))
            }
            (None, None, None) => self.order.has_unseen_ordering = true,
        }
    }

    pub(super) fn wait_for_event(
        &mut self,
        call: &FinishedCall,
        stream: Option<Rc<Stream>>,
        capture: Option<Rc<Capture>>,
    ) {
        let Some(event) = call.resource_of(Kind::Event) else {
            return self.order.has_unseen_ordering = true;
        };
        match (&*event.ordering.borrow(), stream, capture, named_context(call)) {
            (_, _, Some(capture), _) if call.number() == Some(EXTERNAL) => {
                capture.content.borrow_mut().links.awaits.insert(event.value);
            }
            (Ordering::Captured(capture), Some(stream), ..) if !capture.ended.get() => {
                return stream.join_capture(capture.clone());
            }
            (Ordering::Recorded(clock), Some(stream), None, _) => stream.wait_for(clock),
            (Ordering::Recorded(clock), None, _, Some(context)) => {
                context.as_context().wait_for(clock)
            }
            (Ordering::Recorded(_), ..) => self.order.has_unseen_ordering = true,
            _ => {}
        }
        self.order.has_unseen_ordering |= is_recorded_unseen(event);
    }

    pub(super) fn wait_on_host(&mut self, call: &FinishedCall) {
        if call.handle_of(Kind::Event).is_some() {
            for event in call.uses.iter().map(|used| &used.resource) {
                if let Ordering::Recorded(clock) = &*event.ordering.borrow() {
                    clock.finish();
                }
                self.order.has_unseen_ordering |= is_recorded_unseen(event);
            }
            self.order.has_unseen_ordering |= call.uses.is_empty();
        } else if call.stream.is_none()
            && let Some(context) = named_context(call).or(call.context.as_ref())
        {
            self.order.finish_context(context);
        }
    }
}
