//! Call stacks. An event names its stack by a hash, and the frames are logged the first time only.

pub mod objects;
mod python;
mod walks;

use std::sync::atomic::{AtomicU64, Ordering};

use arrayvec::ArrayVec;
use cuexit_calls::{Event, MAX_FRAMES, Phase, Span, StackId};

use crate::exit;
use crate::process::Process;
use crate::thread::{self, Thread};
use crate::x86_64::{self, Frame, unwind};
use objects::Objects;
use python::Python;
pub use walks::Walks;

#[derive(Clone, Copy)]
pub enum Depth {
    /// For calls that programs make in tight loops.
    Shallow,
    Deep,
}

pub struct Stacks {
    logged_stacks: RecentSet,
    logged_objects: RecentSet,
    /// Changes when code is unloaded.
    code_epoch: AtomicU64,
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

pub fn clear(slots: &[AtomicU64]) {
    let used = slots.iter().filter(|slot| slot.load(Ordering::Relaxed) != 0);
    used.for_each(|slot| slot.store(0, Ordering::Relaxed));
}

/// The calling thread's stack, or nothing if libc does not know it.
pub fn own_bounds() -> Span {
    let (mut start, mut len) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are initialised by the first call, and destroyed after use.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut len);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    Span { start: start as u64, len: len as u64 }
}

impl Stacks {
    pub fn new() -> Stacks {
        // A forked child may have unloaded code before its first call.
        unwind::forget_rules();
        Stacks {
            logged_stacks: RecentSet::new(1 << 15),
            logged_objects: RecentSet::new(1 << 10),
            code_epoch: AtomicU64::new(0),
            executable: std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned(),
            python: Python::find(),
        }
    }

    /// After `dlclose`, an address may come to mean other code.
    pub fn forget_code(&self) {
        if objects::any_unloaded_since_last_time() {
            unwind::forget_rules();
            clear(&self.logged_stacks.0);
            clear(&self.logged_objects.0);
            self.code_epoch.fetch_add(1, Ordering::Relaxed);
        }
    }

    #[inline(always)]
    pub fn capture_call(&self, thread: &Thread, frame: &Frame, depth: Depth) -> StackId {
        let (native, interpreted) = match depth {
            Depth::Shallow => (10, 4),
            Depth::Deep => (MAX_FRAMES, python::MAX_FRAMES),
        };
        let mut walks = thread.walks.take().unwrap_or_default();
        let epoch = self.code_epoch.load(Ordering::Relaxed);
        let walk = walks.walk(frame.caller(), thread.stack.get(), native, epoch);
        let mut python_frames = python::Frames::new();
        if let Some(python) = &self.python {
            // Finalization frees the frames of every thread but the main one.
            let readable = match exit::phase() {
                Phase::Running => true,
                Phase::Interpreter => {
                    thread.id() == thread.process.pid || !exit::python_is_finalizing()
                }
                _ => false,
            };
            if readable {
                python.walk(interpreted, &mut python_frames);
            }
        }
        let id = python_frames.iter().map(python::Frame::identity).fold(walk.hash, mix) | 1;
        if !(walk.is_logged && python_frames.is_empty()) {
            let define =
                || self.define(thread.process, id, &walk.frames, &python_frames, Objects::Locked);
            self.logged_stacks.insert_after(id, define);
            walk.is_logged |= python_frames.is_empty();
        }
        thread.walks.set(Some(walks));
        id
    }

    /// Takes no lock and no memory. Only the stack of a thread that has made a call has known bounds.
    pub fn capture_signal(&self, process: &Process, context: &libc::ucontext_t) -> StackId {
        let stack =
            thread::existing().map_or(Span { start: 0, len: 0 }, |thread| thread.stack.get());
        let (from, mut frames) = (x86_64::interrupted(context), ArrayVec::<u64, MAX_FRAMES>::new());
        unwind::walk(from, stack, MAX_FRAMES, Objects::Unlocked, drop, |frame| frames.push(frame));
        let id = frames.iter().copied().fold(0, mix) | 1;
        self.logged_stacks
            .insert_after(id, || self.define(process, id, &frames, &[], Objects::Unlocked));
        id
    }

    #[cold]
    fn define(
        &self,
        process: &Process,
        id: StackId,
        frames: &[u64],
        python: &[python::Frame],
        objects: Objects,
    ) {
        for object in frames.iter().filter_map(|frame| objects.containing(*frame)) {
            // Mending a name that is not UTF-8 would take memory.
            if matches!(objects, Objects::Locked) || object.name.to_str().is_ok() {
                self.logged_objects.insert_after(object.span.start, || {
                    let path = self.path_of(&object);
                    process.log(&Event::Object { span: object.span, bias: object.bias, path });
                });
            }
        }
        let lines = python.iter().filter_map(|frame| Some(self.python.as_ref()?.line(frame)));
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
