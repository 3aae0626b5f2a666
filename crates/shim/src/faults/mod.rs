//! Injects faults. Each acts before the real call, which an injected error then replaces.

mod drain;
pub mod pause;
mod states;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use cuexit_calls::fault::{Effect, Fault};
use cuexit_calls::settings::{self, FAULTS_VAR, STORE_KERNEL, STORE_PTX};
use cuexit_calls::{Call, Code, Event, Injection, Notice, Phase, apis, log};

use crate::backend::{self, Backend};
use crate::guard::lock;
use crate::open_call::OpenCall;
use crate::process::Process;
use crate::{exit, library, thread};
use drain::Drainer;
use states::States;

pub struct Faults {
    /// Each with its index among those given, and the number of calls that it has matched.
    list: Vec<(u16, Fault, AtomicU64)>,
    states: Mutex<States>,
    /// Whether it has said that the program handles SIGINT, and SIGTERM.
    caught: [AtomicBool; 2],
    /// Only on a GPU.
    drainer: Option<Drainer>,
}

pub fn given() -> Option<Vec<Fault>> {
    Some(settings::var(FAULTS_VAR)?.to_str()?.split(' ').filter_map(|it| it.parse().ok()).collect())
}

/// Runs before the program's own constructors.
pub fn prepare() {
    if std::env::var_os(FAULTS_VAR).is_some() {
        library::watch();
    }
}

impl Faults {
    pub fn new(
        given: Vec<Fault>,
        process: Option<u32>,
        drain: Option<log::Drain<'static>>,
    ) -> Faults {
        library::watch();
        let own = (0..).zip(given).filter(|(_, it)| it.process.is_none() || it.process == process);
        Faults {
            list: own.map(|(index, fault)| (index, fault, AtomicU64::new(0))).collect(),
            states: Mutex::default(),
            caught: Default::default(),
            drainer: drain.filter(|_| backend::is_real()).map(Drainer::start),
        }
    }

    pub fn has_shut_down(&self) -> bool {
        lock(&self.states).shut_down
    }

    /// The error that the context has been poisoned with.
    pub fn poison(&self) -> Option<Code> {
        lock(&self.states).poison()
    }

    /// Returns what to answer in place of the call, if anything.
    #[cold]
    pub fn before(&self, open: &OpenCall<'_>) -> Option<Code> {
        let (call, process, mut answer) = (open.forward.call(), open.thread.process, None);
        self.drainer.iter().for_each(|drainer| drainer.before(open));
        if self.list.is_empty() && call.action().is_release() {
            self.report_caught_signals(process);
        }
        for (index, fault, seen) in &self.list {
            if fault.target.matches(call, open.origin.cudart)
                && fault.applies_in(open.thread.number.get(), exit::phase())
            {
                let occurrence = seen.fetch_add(1, Ordering::Relaxed) + 1;
                if occurrence == fault.occurrence || fault.repeats && occurrence > fault.occurrence
                {
                    let (thread, injection) = (open.thread.id(), injection(fault.effect));
                    process.log(&Event::Injected { thread, index: *index, injection });
                    answer = answer.or(self.strike(open, fault.effect, injection));
                }
            }
        }
        // A driver that has really gone gives its own answer, whatever state it was in.
        let of_state =
            || (exit::phase() < Phase::DriverGone).then(|| lock(&self.states).answer(open))?;
        let status = call.api().status_for(answer.or_else(of_state)?);
        if call.belongs_to(&apis::runtime::API) {
            thread::local().injected_error.set(status);
        }
        Some(status)
    }

    fn report_caught_signals(&self, process: &Process) {
        for (signal, said) in [libc::SIGINT, libc::SIGTERM].into_iter().zip(&self.caught) {
            if !said.load(Ordering::Relaxed) && crate::signals::is_caught(signal) {
                said.store(true, Ordering::Relaxed);
                process.notice(Notice::Catches, signal.to_string());
            }
        }
    }

    #[cold]
    pub fn after(&self, call: &OpenCall<'_>, status: Code) {
        if status.is_ok() {
            lock(&self.states).succeeded(call);
        }
        pause::finished(call);
    }

    fn strike(&self, at: &OpenCall<'_>, effect: Effect, injection: Injection) -> Option<Code> {
        // What follows may end the process, or keep it from ever waiting for its work.
        if injection != Injection::Wait && !matches!(effect, Effect::Error(_) | Effect::OutOfMemory)
        {
            self.drainer.iter().for_each(Drainer::wait);
        }
        match effect {
            Effect::Error(code) => return Some(code),
            Effect::Poison(_) | Effect::Shutdown | Effect::ContextLoss | Effect::OutOfMemory => {
                lock(&self.states).enter(effect, at)
            }
            Effect::Crash => cuexit_sim::crash(),
            Effect::Delay { millis } => std::thread::sleep(Duration::from_millis(millis.into())),
            Effect::PauseUntilPhase(_) | Effect::PauseUntilCall(_) => {
                pause::until(at.thread, effect)
            }
            Effect::Signal(number) => send(number),
            Effect::KernelFault if fault_a_kernel(backend::get()) => {}
            Effect::KernelFault => at.thread.process.notice(
                Notice::CannotJudge,
                "kernel-fault needs a usable current context at its call".into(),
            ),
        }
        (effect == Effect::OutOfMemory).then_some(Code::OUT_OF_MEMORY)
    }
}

fn injection(effect: Effect) -> Injection {
    match effect {
        Effect::Crash => Injection::Signal(libc::SIGSEGV as u8),
        Effect::Signal(number) => Injection::Signal(number as u8),
        Effect::Delay { .. } | Effect::PauseUntilPhase(_) | Effect::PauseUntilCall(_) => {
            Injection::Wait
        }
        _ => Injection::Answer,
    }
}

/// To this thread, so that it strikes at the call, unless the program takes it on another.
fn send(signal: i32) {
    // SAFETY: a zeroed set is valid, and the first call only reads the mask into it.
    unsafe {
        let mut blocked = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
        if libc::sigismember(&blocked, signal) == 1 {
            libc::kill(libc::getpid(), signal)
        } else {
            libc::raise(signal)
        };
    }
}

/// Runs a kernel that stores to address 0, and returns whether that poisoned the context.
fn fault_a_kernel(backend: &Backend) -> bool {
    let (mut module, mut function, null) = (0u64, 0u64, 0u64);
    let params = [&raw const null; 2];
    // SAFETY: the pointers are to locals and C strings, as each call wants them.
    unsafe {
        backend.ask(Call::cuModuleLoadData, [&raw mut module as u64, STORE_PTX.as_ptr() as u64]);
        backend.ask(
            Call::cuModuleGetFunction,
            [&raw mut function as u64, module, STORE_KERNEL.as_ptr() as u64],
        );
        backend
            .ask(Call::cuLaunchKernel, [function, 1, 1, 1, 1, 1, 1, 0, 0, params.as_ptr() as u64]);
        backend.ask(Call::cuCtxSynchronize, []).is_sticky()
    }
}
