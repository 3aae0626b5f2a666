//! Call stacks. An event names its stack by a hash, and the frames are logged the first time only.

pub mod objects;
mod python;
mod unwind;

use std::sync::atomic::{AtomicU64, Ordering};

use arrayvec::ArrayVec;
use cuexit_calls::{Event, Phase, StackId};

use crate::exit;
use crate::exports::Frame;
use crate::process::Process;
use python::Python;
use unwind::Registers;

const MAX_FRAMES: usize = 64;

#[derive(Clone, Copy)]
pub enum Depth {
    /// For calls that programs make in tight loops.
    Shallow,
    Deep,
}

pub struct Stacks {
    logged_stacks: RecentSet,
    logged_objects: RecentSet,
    /// Read ahead of time, since a signal handler must not allocate.
    executable: String,
    python: Option<Python>,
}

/// A set that forgets a value when another takes its slot. It takes no lock.
struct RecentSet(Box<[AtomicU64]>);

impl RecentSet {
    fn new(slots: usize) -> RecentSet {
        // SAFETY: zeroed bytes are valid atomics. Zeroed pages cost nothing until they are used.
        RecentSet(unsafe { Box::new_zeroed_slice(slots).assume_init() })
    }

    #[inline(always)]
    fn slot(&self, value: u64) -> &AtomicU64 {
        &self.0[(mix(0, value) >> 32) as usize & (self.0.len() - 1)]
    }

    /// Runs `first` before the value counts as present, for other threads too.
    #[inline(always)]
    fn insert_after(&self, value: u64, first: impl FnOnce()) {
        let slot = self.slot(value);
        if slot.load(Ordering::Acquire) != value {
            first();
            slot.store(value, Ordering::Release);
        }
    }
}

#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn clear(slots: &[AtomicU64]) {
    let used = slots.iter().filter(|slot| slot.load(Ordering::Relaxed) != 0);
    used.for_each(|slot| slot.store(0, Ordering::Relaxed));
}

impl Stacks {
    pub fn new() -> Stacks {
        // A forked child may have unloaded code before its first call.
        unwind::forget_rules();
        Stacks {
            logged_stacks: RecentSet::new(1 << 15),
            logged_objects: RecentSet::new(1 << 10),
            executable: std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned(),
            python: Python::find(),
        }
    }

    #[inline(always)]
    pub fn python_is_finalizing(&self) -> bool {
        self.python.as_ref().is_some_and(Python::is_finalizing)
    }

    /// After `dlclose`, an address may come to mean other code.
    pub fn forget_code(&self) {
        if objects::any_unloaded_since_last_time() {
            unwind::forget_rules();
            clear(&self.logged_stacks.0);
            clear(&self.logged_objects.0);
        }
    }

    #[inline(always)]
    pub fn capture_call(&self, process: &Process, frame: &Frame, depth: Depth) -> StackId {
        let (native, interpreted) = match depth {
            Depth::Shallow => (10, 4),
            Depth::Deep => (MAX_FRAMES, python::MAX_FRAMES),
        };
        let caller = Registers {
            pc: frame.return_address,
            sp: frame.stack.as_ptr() as u64,
            bp: frame.caller_rbp,
        };
        let mut frames = ArrayVec::<u64, MAX_FRAMES>::new();
        unwind::walk(caller, unwind::thread_stack(), native, &mut frames);
        let mut python_frames = python::Frames::new();
        if let Some(python) = &self.python {
            // Finalization frees the frames of every thread but the main one.
            let readable = match exit::phase() {
                Phase::Running => true,
                phase => phase == Phase::Interpreter && crate::thread::id() == process.pid,
            };
            if readable {
                python.walk(interpreted, &mut python_frames);
            }
        }
        self.log(process, &frames, &python_frames)
    }

    pub fn capture_signal(&self, process: &Process, context: &libc::ucontext_t) -> StackId {
        let register = |index: i32| context.uc_mcontext.gregs[index as usize] as u64;
        // Frames are return addresses, which lie just past the instruction that they stand for.
        let pc = register(libc::REG_RIP).wrapping_add(1);
        let fault = Registers { pc, sp: register(libc::REG_RSP), bp: register(libc::REG_RBP) };
        let mut frames = ArrayVec::<u64, MAX_FRAMES>::new();
        unwind::walk(fault, unwind::known_thread_stack(), MAX_FRAMES, &mut frames);
        self.log(process, &frames, &[])
    }

    #[inline(always)]
    fn log(&self, process: &Process, frames: &[u64], python: &[python::Frame]) -> StackId {
        let words = frames.iter().copied().chain(python.iter().map(python::Frame::identity));
        let id = words.fold(0, mix) | 1;
        self.logged_stacks.insert_after(id, || self.define(process, id, frames, python));
        id
    }

    #[cold]
    fn define(&self, process: &Process, id: StackId, frames: &[u64], python: &[python::Frame]) {
        for object in frames.iter().filter_map(|frame| objects::containing(*frame)) {
            self.logged_objects.insert_after(object.span.start, || {
                let path = self.path_of(&object);
                process.log(&Event::Object { span: object.span, bias: object.bias, path });
            });
        }
        let lines = self.python.iter().flat_map(|it| python.iter().map(|frame| it.line(frame)));
        process.log(&Event::Stack { id, frames: frames.into(), python: lines.collect() });
    }

    pub fn path_of<'a>(&'a self, object: &objects::Object) -> std::borrow::Cow<'a, str> {
        if object.name.is_empty() {
            self.executable.as_str().into()
        } else {
            object.name.to_string_lossy()
        }
    }
}
