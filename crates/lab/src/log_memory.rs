//! The shared memory of one event log, as a process hands it over.

use std::fs::File;
use std::io::IoSliceMut;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;

use cuexit_calls::log::Memory;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};

const LEN: usize = size_of::<Memory>();

pub struct LogMemory(*mut libc::c_void);

impl LogMemory {
    /// A process sends a file, or under `ulimit -f` the id of a System V segment. None is for a
    /// connection that only checked whether the lab is alive.
    pub fn receive(socket: &UnixStream) -> nix::Result<Option<LogMemory>> {
        let (mut id, mut control) = ([0; 4], nix::cmsg_space!(RawFd));
        let mut data = [IoSliceMut::new(&mut id)];
        let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_CMSG_CLOEXEC;
        let message = recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut control), flags)?;
        // The kernel drops a descriptor that there is no room for.
        let file =
            message.cmsgs().map_err(|_| nix::Error::EMFILE)?.find_map(|control| match control {
                ControlMessageOwned::ScmRights(fds) => {
                    // SAFETY: a descriptor that was just received is owned here.
                    fds.first().map(|fd| unsafe { File::from_raw_fd(*fd) })
                }
                _ => None,
            });
        let start = match (file, message.bytes) {
            (Some(file), _) => map_file(&file),
            (None, 4) => attach_segment(i32::from_ne_bytes(id)),
            _ => None,
        };
        start.map(|start| nix::Error::result(start).map(LogMemory)).transpose()
    }
}

fn map_file(file: &File) -> Option<*mut libc::c_void> {
    let (anywhere, access) = (std::ptr::null_mut(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: a fresh mapping, of a file whose size the shim has sealed.
    let map =
        || unsafe { libc::mmap(anywhere, LEN, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
    (file.metadata().ok()?.len() == LEN as u64).then(map)
}

fn attach_segment(id: i32) -> Option<*mut libc::c_void> {
    // SAFETY: a zeroed description is valid, and the attachment is fresh.
    unsafe {
        let mut about: libc::shmid_ds = std::mem::zeroed();
        libc::shmctl(id, libc::IPC_STAT, &mut about);
        (about.shm_segsz == LEN).then(|| libc::shmat(id, std::ptr::null(), 0))
    }
}

impl std::ops::Deref for LogMemory {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        // SAFETY: the mapping has this size, and any bytes are valid atomics.
        unsafe { &*self.0.cast() }
    }
}

impl Drop for LogMemory {
    fn drop(&mut self) {
        // SAFETY: nothing borrows from it any more. On Linux this also detaches a segment.
        unsafe { libc::munmap(self.0, LEN) };
    }
}
