//! Logs a crash and where it struck, then lets it take its course. The shim stands in front of the
//! program's handlers, since one of those may turn the crash into an exit. The program reads back
//! only the handlers that it set itself.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};

use cuexit_calls::{CRASHES, Event, Phase, SANITIZER_ERROR};
use libc::{SIG_DFL, SIG_IGN, sighandler_t};

use crate::interpose::real_sigaction;
use crate::process::Process;
use crate::{exit, notes, process, thread};

/// On an alternate stack with less room than this, no stack is walked before the program's handler.
const ROOM_TO_WALK: usize = 16 << 10;

type Handler = unsafe extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// The handler and flags that the program has for a signal which the shim has taken.
struct Displaced(AtomicUsize, AtomicI32);

static DISPLACED: [Displaced; CRASHES.len()] =
    [const { Displaced(AtomicUsize::new(0), AtomicI32::new(0)) }; CRASHES.len()];

fn displaced(signal: c_int) -> Option<&'static Displaced> {
    DISPLACED.get(CRASHES.iter().position(|(crash, _)| *crash == signal)?)
}

fn own_handler() -> sighandler_t {
    on_signal as Handler as sighandler_t
}

/// Runs at the first call, and again in exit, since libc has ways to set a handler unseen.
pub fn watch() {
    CRASHES.iter().for_each(|(signal, _)| take(*signal));
}

/// For when the program has set a handler. A `vfork` child shares the statics, and leaves them alone.
pub fn take_again(signal: c_int) {
    if process::existing().is_some_and(|process| process.pid == std::process::id()) {
        take(signal);
    }
}

fn take(signal: c_int) {
    let Some(Displaced(handler, flags)) = displaced(signal) else { return };
    let mut action = current_action(signal);
    if ![SIG_IGN, own_handler()].contains(&action.sa_sigaction) {
        handler.store(action.sa_sigaction, Relaxed);
        flags.store(action.sa_flags, Relaxed);
        // Go refuses to run beside a handler that does not use the alternate stack. One of the
        // program's own must stay on the stack that it asked for.
        let stack = if action.sa_sigaction == SIG_DFL { libc::SA_ONSTACK } else { 0 };
        action.sa_flags |= libc::SA_SIGINFO | stack;
        action.sa_sigaction = own_handler();
        real_sigaction(signal, &action, std::ptr::null_mut());
    }
}

fn current_action(signal: c_int) -> libc::sigaction {
    // SAFETY: a zeroed `sigaction` is valid.
    let mut action = unsafe { std::mem::zeroed() };
    real_sigaction(signal, std::ptr::null(), &mut action);
    action
}

/// Puts the program's handler and flags in place of the shim's.
pub fn hide(signal: c_int, action: &mut libc::sigaction) {
    if let Some(Displaced(handler, flags)) = displaced(signal)
        && action.sa_sigaction == own_handler()
    {
        (action.sa_sigaction, action.sa_flags) = (handler.load(Relaxed), flags.load(Relaxed));
    }
}

pub fn programs_handler(signal: c_int, installed: sighandler_t) -> sighandler_t {
    let displaced = displaced(signal).filter(|_| installed == own_handler());
    displaced.map_or(installed, |Displaced(handler, _)| handler.load(Relaxed))
}

pub fn is_caught(signal: c_int) -> bool {
    ![SIG_DFL, SIG_IGN].contains(&programs_handler(signal, current_action(signal).sa_sigaction))
}

/// It allocates nothing, and waits for no lock that its thread may hold.
unsafe extern "C-unwind" fn on_signal(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    let handler = programs_handler(signal, own_handler());
    // SAFETY: the program's handler gets what the kernel would have given it, and `info` and
    // `context` are the kernel's.
    unsafe {
        log(signal, handler != SIG_DFL, &*context.cast());
        if handler != SIG_DFL {
            // The kernel has put the default back, if the handler was for one signal only. Then a
            // fault that the handler does not cure strikes again, and is logged.
            take_again(signal);
            thread::local().in_handler.set(true);
            let _on_return_or_throw = Handling;
            return std::mem::transmute::<sighandler_t, Handler>(handler)(signal, info, context);
        }
        real_sigaction(signal, &std::mem::zeroed(), std::ptr::null_mut());
        libc::raise(signal);
    }
}

struct Handling;

impl Drop for Handling {
    fn drop(&mut self) {
        leave_handler();
    }
}

/// For when the program's handler returns, or a thread jumps.
pub fn leave_handler() {
    if thread::local().in_handler.replace(false) {
        process::log(&Event::Survived { thread: thread::id() });
    }
}

fn log(number: c_int, handled: bool, context: &libc::ucontext_t) {
    let Some(process) = process::existing() else {
        // A forked child has its parent's handlers.
        if !handled {
            notes::crashed(std::process::id() as i32, number, exit::phase() > Phase::Running);
        }
        return;
    };
    let thread = thread::id();
    if exit::python_began_finalizing() {
        process.log(&Event::Phase { thread: process.pid, phase: Phase::Interpreter });
    }
    // First without the stack, since walking a broken one may fault again.
    process.log(&Event::Signal { thread, number, handled, stack: 0 });
    let room = (&raw const thread).addr().wrapping_sub(context.uc_stack.ss_sp.addr());
    if !handled || room >= ROOM_TO_WALK {
        let stack = process.stacks.capture_signal(process, context);
        process.log(&Event::Signal { thread, number, handled, stack });
    }
}

/// AddressSanitizer calls this before it ends the process with a plain exit status.
#[unsafe(no_mangle)]
extern "C" fn __asan_on_error() {
    if !thread::local().in_handler.get() {
        with_own_context(|context| log(SANITIZER_ERROR, true, context));
    }
}

pub fn log_panic(process: &Process) {
    with_own_context(|context| {
        let stack = process.stacks.capture_signal(process, context);
        process.log(&Event::Panic { thread: thread::id(), stack });
    });
}

fn with_own_context(use_it: impl FnOnce(&libc::ucontext_t)) {
    // SAFETY: a zeroed context is valid, and is only read.
    let mut context = unsafe { std::mem::zeroed() };
    // SAFETY: as above.
    unsafe { libc::getcontext(&mut context) };
    use_it(&context);
}

/// An alarm can end a wait that would otherwise be a hang.
pub fn log_alarm(process: &Process) {
    // SAFETY: zeroed timers are valid, and the call writes to a local.
    let timer = unsafe {
        let mut timer: libc::itimerval = std::mem::zeroed();
        libc::syscall(libc::SYS_getitimer, libc::ITIMER_REAL, &raw mut timer);
        timer
    };
    let millis = |time: libc::timeval| {
        time.tv_sec.saturating_mul(1000).saturating_add((time.tv_usec + 999) / 1000)
    };
    let left = if millis(timer.it_interval) > 0 { i64::MAX } else { millis(timer.it_value) };
    process.log(&Event::Alarm { millis: left.try_into().unwrap_or(u32::MAX) });
}
