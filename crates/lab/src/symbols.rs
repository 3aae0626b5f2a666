//! From offsets in files to functions and source lines.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use addr2line::Loader;
use cuexit_check::{Frame, Stack};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSymbol};
use serde::{Deserialize, Serialize};

/// Objects that the user did not write, by the start of their file names.
const SYSTEM_OBJECTS: [&str; 9] = [
    "libcuda.so",
    "libcudart",
    "libc.so",
    "libc-",
    "ld-linux",
    "libpthread",
    "libstdc++",
    "libgcc",
    "libffi",
];
/// Source that the user did not write, by part of its path.
const SYSTEM_SOURCES: [&str; 10] = [
    "/rustc/",
    "/rustlib/",
    "/registry/src/",
    "/git/checkouts/",
    "/usr/include/",
    "/include/c++/",
    "/cuda_runtime",
    "/lib/python3",
    "<frozen ",
    "<shim>",
];
const RUNTIME_FUNCTIONS: [&str; 8] =
    ["std::", "core::", "alloc::", "__cuda", "libcudart_static", "__rust", "_start", "ffi_"];
const LIBRARY_FUNCTIONS: [&str; 2] = ["cudarc::", "cuexit_runtime::"];

#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct SourceFrame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The executable or library. None for a Python frame.
    pub object: Option<String>,
    /// Where in that object the call returns to.
    pub address: Option<u64>,
}

impl SourceFrame {
    fn bare(frame: &Frame) -> SourceFrame {
        let (object, address) = (Some(frame.object.to_string()), Some(frame.address));
        SourceFrame { function: None, file: None, line: None, object, address }
    }

    pub fn object_name(&self) -> Option<&str> {
        Path::new(self.object.as_ref()?).file_name()?.to_str()
    }

    fn is_interpreter(&self) -> bool {
        self.object_name().is_some_and(|name| {
            name.starts_with("python")
                || name.starts_with("libpython")
                || name.starts_with("_ctypes")
        })
    }

    fn function_starts_with(&self, starts: &[&str]) -> bool {
        let function = self.function.as_deref().unwrap_or("").trim_start_matches('<');
        starts.iter().any(|start| function.starts_with(start))
    }

    /// Whether it is part of CUDA's or a language's runtime.
    pub fn is_language_runtime(&self) -> bool {
        let after_cuda = self.function.as_deref().and_then(|name| name.strip_prefix("cuda"));
        after_cuda.is_some_and(|rest| rest.starts_with(char::is_uppercase)) && self.file.is_none()
            || self.function_starts_with(&RUNTIME_FUNCTIONS)
            || self.is_in_system_object()
    }

    pub fn is_in_system_object(&self) -> bool {
        self.is_interpreter()
            || self
                .object_name()
                .is_some_and(|name| SYSTEM_OBJECTS.iter().any(|start| name.starts_with(start)))
    }

    /// Whether it is part of a runtime, or of a package that was installed.
    pub fn is_system(&self) -> bool {
        self.is_language_runtime()
            || self.function_starts_with(&LIBRARY_FUNCTIONS)
            || self
                .file
                .iter()
                .chain(&self.object)
                .any(|path| SYSTEM_SOURCES.iter().any(|part| path.contains(part)))
    }
}

struct Symbols {
    debug_info: Option<Loader>,
    /// The start, end and name of each function, sorted.
    functions: Vec<(u64, u64, String)>,
}

#[derive(Default)]
pub struct Symbolizer {
    blind: bool,
    objects: HashMap<Arc<str>, Symbols>,
    frames: HashMap<Frame, Vec<SourceFrame>>,
}

impl Symbolizer {
    /// Gives no frames, for when they would cost more than they tell.
    pub fn blind() -> Symbolizer {
        Symbolizer { blind: true, ..Symbolizer::default() }
    }

    pub(crate) fn resolve_frame(&mut self, frame: &Frame) -> &[SourceFrame] {
        self.frames.entry(frame.clone()).or_insert_with(|| {
            let symbols = self
                .objects
                .entry(frame.object.clone())
                .or_insert_with(|| Symbols::load(&frame.object));
            symbols.look_up(frame.address.wrapping_sub(1), SourceFrame::bare(frame))
        })
    }

    /// Innermost first. Python's own lines take the place of the interpreter's frames.
    pub fn resolve(&mut self, stack: &Stack) -> Vec<SourceFrame> {
        let mut frames = Vec::new();
        if self.blind {
            return frames;
        }
        // The shim is named as the driver is, and the driver's own frames say nothing either.
        for frame in stack.frames.iter().filter(|frame| !frame.object.contains("/libcuda.so")) {
            if !stack.python.is_empty() && SourceFrame::bare(frame).is_interpreter() {
                break;
            }
            frames.extend_from_slice(self.resolve_frame(frame));
        }
        frames.extend(stack.python.iter().map(|line| SourceFrame {
            function: Some(line.function.clone()),
            file: Some(line.file.clone()),
            line: Some(line.line),
            object: None,
            address: None,
        }));
        frames
    }
}

impl Symbols {
    fn load(path: &str) -> Symbols {
        Symbols {
            debug_info: Loader::new(path).ok(),
            functions: read_functions(path).unwrap_or_default(),
        }
    }

    /// One frame for each inlined call, innermost first.
    fn look_up(&self, address: u64, bare: SourceFrame) -> Vec<SourceFrame> {
        let before = self.functions
            [..self.functions.partition_point(|(start, ..)| *start <= address)]
            .last();
        // In a stripped library, the nearest exported name is usually another function's.
        let symbol = before
            .filter(|(_, end, _)| address < *end)
            .map(|(.., name)| addr2line::demangle_auto(name.into(), None).into_owned());
        let mut frames = Vec::new();
        let mut inlined =
            self.debug_info.as_ref().and_then(|loader| loader.find_frames(address).ok());
        while let Some(frame) = inlined.as_mut().and_then(|frames| frames.next().ok()?) {
            let function = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
            let (file, line) =
                frame.location.map_or((None, None), |it| (it.file.map(String::from), it.line));
            frames.push(SourceFrame { function, file, line, ..bare.clone() });
        }
        match frames.last_mut() {
            // The symbol has the full name, where debug information may have only its last part.
            Some(outermost) => outermost.function = symbol.or(outermost.function.take()),
            None => frames.push(SourceFrame { function: symbol, ..bare }),
        }
        frames
    }
}

fn read_functions(path: &str) -> Option<Vec<(u64, u64, String)>> {
    // SAFETY: only read. A file that is replaced meanwhile keeps its old contents in the mapping.
    let bytes = unsafe { memmap2::Mmap::map(&std::fs::File::open(path).ok()?) }.ok()?;
    let file = ElfFile64::<object::Endianness>::parse(&*bytes).ok()?;
    let symbols = file
        .symbols()
        .chain(file.dynamic_symbols())
        .filter(|it| it.kind() == object::SymbolKind::Text);
    let mut functions: Vec<_> = symbols
        .filter_map(|it| {
            Some((it.address(), it.address().saturating_add(it.size()), it.name().ok()?.to_owned()))
        })
        .collect();
    functions.sort_unstable_by_key(|(start, end, _)| (*start, *end));
    Some(functions)
}
