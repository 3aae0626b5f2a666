//! `cuexit new`.

use std::path::{Path, PathBuf};

use cuexit_scenario::format;

use crate::render::{self, outln, shell_line};
use crate::status::{ALL_WELL, Fatal};

const SCENARIO: &str = include_str!("../../template/new.toml");
const SNAPSHOT: &str = include_str!("../../template/new.snap");
/// The template's first line names it.
const SCHEMA_FILE: &str = "scenario.schema.json";

pub fn new(name: &str) -> Result<u8, Fatal> {
    let path = if name.ends_with(".toml") {
        PathBuf::from(name)
    } else {
        Path::new(crate::scenarios::FOLDER).join(format!("{name}.toml"))
    };
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    if file_name.starts_with('.') || ["cuexit.toml", "Cargo.toml"].contains(&&*file_name) {
        return Err(format!(
            "`cuexit run` would pass over a file named {file_name}; choose another name"
        )
        .into());
    }
    let snapshot = path.with_extension("snap");
    if let Some(taken) = [&path, &snapshot].into_iter().find(|it| it.symlink_metadata().is_ok()) {
        return Err(format!("{} exists already", taken.display()).into());
    }
    render::write(&path.with_file_name(SCHEMA_FILE), &format!("{:#}\n", format::schema()))?;
    render::write(&snapshot, &SNAPSHOT.replacen("\"new.toml\"", &format!("{file_name:?}"), 1))?;
    render::write(&path, SCENARIO)?;
    let path = shell_line([&path]);
    outln!("Wrote {path}, with its snapshot and a schema for editors.");
    outln!("Run it:            cuexit run -v {path}\nAfter you edit it: cuexit run --bless {path}");
    Ok(ALL_WELL)
}
