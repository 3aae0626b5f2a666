//! The path of one call through the shim: log, inject, forward, log.

use cuexit_calls::settings::STAND_IN_TAG;
use cuexit_calls::{Action, Call, Code, Effects, Phase};

use crate::exports::LOOKED_UP;
use crate::forward::{ANY_CALL, Destination, Forward};
use crate::guard::guarded;
use crate::open_call::OpenCall;
use crate::thread::Thread;
use crate::x86_64::{Arguments, Frame};
use crate::{exit, library, lookup, thread};

/// May unwind only for `pthread_cancel` inside the driver.
pub unsafe extern "C-unwind" fn intercept(
    arguments: &mut Arguments,
    frame: &Frame,
    tag: u32,
    extra: usize,
) -> u64 {
    // The calls that programs make in tight loops each get a copy of the path, made for their row.
    macro_rules! serve_with_copies_for {
        ($($call:ident)*) => {
            match tag as u16 {
                $(id if id == Call::$call.id() => serve::<{ Call::$call.id() }>(arguments, frame, tag, extra),)*
                _ => serve::<ANY_CALL>(arguments, frame, tag, extra),
            }
        };
    }
    serve_with_copies_for!(
        cuCtxGetCurrent cuCtxGetDevice cuCtxGetDevice_v2 cuDevicePrimaryCtxGetState
        cuLaunchKernel cuLaunchKernelEx cuEventRecord cuMemAllocAsync cuMemFreeAsync
    )
}

#[inline(never)]
fn serve<const ID: u16>(arguments: &mut Arguments, frame: &Frame, tag: u32, extra: usize) -> u64 {
    let id = if ID == ANY_CALL { tag as u16 } else { ID };
    let Some(call) = Call::from_id(id) else { return Code::UNKNOWN.0.into() };
    let to = match call.is_drivers() {
        true => Destination::Driver,
        false if tag & STAND_IN_TAG != 0 => Destination::StandIn { major: extra as u8 },
        false => Destination::Hooked(extra),
    };
    let Arguments { words, floats } = arguments;
    frame.add_stack_words(call, words);
    let forward = &mut Forward::<ID>::new(call, words, floats, to);
    let code = match to {
        Destination::Driver if forward.row().action == Action::Lookup => {
            guarded(|| lookup::serve(&forward.as_any(), frame.return_address))
                .unwrap_or(Code::UNKNOWN)
        }
        Destination::Driver => {
            let by_cudart = || tag & LOOKED_UP != 0 && library::holds_cudart(frame.return_address);
            dispatch(forward, Some(frame), by_cudart)
        }
        _ => return library::serve(&mut forward.as_any(), frame),
    };
    code.0.into()
}

/// `frame` is that of the program's call, where there is one.
#[inline(always)]
pub fn dispatch<const ID: u16>(
    forward: &mut Forward<'_, ID>,
    frame: Option<&Frame>,
    by_cudart: impl FnOnce() -> bool,
) -> Code {
    let Some(thread) = thread::begin_call() else { return forward.run() };
    // Frameworks make such queries by the million, and one that succeeds before exit says nothing.
    let is_routine = forward.row().is_bare_query
        && thread.process.faults.is_none()
        && exit::phase() < Phase::ThreadLocals
        && !thread::local().in_callback.get();
    match if is_routine { Some(forward.run()) } else { None } {
        Some(Code::SUCCESS) => Code::SUCCESS,
        None if ID != ANY_CALL
            && !forward.row().is_bare_query
            && thread.process.faults.is_none() =>
        {
            let mut operands = thread.operands.take().unwrap_or_default();
            let mut call = OpenCall::enter(thread, forward, &mut operands, frame, by_cudart());
            call.hold_if_late();
            let status = run_and_track(&mut call);
            drop(call);
            thread.operands.set(Some(operands));
            status
        }
        answer => log_and_answer(thread, &mut forward.as_any(), frame, by_cudart(), answer),
    }
}

/// `answer` is the call's, if it has been made already.
#[inline(never)]
fn log_and_answer(
    thread: &'static Thread,
    forward: &mut Forward<'_>,
    frame: Option<&Frame>,
    by_cudart: bool,
    mut answer: Option<Code>,
) -> Code {
    let faults = &thread.process.faults;
    let mut operands = thread.operands.take().unwrap_or_default();
    let mut call = OpenCall::enter(thread, forward, &mut operands, frame, by_cudart);
    if let Some(faults) = faults {
        answer = guarded(|| faults.before(&call)).flatten();
    }
    call.hold_if_late();
    let status = match answer {
        Some(status) => {
            call.leave(status, Effects { injected: faults.is_some(), ..Effects::default() })
        }
        None => run_and_track(&mut call),
    };
    if let Some(faults) = faults {
        guarded(|| faults.after(&call, status));
    }
    drop(call);
    thread.operands.set(Some(operands));
    status
}

/// Makes a call and logs its end, with what the shim must do around calls of its action.
#[inline(always)]
fn run_and_track<const ID: u16>(call: &mut OpenCall<'_, ID>) -> Code {
    let (process, forward) = (call.thread.process, call.forward);
    let status =
        match if forward.call().is_drivers() { forward.row().action } else { Action::Other } {
            Action::Init => exit::around_init(forward),
            Action::Create => process.contexts.create(call),
            Action::RetainPrimary => return process.contexts.retain_primary(call),
            Action::BeginCapture | Action::EndCapture => process.captures.begin_or_end(call),
            action if action.is_release() => {
                let intact = process.captures.before_release(forward);
                return process.contexts.release(
                    forward,
                    #[inline(always)]
                    |status, context_died| {
                        let broke_capture = process.captures.any_broken(&intact);
                        call.leave(
                            status,
                            Effects { context_died, broke_capture, ..Effects::default() },
                        )
                    },
                );
            }
            _ => call.run(),
        };
    call.leave(status, Effects::default())
}
