//! The shim's state for one process. A forked child leaks its parent's, whose locks may be held,
//! and starts afresh with a log of its own.

use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Once, OnceLock};

use cuexit_calls::log::Order;
use cuexit_calls::{Event, Notice};

use crate::captures::Captures;
use crate::contexts::Contexts;
use crate::faults::{self, Faults};
use crate::log::Log;
use crate::stack::Stacks;
use crate::thread::{self, Threads};
use crate::{backend, exit, library, signals};

pub struct Process {
    pub pid: u32,
    pub log: Option<Log>,
    pub threads: Threads,
    pub stacks: Stacks,
    pub contexts: Contexts,
    pub captures: Captures,
    /// Set in any run that injects faults, or looks for places to.
    pub faults: Option<Faults>,
}

static CURRENT: AtomicPtr<OnceLock<Process>> = AtomicPtr::new(std::ptr::null_mut());
/// The process in which `cuInit` succeeded: this one, an ancestor, or 0.
static CUDA_OWNER: AtomicU32 = AtomicU32::new(0);

/// The state, if this process has made a CUDA call.
#[inline(always)]
pub fn existing() -> Option<&'static Process> {
    // SAFETY: the pointer is null or leaked.
    unsafe { CURRENT.load(Ordering::Acquire).as_ref() }?.get()
}

/// Logs an event, if this process has made a CUDA call.
pub fn log(event: &Event<'_>) {
    existing().inspect(|process| process.log(event));
}

/// Whether the state exists, or is being made.
pub fn has_begun() -> bool {
    !CURRENT.load(Ordering::Acquire).is_null()
}

#[inline(always)]
pub fn get() -> &'static Process {
    existing().unwrap_or_else(start)
}

#[cold]
fn start() -> &'static Process {
    static WATCH_FORKS: Once = Once::new();
    // SAFETY: `forked` only stores to atomics and thread-locals.
    WATCH_FORKS.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forked)) });

    let fresh = Box::into_raw(Box::default());
    let swap =
        CURRENT.compare_exchange(std::ptr::null_mut(), fresh, Ordering::AcqRel, Ordering::Acquire);
    // SAFETY: either pointer is leaked.
    unsafe { &*swap.map_or_else(|existing| existing, |_| fresh) }.get_or_init(|| {
        let given = faults::given();
        let (log, number) =
            Log::open(given.iter().flatten().any(|it| it.process.is_some())).unzip();
        let faults = given.map(|given| Faults::new(given, number, log.as_ref().map(Log::drain)));
        let process = Process {
            faults,
            pid: std::process::id(),
            log,
            threads: Threads::default(),
            stacks: Stacks::new(),
            contexts: Contexts::default(),
            captures: Captures::default(),
        };
        let owner = CUDA_OWNER.load(Ordering::Relaxed);
        process.log(&Event::Start {
            cuda_parent: (owner != 0).then_some(owner),
            simulated: !backend::is_real(),
        });
        signals::watch();
        signals::log_alarm(&process);
        exit::watch();
        exit::log_phase(&process);
        process
    })
}

extern "C" fn forked() {
    CURRENT.store(std::ptr::null_mut(), Ordering::Release);
    thread::forked();
    faults::pause::forked();
    library::watch();
}

pub fn has_cuda() -> bool {
    CUDA_OWNER.load(Ordering::Relaxed) != 0
}

pub fn cuda_initialized() {
    CUDA_OWNER.store(std::process::id(), Ordering::Relaxed);
}

impl Process {
    /// Safe in a signal handler.
    #[inline(never)]
    pub fn log(&self, event: &Event<'_>) {
        match (thread::existing(), &self.log) {
            (Some(thread), _) => thread.log(event, Order::AfterOthers),
            (None, Some(log)) => log.write(None, event, Order::AfterOthers),
            (None, None) => {}
        }
    }

    pub fn notice(&self, notice: Notice, text: String) {
        self.log(&Event::Notice { notice, text });
    }
}
