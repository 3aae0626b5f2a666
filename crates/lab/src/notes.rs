//! The notes that a run's processes leave in the lab's folder, where a log cannot say it.

use std::path::{Path, PathBuf};

use cuexit_calls::settings::{ANY_RUN, LOST_NOTE};

pub struct Notes {
    /// What the path of each starts with.
    pub start: PathBuf,
}

fn take(path: PathBuf) -> Option<String> {
    let text = std::fs::read_link(&path).ok()?;
    let _ = std::fs::remove_file(path);
    Some(text.to_string_lossy().into_owned())
}

impl Notes {
    pub fn new(folder: &Path, run: &str) -> Notes {
        Notes { start: folder.join(format!("{run}-")) }
    }

    fn path(&self, end: &str) -> PathBuf {
        [self.start.as_os_str(), end.as_ref()].join("".as_ref()).into()
    }

    /// The signal that its parent saw this process crash with.
    pub fn crash_of(&self, pid: u32) -> Option<i32> {
        take(self.path(&pid.to_string()))?.parse().ok()
    }

    /// Why a process could not report.
    pub fn lost(&self) -> Option<String> {
        let of_any_run = || take(self.start.with_file_name([ANY_RUN, LOST_NOTE].concat()));
        take(self.path(LOST_NOTE)).or_else(of_any_run)
    }
}
