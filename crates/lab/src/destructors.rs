//! Tells whether a call was made under a destructor: C++'s, Rust's `drop`, or Python's deallocation.

use std::sync::{LazyLock, Mutex, PoisonError};

use cuexit_calls::PythonLine;
use cuexit_check::{Frame, Stack};

use crate::Symbolizer;

const OF_PYTHON: [&str; 4] =
    ["_Py_Dealloc", "PyObject_CallFinalizer", "PyObject_ClearWeakRefs", "__pyx_tp_dealloc"];
const OF_RUST: [&str; 3] = ["drop_in_place", "drop_glue", "Drop>::drop"];

/// A name as it is demangled, or as debug information has it for an inlined function.
fn is_destructor(name: &str) -> bool {
    let is_of_cxx = name.match_indices('~').any(|(at, _)| {
        let starts_a_name = name[at + 1..].starts_with(|it: char| it.is_alphabetic() || it == '_');
        starts_a_name && (at == 0 || name[..at].ends_with("::")) && !is_in_brackets(name, at)
    });
    is_of_cxx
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

/// Symbols are read once for all the runs of a sweep.
pub fn has_destructor(stack: &Stack) -> bool {
    static SYMBOLS: LazyLock<Mutex<Symbolizer>> = LazyLock::new(Mutex::default);
    // A scenario's steps say what is clean-up, and not the code that plays them.
    static PLAYER: LazyLock<String> =
        LazyLock::new(|| std::env::current_exe().unwrap_or_default().to_string_lossy().into());
    let mut symbols = SYMBOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let is_programs =
        |frame: &&Frame| *frame.object != **PLAYER && !frame.object.contains("/libcuda.so");
    stack.python.iter().any(|line| is_finalizer(line))
        || stack.frames.iter().filter(is_programs).any(|frame| {
            symbols
                .resolve_frame(frame)
                .iter()
                .filter_map(|it| it.function.as_deref())
                .any(is_destructor)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn destructors_are_told_by_their_names() {
        let yes = [
            "~Pool",
            "ns::Pool<int>::~Pool() [clone .cold]",
            "<app::Pool as core::ops::drop::Drop>::drop",
        ];
        let no =
            ["Mask::operator~()", "run<Pool::~Pool()::{lambda()#1}>()", "app::drop_table", "main"];
        assert!(yes.into_iter().all(is_destructor) && !no.into_iter().any(is_destructor));
    }
}
