//! Signals sent to cuexit itself. The handler only takes note, and the supervisors act.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

const ENDING: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];
const OTHERS: [Signal; 3] = [Signal::SIGUSR1, Signal::SIGUSR2, Signal::SIGALRM];

/// A bit for each signal that a process sent, and 32 above it one for each that the terminal sent.
static PENDING: AtomicU64 = AtomicU64::new(0);
static ENDING_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// The signals whose handling this process changes in a way that `exec` keeps, each with whether
/// it was ignored when cuexit started. Rust's runtime ignores SIGPIPE, and `listen` resets SIGCHLD.
static INHERITED: [(Signal, AtomicBool); 2] =
    [(Signal::SIGPIPE, AtomicBool::new(false)), (Signal::SIGCHLD, AtomicBool::new(false))];

/// Runs before Rust's runtime starts.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITED: extern "C" fn() = {
    extern "C" fn note_inherited() {
        for (signal, was_ignored) in &INHERITED {
            // SAFETY: a zeroed `sigaction` is valid, and the call only reads the disposition.
            let action = unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(*signal as c_int, std::ptr::null(), &mut action);
                action
            };
            was_ignored.store(action.sa_sigaction == libc::SIG_IGN, Ordering::Relaxed);
        }
    }
    note_inherited
};

/// Gives a forked child the dispositions that it would have had without cuexit.
pub(crate) fn restore_for_child() -> nix::Result<()> {
    INHERITED.iter().try_for_each(|(signal, was_ignored)| {
        let ignore = was_ignored.load(Ordering::Relaxed);
        let handler = if ignore { SigHandler::SigIgn } else { SigHandler::SigDfl };
        // SAFETY: neither disposition runs any code.
        unsafe { nix::sys::signal::signal(*signal, handler) }.map(drop)
    })
}

pub(crate) fn listen() -> nix::Result<()> {
    extern "C" fn note(number: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the kernel passes a valid record.
        let from_terminal =
            unsafe { (*info).si_code } == libc::SI_KERNEL && number != libc::SIGALRM;
        PENDING.fetch_or(1 << (number + 32 * c_int::from(from_terminal)), Ordering::Relaxed);
        if ENDING.iter().any(|signal| *signal as c_int == number) {
            ENDING_SIGNAL.store(number, Ordering::Relaxed);
        }
    }
    let action = SigAction::new(SigHandler::SigAction(note), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler only stores to atomics.
    unsafe {
        for signal in ENDING.into_iter().chain(OTHERS) {
            // Under nohup, the child is to inherit the ignoring.
            let old = sigaction(signal, &action)?;
            if matches!(old.handler(), SigHandler::SigIgn) {
                sigaction(signal, &old)?;
            }
        }
        // Were it ignored, no child would leave a status.
        nix::sys::signal::signal(Signal::SIGCHLD, SigHandler::SigDfl).map(drop)
    }
}

/// The signal that asked cuexit to stop, if one has.
pub fn interrupted_by() -> Option<i32> {
    Some(ENDING_SIGNAL.load(Ordering::Relaxed)).filter(|number| *number != 0)
}

/// The signals that came since the last call, each with whether the terminal sent it.
pub(crate) fn take() -> impl Iterator<Item = (Signal, bool)> {
    let pending =
        if PENDING.load(Ordering::Relaxed) == 0 { 0 } else { PENDING.swap(0, Ordering::Relaxed) };
    let bits = (pending.trailing_zeros()..64).filter(move |bit| pending >> bit & 1 == 1);
    bits.filter_map(|bit| Some((Signal::try_from(bit as i32 % 32).ok()?, bit >= 32)))
}
