//! A lock on one GPU, between processes and between threads.

use std::fs::{File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::driver::Driver;
use crate::{Error, Result};

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// `thread id << 32 | descriptor` for each lock held, by device. Atomics, so that `fork` can read it.
static HELD: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

/// Exclusive use of one GPU, as an advisory `flock`.
///
/// Dropping it releases the lock with no driver call, so a failure in other clean-up cannot keep it
/// held. So does the death of the process, and a forked child does not inherit it.
///
/// The file is named by the device's UUID, so processes agree whatever `CUDA_VISIBLE_DEVICES` says.
/// It is in `$CUEXIT_LOCK_DIR`, or else in `/tmp`.
#[derive(Debug)]
pub struct DeviceLock {
    file: ManuallyDrop<File>,
    slot: &'static AtomicU64,
    pid: u32,
}

impl DeviceLock {
    /// The environment variable that names the folder of the lock files.
    pub const DIRECTORY_VAR: &str = "CUEXIT_LOCK_DIR";

    /// Waits up to `timeout` for a device's lock. This creates no context.
    ///
    /// The lock counts as the calling thread's until it is dropped. Asking again from that thread
    /// fails at once.
    pub fn acquire(ordinal: usize, timeout: Duration) -> Result<DeviceLock> {
        let slot = HELD
            .get(ordinal)
            .ok_or_else(|| Error::Invalid(format!("there is no device {ordinal}")))?;
        let path = lock_path(ordinal)?;
        // SAFETY: `gettid` cannot fail.
        let me = unsafe { libc::syscall(libc::SYS_gettid) } as u64;
        if slot.load(Ordering::Acquire) >> 32 == me {
            return Err(Error::LockAlreadyHeld(ordinal));
        }
        let failed = |source| Error::LockFile { path: path.clone(), source };
        let file = open(&path).map_err(failed)?;
        let (start, mut pause) = (Instant::now(), Duration::from_micros(100));
        while let Err(error) = file.try_lock() {
            if let TryLockError::Error(error) = error {
                return Err(failed(error));
            }
            let Some(left) = timeout.checked_sub(start.elapsed()) else {
                return Err(Error::LockTimeout {
                    ordinal,
                    waited: timeout,
                    holder: holder(&file, slot),
                });
            };
            std::thread::sleep(pause.min(left));
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        slot.store(me << 32 | file.as_raw_fd() as u64, Ordering::Release);
        Ok(DeviceLock { file: ManuallyDrop::new(file), slot, pid: std::process::id() })
    }
}

impl Drop for DeviceLock {
    fn drop(&mut self) {
        // In a forked child the descriptor is closed already, and its number may be another file's.
        if self.pid == std::process::id() {
            self.slot.store(0, Ordering::Release);
            // Closing would not be enough while a child that has yet to exec shares the file.
            let _ = self.file.unlock();
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

/// Runs in a forked child, which would otherwise keep the locks if its parent died.
pub fn close_inherited() {
    for held in HELD.iter().map(|slot| slot.swap(0, Ordering::AcqRel)).filter(|held| *held != 0) {
        // SAFETY: the descriptor is a lock's, and that lock's destructor skips it in a child.
        unsafe { libc::close(held as u32 as i32) };
    }
}

fn lock_path(ordinal: usize) -> Result<PathBuf> {
    let (driver, mut device, mut uuid) = (Driver::enter()?, 0, [0; 16]);
    // SAFETY: these take only references and numbers.
    unsafe {
        driver.cuDeviceGet(&mut device, ordinal as i32)?;
        driver.cuDeviceGetUuid_v2(&mut uuid, device)?;
    }
    // Not $TMPDIR, which batch systems set for each job.
    let directory =
        PathBuf::from(std::env::var_os(DeviceLock::DIRECTORY_VAR).unwrap_or("/tmp".into()));
    Ok(directory.join(format!("cuexit-gpu-{:032x}.lock", u128::from_be_bytes(uuid))))
}

/// Nothing is ever written to the file, so all users can share it in a world-writable folder.
fn open(path: &Path) -> io::Result<File> {
    match OpenOptions::new().write(true).create_new(true).open(path) {
        Ok(file) => file.set_permissions(Permissions::from_mode(0o644)).map(|()| file),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => OpenOptions::new()
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(path),
        Err(error) => Err(error),
    }
}

fn holder(file: &File, slot: &AtomicU64) -> String {
    let name = |task: String| {
        std::fs::read_to_string(format!("/proc/{task}/comm"))
            .unwrap_or_default()
            .trim_end()
            .to_owned()
    };
    match (slot.load(Ordering::Acquire) >> 32, holding_process(file)) {
        (0, Some(pid)) => format!("process {pid} ({})", name(pid.to_string())),
        (0, None) => "a process that is not visible from here".into(),
        (thread, _) => {
            format!("thread {thread} ({}) of this process", name(format!("self/task/{thread}")))
        }
    }
}

/// A line of `/proc/locks` reads `1: FLOCK ADVISORY WRITE pid major:minor:inode 0 EOF`.
fn holding_process(file: &File) -> Option<u32> {
    let inode = format!(":{}", file.metadata().ok()?.ino());
    std::fs::read_to_string("/proc/locks").ok()?.lines().find_map(|line| {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "FLOCK", _, _, pid, id, ..] if id.ends_with(&inode) => {
                pid.parse().ok().filter(|pid| *pid != 0)
            }
            _ => None,
        }
    })
}
