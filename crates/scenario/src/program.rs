//! Small real programs, for stories that steps cannot tell.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuexit_lab::{Lab, content_hash, find_program};

pub enum BuildError {
    ToolMissing(String),
    Failed(String),
}

/// A compiler or an interpreter: the variable that may name it, and its usual name.
pub const TOOLS: [(&str, &str); 4] =
    [("CC", "cc"), ("CXX", "c++"), ("NVCC", "nvcc"), ("PYTHON", "python3")];

fn tool_for(file: &Path) -> Option<(&'static str, &'static str)> {
    Some(match file.extension()?.to_str()? {
        "c" => TOOLS[0],
        "cc" | "cpp" => TOOLS[1],
        "cu" => TOOLS[2],
        "py" => TOOLS[3],
        _ => return None,
    })
}

/// An error is a message and a fix.
pub fn check(file: &Path) -> Result<(), (String, &'static str)> {
    if tool_for(file).is_none() {
        return Err((
            "cuexit cannot build this kind of file".into(),
            "name a .c, .cc, .cpp, .cu or .py file",
        ));
    }
    let missing = || {
        (format!("there is no file {}", file.display()), "give its path from the scenario's folder")
    };
    file.is_file().then_some(()).ok_or_else(missing)
}

/// The words that run a program, or the path of a library. Nothing is built twice unless it or a
/// header beside it has changed.
pub fn prepare(lab: &Lab, file: &Path, as_library: bool) -> Result<Vec<OsString>, BuildError> {
    let failed =
        |error: io::Error| BuildError::Failed(format!("cannot build {}: {error}", file.display()));
    let (variable, usual) = tool_for(file).unwrap_or_default();
    let (name, file) = (
        std::env::var_os(variable).unwrap_or(usual.into()),
        std::path::absolute(file).map_err(failed)?,
    );
    let tool = find_program(&name)
        .ok_or_else(|| BuildError::ToolMissing(format!("needs `{}`", name.display())))?;
    let flags: &[_] = match usual {
        "python3" => return Ok(vec![tool.into(), "-B".into(), file.into()]),
        "nvcc" => &["-cudart", "shared", "-Xcompiler", "-fPIC"],
        "c++" => &["-std=c++17", "-pthread", "-fPIC"],
        _ => &["-pthread", "-fPIC"],
    };
    let mut command = Command::new(tool);
    command.args(flags).args(as_library.then_some("-shared")).arg("-g").arg(&file);
    command.arg("-I").arg(lab.folder().join("include")).arg("-L").arg(lab.folder());
    let sources: io::Result<Vec<_>> = with_headers(&file).iter().map(std::fs::read).collect();
    let hash = content_hash((format!("{command:?}"), sources.map_err(failed)?));
    let built = lab.folder().join(format!("program-{hash}"));
    if !built.exists() {
        compile(command, &built).map_err(failed)?;
    }
    Ok(vec![built.into()])
}

fn compile(mut command: Command, to: &Path) -> io::Result<()> {
    // The same program may be building for another variant, or in another run.
    let scratch = tempfile::tempdir_in(to.parent().unwrap_or(to))?;
    let fresh = scratch.path().join("program");
    let output = command.args(["-lcuda", "-ldl", "-o"]).arg(&fresh).output()?;
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(
            messages.lines().take(20).flat_map(|line| ["\n", line]).collect::<String>(),
        ));
    }
    std::fs::rename(fresh, to)
}

/// The file, and the headers beside it.
pub fn with_headers(file: &Path) -> Vec<PathBuf> {
    let siblings = std::fs::read_dir(file.with_file_name(".")).into_iter().flatten().flatten();
    let is_header = |path: &PathBuf| {
        path.extension()
            .is_some_and(|it| ["h", "hh", "hpp", "cuh"].iter().any(|header| it == *header))
    };
    let mut paths: Vec<_> = siblings
        .map(|it| file.with_file_name(it.file_name()))
        .filter(is_header)
        .chain([file.into()])
        .collect();
    paths.sort();
    paths
}
