//! Logs a fatal signal and where it struck, then lets it take its course. The lab cannot wait for
//! a grandchild, so this is how it hears of that one's crash.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use cuexit_calls::{Event, Phase};

use crate::{exit, process, thread};

const FATAL: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];

/// What each signal did before the shim took it, which happens once at most.
static PREVIOUS: [OnceLock<libc::sigaction>; FATAL.len()] =
    [const { OnceLock::new() }; FATAL.len()];

/// While the program runs, the shim takes only signals that nobody handles.
pub fn watch_unhandled() {
    watch(|handler| handler == libc::SIG_DFL);
}

/// In teardown it also stands in front of the program's handlers.
pub fn watch_all() {
    watch(|handler| handler != libc::SIG_IGN);
}

fn current_action(signal: c_int) -> libc::sigaction {
    // SAFETY: a zeroed `sigaction` is valid, and this call only reads the disposition.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

pub fn is_caught(signal: c_int) -> bool {
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&current_action(signal).sa_sigaction)
}

fn watch(should_take: impl Fn(libc::sighandler_t) -> bool) {
    for (signal, previous) in
        FATAL.iter().zip(&PREVIOUS).filter(|(_, previous)| previous.get().is_none())
    {
        let mut action = current_action(*signal);
        if should_take(action.sa_sigaction) && previous.set(action).is_ok() {
            action.sa_sigaction = on_signal as Handler as usize;
            // Go refuses to run beside a handler that does not use the alternate stack.
            action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
            // SAFETY: `on_signal` allocates nothing, and waits for no lock that its thread may hold.
            unsafe { libc::sigaction(*signal, &action, std::ptr::null_mut()) };
        }
    }
}

type Handler = unsafe extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);

unsafe extern "C-unwind" fn on_signal(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    let index = FATAL.iter().position(|it| *it == signal);
    let Some(previous) = index.and_then(|index| PREVIOUS[index].get()) else { return };
    // SAFETY: the previous handler gets what the kernel would have given it, and `info` and
    // `context` are the kernel's.
    unsafe {
        if previous.sa_sigaction != libc::SIG_DFL {
            std::mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, context);
            // A handler that cannot cope restores the default, so that the fault strikes again.
            let sent = info.is_null() || (*info).si_code <= 0;
            if sent || current_action(signal).sa_sigaction != libc::SIG_DFL {
                return;
            }
        }
        log(signal, context.cast::<libc::ucontext_t>().as_ref());
        libc::signal(signal, libc::SIG_DFL);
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
