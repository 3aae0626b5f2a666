//! The call stacks of one process, as offsets into files.

use std::collections::BTreeMap;
use std::sync::Arc;

use cuexit_calls::{PythonLine, Span, StackId};
use rustc_hash::{FxHashMap, FxHashSet};

/// Later stacks are dropped. A finding then has no location, and a sweep is not judged.
const MAX_STACKS: usize = 200_000;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Frame {
    pub object: Arc<str>,
    /// A return address, as the object's file numbers it.
    pub address: u64,
}

/// Innermost first.
#[derive(Default, PartialEq, Debug)]
pub struct Stack {
    pub frames: Vec<Frame>,
    pub python: Vec<Arc<PythonLine>>,
}

#[derive(Default)]
pub struct Stacks {
    objects: BTreeMap<u64, (Span, u64, Arc<str>)>,
    python_lines: FxHashSet<Arc<PythonLine>>,
    by_id: FxHashMap<StackId, Arc<Stack>>,
}

impl Stacks {
    pub fn add_object(&mut self, span: Span, bias: u64, path: &str) {
        self.objects.retain(|_, (old, ..)| !old.overlaps(span));
        self.objects.insert(span.start, (span, bias, path.into()));
    }

    pub fn add(&mut self, id: StackId, addresses: &[u64], python: &[PythonLine]) {
        if self.is_full() {
            return;
        }
        let frame = |address: &u64| {
            let (_, (span, bias, object)) = self.objects.range(..=address).next_back()?;
            span.contains(*address)
                .then(|| Frame { object: object.clone(), address: address.wrapping_sub(*bias) })
        };
        let frames = addresses.iter().filter_map(frame).collect();
        let shared = |line: &PythonLine| {
            if !self.python_lines.contains(line) {
                self.python_lines.insert(Arc::new(line.clone()));
            }
            self.python_lines.get(line).cloned()
        };
        let python = python.iter().filter_map(shared).collect();
        self.by_id.insert(id, Arc::new(Stack { frames, python }));
    }

    pub fn is_full(&self) -> bool {
        self.by_id.len() >= MAX_STACKS
    }

    pub fn has(&self, id: StackId) -> bool {
        self.by_id.contains_key(&id)
    }

    pub fn get(&self, id: StackId) -> Arc<Stack> {
        self.by_id.get(&id).cloned().unwrap_or_default()
    }
}
