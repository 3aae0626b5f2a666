//! The path of one call through the shim: record, inject, forward, record.

use cuexit_calls::settings::STAND_IN_TAG;
use cuexit_calls::{Call, Code, Effects, Enter, Event, Leave, Origin, Phase, Role};

use crate::cudart::stand_in;
use crate::exports::{Frame, LOOKED_UP, Words, call_address};
use crate::faults::Attempt;
use crate::operands::{self, Operands};
use crate::process::{self, Process, guarded};
use crate::stack::Depth;
use crate::{backend, callbacks, cudart, exit, lookup, thread};

/// A call on its way.
pub struct Forward {
    pub call: Call,
    pub words: Words,
    floats: [f64; 2],
    pub to: Destination,
}

#[derive(Clone, Copy)]
pub enum Destination {
    Driver,
    /// The cudart function that a hook displaced.
    Hooked(usize),
    StandIn {
        major: u8,
    },
}

impl Forward {
    pub fn to_driver(call: Call, words: Words) -> Forward {
        Forward { call, words, floats: [0.0; 2], to: Destination::Driver }
    }

    #[inline(always)]
    pub fn run(&self) -> Code {
        // SAFETY: these are the program's own arguments for this very call.
        unsafe {
            match self.to {
                Destination::Driver => backend::get().forward(self.call, &self.words, self.floats),
                Destination::Hooked(address) => {
                    Code(call_address(address, &self.words, self.floats))
                }
                Destination::StandIn { major } => Code(stand_in::serve(self, major) as u32),
            }
        }
    }
}

/// May unwind only for `pthread_cancel` inside the driver: the shim's own work is `guarded`.
pub unsafe extern "C-unwind" fn intercept(frame: &Frame, tag: u32, extra: usize) -> u64 {
    let Some(call) = Call::from_index(tag as u16 as usize) else { return Code::UNKNOWN.0.into() };
    let to = match call.is_runtime_api() {
        false => Destination::Driver,
        true if tag & STAND_IN_TAG != 0 => Destination::StandIn { major: extra as u8 },
        true => Destination::Hooked(extra),
    };
    let forward = &mut Forward { call, words: frame.words(), floats: frame.floats(), to };
    match to {
        Destination::Driver if call.role() == Role::Lookup => {
            guarded(|| lookup::serve(forward, frame.return_address))
                .unwrap_or(Code::UNKNOWN)
                .0
                .into()
        }
        Destination::Driver => dispatch(
            forward,
            Some(frame),
            tag & LOOKED_UP != 0 && cudart::holds(frame.return_address),
        )
        .0
        .into(),
        _ => cudart::serve(forward, frame),
    }
}

/// `frame` is that of the program's call, where there is one.
pub fn dispatch(forward: &mut Forward, frame: Option<&Frame>, by_cudart: bool) -> Code {
    let call = forward.call;
    let Some((process, thread)) = guarded(|| {
        let process = process::get();
        (process, thread::begin_call(process))
    }) else {
        return forward.run();
    };

    // Frameworks make such queries by the million, and one that succeeds before exit says nothing.
    let routine = call.role() == Role::Query && call.args().is_empty() && process.faults.is_none();
    let answered = (routine && exit::phase() < Phase::ThreadLocals && !thread.in_callback)
        .then(|| forward.run());
    if answered == Some(Code::SUCCESS) {
        return Code::SUCCESS;
    }

    let mut operands = Operands::new();
    let context = guarded(|| {
        exit::notice_python_finalizing(process);
        let context = backend::get().current_context();
        operands::read(forward, &mut operands);
        callbacks::wrap(forward, &mut operands);
        let origin = Origin { cudart: by_cudart, callback: thread.in_callback };
        let stack =
            frame.map_or(0, |frame| process.stacks.capture_call(process, frame, depth(call)));
        process.log(&Event::Enter(Enter {
            thread: thread.id,
            call,
            origin,
            stack,
            context,
            operands: &operands,
        }));
        exit::count_late_call(thread);
        context
    })
    .unwrap_or(0);

    let forward = &*forward;
    let leave = |code: Code, effects| {
        let made = if code.is_ok() { operands::made(forward) } else { 0 };
        process.log(&Event::Leave(Leave { thread: thread.id, code, made, effects }));
        code
    };
    let run = || run_and_track(process, forward, context, &operands, leave);
    match (answered, &process.faults) {
        (Some(code), _) => leave(code, Effects::default()),
        (None, None) => run(),
        (None, Some(faults)) => {
            let attempt = Attempt { forward, thread, by_cudart, context, operands: &operands };
            let injected = guarded(|| faults.before(process, &attempt)).flatten();
            let code = injected.map_or_else(run, |code| leave(code, Effects::default()));
            guarded(|| faults.after(&attempt, code));
            code
        }
    }
}

/// Forwards a call, with what the shim must do around calls of its role.
#[inline(always)]
fn run_and_track(
    process: &Process,
    forward: &Forward,
    context: u64,
    operands: &Operands,
    leave: impl FnOnce(Code, Effects) -> Code,
) -> Code {
    let role = forward.call.role();
    let tracked = role.is_release()
        || matches!(
            role,
            Role::Init | Role::Create | Role::RetainPrimary | Role::BeginCapture | Role::EndCapture
        );
    if !tracked || forward.call.is_runtime_api() {
        return leave(forward.run(), Effects::default());
    }
    guarded(|| match role {
        Role::Init => leave(exit::around_init(forward), Effects::default()),
        Role::Create => {
            leave(process.contexts.create(process, forward, context, operands), Effects::default())
        }
        Role::RetainPrimary => process.contexts.retain_primary(forward, leave),
        Role::BeginCapture | Role::EndCapture => {
            leave(process.captures.begin_or_end(forward), Effects::default())
        }
        _ => {
            let captures = process.captures.before_release(forward);
            process.contexts.release(forward, |code, effects| {
                if !code.is_ok() {
                    crate::signals::watch_all();
                }
                leave(
                    code,
                    Effects { broke_capture: process.captures.any_broken(&captures), ..effects },
                )
            })
        }
    })
    .unwrap_or(Code::UNKNOWN)
}

fn depth(call: Call) -> Depth {
    let frequent = matches!(
        call.role(),
        Role::Queue | Role::RecordEvent | Role::WaitEvent | Role::Query | Role::Poll | Role::Other
    );
    if frequent && exit::phase() == Phase::Running { Depth::Shallow } else { Depth::Deep }
}
