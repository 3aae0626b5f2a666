//! Checks that each step names things that exist, of the right kind, and that its API has them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::problem::{Loaded, Problem};
use super::{Action, Api, Create, MemoryKind, NULL, Name, OnError, Owner, Step, Thing};

pub struct Names {
    pub api: Api,
    nouns: BTreeMap<Name, &'static str>,
    span: Range<usize>,
}

/// Names go into logs and onto command lines.
pub fn check_spelling(span: Range<usize>, name: &str) -> Loaded<()> {
    let plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it));
    plain.then_some(()).ok_or_else(|| {
        Problem::new(
            span,
            format!("{name:?} cannot be a name"),
            "use letters and digits, with `-` or `_` between them".to_string(),
        )
    })
}

impl Names {
    pub fn new(api: Api) -> Names {
        Names { api, nouns: BTreeMap::new(), span: 0..0 }
    }

    pub fn check(&mut self, span: Range<usize>, step: &Step) -> Loaded<()> {
        self.span = span;
        match step {
            Step::Create(create, thing) => {
                self.check_thing(thing).and_then(|()| self.add(create, thing.noun()))
            }
            Step::Action(action) => self.check_action(action),
            Step::Defer(create, _) => self.add(create, "deferred block"),
            Step::Background(create, _) => self.add(create, "thread"),
            Step::Callback { stream, .. } => {
                self.only_in(Api::Driver, "a callback").and(self.need(stream, &["stream"]))
            }
            _ => Ok(()),
        }
    }

    fn refuse_if(&self, wrong: bool, message: &str, fix: &str) -> Loaded<()> {
        if wrong { Err(Problem::new(self.span.clone(), message, fix.to_string())) } else { Ok(()) }
    }

