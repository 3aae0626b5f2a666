//! What the shim knows about each thread. None of it has a destructor.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use cuexit_calls::{Event, ThreadId};

use crate::process::Process;

#[derive(Clone, Copy)]
pub struct Thread {
    pub id: ThreadId,
    /// As faults number threads.
    pub number: u32,
    pub in_callback: bool,
}

thread_local! {
    /// The id is 0 until the thread's first call in this process.
    static THREAD: Cell<Thread> = const { Cell::new(Thread { id: 0, number: 0, in_callback: false }) };
}

/// `thread id << 32 | time of its last call`, by thread id. Threads that collide hide each other.
static LAST_CALLS: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; 1024];

static OTHER_THREADS: AtomicU32 = AtomicU32::new(0);

pub fn id() -> ThreadId {
    // SAFETY: `gettid` cannot fail. The wrapper needs a newer glibc than the system call.
    unsafe { libc::syscall(libc::SYS_gettid) as ThreadId }
}

pub fn pthread() -> u64 {
    // SAFETY: `pthread_self` cannot fail.
    unsafe { libc::pthread_self() }
}

fn coarse_millis() -> u32 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: a valid clock and a valid pointer.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut now) };
    (now.tv_sec * 1000 + now.tv_nsec / 1_000_000) as u32
}

#[inline(always)]
pub fn begin_call(process: &Process) -> Thread {
    let mut thread = THREAD.get();
    if thread.id == 0 {
        thread.id = id();
        if thread.id != process.pid {
            thread.number = OTHER_THREADS.fetch_add(1, Ordering::Relaxed) + 1;
        }
        THREAD.set(thread);
        process.log(&Event::Thread {
            thread: thread.id,
            number: thread.number,
            pthread: pthread(),
        });
    }
    let slot = &LAST_CALLS[thread.id as usize % LAST_CALLS.len()];
    let stamp = u64::from(thread.id) << 32 | u64::from(coarse_millis());
    // Threads share cache lines here, so write only when the clock has ticked.
    if !thread.in_callback && slot.load(Ordering::Relaxed) != stamp {
        slot.store(stamp, Ordering::Relaxed);
    }
    thread
}

/// The other threads that made a call in the last `millis`.
pub fn recent_callers(millis: u32) -> Vec<ThreadId> {
    let (now, me) = (coarse_millis(), id());
    let stamps = LAST_CALLS.iter().map(|slot| slot.load(Ordering::Relaxed));
    let recent = stamps
        .filter(|stamp| *stamp != 0 && (now.wrapping_sub(*stamp as u32) as i32) <= millis as i32);
    recent.map(|stamp| (stamp >> 32) as ThreadId).filter(|thread| *thread != me).collect()
}

pub fn is_alive(process: &Process, thread: ThreadId) -> bool {
    // SAFETY: signal 0 is not sent; it only checks that the thread exists.
    unsafe { libc::syscall(libc::SYS_tgkill, process.pid, thread, 0) == 0 }
}

pub fn set_in_callback(in_callback: bool) -> bool {
    THREAD.replace(Thread { in_callback, ..THREAD.get() }).in_callback
}

pub fn forked() {
    OTHER_THREADS.store(0, Ordering::Relaxed);
    THREAD.set(Thread { id: 0, number: 0, in_callback: false });
}
