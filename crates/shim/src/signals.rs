//! Logs a fatal signal and where it struck, then lets it take its course. The lab cannot wait for
//! a grandchild, so this is how it hears of that one's crash. The program reads back only the
//! handlers that it set itself.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};

use cuexit_calls::{Event, Phase};
use libc::{SIG_DFL, SIG_IGN, sighandler_t};

use crate::interpose::real_sigaction;
use crate::{exit, process, thread};

const FATAL: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];

type Handler = unsafe extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// The handler and flags that the program has for a signal which the shim has taken.
struct Displaced(AtomicUsize, AtomicI32);

static DISPLACED: [Displaced; FATAL.len()] =
    [const { Displaced(AtomicUsize::new(0), AtomicI32::new(0)) }; FATAL.len()];
static TAKES_UNHANDLED: AtomicBool = AtomicBool::new(false);
static TAKES_ALL: AtomicBool = AtomicBool::new(false);

fn displaced(signal: c_int) -> Option<&'static Displaced> {
    DISPLACED.get(FATAL.iter().position(|fatal| *fatal == signal)?)
}

fn own_handler() -> sighandler_t {
    on_signal as Handler as sighandler_t
}

/// While the program runs, the shim takes only signals that nobody handles.
pub fn watch_unhandled() {
    TAKES_UNHANDLED.store(true, Relaxed);
    FATAL.into_iter().for_each(take);
}

/// In teardown it also stands in front of the program's handlers.
pub fn watch_all() {
    if !TAKES_ALL.swap(true, Relaxed) {
        watch_unhandled();
    }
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
    let is_wanted = match action.sa_sigaction {
        SIG_DFL => TAKES_UNHANDLED.load(Relaxed),
        other => TAKES_ALL.load(Relaxed) && other != SIG_IGN && other != own_handler(),
    };
    if is_wanted {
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
        if handler != SIG_DFL {
            // The kernel has put the default back, if the handler was for one signal only. Then a
            // fault that the handler does not cure strikes again, and is logged.
            take_again(signal);
            return std::mem::transmute::<sighandler_t, Handler>(handler)(signal, info, context);
        }
        log(signal, context.cast::<libc::ucontext_t>().as_ref());
        real_sigaction(signal, &std::mem::zeroed(), std::ptr::null_mut());
        libc::raise(signal);
    }
}

fn log(number: c_int, context: Option<&libc::ucontext_t>) {
    let Some(process) = process::existing() else { return };
    let thread = thread::id();
    if exit::python_began_finalizing(process) {
        process.log(&Event::Phase { thread: process.pid, phase: Phase::Interpreter });
    }
    // First without the stack, since walking a broken one may fault again.
    process.log(&Event::Signal { thread, number, stack: 0 });
    if let Some(context) = context {
        process.log(&Event::Signal {
            thread,
            number,
            stack: process.stacks.capture_signal(process, context),
        });
    }
}
