//! The Python lines of the calling thread, for CPython 3.10 to 3.14 with the GIL.
//!
//! Frameworks drop the GIL around CUDA calls, and taking it could deadlock them. A thread's own
//! frames cannot change while it is in a call, so they are read directly, as profilers do.

use std::ffi::{CStr, c_char, c_int};

use arrayvec::ArrayVec;
use cuexit_calls::PythonLine;

use crate::program::word_at;
use crate::symbols::global;

pub const MAX_FRAMES: usize = 24;
pub type Frames = ArrayVec<Frame, MAX_FRAMES>;

// Words into a `PyTypeObject`, which has kept this layout throughout.
const TYPE_BASIC_SIZE: usize = 4;
const TYPE_MEMBERS: usize = 30;

/// Where one version keeps things, in words.
struct Layout {
    /// The path from a thread's state to its innermost frame.
    innermost: &'static [usize],
    code: usize,
    previous: usize,
    instruction: usize,
    /// In 3.10 the instruction is an index. Later it is a pointer into the code object.
    instruction_is_index: bool,
}

fn layout(minor: &str) -> Option<Layout> {
    let (innermost, code, previous, instruction): (&[usize], _, _, _) = match minor {
        "10" => (&[3], 4, 3, 12),
        "11" => (&[7, 1], 4, 6, 7),
        "12" => (&[7, 0], 0, 1, 7),
        "13" | "14" => (&[9], 0, 1, 7),
        _ => return None,
    };
    Some(Layout { innermost, code, previous, instruction, instruction_is_index: minor == "10" })
}

pub struct Python {
    layout: Layout,
    code_type: u64,
    file_word: usize,
    name_word: usize,
    thread_state: extern "C" fn() -> u64,
    line_of: extern "C" fn(u64, c_int) -> c_int,
    text_len: extern "C" fn(u64) -> isize,
    text_char: extern "C" fn(u64, isize) -> u32,
}

pub struct Frame {
    code: u64,
    /// Bytes into the code.
    offset: c_int,
    file: u64,
}

impl Frame {
    /// The file is part of it because a freed code object's address is soon used again.
    pub fn identity(&self) -> u64 {
        self.code ^ (self.offset as u64) << 48 ^ self.file.rotate_left(20)
    }
}

impl Python {
    pub fn find() -> Option<Python> {
        // SAFETY: these are the signatures of CPython's C API. None of the functions needs the GIL.
        unsafe {
            let version = global::<extern "C" fn() -> *const c_char>(c"Py_GetVersion")?();
            let version = CStr::from_ptr(version)
                .to_str()
                .ok()
                .filter(|it| !it.contains("free-threading"))?;
            let code_type = global(c"PyCode_Type")?;
            Some(Python {
                layout: layout(version.strip_prefix("3.")?.split('.').next()?)?,
                code_type,
                file_word: member_word(code_type, c"co_filename")?,
                name_word: member_word(code_type, c"co_name")?,
                thread_state: global(c"PyGILState_GetThisThreadState")?,
                line_of: global(c"PyCode_Addr2Line")?,
                text_len: global(c"PyUnicode_GetLength")?,
                text_char: global(c"PyUnicode_ReadChar")?,
            })
        }
    }

    pub fn walk(&self, limit: usize, frames: &mut Frames) {
        let layout = &self.layout;
        let mut frame =
            layout.innermost.iter().fold((self.thread_state)(), |at, word| word_at(at, *word));
        while frame != 0 && frames.len() < limit {
            // 3.14 keeps flags in the low bits. Frames that stand for C code hold no code object.
            let code = word_at(frame, layout.code) & !7;
            if word_at(code, 1) == self.code_type {
                let instruction = word_at(frame, layout.instruction);
                let offset = match layout.instruction_is_index {
                    true => instruction.wrapping_mul(2),
                    false => {
                        instruction.wrapping_sub(code + word_at(self.code_type, TYPE_BASIC_SIZE))
                    }
                };
                frames.push(Frame {
                    code,
                    offset: offset as c_int,
                    file: word_at(code, self.file_word),
                });
            }
            frame = word_at(frame, layout.previous);
        }
    }

    pub fn line(&self, frame: &Frame) -> PythonLine {
        let text = |text| {
            (0..(self.text_len)(text))
                .filter_map(|i| char::from_u32((self.text_char)(text, i)))
                .collect()
        };
        let line = (self.line_of)(frame.code, frame.offset).max(0) as u32;
        PythonLine {
            file: text(frame.file),
            function: text(word_at(frame.code, self.name_word)),
            line,
        }
    }
}

/// Looks a field up in a type's own table of members, each of which is five words.
fn member_word(type_object: u64, name: &CStr) -> Option<usize> {
    let members = word_at(type_object, TYPE_MEMBERS);
    let mut starts = (0..).step_by(5).take_while(|start| word_at(members, *start) != 0);
    // SAFETY: a member's first word is its name.
    let start = starts.find(
        |start| unsafe { CStr::from_ptr(word_at(members, *start) as *const c_char) } == name,
    )?;
    Some(word_at(members, start + 2) as usize / 8)
}
