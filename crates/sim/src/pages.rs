//! Zeroed host pages that are mapped when first asked for, and can be shared with another process.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::OnceLock;

use cuexit_calls::Code;

use crate::driver::Stop;

pub struct Pages {
    len: u64,
    start: OnceLock<u64>,
    /// Boxed, since most have none and there may be millions.
    file: OnceLock<Box<File>>,
}

/// How another process finds shared pages, for as long as their owner has them.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Address {
    pub pid: u64,
    fd: u64,
    inode: u64,
}

fn refused(len: u64) -> Stop {
    Stop::NotModelled(format!("on {len} bytes: the host refused them"))
}

/// A file that grows past this ends the process with SIGXFSZ, even if it is only in memory.
pub fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it writes to a local.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

/// Maps pages at an address that nothing else has.
fn map_new_at(address: u64, len: u64, file: Option<&File>) -> Result<Pages, Stop> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: without `MAP_FIXED` the address is a hint, and no mapping is replaced.
    let start = unsafe { libc::mmap(address as _, len as _, libc::PROT_NONE, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        return Err(refused(len));
    }
    let pages = Pages { len, start: (start as u64).into(), file: OnceLock::new() };
    if start as u64 != address {
        return Err(refused(len));
    }
    // SAFETY: the mapping was just made.
    unsafe { map(address, libc::MAP_FIXED, len, file) }.map(|_| pages)
}

/// # Safety
/// With the flag `MAP_FIXED`, `at` must be the start of a mapping of this length that the caller owns.
unsafe fn map(at: u64, flags: i32, len: u64, file: Option<&File>) -> Result<u64, Stop> {
    let sharing =
        if file.is_some() { libc::MAP_SHARED } else { libc::MAP_PRIVATE | libc::MAP_ANONYMOUS };
    let flags = sharing | libc::MAP_NORESERVE | flags;
    let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.map_or(-1, File::as_raw_fd));
    // SAFETY: the caller's promise.
    let start = unsafe { libc::mmap(at as _, len as _, access, flags, fd, 0) };
    if start == libc::MAP_FAILED { Err(refused(len)) } else { Ok(start as u64) }
}

impl Pages {
    pub fn new(len: u64) -> Pages {
        Pages { len, start: OnceLock::new(), file: OnceLock::new() }
    }

    /// For host memory whose address the driver picks.
    pub fn new_at(address: u64, len: u64) -> Result<Pages, Stop> {
        map_new_at(address, len, None)
    }

    /// The same bytes at a second address, for as long as the result lives.
    pub fn view_at(&self, address: u64) -> Result<Pages, Stop> {
        self.share()?;
        map_new_at(address, self.len, self.file.get().map(|file| &**file))
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_shared(&self) -> bool {
        self.file.get().is_some()
    }

    pub fn start(&self) -> Result<u64, Stop> {
        self.start_near(0)
    }

    /// If they have yet to be mapped, the host is asked for this address.
    pub fn start_near(&self, hint: u64) -> Result<u64, Stop> {
        if let Some(start) = self.start.get() {
            return Ok(*start);
        }
        // SAFETY: a new mapping.
        let start = unsafe { map(hint, 0, self.len, self.file.get().map(|file| &**file)) }?;
        Ok(*self.start.get_or_init(|| start))
    }

    pub fn share(&self) -> Result<Address, Stop> {
        let file = match self.file.get() {
            Some(file) => file,
            None if self.len > file_size_limit() => {
                let len = self.len;
                return Err(Stop::NotModelled(format!(
                    "on {len} bytes: more than `ulimit -f` allows"
                )));
            }
            None => {
                let file = self.move_to_file().ok_or(refused(self.len))?;
                self.file.get_or_init(|| Box::new(file))
            }
        };
        let inode = file.metadata().map_err(|_| refused(self.len))?.ino();
        Ok(Address { pid: std::process::id().into(), fd: file.as_raw_fd() as u64, inode })
    }

    fn move_to_file(&self) -> Option<File> {
        const PAGE: usize = 4096;
        // SAFETY: the descriptor is new, and the mapping is this value's own.
        unsafe {
            let fd = libc::memfd_create(c"cuexit-ipc".as_ptr(), libc::MFD_CLOEXEC);
            let file = (fd >= 0).then(|| File::from_raw_fd(fd))?;
            file.set_len(self.len).ok()?;
            if let Some(&start) = self.start.get() {
                let bytes = std::slice::from_raw_parts(start as *const u8, self.len as usize);
                let mut used = bytes
                    .chunks(PAGE)
                    .enumerate()
                    .filter(|(_, page)| *page != &[0; PAGE][..page.len()]);
                used.try_for_each(|(index, page)| file.write_all_at(page, (index * PAGE) as u64))
                    .ok()?;
                map(start, libc::MAP_FIXED, self.len, Some(&file)).ok()?;
            }
            Some(file)
        }
    }

    pub fn open(address: Address) -> Result<Pages, Stop> {
        let path = format!("/proc/{}/fd/{}", address.pid, address.fd);
        let known = std::fs::metadata(&path).ok().filter(|it| it.ino() == address.inode);
        let len = known.ok_or(Code::INVALID_HANDLE)?.len();
        let file =
            File::options().read(true).write(true).open(path).map_err(|_| Code::INVALID_HANDLE)?;
        Ok(Pages { len, start: OnceLock::new(), file: Box::new(file).into() })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if let Some(start) = self.start.get() {
            // SAFETY: this value made the mapping and is its only owner.
            unsafe { libc::munmap(*start as *mut _, self.len as _) };
        }
    }
}
