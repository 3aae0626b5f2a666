//! The writing end of the event log. The memory is handed to the lab over a socket and every
//! descriptor is closed again, so the program may close what it likes and no file is left behind.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use cuexit_calls::log::{self, Memory, Order, Record, Writer};
use cuexit_calls::settings::{self, SOCKET_VAR};

use crate::{guard, notes, x86_64};

const FULL_PAUSE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
const PAUSES_BETWEEN_PROBES: u32 = 1000;
const LEN: usize = size_of::<Memory>();

pub struct Log {
    memory: &'static Memory,
    /// For threads that have no ring of their own, and for handlers that interrupt a write.
    common: Mutex<Writer<'static>>,
    lab: SocketAddr,
    lab_is_gone: AtomicBool,
}

impl Log {
    /// None if it cannot report, and the program then runs unwatched. The second result is the
    /// process's number, which is waited for only if it is wanted.
    pub fn open(wants_number: bool) -> Option<(Log, u32)> {
        Log::hand_over(wants_number).inspect_err(|why| notes::lost(why)).ok()
    }

    fn hand_over(wants_number: bool) -> Result<(Log, u32), String> {
        let name = settings::var(SOCKET_VAR).ok_or("was started without cuexit's environment")?;
        let unreachable = |error| format!("could not reach cuexit's socket: {error}");
        let lab = SocketAddr::from_abstract_name(name.as_bytes()).map_err(unreachable)?;
        let mut socket = UnixStream::connect_addr(&lab).map_err(unreachable)?;
        let in_file = cuexit_sim::file_size_limit() >= LEN as u64;
        let memory = if in_file { share_file(&socket) } else { share_segment(&socket) };
        let memory = memory.ok_or_else(|| {
            format!("could not make its event log: {}", std::io::Error::last_os_error())
        })?;
        let mut number = [0; 4];
        // A segment would go with this process, if that ended before the lab had it.
        if wants_number || !in_file {
            let _ = socket.read_exact(&mut number);
        }
        let common = Mutex::new(Writer::claim(memory).ok_or("overwrote its event log")?);
        Ok((
            Log { memory, common, lab, lab_is_gone: AtomicBool::new(false) },
            u32::from_ne_bytes(number),
        ))
    }

    pub fn claim_ring(&self) -> Option<Writer<'static>> {
        Writer::claim(self.memory)
    }

    pub fn drain(&self) -> log::Drain<'static> {
        log::Drain(self.memory)
    }

    #[inline(always)]
    pub fn write(&self, own: Option<&Writer<'_>>, record: impl Record, order: Order) {
        let mut pauses = 0;
        match own {
            Some(own) if own.write(record, order, || self.wait_for_room(&mut pauses)).is_ok() => {
                x86_64::prefetch_for_write(own.ahead(32));
                x86_64::prefetch_for_write(own.ahead(40));
            }
            _ => self.write_in_common(record),
        }
    }

    /// No handler can run on the thread that holds the lock, so a handler may wait for it.
    #[cold]
    #[inline(never)]
    fn write_in_common(&self, record: impl Record) {
        let set_mask = |mask: u64| {
            let mut before = 0u64;
            // SAFETY: the kernel's signal sets are one word each.
            unsafe {
                libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &mask, &mut before, 8)
            };
            before
        };
        let (before, mut pauses) = (set_mask(u64::MAX), 0);
        let wait = || self.wait_for_room(&mut pauses);
        let _ = guard::lock(&self.common).write(record, Order::AfterOthers, wait);
        set_mask(before);
    }

    #[cold]
    fn wait_for_room(&self, pauses: &mut u32) -> bool {
        if self.lab_is_gone.load(Ordering::Relaxed) {
            return false;
        }
        // SAFETY: a valid time. libc's wrapper would be a cancellation point.
        unsafe { libc::syscall(libc::SYS_nanosleep, &FULL_PAUSE, 0) };
        *pauses += 1;
        // Only a refusal means that the lab is gone: the program may also be out of descriptors.
        let is_refused = || {
            let connection = UnixStream::connect_addr(&self.lab);
            connection.is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused)
        };
        if pauses.is_multiple_of(PAUSES_BETWEEN_PROBES) && guard::guarded(is_refused) == Some(true)
        {
            self.lab_is_gone.store(true, Ordering::Relaxed);
            // It may only be out of reach, from another network namespace.
            guard::guarded(|| notes::lost("lost touch with cuexit's socket"));
        }
        true
    }
}

/// # Safety
/// `start` must be what mapping `LEN` zeroed bytes for good gave.
unsafe fn new_log(start: *mut libc::c_void) -> Option<&'static Memory> {
    // SAFETY: zeroed bytes are valid atomics.
    (start != libc::MAP_FAILED)
        .then(|| unsafe { &*start.cast() })
        .inspect(|memory| log::prepare(memory))
}

fn share_file(socket: &UnixStream) -> Option<&'static Memory> {
    // SAFETY: the descriptor is new and so owned here, and the seals keep the file at its size.
    unsafe {
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        let fd = libc::memfd_create(c"cuexit-log".as_ptr(), flags);
        let file = (fd >= 0).then(|| File::from_raw_fd(fd))?;
        file.set_len(LEN as u64).ok()?;
        libc::fcntl(fd, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK | libc::F_SEAL_GROW);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let start = libc::mmap(std::ptr::null_mut(), LEN, access, libc::MAP_SHARED, fd, 0);
        new_log(start).filter(|_| send_file(socket, &file))
    }
}

/// `ulimit -f` counts even a file in memory, and kills a process that grows one past it. System V
/// memory is no file, but it does not cross into a container as a descriptor does.
fn share_segment(mut socket: &UnixStream) -> Option<&'static Memory> {
    // SAFETY: the segment is new. It is removed at once, and so lasts only while it is attached.
    unsafe {
        let id = libc::shmget(libc::IPC_PRIVATE, LEN, 0o600 | libc::SHM_NORESERVE);
        let memory = new_log(libc::shmat(id, std::ptr::null(), 0));
        libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut());
        memory.filter(|_| socket.write_all(&id.to_ne_bytes()).is_ok())
    }
}

fn send_file(socket: &UnixStream, file: &File) -> bool {
    /// The padding is spelled out, so that valgrind sees no unset byte being sent.
    #[repr(C)]
    struct Rights(libc::cmsghdr, libc::c_int, u32);

    let cmsg_len = size_of::<libc::cmsghdr>() + size_of::<libc::c_int>();
    let header =
        libc::cmsghdr { cmsg_len, cmsg_level: libc::SOL_SOCKET, cmsg_type: libc::SCM_RIGHTS };
    let (mut rights, mut byte) = (Rights(header, file.as_raw_fd(), 0), 0u8);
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
