//! Findings, with repeats folded.

use std::sync::Arc;

use cuexit_calls::{Call, Phase, StackId, ThreadId};
use rustc_hash::FxHashMap;

use crate::world::resources::Resource;
use crate::world::{FinishedCall, Site, World};
use crate::{Rule, Severity, Stack};

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    pub message: String,
    pub phase: Phase,
    /// Where it happened, then the places that explain it.
    pub places: Vec<Place>,
    pub count: u64,
    /// A fault had been injected into its process by then.
    pub follows_fault: bool,
    /// The name by which its resource was imported. The run adds where that was exported.
    pub(crate) import: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub label: String,
    pub call: Option<Call>,
    pub thread: ThreadId,
    pub phase: Phase,
    /// Which call of its kind it was in that phase, from 1.
    pub nth: u64,
    pub stack: Arc<Stack>,
}

impl World {
    pub(crate) fn place(&self, label: impl Into<String>, site: Site) -> Place {
        let Site { call, thread, phase, nth, stack } = site;
        Place { label: label.into(), call, thread, phase, nth, stack: self.stacks.get(stack) }
    }
}

/// A finding that a rule is wording.
pub(crate) struct Draft<'a> {
    world: &'a World,
    finding: &'a mut Finding,
}

impl Draft<'_> {
    pub fn message(&mut self, message: String) -> &mut Self {
        self.finding.message = message;
        self
    }

    pub fn place(&mut self, label: impl Into<String>, site: impl Into<Option<Site>>) -> &mut Self {
        self.finding.places.extend(site.into().map(|site| self.world.place(label, site)));
        self
    }

    pub fn creation_of(&mut self, resource: &Resource) -> &mut Self {
        let is_imported =
            resource.created_at.and_then(|site| site.call).is_some_and(|call| call.row().imports);
        self.finding.import = resource.shared_as.get().filter(|_| is_imported);
        self.place(format!("the {} was made here", resource.kind.noun()), resource.created_at)
    }

    /// Adds where the first resource that a call names was created.
    pub fn origin_of(&mut self, call: &FinishedCall) -> &mut Self {
        match call.uses.first() {
            Some(used) => self.creation_of(&used.resource),
            None => self,
        }
    }

    pub fn foreign_place(&mut self, place: Option<Place>) -> &mut Self {
        self.finding.places.extend(place);
        self
    }
}

#[derive(Default)]
pub(crate) struct Findings {
    pub list: Vec<Finding>,
    by_site: FxHashMap<(Rule, Severity, Option<Call>, StackId), usize>,
    /// The first reason why a finding may have been missed.
    pub gap: Option<String>,
}

impl Findings {
    pub fn gap(&mut self, why: &str) {
        self.gap.get_or_insert_with(|| why.into());
    }

    pub fn add(
        &mut self,
        world: &World,
        rule: Rule,
        site: Site,
        word: impl FnOnce(&mut Draft<'_>),
    ) {
        self.add_as(world, rule, rule.severity(), site, word);
    }

    /// `word` runs only for the first finding at a site.
    pub fn add_as(
        &mut self,
        world: &World,
        rule: Rule,
        severity: Severity,
        site: Site,
        word: impl FnOnce(&mut Draft<'_>),
    ) {
        let stack = if world.stacks.has(site.stack) { site.stack } else { 0 };
        let key = (rule, severity, site.call, stack);
        if let Some(index) = self.by_site.get(&key) {
            self.list[*index].count += 1;
            return;
        }
        self.by_site.insert(key, self.list.len());

        let mut finding = Finding {
            rule,
            severity,
            message: String::new(),
            phase: site.phase,
            places: Vec::new(),
            count: 1,
            follows_fault: world.is_injected(),
            import: None,
        };
        let mut draft = Draft { world, finding: &mut finding };
        word(&mut draft);
        if let Some(fault) = world.first_fault.as_ref().filter(|_| rule != Rule::Leak) {
            let label = format!("the device's first fault, {}, surfaced here", fault.code);
            draft.place(label, (fault.site != site).then_some(fault.site));
            draft.place(
                "the last kernel before that fault was launched here",
                fault.last_launch.filter(|_| !world.is_injected()),
            );
        }
        self.list.push(finding);
    }
}
