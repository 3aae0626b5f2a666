//! Finding the scenarios that a command line names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::format::{Problem, Scenario, Variant, closest};

pub struct Selected {
    pub scenario: Scenario,
    /// Indexes of the variants to run.
    pub variants: BTreeSet<usize>,
}

impl Selected {
    pub fn chosen(&self) -> impl Iterator<Item = (&Scenario, &Variant)> {
        self.variants.iter().map(|index| (&self.scenario, &self.scenario.variants[*index]))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error("no {what} matches `{wanted}`{}", suggestion.as_ref().map(|it| format!("; did you mean `{it}`?")).unwrap_or_default())]
    NoMatch { what: &'static str, wanted: String, suggestion: Option<String> },
    #[error("there is no scenario (*.toml) in {}", .0.display())]
    EmptyFolder(PathBuf),
    #[error("cannot list scenarios: {0}")]
    Unreadable(#[from] walkdir::Error),
    #[error("some scenarios are malformed")]
    Malformed(Vec<Problem>),
}

/// Each selector is a file, a folder, or the name of either under `root`. It may end in
/// `:variant`. With none, all of `root` is chosen.
pub fn select(root: &Path, selectors: &[String]) -> Result<Vec<Selected>, SelectError> {
    let default = [root.to_string_lossy().into_owned()];
    let mut wanted = BTreeMap::<PathBuf, Vec<Option<&str>>>::new();
    for selector in if selectors.is_empty() { &default } else { selectors } {
        let split = selector.rsplit_once(':').filter(|_| !Path::new(selector).exists());
        let (place, variant) =
            split.map_or((selector.as_str(), None), |(place, variant)| (place, Some(variant)));
        for path in find(root, place)? {
            wanted
                .entry(path.strip_prefix(".").map_or(path.clone(), PathBuf::from))
                .or_default()
                .push(variant);
        }
    }

    let (mut selected, mut problems, mut matched, mut known) =
        (Vec::new(), Vec::new(), BTreeSet::<&str>::new(), BTreeSet::new());
    for (path, names) in &wanted {
        match Scenario::load(path) {
            Err(problem) => problems.push(*problem),
            Ok(scenario) => {
                let is_wanted = |name: &str| names.contains(&None) || names.contains(&Some(name));
                let variants: BTreeSet<_> = (0..scenario.variants.len())
                    .filter(|i| is_wanted(&scenario.variants[*i].name))
                    .collect();
                matched.extend(
                    names
                        .iter()
                        .flatten()
                        .filter(|name| scenario.variants.iter().any(|it| it.name == **name)),
                );
                known.extend(scenario.variants.iter().map(|it| it.name.clone()));
                selected.extend((!variants.is_empty()).then_some(Selected { scenario, variants }));
            }
        }
    }
    if !problems.is_empty() {
        return Err(SelectError::Malformed(problems));
    }
    match wanted.values().flatten().flatten().find(|name| !matched.contains(*name)) {
        Some(name) => Err(no_match("variant", name, known.iter().map(String::as_str))),
        None => Ok(selected),
    }
}

fn no_match<'a>(
    what: &'static str,
    wanted: &str,
    known: impl Iterator<Item = &'a str>,
) -> SelectError {
    SelectError::NoMatch {
        what,
        wanted: wanted.into(),
        suggestion: closest(wanted, known).map(String::from),
    }
}

fn find(root: &Path, place: &str) -> Result<Vec<PathBuf>, SelectError> {
    let path = Path::new(place);
    if path.is_dir() {
        return Some(files_under(path)?)
            .filter(|files| !files.is_empty())
            .ok_or(SelectError::EmptyFolder(path.into()));
    }
    if path.exists() {
        return Ok(vec![path.into()]);
    }
    let all = if root.is_dir() { files_under(root)? } else { Vec::new() };
    let is_named = |file: &&PathBuf| {
        let file = file.strip_prefix(root).unwrap_or(file);
        file.ends_with(path) || file.with_extension("").ancestors().any(|it| it.ends_with(path))
    };
    let named: Vec<_> =
        all.iter().filter(|_| !place.is_empty()).filter(is_named).cloned().collect();
    let known = all
        .iter()
        .flat_map(|file| [file.file_stem(), file.parent().and_then(Path::file_name)])
        .filter_map(|it| it?.to_str());
    if named.is_empty() { Err(no_match("scenario or folder", place, known)) } else { Ok(named) }
}

/// Hidden files are editors' and macOS's. `cuexit.toml` and `Cargo.toml` are not scenarios either.
fn files_under(folder: &Path) -> Result<Vec<PathBuf>, walkdir::Error> {
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let is_scenario = |path: &Path| {
        path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"))
            && !path.ends_with("cuexit.toml")
            && !path.ends_with("Cargo.toml")
    };
    let entries = WalkDir::new(folder).follow_links(true).into_iter().filter_entry(visible);
    let paths = entries.map(|entry| entry.map(walkdir::DirEntry::into_path));
    paths
        .filter(|path| path.as_ref().map_or(true, |path| is_scenario(path) && path.is_file()))
        .collect()
}
