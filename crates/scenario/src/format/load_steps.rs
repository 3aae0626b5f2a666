//! From a TOML list to steps.

use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::de::DeValue;

use super::load::{Value, convert, refuse};
use super::names::Names;
use super::problem::{Loaded, Problem};
use super::{Action, Api, Block, Create, Step};

const MAX_STEPS: usize = 10_000;
const MAX_NESTING: usize = 16;
/// Blocks that start a thread or a process.
const MAX_THREADS: usize = 256;

pub fn read(api: Api, list: Value<'_>) -> Loaded<Vec<Step>> {
    Reader { names: Names::new(api), steps: 0, threads: 0, isolates: 0, repeated: false }
        .list(list, 0)
}

struct Reader {
    names: Names,
    steps: usize,
    threads: usize,
    isolates: usize,
    /// Whether this is inside a background thread.
    repeated: bool,
}

impl Reader {
    fn list(&mut self, value: Value<'_>, depth: usize) -> Loaded<Vec<Step>> {
        match (value.span(), value.into_inner()) {
            (span, _) if depth > MAX_NESTING => {
                refuse(span, format!("steps nest deeper than the limit of {MAX_NESTING}"), "")
            }
            (_, DeValue::Array(steps)) => {
                steps.into_iter().map(|it| self.step(it, depth)).collect()
            }
            (span, _) => refuse(span, "steps must be a list", "put them in square brackets"),
        }
    }

    fn step(&mut self, value: Value<'_>, depth: usize) -> Loaded<Step> {
        let (span, verb) = (value.span(), verb_of(&value)?);
        self.steps += 1;
        self.threads += usize::from(["thread", "isolate", "fork", "background"].contains(&verb));
        for (count, limit, what) in
            [(self.steps, MAX_STEPS, "steps"), (self.threads, MAX_THREADS, "threads and processes")]
        {
            if count > limit {
                return refuse(
                    span,
                    format!("the variant has more than the limit of {limit} {what}"),
                    "",
                );
            }
        }
        if self.repeated && verb == "background" {
            return refuse(
                span,
                "this would start threads without limit",
                "move it out of the `background` step",
            );
        }

        let mut table = convert::<toml::Table>(value.clone())?;
        let keys =
            if verb == "create" || Block::OWNED.contains(&verb) { &Create::KEYS[..] } else { &[] };
        let common: toml::Table = keys.iter().filter_map(|key| table.remove_entry(*key)).collect();
        let create = || typed::<Create>(common.clone(), &span, &[]);
        if verb != "create" {
            if let Some(reserved) = ["it", "verb"].into_iter().find(|key| table.contains_key(*key))
            {
                return Err(Problem::unknown(span, "key", reserved, []));
            }
            let it = table.remove(verb).map(|it| ("it".to_string(), it));
            table.extend(it.into_iter().chain([("verb".into(), verb.into())]));
        }
        let step = match verb {
            "create" => {
                typed(table, &span, keys).and_then(|thing| Ok(Step::Create(create()?, thing)))?
            }
            _ if Block::VERBS.contains(&verb) => {
                self.block(typed(table, &span, keys)?, verb, &value, create, depth + 1)?
            }
            _ => Step::Action(typed(table, &span, keys)?),
        };
        self.names.check(span, &step).map(|()| step)
    }

    fn block(
        &mut self,
        block: Block,
        verb: &str,
        value: &Value<'_>,
        create: impl Fn() -> Loaded<Create>,
        depth: usize,
    ) -> Loaded<Step> {
        let list = |reader: &mut Reader, key| {
            value.get_ref().get(key).map_or(Ok(Vec::new()), |it| reader.list(it.clone(), depth))
        };
        Ok(match block {
            Block::Scope { .. } => Step::Scope(list(self, verb)?),
            Block::Thread { .. } => Step::Thread(list(self, verb)?),
            Block::Try { .. } => {
                Step::Try { body: list(self, verb)?, finally: list(self, "finally")? }
            }
            Block::Fork { .. } => Step::Fork(list(self, verb)?),
            Block::Callback { stream, .. } => Step::Callback { stream, steps: list(self, verb)? },
            Block::Defer { .. } => Step::Defer(create()?, list(self, verb)?),
            Block::Background { .. } => {
                self.repeated = true;
                let steps = list(self, verb)?;
                self.repeated = false;
                Step::Background(create()?, steps)
            }
            Block::Isolate { .. } => {
                self.isolates += 1;
                // A fresh process has none of this one's objects.
                let (number, fresh) = (self.isolates, Names::new(self.names.api));
                let outer = std::mem::replace(&mut self.names, fresh);
                let steps = list(self, verb)?;
                self.names = outer;
                Step::Isolate(number, steps)
            }
        })
    }
}

fn verb_of(step: &Value<'_>) -> Loaded<&'static str> {
    let Some(table) = step.get_ref().as_table() else {
        return refuse(
            step.span(),
            "a step must be a table",
            "write it like { release = \"ctx\" }",
        );
    };
    let verbs = || ["create"].into_iter().chain(Action::VERBS).chain(Block::VERBS);
    match verbs().filter(|verb| table.contains_key(*verb)).collect::<Vec<_>>()[..] {
        [verb] => Ok(verb),
        [first, second, ..] => refuse(
            step.span(),
            format!("one step has both `{first}` and `{second}`"),
            "make it two steps",
        ),
        [] => {
            let first = table.keys().min_by_key(|key| key.span().start);
            Err(Problem::unknown(
                step.span(),
                "step",
                first.map_or("", |key| key.get_ref()),
                verbs(),
            ))
        }
    }
}

fn typed<T: DeserializeOwned>(
    table: toml::Table,
    span: &Range<usize>,
    also_known: &[&str],
) -> Loaded<T> {
    table.try_into().map_err(|error: toml::de::Error| {
        Problem::from_serde(span.clone(), error.message(), also_known)
    })
}
