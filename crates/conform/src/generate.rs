//! Draws each step from what the earlier ones left, and keeps clear of what is undefined: a stream
//! or module of a dead context, a stale address that may have been reused, and any step that could
//! make the device fault.

use cuexit_calls::Code;

use crate::ops::{self, Arg, OPS, Op};
use crate::player::Player;
use crate::recording::Step;

/// Each costs a real driver a tenth of a second.
const MAX_CONTEXT_LIVES: usize = 3;

struct Handle {
    name: String,
    context: String,
    stale: bool,
}

#[derive(Default)]
struct State {
    handles: Vec<Handle>,
    stack: Vec<String>,
    retains: u32,
    lives: usize,
    /// The streams on which a capture began, each with whether what it uses is all still there.
    captures: Vec<(String, bool)>,
}

pub fn play(player: &mut Player, seed: u64) {
    let (mut random, mut state) = (fastrand::Rng::with_seed(seed), State::default());
    let opening: &[_] = if random.bool() { &["ctx_create"] } else { &["retain", "ctx_set"] };
    let deck: Vec<&Op> = OPS.iter().flat_map(|op| vec![op; op.weight as usize]).collect();
    let (mut number, mut failures, len) = (0, 0, random.usize(30..60));
    while number < len {
        // With no usable context nearly every call fails, and tells little.
        let rescue =
            (failures >= 3).then(|| random.choice(&["retain", "ctx_set", "ctx_create"])).flatten();
        let op = opening.get(number).or(rescue).and_then(|name| ops::find(name));
        let op = op.unwrap_or(deck[random.usize(..deck.len())]);
        let names: Option<Vec<_>> =
            op.named_args().map(|arg| random.choice(state.choices(op, arg, number))).collect();
        if let Some(names) = names.filter(|names| state.allows(op, names)) {
            let step = player.step(op, names);
            failures = match step.code {
                Code::INVALID_CONTEXT | Code::CONTEXT_IS_DESTROYED => failures + 1,
                _ if op.name == "retain" => failures,
                _ => 0,
            };
            state.apply(&step);
            number += 1;
        }
    }
}

impl State {
    /// The context in which a step with these handles runs.
    fn context_for(&self, names: &[String]) -> Option<&String> {
        let stream =
            self.handles.iter().find(|it| it.name.starts_with('s') && names.contains(&it.name));
        stream.map(|it| &it.context).or(self.stack.last())
    }

    fn allows(&self, op: &Op, names: &[String]) -> bool {
        // Freeing memory waits only for its own context, so another one's work could outlast it.
        let is_foreign = |it: &Handle| {
            it.name.starts_with('m')
                && !it.stale
                && names.contains(&it.name)
                && self.context_for(names).is_some_and(|own| *own != it.context)
        };
        let graph = self
            .handles
            .iter()
            .find(|it| it.name.starts_with(['g', 'x']) && names.contains(&it.name));
        if graph.is_some_and(|it| self.context_for(names).is_some_and(|own| *own != it.context))
            && !op.name.ends_with("destroy")
        {
            return false;
        }
        if ["memset", "memset_sync", "copy", "upload"].contains(&op.name)
            && self.handles.iter().any(is_foreign)
        {
            return false;
        }
        let is_birth = op.name == "ctx_create" || op.name == "retain" && self.retains == 0;
        !is_birth || self.lives < MAX_CONTEXT_LIVES
    }

    fn choices(&self, op: &Op, arg: Arg, number: usize) -> Vec<String> {
        let of = |kind| {
            self.handles.iter().map(|it| it.name.clone()).filter(move |name| name.starts_with(kind))
        };
        let null = ["0".to_string()];
        match arg {
            Arg::New('p') => vec!["p".into()],
            Arg::New(kind) => vec![format!("{kind}{number}")],
            Arg::Page => vec![format!("r{number}")],
            // A destroyed context leaves only the top of the stack.
            Arg::End('c') => of('c')
                .filter(|name| !self.stack.iter().rev().skip(1).any(|it| it == name))
                .collect(),
            Arg::Use('s') if op.name == "capture_graph" => {
                self.captures.iter().map(|it| it.0.clone()).collect()
            }
            Arg::Use(kind) | Arg::End(kind) => of(kind).collect(),
            Arg::Stream => {
                of('s').chain(self.captures.iter().map(|it| it.0.clone())).chain(null).collect()
            }
            _ => of('c')
                .chain(of('p'))
                .chain(null.into_iter().filter(|_| op.name == "ctx_set" && number > 1))
                .collect(),
        }
    }

    fn forget(&mut self, is_gone: impl Fn(&Handle) -> bool) {
        self.handles.retain(|it| !is_gone(it));
        self.captures.retain(|(stream, _)| self.handles.iter().any(|it| it.name == *stream));
    }

    /// A graph that uses what was released must not run.
    fn forget_graphs(&mut self) {
        self.forget(|it| it.name.starts_with(['g', 'x']));
        self.captures.iter_mut().for_each(|capture| capture.1 = false);
    }

    fn end_context(&mut self, context: &str) {
        self.forget(|it| it.context == context && it.name.starts_with(['s', 'u', 'a']));
        self.forget_graphs();
        let owned = self.handles.iter_mut().filter(|it| it.context == context);
        owned.for_each(|it| it.stale |= it.name.starts_with(['m', 'h', 'r', 'e']));
    }

    fn apply(&mut self, step: &Step) {
        let first = step.names.first().cloned().unwrap_or_default();
        let capture = self
            .captures
            .extract_if(.., |it| step.op.name == "capture_graph" && it.0 == first)
            .last();
        // Whatever makes something, even out of sight, may get a stale handle's address.
        if step.op.named_args().any(|arg| matches!(arg, Arg::New(_)))
            || step.op.name.ends_with("launch")
        {
            self.forget(|it| it.stale);
        }
        if !step.code.is_ok() {
            return;
        }
        for (arg, name) in step.op.named_args().zip(&step.names) {
            match arg {
                Arg::New('g') if capture.as_ref().is_none_or(|it| !it.1) => {}
                Arg::New(_) | Arg::Page if self.handles.iter().all(|it| it.name != *name) => {
                    let context = self.context_for(&step.names).cloned().unwrap_or_default();
                    self.handles.push(Handle { name: name.clone(), context, stale: false });
                }
                Arg::End('m' | 'h' | 'r') => {
                    self.handles.iter_mut().for_each(|it| it.stale |= it.name == *name)
                }
                Arg::End(_) => self.forget(|it| it.name == *name),
                _ => {}
            }
            if matches!(arg, Arg::End('m' | 'u' | 'l' | 'o')) {
                self.forget_graphs();
            }
        }
        self.follow_contexts(step.op.name, first);
    }

    fn follow_contexts(&mut self, op: &str, name: String) {
        self.lives += usize::from(op == "ctx_create" || op == "retain" && self.retains == 0);
        match op {
            "retain" => self.retains += 1,
            "release" => {
                self.retains = self.retains.saturating_sub(1);
                if self.retains == 0 {
                    self.end_context("p");
                }
            }
            "ctx_destroy" => {
                self.stack.pop_if(|top| *top == name);
                self.end_context(&name);
            }
            "ctx_create" | "ctx_push" => self.stack.push(name),
            "ctx_set" | "ctx_pop" => {
                self.stack.pop();
                self.stack.extend(name.starts_with(['c', 'p']).then_some(name));
            }
            "capture_begin" | "capture_relaxed" => self.captures.push((name, true)),
            _ => {}
        }
    }
}
