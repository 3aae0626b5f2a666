//! Why the lab could not run a job.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no CUDA driver is installed (libcuda.so.1 was not found); use `--backend sim` to run without a GPU"
    )]
    NoDriver,
    #[error(
        "the CUDA driver is installed but does not load: {0}; use `--backend sim` to run without it"
    )]
    BrokenDriver(String),
    #[error(
        "found no private folder that can hold cuexit's shim; set XDG_CACHE_HOME to one (tried {0})"
    )]
    NoCache(String),
    #[error("cannot run {}: {source}{}", program.display(), hint(program))]
    Start { program: PathBuf, source: io::Error },
    #[error("cannot supervise a child process: {0}")]
    System(#[from] io::Error),
}

fn hint(program: &Path) -> String {
    let is_here = program.components().count() == 1 && program.is_file();
    if is_here { format!("; did you mean ./{}?", program.display()) } else { String::new() }
}

impl From<nix::Error> for Error {
    fn from(error: nix::Error) -> Error {
        Error::System(error.into())
    }
}