    /// An empty list of nouns allows any.
    fn need<'a>(&self, name: impl Into<Option<&'a Name>>, nouns: &[&str]) -> Loaded<()> {
        let Some(name) = name.into() else { return Ok(()) };
        let fits = |noun: &&str| nouns.is_empty() || nouns.contains(noun);
        match self.nouns.get(name) {
            Some(noun) => self.refuse_if(
                !fits(noun),
                &format!("`{name}` is a {noun}"),
                &format!("name a {} here", nouns.join(" or a ")),
            ),
            None => {
                let known =
                    self.nouns.iter().filter(|(_, noun)| fits(noun)).map(|(name, _)| name.as_str());
                let mut problem = Problem::unknown(self.span.clone(), "name", name, known);
                problem.fix.get_or_insert_with(|| "create it in an earlier step".into());
                Err(problem)
            }
        }
    }

    fn need_stream(&self, stream: &Option<Name>) -> Loaded<()> {
        let missing = stream.is_none() && self.api == Api::Runtime;
        self.refuse_if(
            missing,
            "the runtime API needs a stream for this",
            "add `stream = \"...\"`",
        )?;
        self.need(stream, &["stream"])
    }

    fn only_in(&self, api: Api, what: &str) -> Loaded<()> {
        let name = if api == Api::Driver { "driver" } else { "runtime" };
        self.refuse_if(
            self.api != api,
            &format!("{what} exists only in the {name} API"),
            &format!("set `api = \"{name}\"` in this variant"),
        )
    }

    fn check_thing(&self, thing: &Thing) -> Loaded<()> {
        if let Thing::Memory { bytes, .. } | Thing::Workspace { bytes, .. } = thing {
            self.refuse_if(*bytes < 4, "memory needs at least 4 bytes", "raise `bytes`")?;
        }
        match thing {
            Thing::Module { registry } => self.need(registry, &["registry"]),
            Thing::Memory { kind, pool, stream, .. } => {
                let is_plain = *kind == MemoryKind::Device;
                if !is_plain {
                    self.only_in(Api::Driver, "this kind of memory")?;
                }
                self.refuse_if(
                    pool.is_some() && !is_plain,
                    "a pool holds only device memory",
                    "remove `kind`",
                )?;
                let unordered = self.api == Api::Driver && *kind != MemoryKind::StreamOrdered;
                self.refuse_if(
                    unordered && stream.is_some(),
                    "this memory has no stream",
                    "add `kind = \"stream-ordered\"`",
                )?;
                self.need(pool, &["pool"]).and(self.need_stream(stream))
            }
            Thing::Stream { blocking: true } => self.only_in(Api::Driver, "a blocking stream"),
            Thing::Event {} => self.only_in(Api::Driver, "an event"),
            Thing::Graph { stream } => {
                self.only_in(Api::Driver, "a graph").and(self.need(stream, &["stream"]))
            }
            Thing::Pool {} => self.only_in(Api::Driver, "a pool"),
            Thing::Registry {} => self.only_in(Api::Runtime, "a registry"),
            Thing::Workspace { stream, .. } => {
                self.only_in(Api::Runtime, "a workspace").and(self.need(stream, &["stream"]))
            }
            Thing::TensorMap { memory, .. } => {
                self.only_in(Api::Runtime, "a tensor map").and(self.need(memory, &["memory"]))
            }
            _ => Ok(()),
        }
    }

    fn add(&mut self, create: &Create, noun: &'static str) -> Loaded<()> {
        let name = &create.name;
        check_spelling(self.span.clone(), name)?;
        let taken = self.nouns.contains_key(name)
            || name == NULL
            || Owner::KEYWORDS.contains(&name.as_str());
        self.refuse_if(taken, &format!("the name `{name}` is taken"), "choose another")?;
        if create.on_error != OnError::Raise
            || create.only_if.is_some()
            || create.bind
            || !create.ignore.is_empty()
        {
            self.only_in(Api::Driver, "a clean-up policy")?;
        }
        if let Owner::Object(owner) = &create.owner
            && self.nouns.get(owner) != Some(&"object")
        {
            let objects = self
                .nouns
                .iter()
                .filter(|(_, noun)| **noun == "object")
                .map(|(name, _)| name.as_str());
            return Err(Problem::unknown(
                self.span.clone(),
                "owner",
                owner,
                objects.chain(Owner::KEYWORDS),
            ));
        }
        self.nouns.insert(name.clone(), noun);
        Ok(())
    }

    fn check_action(&self, action: &Action) -> Loaded<()> {
        match action {
            Action::Release { it } => self.need(it, &[]),
            Action::Use { it } => self.need(it, &["context"]),
            Action::Launch { it, target, stream, .. } => {
                self.need(it, &["module", "graph"])?;
                let is_kernel = self.nouns.get(it) == Some(&"module");
                self.refuse_if(
                    is_kernel && target.is_none(),
                    "`target` is missing",
                    "add `target = ...`",
                )?;
                self.refuse_if(
                    !is_kernel && target.is_some(),
                    "a graph has no target",
                    "remove `target`",
                )?;
                self.need(target.as_ref().filter(|it| *it != NULL), &["memory"])
                    .and(self.need_stream(stream))
            }
            Action::Fill { it, stream, .. } => {
                self.need(it, &["memory"]).and(self.need_stream(stream))
            }
            Action::Copy { it, to, stream } => {
                self.refuse_if(
                    it == to,
                    "this copies memory onto itself",
                    "name other memory in `to`",
                )?;
                self.need(it, &["memory"])
                    .and(self.need(to, &["memory"]))
                    .and(self.need_stream(stream))
            }
            Action::Verify { it, .. } => self.need(it, &["memory"]),
            Action::Sync { it } if self.api == Api::Driver => {
                self.need(it, &["stream", "event", "context"])
            }
            Action::Query { it } => {
                self.only_in(Api::Driver, "a query").and(self.need(it, &["stream", "event"]))
            }
            Action::Capture { it } => {
                self.only_in(Api::Driver, "a capture").and(self.need(it, &["stream"]))
            }
            Action::Record { it, stream } | Action::Wait { it, stream } => {
                self.need(it, &["event"]).and(self.need_stream(stream))
            }
            Action::Sync { it } | Action::Hold { it } | Action::Resume { it } => {
                self.need(it, &["stream"])
            }
            Action::Probe { .. } | Action::Require { .. } => Ok(()),
        }
    }
}
