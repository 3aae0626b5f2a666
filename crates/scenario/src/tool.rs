//! The compilers and interpreters of scenarios' programs.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use cuexit_lab::find_program;

pub struct Tool {
    pub extensions: &'static [&'static str],
    pub usual_name: &'static str,
    /// May give another command, in a shell's words.
    pub variable: &'static str,
    /// None for an interpreter.
    pub(crate) flags: Option<&'static [&'static str]>,
}

#[rustfmt::skip]
pub const TOOLS: [Tool; 4] = [
    Tool { extensions: &["c"], usual_name: "cc", variable: "CC", flags: Some(&["-pthread", "-fPIC"]) },
    Tool { extensions: &["cc", "cpp"], usual_name: "c++", variable: "CXX", flags: Some(&["-std=c++17", "-pthread", "-fPIC"]) },
    Tool { extensions: &["cu"], usual_name: "nvcc", variable: "NVCC", flags: Some(&["-cudart", "shared", "-Xcompiler", "-fPIC"]) },
    Tool { extensions: &["py"], usual_name: "python3", variable: "PYTHON", flags: None },
];

impl Tool {
    pub(crate) fn for_file(file: &Path) -> Option<&'static Tool> {
        let extension = file.extension()?.to_str()?;
        TOOLS.iter().find(|tool| tool.extensions.contains(&extension))
    }

    /// The words that run it, or None if it is not installed. An error is a mistake in its variable.
    pub fn find(&self) -> Result<Option<Vec<OsString>>, String> {
        let Some(value) = std::env::var_os(self.variable) else {
            return Ok(one_word(self.usual_name.as_ref()));
        };
        // A path may have spaces in it.
        one_word(&value).or_else(|| several_words(&value)).map(Some).ok_or_else(|| {
            format!("{} is {value:?}, which names no program that can be run", self.variable)
        })
    }
}

fn one_word(name: &OsStr) -> Option<Vec<OsString>> {
    find_program(name).map(|path| vec![path.into()])
}

fn several_words(line: &OsStr) -> Option<Vec<OsString>> {
    let mut words =
        shlex::bytes::split(line.as_encoded_bytes())?.into_iter().map(OsString::from_vec);
    Some(one_word(&words.next()?)?.into_iter().chain(words).collect())
}
