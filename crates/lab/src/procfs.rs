//! What `/proc` says about processes. Any of them may vanish between two reads.

use std::fs;
use std::os::unix::fs::MetadataExt;

use cuexit_calls::tasks::{self, Task};
use nix::unistd::Pid;

/// One that cannot be looked at, for want of a descriptor, counts as alive.
pub fn is_alive(pid: u32) -> bool {
    let is_gone =
        |error: std::io::Error| matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH));
    let has_ended = |thread| match fs::read(format!("/proc/{pid}/task/{thread}/stat")) {
        Ok(_) => Task::of(pid, thread).is_none(),
        Err(error) => is_gone(error),
    };
    // A thread that calls `exec` takes the first one's id, so that one is looked at last.
    match tasks::thread_ids(pid).map(Vec::from_iter) {
        Ok(threads) => !threads.into_iter().chain([pid]).all(has_ended),
        Err(error) => !is_gone(error),
    }
}

/// The signal that ended a process which has yet to be reaped.
pub fn death_signal(pid: u32) -> Option<i32> {
    const EXIT_CODE: usize = 52;
    let status = tasks::stat_field(pid, EXIT_CODE)? as i32;
    libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status))
}

pub fn has_posix_timer(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/timers")).is_ok_and(|timers| !timers.is_empty())
}

pub fn everyone() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// The name of an open file, and the process that holds a lock on it.
pub fn locked_file(pid: u32, fd: u64) -> Option<(String, Option<u32>)> {
    let link = format!("/proc/{pid}/fd/{fd}");
    let name = fs::read_link(&link).ok()?.file_name()?.to_string_lossy().into_owned();
    let inode = format!(":{}", fs::metadata(&link).ok()?.ino());
    let locks = fs::read_to_string("/proc/locks").unwrap_or_default();
    // A waiter's line has an arrow as an extra field, and so does not match.
    let holder =
        locks.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, _, _, _, holder, file, _, _] if file.ends_with(&inode) => holder.parse().ok(),
            _ => None,
        });
    Some((name, holder))
}

pub fn children(parent: Pid) -> Vec<Pid> {
    let pid = parent.as_raw() as u32;
    let lists: Vec<_> = tasks::thread_ids(pid)
        .into_iter()
        .flatten()
        .filter_map(|thread| tasks::read(pid, thread, "children"))
        .collect();
    if !lists.is_empty() {
        return lists
            .iter()
            .flat_map(|list| list.split_whitespace())
            .filter_map(|id| id.parse().ok())
            .map(Pid::from_raw)
            .collect();
    }
    // Some kernels are built without those lists.
    everyone()
        .filter(|id| tasks::parent(*id) == Some(pid))
        .map(|id| Pid::from_raw(id as i32))
        .collect()
}

pub fn descendants(ancestor: Pid) -> Vec<Pid> {
    let (mut found, mut next) = (children(ancestor), 0);
    while let Some(pid) = found.get(next) {
        found.extend(children(*pid));
        next += 1;
    }
    found
}
