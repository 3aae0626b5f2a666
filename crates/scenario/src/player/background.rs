//! A thread that repeats its steps while the story goes on.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::Played;
use super::owners::{self, Destructor};

const BETWEEN_PASSES: Duration = Duration::from_millis(1);

/// Returns once the first pass is done. What it returns stops and joins the thread.
pub fn start(pass: impl Fn() -> Played + Send + 'static) -> Destructor {
    let ((started, has_started), (stop, is_stopped)) =
        (mpsc::channel::<()>(), mpsc::channel::<()>());
    let thread = std::thread::spawn(move || {
        // As in C++, an error that leaves a thread ends the process.
        let pass = || owners::abort_on(pass(), "a thread raised");
        pass();
        drop(started);
        while is_stopped.recv_timeout(BETWEEN_PASSES) == Err(RecvTimeoutError::Timeout) {
            pass();
        }
    });
    let _ = has_started.recv();
    Box::new(move || {
        drop(stop);
        thread.join().map_err(|_| "the thread panicked".into())
    })
}
