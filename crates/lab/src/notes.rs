//! The notes that a run's processes leave in the lab's folder, where a log cannot say it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cuexit_calls::settings::{ANY_RUN, IN_EXIT, LOST_NOTE};

pub struct Notes {
    /// What the path of each starts with.
    pub start: PathBuf,
}

pub struct Crash {
    pub pid: u32,
    pub signal: i32,
    /// False if that is not known.
    pub in_exit: bool,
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

    pub fn crash_of(&self, pid: u32) -> Option<Crash> {
        let text = take(self.path(&pid.to_string()))?;
        let signal = text.trim_end_matches(IN_EXIT).parse().ok()?;
        Some(Crash { pid, signal, in_exit: text.ends_with(IN_EXIT) })
    }

    /// Those that nobody has asked for.
    pub fn other_crashes(&self) -> impl Iterator<Item = Crash> {
        let entries = std::fs::read_dir(self.start.with_file_name("")).into_iter().flatten();
        entries.filter_map(|entry| {
            let path = entry.ok()?.path();
            let pid =
                path.as_os_str().as_bytes().strip_prefix(self.start.as_os_str().as_bytes())?;
            self.crash_of(str::from_utf8(pid).ok()?.parse().ok()?)
        })
    }

    /// Why a process could not report.
    pub fn lost(&self) -> Option<String> {
        let of_any_run = || take(self.start.with_file_name([ANY_RUN, LOST_NOTE].concat()));
        take(self.path(LOST_NOTE)).or_else(of_any_run)
    }
}
