//! The file beside a scenario that holds each variant's log. It is in insta's format: a header
//! between two `---` lines, then the text, here in sections that start with `[variant]`.

use std::io;
use std::path::PathBuf;

use crate::format::Scenario;

pub struct Snapshot {
    pub path: PathBuf,
    sections: Vec<(String, String)>,
}

impl Snapshot {
    /// A missing file has no sections.
    pub fn load(scenario: &Scenario) -> io::Result<Snapshot> {
        let path = scenario.path.with_extension("snap");
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            text => text?,
        };
        let mut sections = Vec::<(String, String)>::new();
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim_end) {
            match (
                line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')),
                sections.last_mut(),
            ) {
                (Some(variant), _) => sections.push((variant.into(), String::new())),
                (None, Some((_, log))) => log.extend([line, "\n"]),
                (None, None) => {}
            }
        }
        Ok(Snapshot { path, sections })
    }

    pub fn log_of(&self, variant: &str) -> Option<&str> {
        self.sections
            .iter()
            .find(|(name, _)| name == variant)
            .map(|(_, log)| log.trim_matches('\n'))
    }

    /// Editors add and remove space at the ends of lines, so it does not count.
    pub fn has_log(&self, variant: &str, log: &str) -> bool {
        self.log_of(variant).is_some_and(|it| it.lines().eq(log.lines().map(str::trim_end)))
    }

    /// A section that belongs to no variant.
    pub fn stray_section(&self, scenario: &Scenario) -> Option<&str> {
        let mut names = self.sections.iter().map(|(name, _)| name.as_str());
        names.find(|name| scenario.variants.iter().all(|variant| variant.name != *name))
    }

    /// Whether it has a log that no variant is compared with.
    pub fn has_unused_log(&self, scenario: &Scenario) -> bool {
        let is_used =
            |name: &String| scenario.variants.iter().any(|it| it.has_snapshot && it.name == *name);
        self.sections.iter().any(|(name, _)| !is_used(name))
    }

    /// Variants that were not run, or that failed, keep the logs that they had.
    pub fn save(&self, scenario: &Scenario, new_logs: &[(&str, &str)]) -> io::Result<()> {
        let sections =
            scenario.variants.iter().filter(|it| it.has_snapshot).filter_map(|variant| {
                let new =
                    new_logs.iter().find(|(name, _)| *name == variant.name).map(|(_, log)| *log);
                Some(format!("[{}]\n{}\n", variant.name, new.or(self.log_of(&variant.name))?))
            });
        let sections: Vec<_> = sections.collect();
        if sections.is_empty() {
            return std::fs::remove_file(&self.path);
        }
        let source = scenario.path.file_name().unwrap_or_default().to_string_lossy();
        let text = format!("---\nsource: {source:?}\n---\n{}", sections.join("\n"));
        cuexit_lab::write_atomically(&self.path, text.as_bytes())
    }
}
