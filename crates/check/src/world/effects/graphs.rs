//! Graphs are captured, built, edited and launched.

use std::rc::Rc;

use cuexit_calls::{Kind, Operand, Source};

use super::work::can_signal;
use crate::world::graphs::{Capture, Content, Links};
use crate::world::resources::{Ordering, Resource};
use crate::world::streams::Stream;
use crate::world::{FinishedCall, Use, World};

impl World {
    /// Adds what a call's work would do if it ran.
    fn add_work(&self, call: &FinishedCall, uses: &[Use], content: &mut Content) {
        content.links.signals |= can_signal(call);
        for Use { operand, resource, .. } in uses {
            match (*operand, &*resource.ordering.borrow()) {
                (Operand::Read(region) | Operand::Write(region), _) => {
                    let start = region.start().max(resource.value);
                    content.add_use(resource.value, Operand::Pointer(Source::Argument, start));
                }
                (Operand::Pointer(..) | Operand::Handle(Kind::Function, _), _) => {
                    content.add_use(resource.value, *operand)
                }
                (Operand::Handle(Kind::Graph, _), Ordering::Graph(child)) => {
                    content.absorb(child, self.order.node_edits)
                }
                (Operand::Records(event) | Operand::RecordsAtStart(event), _) => {
                    _ = content.links.records.insert(event)
                }
                (Operand::Awaits(event), _) => _ = content.links.awaits.insert(event),
                _ => {}
            }
        }
    }

    fn new_content(&self) -> Content {
        Content { edits: self.order.node_edits, ..Content::default() }
    }

    /// A graph that was only lent is part of another, and may be a branch that is never taken.
    fn add_to_graph(&mut self, graph: Option<u64>, work: &Content) {
        let graph = graph.and_then(|graph| self.resources.get(Kind::Graph, graph));
        let Some(graph) = graph.filter(|graph| graph.is_owned) else {
            return self.order.loose_links.absorb(&work.links);
        };
        let mut content = match graph.ordering.take() {
            Ordering::Graph(content) => content,
            _ => Rc::default(),
        };
        Rc::make_mut(&mut content).absorb(work, self.order.node_edits);
        graph.ordering.replace(Ordering::Graph(content));
    }

    pub(super) fn add_node(&mut self, call: &FinishedCall) {
        let (mut work, graph) = (self.new_content(), call.handle_of(Kind::Graph));
        let is_parent = |used: &Use| Some(used.resource.value) == graph;
        self.add_work(
            call,
            &call.uses[usize::from(call.uses.first().is_some_and(is_parent))..],
            &mut work,
        );
        self.add_to_graph(graph, &work);
        match call.new_handle() {
            Some((kind, start)) if kind.is_memory() => self.forget_graph_memory(call, start),
            _ => self.add_outputs(call),
        }
    }

    pub(super) fn edit_node(&mut self, call: &FinishedCall) {
        self.order.node_edits += 1;
        let mut work = self.new_content();
        self.add_work(call, &call.uses, &mut work);
        self.add_to_graph(None, &work);
    }

    pub(super) fn update_graph(&mut self, call: &FinishedCall) {
        if let Some(executable) = call.resource_of(Kind::GraphExec) {
            let graph = call.resource_of(Kind::Graph);
            executable
                .ordering
                .replace(graph.map_or(Ordering::None, |graph| graph.ordering.borrow().clone()));
        }
    }

    pub(super) fn begin_capture(&mut self, call: &FinishedCall, stream: &Stream) {
        self.last_capture = Some(call.site);
        let (into, content) = (call.handle_of(Kind::Graph), self.new_content().into());
        stream.join_capture(Rc::new(Capture { into, content, ..Capture::default() }));
    }

    pub(super) fn capture_work(&mut self, call: &FinishedCall, capture: &Rc<Capture>) {
        if call.handle_of(Kind::Function).is_some() {
            self.last_launch = Some(call.site);
        }
        self.add_work(call, &call.uses, &mut capture.content.borrow_mut());
        // A launch's own event is an edge of the graph, as any other record under capture.
        for event in call.uses.iter().filter(|used| used.resource.kind == Kind::Event) {
            event.resource.ordering.replace(Ordering::Captured(capture.clone()));
        }
    }

    pub(super) fn end_capture(&mut self, call: &FinishedCall, capture: Option<Rc<Capture>>) {
        let into = capture.as_ref().and_then(|capture| capture.into);
        if into.is_none() {
            self.add_outputs(call);
        }
        if let Some(capture) = capture {
            capture.ended.set(true);
            self.add_to_graph(
                into.or(call.new_handle().map(|(_, graph)| graph)),
                &capture.content.take(),
            );
        }
    }

    fn each_link(&self, graph: &Resource, mut visit: impl FnMut(&Links)) {
        visit(&self.order.loose_links);
        if let Ordering::Graph(content) = &*graph.ordering.borrow() {
            visit(&content.links);
        }
    }

    pub(super) fn graph_began(&mut self, graph: &Resource, stream: &Stream) {
        if let Some(last_launch) = self.order.graph_launches.get(&graph.value) {
            stream.wait_for(last_launch);
        }
        let mut signals = false;
        self.each_link(graph, |links| {
            signals |= links.signals;
            for event in
                links.awaits.iter().filter_map(|event| self.resources.get(Kind::Event, *event))
            {
                if let Ordering::Recorded(clock) = &*event.ordering.borrow() {
                    stream.wait_for(clock);
                }
            }
        });
        if signals {
            stream.clock().signal();
        }
    }

    pub(super) fn graph_queued(&mut self, graph: &Resource, stream: &Stream) {
        let (end, mut signals) = (stream.clock().clone(), false);
        self.each_link(graph, |links| {
            signals |= links.signals;
            // The node may be disabled or gone, and the event's last record then stands.
            for event in
                links.records.iter().filter_map(|event| self.resources.get(Kind::Event, *event))
            {
                let mut either = end.clone();
                if let Ordering::Recorded(last) = &*event.ordering.borrow() {
                    either.join(last);
                }
                event.record(&either);
            }
        });
        if signals {
            end.signal();
            self.order.signalling_graphs.join(&end);
        }
        self.order.graph_launches.insert(graph.value, end);
    }
}
