//! What the shim knows about each thread. It is kept on the heap, since thread-local storage comes
//! out of every thread's stack. It has no destructor: a dead thread's state goes to a new thread.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use cuexit_calls::log::{Order, Record, Writer};
use cuexit_calls::{Code, Event, Span, ThreadId};

use crate::guard::{guarded, lock};
use crate::kernel_params::Layouts;
use crate::log::Log;
use crate::open_call::Operands;
use crate::process::{self, Process};
use crate::stack::{self, Walks};
use crate::x86_64::{self, Frame};

/// How many threads a new one looks at, in search of a dead one.
const REUSE_TRIES: usize = 8;

/// The few words that are thread-local. They start as zeros.
pub struct Local {
    thread: Cell<Option<&'static Thread>>,
    /// The program's code runs on the driver's threads only as a callback.
    pub in_callback: Cell<bool>,
    /// The program's handler for a crash is running.
    pub in_handler: Cell<bool>,
    /// An error that was injected in front of a library, which so could not note it itself.
    pub injected_error: Cell<Code>,
    /// The frame of the stand-in's call that this thread is in, where its driver calls are reported.
    pub library_caller: Cell<*const Frame>,
}

#[inline(always)]
pub fn local() -> &'static Local {
    const { assert!(size_of::<Local>() <= x86_64::THREAD_BLOCK_BYTES) };
    // SAFETY: zeros are a valid `Local`, and its cells keep the reference on this thread.
    unsafe { &*x86_64::thread_block().cast() }
}

/// Other threads read only the atomic fields. Those in cells are taken out while they are used, so
/// a call from a signal handler finds them empty and not half changed.
pub struct Thread {
    pub process: &'static Process,
    id: AtomicU32,
    /// The shim is keeping it inside a call.
    pub is_held: AtomicBool,
    /// The step of exit in which its calls are no longer held.
    pub passes_in: Cell<u32>,
    /// As faults number threads.
    pub number: Cell<u32>,
    pub stack: Cell<Span>,
    writer: Option<Writer<'static>>,
    pub operands: Cell<Option<Box<Operands>>>,
    pub layouts: Cell<Option<Box<Layouts>>>,
    pub walks: Cell<Option<Box<Walks>>>,
}

// SAFETY: only the thread whose id it holds touches the cells, and that changes once it is dead.
unsafe impl Sync for Thread {}

impl Thread {
    #[inline(always)]
    pub fn id(&self) -> ThreadId {
        self.id.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn log(&self, record: impl Record, order: Order) {
        if let Some(log) = &self.process.log {
            log.write(self.writer.as_ref(), record, order);
        }
    }
}

/// The threads of a process that have made a call, and those that the driver started.
#[derive(Default)]
pub struct Threads {
    callers: Mutex<Callers>,
    drivers: Mutex<Vec<ThreadId>>,
}

#[derive(Default)]
struct Callers {
    all: Vec<&'static Thread>,
    next_to_try: usize,
    last_number: u32,
}

impl Threads {
    /// The thread with this id, if it has made a call.
    pub fn caller(&self, id: ThreadId) -> Option<&'static Thread> {
        lock(&self.callers).all.iter().copied().find(|thread| thread.id() == id)
    }

    pub fn has_other_caller(&self, id: ThreadId) -> bool {
        lock(&self.callers).all.iter().any(|it| it.id() != id && is_alive(it.process, it.id()))
    }

    pub fn is_drivers(&self, thread: ThreadId) -> bool {
        lock(&self.drivers).contains(&thread)
    }
}

pub fn id() -> ThreadId {
    // SAFETY: `gettid` cannot fail. The wrapper needs a newer glibc than the system call.
    unsafe { libc::syscall(libc::SYS_gettid) as ThreadId }
}

pub fn pthread() -> u64 {
    // SAFETY: `pthread_self` cannot fail.
    unsafe { libc::pthread_self() }
}

fn is_alive(process: &Process, thread: ThreadId) -> bool {
    // SAFETY: signal 0 is not sent; it only checks that the thread exists.
    unsafe { libc::syscall(libc::SYS_tgkill, process.pid, thread, 0) == 0 }
}

/// The calling thread, if it has made a call in this process.
#[inline(always)]
pub fn existing() -> Option<&'static Thread> {
    local().thread.get()
}

/// None only if the shim failed to start.
#[inline(always)]
pub fn begin_call() -> Option<&'static Thread> {
    existing().or_else(|| guarded(start))
}

#[cold]
#[inline(never)]
fn start() -> &'static Thread {
    let (process, id, stack) = (process::get(), id(), stack::own_bounds());
    let callers = &mut *lock(&process.threads.callers);
    let dead = (0..callers.all.len().min(REUSE_TRIES)).find_map(|_| {
        callers.next_to_try = (callers.next_to_try + 1) % callers.all.len();
        Some(callers.all[callers.next_to_try]).filter(|old| !is_alive(process, old.id()))
    });
    let thread = dead.unwrap_or_else(|| {
        let (id, is_held, passes_in, number, operands, layouts, walks) = Default::default();
        let (stack, writer) = (Cell::new(stack), process.log.as_ref().and_then(Log::claim_ring));
        let new = Thread {
            process,
            id,
            is_held,
            passes_in,
            number,
            stack,
            writer,
            operands,
            layouts,
            walks,
        };
        callers.all.push(Box::leak(Box::new(new)));
        callers.all[callers.all.len() - 1]
    });
    callers.last_number += u32::from(id != process.pid);
    thread.number.set(if id == process.pid { 0 } else { callers.last_number });
    thread.id.store(id, Ordering::Relaxed);
    thread.passes_in.set(0);
    thread.stack.set(stack);
    thread.walks.take();
    local().thread.set(Some(thread));
    process.log(&Event::Thread { thread: id, number: thread.number.get(), pthread: pthread() });
    thread
}

/// Runs first on a thread that the driver starts.
pub fn start_as_drivers() {
    let (process, thread) = (process::get(), id());
    local().in_callback.set(true);
    lock(&process.threads.drivers).push(thread);
    process.log(&Event::DriverThread { thread });
}

pub fn forked() {
    local().thread.set(None);
    local().in_callback.set(false);
}
