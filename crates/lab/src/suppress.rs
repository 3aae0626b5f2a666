//! Findings that a team knows about and has chosen to live with.

use cuexit_check::Rule;
use wildmatch::WildMatch;

use crate::{Diagnosis, SourceFrame};

/// Matches a finding that has all that it names. Patterns take `*` and `?`.
#[derive(Clone, Debug)]
pub struct Suppression {
    pub rule: Option<Rule>,
    /// The file name of an executable or library, or a folder in the path of a Python file.
    pub library: Option<String>,
    /// A function, with or without its parameter list.
    pub function: Option<String>,
}

impl Suppression {
    /// The library and the function must be in one frame, of the stack on which it happened.
    pub fn matches(&self, diagnosis: &Diagnosis) -> bool {
        let mut frames =
            diagnosis.locations.first().into_iter().flat_map(|location| &location.frames);
        let anywhere = self.library.is_none() && self.function.is_none();
        self.rule.is_none_or(|rule| rule == diagnosis.rule)
            && (anywhere || frames.any(|frame| self.matches_frame(frame)))
    }

    fn matches_frame(&self, frame: &SourceFrame) -> bool {
        let any = |pattern: &Option<String>, names: Vec<&str>| {
            pattern
                .as_deref()
                .map(WildMatch::new)
                .is_none_or(|pattern| names.iter().any(|name| pattern.matches(name)))
        };
        let libraries = match (frame.object_name(), &frame.file) {
            (Some(name), _) => vec![name],
            (None, file) => file.iter().flat_map(|file| file.split('/')).collect(),
        };
        let functions = frame.function.iter().flat_map(|name| {
            [name.as_str(), name.rsplit_once('(').map_or(name.as_str(), |it| it.0)]
        });
        any(&self.library, libraries) && any(&self.function, functions.collect())
    }
}
