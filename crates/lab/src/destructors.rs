//! Tells whether a call was made under a destructor: C++'s, Rust's `drop`, or Python's deallocation.

use std::sync::{LazyLock, Mutex, PoisonError};

use cuexit_calls::{MAX_FRAMES, PythonLine};
use cuexit_check::{Frame, Stack};

use crate::{SourceFrame, Symbolizer};

const OF_PYTHON: [&str; 4] =
    ["_Py_Dealloc", "PyObject_CallFinalizer", "PyObject_ClearWeakRefs", "__pyx_tp_dealloc"];
const OF_RUST: [&str; 3] = ["drop_in_place", "drop_glue", "Drop>::drop"];
const BROKEN_NOEXCEPT: [&str; 3] =
    ["__gxx_personality_v0", "__cxa_call_terminate", "__clang_call_terminate"];
const RUNTIME_CHECKS: [&str; 6] =
    ["std::terminate", "__assert_fail", "free", "cfree", "__libc_free", "__GI___libc_free"];

/// A name as it is demangled, or as debug information has it for an inlined function.
fn is_destructor(name: &str) -> bool {
    let is_of_cxx = name.match_indices('~').any(|(at, _)| {
        let starts_a_name = name[at + 1..].starts_with(|it: char| it.is_alphabetic() || it == '_');
        starts_a_name && (at == 0 || name[..at].ends_with("::")) && !is_in_brackets(name, at)
    });
    let runs_a_deleter =
        name.starts_with("std::") && name.contains("uniq") && name.contains("::reset");
    is_of_cxx
        || runs_a_deleter
        || OF_RUST.iter().any(|part| name.contains(part))
        || OF_PYTHON.iter().any(|start| name.starts_with(start))
}

/// A template's argument can name a lambda that a destructor made for another thread.
fn is_in_brackets(name: &str, at: usize) -> bool {
    name[..at].matches('<').count() > name[..at].matches('>').count()
}

fn is_finalizer(line: &PythonLine) -> bool {
    line.function == "__del__" || line.function == "__call__" && line.file.ends_with("/weakref.py")
}

fn frames_of(stack: &Stack) -> Vec<SourceFrame> {
    // Symbols are read once for all the runs of a sweep.
    static SYMBOLS: LazyLock<Mutex<Symbolizer>> = LazyLock::new(Mutex::default);
    // A scenario's steps say what is clean-up, and not the code that plays them.
    static PLAYER: LazyLock<String> =
        LazyLock::new(|| std::env::current_exe().unwrap_or_default().to_string_lossy().into());
    let mut symbols = SYMBOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let is_programs =
        |frame: &&Frame| *frame.object != **PLAYER && !frame.object.contains("/libcuda.so");
    stack
        .frames
        .iter()
        .filter(is_programs)
        .flat_map(|it| symbols.resolve_frame(it).to_vec())
        .collect()
}

fn has_name(frames: &[SourceFrame], is_wanted: impl Fn(&str) -> bool) -> bool {
    frames.iter().filter_map(|frame| frame.function.as_deref()).any(is_wanted)
}

pub fn has_destructor(stack: &Stack) -> bool {
    stack.python.iter().any(|line| is_finalizer(line)) || has_name(&frames_of(stack), is_destructor)
}

/// An inlined destructor leaves no trace without debug information, and a long stack is cut.
pub fn may_hide_destructor(stack: &Stack) -> bool {
    let has_no_lines =
        || frames_of(stack).iter().find(|it| !it.is_system()).is_some_and(|it| it.line.is_none());
    stack.python.is_empty() && (stack.frames.len() >= MAX_FRAMES || has_no_lines())
}

/// Logging libraries abort or throw in a destructor of their own, wherever they are called. So an
/// abort counts only if the language's runtime raised it.
pub fn is_destructors_abort(stack: &Stack) -> bool {
    let frames = frames_of(stack);
    let is_from = |names: &[&str]| {
        has_name(&frames, |name| names.contains(&name.split('(').next().unwrap_or(name)))
    };
    let is_loggers = |name: &str| ["~Log", "Fatal"].iter().any(|part| name.contains(part));
    let is_in_one = || has_name(&frames, |name| is_destructor(name) && !is_loggers(name));
    // A destructor is `noexcept` without saying so, and little else is.
    is_from(&BROKEN_NOEXCEPT) && (is_in_one() || may_hide_destructor(stack))
        || is_from(&RUNTIME_CHECKS) && is_in_one()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn destructors_are_told_by_their_names() {
        let yes = [
            "~Pool",
            "std::__uniq_ptr_impl<Stream, Deleter>::reset(Stream*)",
            "ns::Pool<int>::~Pool() [clone .cold]",
            "<app::Pool as core::ops::drop::Drop>::drop",
        ];
        let no =
            ["Mask::operator~()", "run<Pool::~Pool()::{lambda()#1}>()", "app::drop_table", "main"];
        assert!(yes.into_iter().all(is_destructor) && !no.into_iter().any(is_destructor));
    }
}
