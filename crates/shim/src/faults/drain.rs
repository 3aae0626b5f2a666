//! Lets the GPU finish its work before a fault or the lab ends the process. A thread of the shim's
//! does the waiting, so that work which never ends cannot hold up the run.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use cuexit_calls::{Action, Call, Current, Kind, Operand, Phase, log};

use crate::guard::lock;
use crate::open_call::OpenCall;
use crate::{backend, exit};

const POLL: Duration = Duration::from_millis(2);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct Drainer(Arc<Shared>);

struct Shared {
    before_kill: log::Drain<'static>,
    /// Those that have been given work, and are still alive.
    contexts: Mutex<BTreeSet<u64>>,
    asked: AtomicU64,
    done: AtomicU64,
}

impl Drainer {
    pub fn start(before_kill: log::Drain<'static>) -> Drainer {
        let (contexts, asked, done) = Default::default();
        let shared = Arc::new(Shared { before_kill, contexts, asked, done });
        let own = shared.clone();
        let _ = std::thread::Builder::new().name("cuexit-drain".into()).spawn(move || own.serve());
        Drainer(shared)
    }

    pub fn before(&self, call: &OpenCall<'_>) {
        while self.0.before_kill.is_requested() && !call.origin.callback {
            std::thread::sleep(POLL);
        }
        match (call.forward.row().action, call.context, &call.operands.inputs[..]) {
            (Action::Queue, Current::Context(context), _) => {
                _ = lock(&self.0.contexts).insert(context)
            }
            (
                Action::Release,
                _,
                [Operand::Handle(Kind::Context | Kind::GreenContext, context)],
            ) => {
                lock(&self.0.contexts).remove(context);
            }
            _ => {}
        }
    }

    pub fn wait(&self) {
        let (ticket, start) = (self.0.asked.fetch_add(1, Ordering::AcqRel) + 1, Instant::now());
        while self.0.done.load(Ordering::Acquire) < ticket && start.elapsed() < LONGEST_WAIT {
            std::thread::sleep(POLL);
        }
    }
}

impl Shared {
    fn serve(&self) {
        // SAFETY: a zeroed set is valid. The program's signals must go to its own threads.
        unsafe {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
        }
        while !self.before_kill.is_finished() {
            std::thread::sleep(POLL);
            let (asked, last) =
                (self.asked.load(Ordering::Acquire), self.before_kill.is_requested());
            if last || asked > self.done.load(Ordering::Relaxed) {
                self.synchronize();
                self.done.store(asked, Ordering::Release);
            }
            if last {
                self.before_kill.finish();
            }
        }
    }

    fn synchronize(&self) {
        let contexts = lock(&self.contexts).clone();
        for context in contexts.into_iter().filter(|_| exit::phase() < Phase::DriverShutdown) {
            // SAFETY: the context is alive, or is a primary one, whose handle is always valid.
            unsafe {
                backend::get().ask(Call::cuCtxSetCurrent, [context]);
                backend::get().ask(Call::cuCtxSynchronize, []);
            }
        }
    }
}
