//! The writing end of the event log. The memory is handed to the lab over a socket and every
//! descriptor is closed again, so the program may close what it likes and no file is left behind.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cuexit_calls::settings::SOCKET_VAR;
use cuexit_calls::{Event, ring};

const FULL_PAUSE: Duration = Duration::from_micros(50);
const PAUSES_BETWEEN_PROBES: u32 = 1000;

pub struct Log {
    memory: &'static ring::Memory,
    lab: SocketAddr,
    lab_is_gone: AtomicBool,
}

impl Log {
    /// None where no lab is listening, and the program then runs unwatched.
    /// The second result is the process's number, which is waited for only if it is wanted.
    pub fn open(wants_number: bool) -> Option<(Log, u32)> {
        let lab = SocketAddr::from_abstract_name(std::env::var(SOCKET_VAR).ok()?).ok()?;
        let mut socket = UnixStream::connect_addr(&lab).ok()?;
        let len = size_of::<ring::Memory>();
        // SAFETY: the descriptor is new and so owned here. The mapping is never unmapped, zeroed
        // bytes are valid atomics, and the seals keep the file at its size.
        let (file, memory) = unsafe {
            let fd = libc::memfd_create(
                c"cuexit-log".as_ptr(),
                libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING,
            );
            let file = (fd >= 0).then(|| File::from_raw_fd(fd))?;
            file.set_len(len as u64).ok()?;
            libc::fcntl(fd, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK | libc::F_SEAL_GROW);
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let start = libc::mmap(std::ptr::null_mut(), len, access, libc::MAP_SHARED, fd, 0);
            (file, (start != libc::MAP_FAILED).then(|| &*start.cast::<ring::Memory>())?)
        };
        ring::prepare(memory);
        let (sent, mut number) = (send_file(&socket, &file), [0; 4]);
        if sent && wants_number {
            let _ = socket.read_exact(&mut number);
        }
        sent.then(|| {
            (Log { memory, lab, lab_is_gone: AtomicBool::new(false) }, u32::from_ne_bytes(number))
        })
    }

    pub fn drain(&self) -> ring::Drain<'static> {
        ring::Drain(self.memory)
    }

    #[inline(always)]
    pub fn write(&self, event: &Event<'_>) {
        if !self.lab_is_gone.load(Ordering::Relaxed) {
            let mut pauses = 0;
            ring::write(self.memory, event, || self.wait_for_room(&mut pauses));
        }
    }

    #[cold]
    fn wait_for_room(&self, pauses: &mut u32) -> bool {
        std::thread::sleep(FULL_PAUSE);
        *pauses += 1;
        // Only a refusal means that the lab is gone: the program may also be out of descriptors.
        if pauses.is_multiple_of(PAUSES_BETWEEN_PROBES)
            && UnixStream::connect_addr(&self.lab)
                .is_err_and(|it| it.kind() == std::io::ErrorKind::ConnectionRefused)
        {
            self.lab_is_gone.store(true, Ordering::Relaxed);
        }
        !self.lab_is_gone.load(Ordering::Relaxed)
    }
}

fn send_file(socket: &UnixStream, file: &File) -> bool {
    #[repr(C)]
    struct Rights(libc::cmsghdr, libc::c_int);

    let cmsg_len = size_of::<libc::cmsghdr>() + size_of::<libc::c_int>();
    let header =
        libc::cmsghdr { cmsg_len, cmsg_level: libc::SOL_SOCKET, cmsg_type: libc::SCM_RIGHTS };
    let (mut rights, mut byte) = (Rights(header, file.as_raw_fd()), 0u8);
    let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    // SAFETY: a zeroed `msghdr` is empty, and what it then points to outlives the call.
    unsafe {
        let mut message: libc::msghdr = std::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
        (message.msg_control, message.msg_controllen) =
            ((&raw mut rights).cast(), size_of::<Rights>());
        libc::sendmsg(socket.as_raw_fd(), &message, libc::MSG_NOSIGNAL) == 1
    }
}
