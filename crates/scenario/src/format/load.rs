//! From TOML to a [`Scenario`], keeping each value's place in the file for error messages.

use std::ops::Range;
use std::path::Path;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::names::Names;
use super::problem::{Loaded, Problem, read_text};
use super::{Action, Api, Create, Expect, Scenario, Step, Story, Thing, Variant};

const FORMAT_VERSION: u32 = 1;
const MAX_STEPS: usize = 10_000;
const MAX_NESTING: usize = 16;
const MAX_VARIANTS: usize = 100;
const BLOCKS: [&str; 4] = ["scope", "thread", "try", "isolate"];

type Value<'a> = Spanned<DeValue<'a>>;

impl Scenario {
    pub fn load(path: &Path) -> Result<Scenario, Box<Problem>> {
        Scenario::parse(path, &read_text(path)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Scenario, Box<Problem>> {
        scenario(path, text).map_err(|problem| problem.in_file(path, text))
    }
}

/// A table whose keys are taken one by one.
struct Fields<'a> {
    span: Range<usize>,
    table: DeTable<'a>,
    asked: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    fn of(value: Value<'a>, what: &str, example: &str) -> Loaded<Fields<'a>> {
        match (value.span(), value.into_inner()) {
            (span, DeValue::Table(table)) => Ok(Fields { span, table, asked: Vec::new() }),
            (span, _) => Err(Problem::new(
                span,
                format!("{what} must be a table"),
                format!("write it like {example}"),
            )),
        }
    }

    fn raw(&mut self, key: &'static str) -> Option<Value<'a>> {
        self.asked.push(key);
        self.table.remove(key)
    }

    fn take<T: DeserializeOwned>(&mut self, key: &'static str) -> Loaded<Option<T>> {
        self.raw(key).map(convert).transpose()
    }

    fn finish(&self) -> Loaded<()> {
        let unknown = self.table.keys().next();
        unknown.map_or(Ok(()), |key| {
            Err(Problem::unknown(key.span(), "key", key.get_ref(), self.asked.iter().copied()))
        })
    }

    fn missing(&self, key: &str, example: &str) -> Box<Problem> {
        Problem::new(
            self.span.clone(),
            format!("`{key}` is missing"),
            format!("add `{key} = {example}`"),
        )
    }
}

fn convert<T: DeserializeOwned>(value: Value<'_>) -> Loaded<T> {
    T::deserialize(value.into_deserializer()).map_err(|error| Problem::from_toml(&error))
}

fn scenario(path: &Path, text: &str) -> Loaded<Scenario> {
    let table = DeTable::parse(text).map_err(|error| Problem::from_toml(&error))?.into_inner();
    let mut file = Fields { span: 0..0, table, asked: Vec::new() };
    if let Some(version) =
        file.take::<Spanned<u32>>("version")?.filter(|it| *it.get_ref() != FORMAT_VERSION)
    {
        let message = format!("this cuexit reads format version {FORMAT_VERSION}, not {version}");
        return Err(Problem::new(version.span(), message, "upgrade cuexit".to_string()));
    }
    let (title, source, _about) =
        (file.take("title")?, file.take("source")?, file.take::<String>("about")?);
    let (mut tables, rest): (Vec<_>, Vec<_>) = std::mem::take(&mut file.table)
        .into_iter()
        .partition(|(_, value)| value.get_ref().is_table());
    file.table = rest.into_iter().collect();
    file.finish()?;
    let title = title.ok_or_else(|| file.missing("title", "\"what goes wrong\""))?;
    if !(1..=MAX_VARIANTS).contains(&tables.len()) {
        let message = format!(
            "a scenario needs from 1 to {MAX_VARIANTS} variants, and this has {}",
            tables.len()
        );
        return Err(Problem::new(
            0..0,
            message,
            "give it a `[buggy]` and a `[fixed]` table".to_string(),
        ));
    }
    tables.sort_by_key(|(key, _)| key.span().start);
    let variants = tables
        .into_iter()
        .map(|(key, value)| variant(path, key.span(), key.get_ref(), value))
        .collect::<Loaded<_>>()?;
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Scenario { name, path: path.into(), text: text.into(), title, source, variants })
}

fn variant(path: &Path, header: Range<usize>, name: &str, value: Value<'_>) -> Loaded<Variant> {
    super::names::check_spelling(header.clone(), name)?;
    let mut fields = Fields { span: header, ..Fields::of(value, "a variant", "[buggy]")? };
    let (_about, device) =
        (fields.take::<String>("about")?, fields.take("device")?.unwrap_or_default());
    let (steps, program, expect) =
        (fields.raw("steps"), fields.take::<Spanned<String>>("program")?, fields.raw("expect"));
    let api = if program.is_none() { fields.take("api")?.unwrap_or_default() } else { Api::Driver };
    let args = if steps.is_none() { fields.take("args")?.unwrap_or_default() } else { Vec::new() };
    fields.finish()?;

    let story = match (steps, program) {
        (Some(steps), None) => {
            let mut reader = Steps { names: Names::new(api), count: 0, isolates: 0 };
            Story::Steps { api, steps: reader.list(steps, 0)? }
        }
        (None, Some(program)) => {
            let file = path.with_file_name(program.get_ref());
            // The player parses the text with no path, and has no use for the programs.
            if !path.as_os_str().is_empty() {
                crate::program::check(&file)
                    .map_err(|(message, fix)| Problem::new(program.span(), message, fix))?;
            }
            Story::Program { file, args }
        }
        (None, None) => return Err(fields.missing("steps", "[ ... ]")),
        (Some(_), Some(program)) => {
            return Err(Problem::new(
                program.span(),
                "a variant has `steps` or `program`, not both",
                "remove one".to_string(),
            ));
        }
    };
    let expect = expect.ok_or_else(|| fields.missing("expect", "{ exit = 0 }"))?;
    let alternatives =
        expect.get_ref().as_array().filter(|list| !list.is_empty()).map(|list| list.to_vec());
    let expect =
        alternatives.unwrap_or(vec![expect]).into_iter().map(expectation).collect::<Loaded<_>>()?;
    Ok(Variant { name: name.into(), story, device, expect })
}

fn expectation(value: Value<'_>) -> Loaded<Expect> {
    Fields::of(value.clone(), "`expect`", "{ exit = 0 }")?;
    let (span, expect) = (value.span(), convert::<Expect>(value)?);
    match [expect.exit.is_some(), expect.signal.is_some(), expect.hang.is_some()]
        .iter()
        .filter(|given| **given)
        .count()
    {
        1 => Ok(expect),
        _ => Err(Problem::new(
            span,
            "`expect` needs exactly one of `exit`, `signal` and `hang`",
            "to allow several endings, give a list of tables".to_string(),
        )),
    }
}

struct Steps {
    names: Names,
    count: usize,
    isolates: usize,
}

impl Steps {
    fn list(&mut self, value: Value<'_>, depth: usize) -> Loaded<Vec<Step>> {
        match (value.span(), value.into_inner()) {
            (span, _) if depth > MAX_NESTING => Err(Problem::new(
                span,
                format!("steps nest deeper than the limit of {MAX_NESTING}"),
                None,
            )),
            (_, DeValue::Array(steps)) => {
                steps.into_iter().map(|step| self.step(step, depth)).collect()
            }
            (span, _) => Err(Problem::new(
                span,
                "steps must be a list",
                "put them in square brackets".to_string(),
            )),
        }
    }

    fn step(&mut self, value: Value<'_>, depth: usize) -> Loaded<Step> {
        let mut fields = Fields::of(value.clone(), "a step", "{ release = \"ctx\" }")?;
        self.count += 1;
        if self.count > MAX_STEPS {
            return Err(Problem::new(
                fields.span,
                format!("the variant has more than the limit of {MAX_STEPS} steps"),
                None,
            ));
        }
        let verbs = || ["create"].into_iter().chain(Action::VERBS).chain(BLOCKS);
        let verb =
            match verbs().filter(|verb| fields.table.contains_key(*verb)).collect::<Vec<_>>()[..] {
                [verb] => verb,
                [first, second, ..] => {
                    return Err(Problem::new(
                        fields.span,
                        format!("one step has both `{first}` and `{second}`"),
                        "make it two steps".to_string(),
                    ));
                }
                [] => {
                    let first = fields.table.keys().min_by_key(|key| key.span().start);
                    return Err(Problem::unknown(
                        fields.span.clone(),
                        "step",
                        first.map_or("", |key| key.get_ref()),
                        verbs(),
                    ));
                }
            };
        if let Some(body) = BLOCKS.contains(&verb).then(|| fields.raw(verb)).flatten() {
            return self.block(verb, body, fields, depth + 1);
        }

        let (span, mut table) = (fields.span, convert::<toml::Table>(value)?);
        let step = if verb == "create" {
            let common = Create::KEYS.iter().filter_map(|key| table.remove_entry(*key)).collect();
            let thing = read::<Thing>(table, &span, &Create::KEYS)?;
            Step::Create(read(common, &span, &[])?, thing)
        } else {
            let it = table.remove(verb).map(|it| ("it".to_string(), it));
            if let Some(reserved) = ["it", "verb"].into_iter().find(|key| table.contains_key(*key))
            {
                return Err(Problem::unknown(span, "key", reserved, []));
            }
            table.extend(it.into_iter().chain([("verb".into(), verb.into())]));
            Step::Action(read(table, &span, &[])?)
        };
        self.names.check(span, &step).map(|()| step)
    }

    fn block(
        &mut self,
        verb: &str,
        body: Value<'_>,
        mut fields: Fields<'_>,
        depth: usize,
    ) -> Loaded<Step> {
        let finally = if verb == "try" { fields.raw("finally") } else { None };
        fields.finish()?;
        Ok(match verb {
            "scope" => Step::Scope(self.list(body, depth)?),
            "thread" => Step::Thread(self.list(body, depth)?),
            "try" => Step::Try {
                body: self.list(body, depth)?,
                finally: finally.map_or(Ok(Vec::new()), |it| self.list(it, depth))?,
            },
            _ => {
                self.isolates += 1;
                // A fresh process has none of this one's objects.
                let (number, fresh) = (self.isolates, Names::new(self.names.api));
                let outer = std::mem::replace(&mut self.names, fresh);
                let steps = self.list(body, depth)?;
                self.names = outer;
                Step::Isolate(number, steps)
            }
        })
    }
}

fn read<T: DeserializeOwned>(
    table: toml::Table,
    span: &Range<usize>,
    also_known: &[&str],
) -> Loaded<T> {
    table.try_into().map_err(|error: toml::de::Error| {
        Problem::from_serde(span.clone(), error.message(), also_known)
    })
}
