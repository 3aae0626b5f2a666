//! Small real programs, for stories that steps cannot tell.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use cuexit_lab::{Lab, content_hash};

pub enum BuildError {
    ToolMissing(String),
    Failed(String),
}

/// The variable that may name the compiler, and its usual name.
fn compiler_for(file: &Path) -> Option<(&'static str, &'static str)> {
    match file.extension()?.to_str()? {
        "c" => Some(("CC", "cc")),
        "cc" | "cpp" => Some(("CXX", "c++")),
        _ => None,
    }
}

/// An error is a message and a fix.
pub fn check(file: &Path) -> Result<(), (String, String)> {
    if compiler_for(file).is_none() {
        return Err((
            "cuexit cannot build this kind of file".into(),
            "name a .c, .cc or .cpp file".into(),
        ));
    }
    let missing = || {
        (
            format!("there is no file {}", file.display()),
            "give its path from the scenario's folder".into(),
        )
    };
    file.is_file().then_some(()).ok_or_else(missing)
}

/// Builds the file unless it and the headers beside it are unchanged, and returns the executable.
pub fn build(lab: &Lab, file: &Path) -> Result<PathBuf, BuildError> {
    let (variable, usual) = compiler_for(file).unwrap_or_default();
    let compiler = std::env::var_os(variable).unwrap_or(usual.into());
    let failed =
        |error: io::Error| BuildError::Failed(format!("cannot build {}: {error}", file.display()));
    let file = std::path::absolute(file).map_err(failed)?;
    let executable = lab.shim_folder().join(format!(
        "program-{}",
        content_hash((&compiler, &file, sources(&file).map_err(failed)?))
    ));
    if executable.exists() {
        return Ok(executable);
    }
    // The same program may be building for another variant, or in another run.
    let scratch = tempfile::tempdir_in(lab.shim_folder()).map_err(failed)?;
    let (built, search) =
        (scratch.path().join("program"), [OsString::from("-L"), lab.shim_folder().into()]);
    let output = Command::new(&compiler)
        .args(["-g", "-pthread", "-o"])
        .args([&built, &file])
        .args(search)
        .args(["-lcuda", "-ldl"])
        .output();
    match output {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(BuildError::ToolMissing(format!("needs `{}`", compiler.display())))
        }
        Err(error) => Err(failed(error)),
        Ok(output) if !output.status.success() => {
            Err(failed(io::Error::other(format!("\n{}", String::from_utf8_lossy(&output.stderr)))))
        }
        Ok(_) => std::fs::rename(built, &executable).map(|()| executable).map_err(failed),
    }
}

fn sources(file: &Path) -> io::Result<Vec<Vec<u8>>> {
    let siblings = std::fs::read_dir(file.parent().unwrap_or(file))?
        .filter_map(|entry| Some(entry.ok()?.path()));
    let is_header = |path: &PathBuf| {
        path.extension().is_some_and(|it| ["h", "hh", "hpp"].iter().any(|header| it == *header))
    };
    let mut paths: Vec<_> = siblings.filter(is_header).chain([file.into()]).collect();
    paths.sort();
    paths.iter().map(std::fs::read).collect()
}
