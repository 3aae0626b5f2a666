//! What `/proc` says about processes and threads. Any of them may vanish between two reads.

use std::fs;
use std::os::unix::fs::MetadataExt;

use nix::unistd::Pid;

pub struct Task {
    pub id: u32,
    pub state: char,
    /// In hundredths of a second.
    pub cpu_ticks: u64,
}

fn thread_ids(pid: u32) -> impl Iterator<Item = u32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn read(pid: u32, thread: u32, file: &str) -> Option<String> {
    Some(
        String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/task/{thread}/{file}")).ok()?)
            .into_owned(),
    )
}

fn task(pid: u32, id: u32) -> Option<Task> {
    let stat = read(pid, id, "stat")?;
    let (_, rest) = stat.rsplit_once(") ")?;
    let cpu_ticks =
        rest.split(' ').skip(11).take(2).filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
    let state = rest.chars().next().filter(|state| !"ZX".contains(*state))?;
    Some(Task { id, state, cpu_ticks })
}

/// The threads that have not ended.
pub fn tasks(pid: u32) -> impl Iterator<Item = Task> {
    thread_ids(pid).filter_map(move |id| task(pid, id))
}

pub fn is_alive(pid: u32) -> bool {
    tasks(pid).next().is_some()
}

/// How often the thread has gone to sleep.
pub fn sleeps(pid: u32, thread: u32) -> u64 {
    let status = read(pid, thread, "status").unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:")?.trim().parse().ok())
        .unwrap_or(0)
}

/// The number and arguments of the system call that the thread is in.
pub fn system_call(pid: u32, thread: u32) -> Option<(i64, Vec<u64>)> {
    let line = read(pid, thread, "syscall")?;
    let (number, arguments) = line.split_once(' ')?;
    let arguments = arguments
        .split(' ')
        .take(6)
        .map(|it| u64::from_str_radix(it.trim().strip_prefix("0x")?, 16).ok());
    Some((number.parse().ok()?, arguments.collect::<Option<Vec<_>>>().filter(|it| it.len() == 6)?))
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
    let lists: Vec<_> =
        thread_ids(pid).filter_map(|thread| read(pid, thread, "children")).collect();
    if !lists.is_empty() {
        return lists
            .iter()
            .flat_map(|list| list.split_whitespace())
            .filter_map(|id| id.parse().ok())
            .map(Pid::from_raw)
            .collect();
    }
    // Some kernels are built without those lists.
    let everyone = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let parent_of =
        |id: u32| read(id, id, "stat")?.rsplit_once(") ")?.1.split(' ').nth(1)?.parse::<u32>().ok();
    everyone.filter(|id| parent_of(*id) == Some(pid)).map(|id| Pid::from_raw(id as i32)).collect()
}

pub fn descendants(ancestor: Pid) -> Vec<Pid> {
    let (mut found, mut next) = (children(ancestor), 0);
    while let Some(pid) = found.get(next) {
        found.extend(children(*pid));
        next += 1;
    }
    found
}
