//! How a finished call changes the world.

mod events;
mod graphs;
mod lifetimes;
mod work;

use cuexit_calls::{Action, Code, Kind, Operand, Phase, Waits};

use super::{Failure, Fault, FinishedCall, World};

impl World {
    #[inline]
    pub fn apply(&mut self, call: Box<FinishedCall>) {
        let failed = call.code.filter(|code| !matches!(*code, Code::SUCCESS | Code::NOT_READY));
        if call.action != Action::Query {
            self.failures_in_a_row = failed.map_or(0, |_| self.failures_in_a_row + 1);
        }
        match failed {
            Some(code) => self.note_failure(&call, code),
            None if call.succeeded() => self.apply_success(&call),
            None => {}
        }
        self.recycle(call);
    }

    fn note_failure(&mut self, call: &FinishedCall, code: Code) {
        let (site, is_release) = (call.site, call.call.releases(&call.inputs));
        let failure = Failure { is_release, site, status: call.status };
        if call.effects.injected {
            self.injections.note_answer(call, code, self.resources.releases);
        }
        // It may have failed only because it was given what an earlier call failed to make.
        if self.injections.releases_before.is_some() && call.would_order() {
            self.order.excused_until = self.order.time;
        }
        if let Some(token) = call.callback() {
            self.order.callbacks.remove(&token);
        }
        // A capture is over even if it ended badly.
        if call.action == Action::EndCapture
            && code != Code::STREAM_CAPTURE_UNMATCHED
            && let Some(capture) = self.order.stream_of(call).and_then(|stream| stream.capture())
        {
            capture.ended.set(true);
        }
        if code.is_sticky() {
            let first =
                Fault { site, code, last_launch: self.last_launch, seen_by: Default::default() };
            // The library's call around it is the one that tells.
            let tells = !call.nested && !is_release && site.phase == Phase::Running;
            self.first_fault.get_or_insert(first).seen_by.extend(tells.then_some(site.stack));
            // The driver drops the callbacks that were queued behind a fault.
            self.order.callbacks.clear();
        }
        // cudart's own failures reach the program only through the call that it is serving.
        if call.is_cudart_housekeeping() && call.action.is_release() {
            return;
        }
        if !call.is_probe() {
            self.last_failure = Some(failure);
        }
        if is_release {
            self.failed_release = Some(failure);
        } else if !call.is_probe() && !call.nested {
            self.failures += 1;
            self.other_failures.insert(site.stack, (self.failures, failure));
        }
    }

    #[inline]
    fn apply_success(&mut self, call: &FinishedCall) {
        for used in call
            .uses
            .iter()
            .filter(|used| used.death.is_some() && call.speaks_for(used.resource.kind))
        {
            // A primary context may be made current while it is inactive, and is still the same one.
            if used.resource.kind != Kind::Context && used.driver_accepted_as_new_handle(call) {
                self.resources.forget(&used.resource);
            }
        }
        if !call.call.is_drivers() {
            self.add_outputs(call);
            if call.action == Action::Release {
                self.release(call);
            }
            return;
        }
        self.take_options(call);
        let stream = self.order.stream_of(call);
        let is_ordered = !matches!(call.action, Action::Query | Action::Other | Action::Release);
        self.order.has_unseen_ordering |= is_ordered && call.stream.is_some() && stream.is_none();
        let capture = stream.as_ref().and_then(|stream| stream.capture());
        match (call.action, stream, capture) {
            (Action::Init, ..) => self.initialized = true,
            (Action::RetainPrimary, ..) => self.retain_primary(call),
            (Action::ReleasePrimary | Action::ResetPrimary, ..) => self.release_primary(call),
            // Memory that a graph allocates or frees comes and goes with each launch of it.
            (Action::Create, _, Some(_)) | (Action::AddNode, ..) => self.add_node(call),
            (Action::Release, _, Some(_)) if !call.releases(Kind::Stream) => {}
            (Action::Release, ..) => self.release(call),
            (Action::Queue, _, Some(capture)) => self.capture_work(call, &capture),
            (Action::Queue, Some(stream), None) => self.queue(call, &stream),
            (Action::Wait | Action::Poll, Some(stream), _) => stream.clock().finish(),
            (Action::Wait | Action::Poll, None, _) => self.wait_on_host(call),
            (Action::RecordEvent, stream, capture) => self.record_event(call, stream, capture),
            (Action::WaitEvent, stream, capture) => self.wait_for_event(call, stream, capture),
            (Action::BeginCapture, Some(stream), _) => self.begin_capture(call, &stream),
            (Action::EndCapture, _, capture) => self.end_capture(call, capture),
            (Action::EditNode, ..) => self.edit_node(call),
            (Action::UpdateGraph, ..) => self.update_graph(call),
            _ => self.add_outputs(call),
        }
        if call.action == Action::Other && call.call.row().waits == Waits::ForContext {
            call.context.iter().for_each(|context| self.order.finish_context(context));
        }
    }

    /// What any call can say beside its action.
    #[inline]
    fn take_options(&mut self, call: &FinishedCall) {
        self.order.has_unseen_ordering |= call.call.row().hides_order;
        for operand in &call.inputs {
            match *operand {
                Operand::HidesOrder => self.order.has_unseen_ordering = true,
                Operand::AlwaysWaits(address, on) => self.set_always_waits(call, address, on),
                _ => {}
            }
        }
        if let (Some(name), Some(used)) = (call.exported_as(), call.uses.first()) {
            used.resource.shared_as.set(Some(name));
        }
    }
}
