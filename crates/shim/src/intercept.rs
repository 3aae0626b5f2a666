//! The path of one call through the shim: record, forward, record.

use cuexit_calls::{Call, Code, Effects, Enter, Event, Leave, Origin, Phase, Role};

use crate::exports::{Frame, LOOKED_UP, Words, call_address};
use crate::operands::{self, Operands};
use crate::process::{self, Process, guarded};
use crate::stack::Depth;
use crate::{backend, callbacks, exit, lookup, thread};

/// A call on its way to the driver, or to the cudart function that a hook displaced.
pub struct Forward {
    pub call: Call,
    pub words: Words,
    floats: [f64; 2],
    hooked: usize,
}

impl Forward {
    #[inline(always)]
    pub fn run(&self) -> Code {
        // SAFETY: these are the program's own arguments for this very call.
        unsafe {
            if self.call.is_runtime_api() {
                Code(call_address(self.hooked, &self.words, self.floats))
            } else {
                backend::get().forward(self.call, &self.words, self.floats)
            }
        }
    }
}

/// May unwind only for `pthread_cancel` inside the driver: the shim's own work is `guarded`.
pub unsafe extern "C-unwind" fn intercept(frame: &Frame, tag: u32, hooked: usize) -> Code {
    let Some(call) = Call::from_index(tag as u16 as usize) else { return Code::UNKNOWN };
    let mut forward = Forward { call, words: frame.words(), floats: frame.floats(), hooked };
    if call.role() == Role::Lookup {
        return guarded(|| lookup::serve(&forward, frame.return_address)).unwrap_or(Code::UNKNOWN);
    }
    let Some((process, thread)) = guarded(|| {
        let process = process::get();
        (process, thread::begin_call(process))
    }) else {
        return forward.run();
    };

    // Frameworks make such queries by the million, and one that succeeds before exit says nothing.
    let routine = call.role() == Role::Query && call.args().is_empty();
    let answered = (routine && exit::phase() < Phase::ThreadLocals && !thread.in_callback)
        .then(|| forward.run());
    if answered == Some(Code::SUCCESS) {
        return Code::SUCCESS;
    }

    let mut operands = Operands::new();
    let context = guarded(|| {
        exit::notice_python_finalizing(process);
        let context = backend::get().current_context();
        operands::read(&forward, &mut operands);
        callbacks::wrap(&mut forward, &mut operands);
        let cudart = tag & LOOKED_UP != 0 && crate::cudart::holds(frame.return_address);
        let origin = Origin { cudart, callback: thread.in_callback };
        let stack = process.stacks.capture_call(process, frame, depth(call));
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
    });

    let leave = |code: Code, effects| {
        let made = if code.is_ok() { operands::made(&forward) } else { 0 };
        process.log(&Event::Leave(Leave { thread: thread.id, code, made, effects }));
        code
    };
    match answered {
        Some(code) => leave(code, Effects::default()),
        None => run_and_track(process, &forward, context.unwrap_or(0), &operands, leave),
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
