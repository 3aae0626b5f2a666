//! From TOML to a [`Scenario`], keeping each value's place in the file for error messages.

use std::ops::Range;
use std::path::{Path, PathBuf};

use cuexit_calls::fault::MAX_FAULTS;
use cuexit_calls::settings::SimSettings;
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::keys::{FileKeys, OneOrMore, VariantKeys};
use super::problem::{Loaded, Problem, read_text};
use super::{Expect, Scenario, Step, Story, Variant, load_steps, names};

const FORMAT_VERSION: u32 = 1;
const MAX_VARIANTS: usize = 100;

pub(super) type Value<'a> = Spanned<DeValue<'a>>;

impl Scenario {
    pub fn load(path: &Path) -> Result<Scenario, Box<Problem>> {
        Scenario::parse(path, &read_text(path)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Scenario, Box<Problem>> {
        scenario(path, text).map_err(|problem| problem.in_file(path, text))
    }
}

pub(super) fn refuse<T>(span: Range<usize>, message: impl Into<String>, fix: &str) -> Loaded<T> {
    Err(Problem::new(span, message, Some(fix.to_string()).filter(|fix| !fix.is_empty())))
}

pub(super) fn convert<T: DeserializeOwned>(value: Value<'_>) -> Loaded<T> {
    T::deserialize(value.into_deserializer()).map_err(|error| Problem::from_toml(&error))
}

fn scenario(path: &Path, text: &str) -> Loaded<Scenario> {
    let table = DeTable::parse(text).map_err(|error| Problem::from_toml(&error))?.into_inner();
    // First, since a later version may have keys that this one does not know.
    if let Some(value) = table.get("version")
        && let version = convert::<u32>(value.clone())?
        && version != FORMAT_VERSION
    {
        let message = format!("this cuexit reads format version {FORMAT_VERSION}, not {version}");
        return refuse(value.span(), message, "upgrade cuexit");
    }
    let (mut tables, rest): (Vec<_>, Vec<_>) =
        table.into_iter().partition(|(_, value)| value.get_ref().is_table());
    let FileKeys { title, source, .. } =
        convert(Spanned::new(0..0, DeValue::Table(rest.into_iter().collect())))?;
    if !(1..=MAX_VARIANTS).contains(&tables.len()) {
        let message = format!(
            "a scenario needs from 1 to {MAX_VARIANTS} variants, and this has {}",
            tables.len()
        );
        return refuse(0..0, message, "give it a `[buggy]` and a `[fixed]` table");
    }
    tables.sort_by_key(|(key, _)| key.span().start);
    let variants =
        tables.into_iter().map(|(key, value)| variant(path, key.span(), key.get_ref(), value));
    Ok(Scenario {
        name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        path: path.into(),
        title,
        sources: match source {
            Some(OneOrMore::One(source)) => vec![source],
            Some(OneOrMore::More(sources)) => sources,
            None => Vec::new(),
        },
        variants: variants.collect::<Loaded<_>>()?,
    })
}

fn variant(path: &Path, header: Range<usize>, name: &str, value: Value<'_>) -> Loaded<Variant> {
    names::check_spelling(header.clone(), name)?;
    let raw = |key| value.get_ref().get(key).cloned();
    if let Some((key, stray)) =
        ["title", "source", "version"].into_iter().find_map(|key| Some((key, raw(key)?)))
    {
        let fix = "move it to the top of the file, above the first table";
        return refuse(
            stray.span(),
            format!("`{key}` is a key of the file, and not of a variant"),
            fix,
        );
    }
    let keys: VariantKeys = convert(value.clone())?;
    let story = story(path, header.clone(), &keys, raw)?;
    let Some(expect) = raw("expect") else {
        return refuse(header, "`expect` is missing", "add `expect = { exit = 0 }`");
    };
    let alternatives =
        expect.get_ref().as_array().filter(|list| !list.is_empty()).map(|list| list.to_vec());
    if keys.inject.len() > MAX_FAULTS {
        return refuse(
            header,
            format!("the variant has more than the limit of {MAX_FAULTS} faults"),
            "",
        );
    }
    if let Some(sim) = &keys.sim {
        sim.get_ref().parse::<SimSettings>().or_else(|why| refuse(sim.span(), why, ""))?;
    }
    let repeats = match &story {
        Story::Steps { steps, .. } => {
            !Step::flatten(steps).iter().any(|it| matches!(it, Step::Background(..)))
        }
        Story::Program { .. } => true,
        Story::Command { .. } => false,
    };
    if let (Story::Steps { .. }, false, Some(true)) = (&story, repeats, keys.snapshot) {
        let span = raw("snapshot").map_or(header, |it| it.span());
        return refuse(
            span,
            "a `background` step gives a different log each time",
            "remove this key",
        );
    }
    Ok(Variant {
        name: name.into(),
        story,
        requires: keys.requires,
        sim: keys.sim.map(Spanned::into_inner).unwrap_or_default(),
        faults: keys.inject.iter().map(|fault| fault.0).collect(),
        has_snapshot: keys.snapshot.unwrap_or(repeats),
        expect: alternatives
            .unwrap_or(vec![expect])
            .into_iter()
            .map(expectation)
            .collect::<Loaded<_>>()?,
    })
}

fn story<'a>(
    path: &Path,
    header: Range<usize>,
    keys: &VariantKeys,
    raw: impl Fn(&'static str) -> Option<Value<'a>>,
) -> Loaded<Story> {
    for (key, partner) in
        [("api", "steps"), ("args", "program"), ("libraries", "program"), ("directory", "command")]
    {
        if let Some(stray) = raw(key).filter(|_| raw(partner).is_none()) {
            return refuse(
                stray.span(),
                format!("`{key}` goes only with `{partner}`"),
                "remove it",
            );
        }
    }
    let source = |name: &Spanned<String>| -> Loaded<PathBuf> {
        let file = path.with_file_name(name.get_ref());
        crate::program::check(&file)
            .map(|()| file)
            .or_else(|(why, fix)| refuse(name.span(), why, fix))
    };
    Ok(match (raw("steps"), &keys.program, &keys.command) {
        (Some(steps), None, None) => {
            let api = keys.api.unwrap_or_default();
            Story::Steps { api, steps: load_steps::read(api, steps)? }
        }
        (None, Some(program), None) => Story::Program {
            file: source(program)?,
            libraries: keys.libraries.iter().flatten().map(source).collect::<Loaded<_>>()?,
            args: keys.args.clone().unwrap_or_default(),
        },
        (None, None, Some(words)) if !words.is_empty() => Story::Command {
            words: words.clone(),
            directory: path.with_file_name(keys.directory.as_deref().unwrap_or(".")),
        },
        (None, None, _) => {
            return refuse(
                header,
                "`steps` is missing",
                "add `steps = [ ... ]`, a `program` or a `command`",
            );
        }
        _ => {
            return refuse(
                header,
                "a variant has only one of `steps`, `program` and `command`",
                "remove one",
            );
        }
    })
}

fn expectation(value: Value<'_>) -> Loaded<Expect> {
    if !value.get_ref().is_table() {
        return refuse(value.span(), "`expect` must be a table", "write it like { exit = 0 }");
    }
    let (span, expect) = (value.span(), convert::<Expect>(value)?);
    match (&expect.exit, &expect.signal, &expect.hang) {
        (Some(_), None, None) | (None, Some(_), None) | (None, None, Some(_)) => Ok(expect),
        _ => refuse(
            span,
            "`expect` needs exactly one of `exit`, `signal` and `hang`",
            "to allow several endings, give a list of tables",
        ),
    }
}
