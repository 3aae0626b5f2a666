//! What a launch of a graph does. Its nodes count as one piece of work, which waits for its events
//! before it starts and records its events when it ends.

use std::cell::{Cell, RefCell};

use cuexit_calls::Operand;
use rustc_hash::{FxHashMap, FxHashSet};

/// How a graph's work is ordered with what is outside it.
#[derive(Clone, Default)]
pub struct Links {
    pub records: FxHashSet<u64>,
    pub awaits: FxHashSet<u64>,
    /// It can tell the host how far it has come.
    pub signals: bool,
}

#[derive(Clone, Default)]
pub struct Content {
    /// One operand for each resource, by the resource's value.
    pub uses: FxHashMap<u64, Operand>,
    pub links: Links,
    /// How many nodes, of any graph, had been edited when `uses` was true.
    pub edits: u64,
}

impl Links {
    pub fn absorb(&mut self, other: &Links) {
        self.records.extend(&other.records);
        self.awaits.extend(&other.awaits);
        self.signals |= other.signals;
    }
}

impl Content {
    /// An edit does not say which graph it is of, so it puts the uses of all in doubt.
    pub fn uses_after(&self, edits: u64) -> impl Iterator<Item = (&u64, &Operand)> {
        self.uses.iter().filter(move |_| self.edits == edits)
    }

    pub fn absorb(&mut self, other: &Content, edits: u64) {
        if std::mem::replace(&mut self.edits, edits) != edits {
            self.uses.clear();
        }
        for (value, operand) in other.uses_after(edits) {
            self.add_use(*value, *operand);
        }
        self.links.absorb(&other.links);
    }

    /// Keeps the surest of a resource's uses.
    pub fn add_use(&mut self, value: u64, operand: Operand) {
        let known = self.uses.entry(value).or_insert(operand);
        if matches!((*known, operand), (Operand::Pointer(old, _), Operand::Pointer(new, _)) if new > old)
        {
            *known = operand;
        }
    }
}

#[derive(Default)]
pub struct Capture {
    pub ended: Cell<bool>,
    /// The graph that it adds to, if it does not make a new one.
    pub into: Option<u64>,
    pub content: RefCell<Content>,
}
