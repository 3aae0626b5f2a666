//! Small real programs, for stories that steps cannot tell.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuexit_lab::{Lab, content_hash, find_program, publish};

pub enum BuildError {
    ToolMissing(String),
    Failed(String),
}

/// A compiler or an interpreter.
pub struct Tool {
    pub extensions: &'static [&'static str],
    pub usual_name: &'static str,
    /// May name another.
    pub variable: &'static str,
    /// None for an interpreter.
    flags: Option<&'static [&'static str]>,
}

#[rustfmt::skip]
pub const TOOLS: [Tool; 4] = [
    Tool { extensions: &["c"], usual_name: "cc", variable: "CC", flags: Some(&["-pthread", "-fPIC"]) },
    Tool { extensions: &["cc", "cpp"], usual_name: "c++", variable: "CXX", flags: Some(&["-std=c++17", "-pthread", "-fPIC"]) },
    Tool { extensions: &["cu"], usual_name: "nvcc", variable: "NVCC", flags: Some(&["-cudart", "shared", "-Xcompiler", "-fPIC"]) },
    Tool { extensions: &["py"], usual_name: "python3", variable: "PYTHON", flags: None },
];

impl Tool {
    /// An error is the name that was looked for.
    pub fn find(&self) -> Result<PathBuf, OsString> {
        let name = std::env::var_os(self.variable).unwrap_or(self.usual_name.into());
        find_program(&name).ok_or(name)
    }
}

fn tool_for(file: &Path) -> Option<&'static Tool> {
    let extension = file.extension()?.to_str()?;
    TOOLS.iter().find(|tool| tool.extensions.contains(&extension))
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
    let tool = tool_for(file).ok_or_else(|| failed(io::ErrorKind::Unsupported.into()))?;
    let missing = |name: OsString| BuildError::ToolMissing(format!("needs `{}`", name.display()));
    let (path, file) = (tool.find().map_err(missing)?, std::path::absolute(file).map_err(failed)?);
    let Some(flags) = tool.flags else { return Ok(vec![path.into(), "-B".into(), file.into()]) };
    let mut command = Command::new(path);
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
    let fresh = tempfile::NamedTempFile::new_in(to.parent().unwrap_or(to))?.into_temp_path();
    let output = command.args(["-lcuda", "-ldl", "-o"]).arg(&fresh).output()?;
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(
            messages.lines().take(20).flat_map(|line| ["\n", line]).collect::<String>(),
        ));
    }
    publish(fresh, to)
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
