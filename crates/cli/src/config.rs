//! `cuexit.toml`.

use std::path::{Path, PathBuf};

use cuexit_check::Rule;
use cuexit_lab::Suppression;
use cuexit_scenario::format::{Parsed, Problem, parse_toml, read_text};
use serde::Deserialize;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(default)]
    suppress: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    rule: Option<Parsed<Rule>>,
    library: Option<String>,
    function: Option<String>,
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

/// The given file, or else the nearest `cuexit.toml` in this folder or above.
pub fn find(given: Option<&Path>) -> Option<PathBuf> {
    let nearest = || {
        std::env::current_dir()
            .ok()?
            .ancestors()
            .map(|it| it.join("cuexit.toml"))
            .find(|it| it.exists())
    };
    given.map(Path::to_path_buf).or_else(nearest)
}

pub fn suppressions(path: Option<&Path>) -> Result<Vec<Suppression>, Box<Problem>> {
    let Some(path) = path else { return Ok(Vec::new()) };
    let text = read_text(path)?;
    let convert = |entry: Spanned<Entry>| match (entry.span(), entry.into_inner()) {
        (span, Entry { rule: None, library: None, function: None, .. }) => {
            let fix = "give it a `rule`, a `library` or a `function`".to_string();
            Err(Problem::new(span, "this would suppress every finding", fix).in_file(path, &text))
        }
        (_, Entry { rule, library, function, .. }) => {
            Ok(Suppression { rule: rule.map(|it| it.0), library, function })
        }
    };
    parse_toml::<Config>(path, &text)?.suppress.into_iter().map(convert).collect()
}
