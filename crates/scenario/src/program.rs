//! Small real programs, for stories that steps cannot tell.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use cuexit_lab::{Lab, content_hash, find_program, publish, write_atomically};
use tempfile::NamedTempFile;

use crate::depfile;
use crate::tool::Tool;

/// What compilers take from the environment that changes a program.
#[rustfmt::skip]
const COMPILER_VARS: [&str; 7] = [
    "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH",
    "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
];

pub enum BuildError {
    ToolMissing(String),
    Failed(String),
}

/// An error is a message and a fix.
pub fn check(file: &Path) -> Result<(), (String, &'static str)> {
    if Tool::for_file(file).is_none() {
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

/// The words that run a program, or the path of a library. Nothing is built twice unless its
/// command or a file that the compiler read has changed.
pub fn prepare(lab: &Lab, file: &Path, as_library: bool) -> Result<Vec<OsString>, BuildError> {
    let failed =
        |error: io::Error| BuildError::Failed(format!("cannot build {}: {error}", file.display()));
    let tool = Tool::for_file(file).ok_or_else(|| failed(io::ErrorKind::Unsupported.into()))?;
    let missing = || BuildError::ToolMissing(format!("needs `{}`", tool.usual_name));
    let words = tool.find().map_err(BuildError::Failed)?.ok_or_else(missing)?;
    let file = std::path::absolute(file).map_err(failed)?;
    let Some(flags) = tool.flags else {
        return Ok([words, vec!["-B".into(), file.into()]].concat());
    };
    let build = Build::new(lab, words, flags, &file, as_library);
    let cached = build.output_for(&build.last_inputs()).filter(|it| it.exists());
    Ok(vec![cached.map_or_else(|| build.compile(), Ok).map_err(failed)?.into()])
}

/// What the file included when it was last built, other than cuexit's own headers.
pub fn headers(lab: &Lab, file: &Path, as_library: bool) -> Option<Vec<PathBuf>> {
    let (tool, file) = (Tool::for_file(file)?, std::path::absolute(file).ok()?);
    let mut inputs =
        Build::new(lab, tool.find().ok()??, tool.flags?, &file, as_library).last_inputs();
    inputs.retain(|it| *it != file && !it.starts_with(lab.folder()));
    Some(inputs)
}

/// One way of compiling one file.
struct Build<'a> {
    cache: &'a Path,
    words: Vec<OsString>,
    /// A hash of all that decides the output, but for the files that are read.
    key: String,
}

impl<'a> Build<'a> {
    fn new(
        lab: &'a Lab,
        mut words: Vec<OsString>,
        flags: &[&str],
        file: &Path,
        as_library: bool,
    ) -> Build<'a> {
        // A launcher has the compiler among its arguments.
        let programs = words.iter().filter_map(|word| find_program(word)?.metadata().ok());
        let versions: Vec<_> = programs.map(|it| (it.len(), it.modified().ok())).collect();
        let variables = COMPILER_VARS.map(std::env::var_os);
        // The user's own flags may have relative paths.
        let is_custom = words.len() > 1 || variables.iter().any(Option::is_some);
        let directory = std::env::current_dir().ok().filter(|_| is_custom);

        let has_standard = words.iter().any(|word| word.as_encoded_bytes().starts_with(b"-std="));
        let flags = flags.iter().copied().filter(|it| !(has_standard && it.starts_with("-std=")));
        words.extend(flags.chain(as_library.then_some("-shared")).map(OsString::from));
        let cache = lab.folder();
        words.extend(["-g".into(), file.into(), "-I".into(), cache.join("include").into()]);
        words.extend(["-L".into(), cache.into(), "-lcuda".into(), "-ldl".into()]);
        Build { cache, key: content_hash((&words, versions, variables, directory)), words }
    }

    fn depfile(&self) -> PathBuf {
        self.cache.join(format!("program-{}.d", self.key))
    }

    fn last_inputs(&self) -> Vec<PathBuf> {
        depfile::parse(&fs::read(self.depfile()).unwrap_or_default())
    }

    /// Where the output of these inputs, as they are now, is kept.
    fn output_for(&self, inputs: &[PathBuf]) -> Option<PathBuf> {
        let hash = |path| Some((path, content_hash(fs::read(path).ok()?)));
        let hashes: Vec<_> = inputs.iter().map(hash).collect::<Option<_>>()?;
        (!hashes.is_empty()).then(|| self.output_named(hashes))
    }

    fn output_named(&self, origin: impl std::hash::Hash) -> PathBuf {
        self.cache.join(format!("program-{}", content_hash((&self.key, origin))))
    }

    fn compile(&self) -> io::Result<PathBuf> {
        // The same program may be building for another variant, or in another run.
        let scratch = || NamedTempFile::new_in(self.cache).map(NamedTempFile::into_temp_path);
        let (fresh, listing) = (scratch()?, scratch()?);
        let start = changed_at(&fresh)?;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).args(["-MD", "-MT", "program", "-MF"]).arg(&listing);
        let output = command.arg("-o").arg(&fresh).output()?;
        if !output.status.success() {
            let messages = String::from_utf8_lossy(&output.stderr);
            return Err(io::Error::other(
                messages.lines().take(20).flat_map(|line| ["\n", line]).collect::<String>(),
            ));
        }
        let rule = fs::read(&listing)?;
        let inputs = depfile::parse(&rule);
        // If an input is unknown or was saved meanwhile, no later run may find this output.
        let is_settled = |input: &PathBuf| changed_at(input).is_ok_and(|time| time <= start);
        let reusable = self.output_for(&inputs).filter(|_| inputs.iter().all(is_settled));
        let built = reusable.unwrap_or_else(|| self.output_named(&*fresh));
        publish(fresh, &built)?;
        write_atomically(&self.depfile(), &rule)?;
        Ok(built)
    }
}

/// Unlike the time of modification, no tool can set this back.
fn changed_at(path: &Path) -> io::Result<(i64, i64)> {
    path.metadata().map(|it| (it.ctime(), it.ctime_nsec()))
}
