//! What is wrong with a file that a user wrote, and the likely fix.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, Default)]
pub struct Problem {
    pub path: PathBuf,
    /// The file's text, and the part of it that is wrong.
    pub text: String,
    pub span: Option<Range<usize>>,
    pub message: String,
    pub fix: Option<String>,
}

pub(super) type Loaded<T> = Result<T, Box<Problem>>;

impl Problem {
    pub fn new(
        span: impl Into<Option<Range<usize>>>,
        message: impl Into<String>,
        fix: impl Into<Option<String>>,
    ) -> Box<Problem> {
        Box::new(Problem {
            span: span.into(),
            message: message.into(),
            fix: fix.into(),
            ..Problem::default()
        })
    }

    pub fn in_file(mut self: Box<Self>, path: &Path, text: &str) -> Box<Problem> {
        (self.path, self.text) = (path.into(), text.into());
        self
    }

    pub(super) fn unknown<'a>(
        span: Range<usize>,
        what: &str,
        given: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Box<Problem> {
        let known: Vec<_> = known.into_iter().collect();
        let fix = match closest(given, known.iter().copied()) {
            Some(near) => Some(format!("did you mean `{near}`?")),
            None => (1..=40)
                .contains(&known.len())
                .then(|| format!("the choices here are `{}`", known.join("`, `"))),
        };
        Problem::new(span, format!("unknown {what} `{given}`"), fix)
    }

    /// Rewords serde's "unknown field `a`, expected one of `b`, `c`", and finds a fix for the rest.
    pub fn from_serde(span: Range<usize>, message: &str, also_known: &[&str]) -> Box<Problem> {
        let message = message.trim_end();
        let mut quoted = message.split('`').skip(1).step_by(2);
        let what = message.strip_prefix("unknown ").and_then(|rest| rest.split(' ').next());
        match (what, quoted.next()) {
            (Some("field"), Some(given)) => Problem::unknown(
                span,
                "key",
                given,
                quoted.filter(|it| *it != "it").chain(also_known.iter().copied()),
            ),
            (Some(what), Some(given)) => {
                Problem::unknown(span, &what.replace("variant", "value"), given, quoted)
            }
            (_, Some(key)) if message.starts_with("missing field") => {
                Problem::new(span, format!("`{key}` is missing"), format!("add `{key} = ...`"))
            }
            _ if message.contains("expected a string") || message.contains("must be quoted") => {
                Problem::new(span, message, "put the value in double quotes".to_string())
            }
            _ => Problem::new(
                span,
                message
                    .replace("u8", "a number from 0 to 255")
                    .replace("u32", "a whole number below 2^32"),
                None,
            ),
        }
    }

    pub(super) fn from_toml(error: &toml::de::Error) -> Box<Problem> {
        Problem::from_serde(error.span().unwrap_or_default(), error.message(), &[])
    }
}

/// The candidate that `given` is probably a misspelling of.
pub fn closest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given: String = given.chars().take(100).collect::<String>().to_lowercase();
    let scored =
        candidates.into_iter().map(|it| (strsim::jaro_winkler(&given, &it.to_lowercase()), it));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| it)
}

pub fn read_text(path: &Path) -> Result<String, Box<Problem>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let text = match read {
        Err(error) => Err(Problem::new(None, format!("cannot read the file: {error}"), None)),
        Ok(len) if len as u64 > MAX_FILE_BYTES => {
            Err(Problem::new(None, "the file is larger than the limit of 1 MiB", None))
        }
        Ok(_) => String::from_utf8(bytes).map_err(|_| {
            Problem::new(
                None,
                "the file is not UTF-8",
                "save it as UTF-8, which TOML requires".to_string(),
            )
        }),
    };
    text.map_err(|problem| problem.in_file(path, ""))
}

/// Reads a TOML file that serde can describe by itself.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Box<Problem>> {
    toml::from_str(text).map_err(|error| Problem::from_toml(&error).in_file(path, text))
}
