//! A process that outlives a lab which is killed, to end its isolated jobs and remove its folder.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cuexit_calls::settings::NOTES_VAR;
use nix::fcntl::OFlag;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::waitpid;
use nix::unistd::{self, ForkResult, Pid};

use crate::procfs;

pub struct Keeper {
    pid: Pid,
    /// Takes the id of a job's process group, and its negative when the job is over.
    pipe: File,
    pub folder: PathBuf,
}

/// The keeper knows of a job's process group for as long as this lives.
pub struct Kept<'a>(&'a Keeper, Pid);

impl Keeper {
    pub fn start(folder: PathBuf) -> io::Result<Keeper> {
        std::fs::create_dir_all(&folder)?;
        let (read, write) = unistd::pipe2(OFlag::O_CLOEXEC)?;
        // SAFETY: the child takes no lock but the allocator's, which glibc makes safe across `fork`.
        match unsafe { unistd::fork() }? {
            ForkResult::Parent { child } => Ok(Keeper { pid: child, pipe: write.into(), folder }),
            ForkResult::Child => {
                serve(read, &folder);
                // SAFETY: leaves without running the parent's exit handlers.
                unsafe { libc::_exit(0) }
            }
        }
    }

    pub fn keep(&self, group: Pid) -> Kept<'_> {
        let _ = (&self.pipe).write_all(&group.as_raw().to_ne_bytes());
        Kept(self, group)
    }

    /// The processes that the lab has started or adopted, the keeper aside.
    pub fn siblings(&self) -> Vec<Pid> {
        procfs::children(Pid::this()).into_iter().filter(|pid| *pid != self.pid).collect()
    }
}

impl Drop for Kept<'_> {
    fn drop(&mut self) {
        let _ = (&self.0.pipe).write_all(&(-self.1.as_raw()).to_ne_bytes());
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.folder);
        let _ = kill(self.pid, Signal::SIGKILL);
        let _ = waitpid(self.pid, None);
    }
}

fn serve(pipe: OwnedFd, folder: &Path) {
    // A kill of the lab's whole group must not reach it.
    let _ = unistd::setsid();
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|it| *it != pipe.as_raw_fd()) {
        // SAFETY: nothing in this process uses the lab's descriptors again. One may hold a GPU's lock.
        unsafe { libc::close(descriptor) };
    }
    let (mut pipe, mut word) = (File::from(pipe), [0; 4]);
    let (mut groups, mut has_isolated) = (HashSet::new(), false);
    while pipe.read_exact(&mut word).is_ok() {
        let group = i32::from_ne_bytes(word);
        has_isolated |= if group > 0 { groups.insert(group) } else { groups.remove(&-group) };
    }
    groups.into_iter().for_each(|group| _ = killpg(Pid::from_raw(group), Signal::SIGKILL));
    // Those that left their group still have the lab's folder in their environment.
    let mark = [NOTES_VAR.as_bytes(), b"=", folder.as_os_str().as_bytes(), b"/"].concat();
    for pid in procfs::everyone().filter(|_| has_isolated) {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        if environment.split(|byte| *byte == 0).any(|entry| entry.starts_with(&mark)) {
            let _ = kill(Pid::from_raw(pid as i32), Signal::SIGKILL);
        }
    }
    let _ = std::fs::remove_dir_all(folder);
}
