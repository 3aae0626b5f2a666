//! Sees calls that cudart refuses by itself, such as `cudaFree` in a static destructor.
//!
//! An object that calls `cuGetExportTable` holds a cudart, whether static, shared or privately
//! loaded. The shim finds its entry points in the object's symbol tables and hooks them. A hook
//! does nothing until exit begins or the process forks, unless faults are being injected.

mod hook;
pub mod stand_in;

use std::cell::Cell;
use std::fs::File;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cuexit_calls::{Call, Code, Notice, Role};
use object::read::elf::{FileHeader, Sym};
use object::{Endianness, ReadCache, elf};
use rustc_hash::FxHashMap;

use crate::exports::Frame;
use crate::intercept::{Destination, Forward, dispatch};
use crate::stack::objects::{self, Object};
use crate::{faults, process};

/// Read by the hooks' machine code.
static WATCHING: AtomicBool = AtomicBool::new(false);

/// The start and end of the code of each object that holds a cudart. Used slots come first.
static HOLDERS: [[AtomicU64; 2]; 128] = [const { [const { AtomicU64::new(0) }; 2] }; 128];

pub fn watch() {
    WATCHING.store(true, Ordering::Relaxed);
}

thread_local! {
    /// An error that was injected in front of cudart, which so could not note it itself.
    static INJECTED_ERROR: Cell<Code> = const { Cell::new(Code::SUCCESS) };
}

pub fn note_injected(code: Code) {
    INJECTED_ERROR.set(code);
}

/// Serves a call that came through a hook or a stand-in. Some of a stand-in's return pointers.
pub fn serve(forward: &mut Forward, frame: &Frame) -> u64 {
    stand_in::called_from(frame, || match (forward.call, forward.to) {
        (Call::cudaGetLastError | Call::cudaPeekAtLastError, _) => {
            let (own, injected) = (forward.run(), INJECTED_ERROR.get());
            if forward.call == Call::cudaGetLastError {
                INJECTED_ERROR.set(Code::SUCCESS);
            }
            (if own.is_ok() { injected } else { own }).0.into()
        }
        (call, Destination::StandIn { major })
            if call.role() == Role::Lookup
                || !(WATCHING.load(Ordering::Relaxed) || faults::are_given()) =>
        {
            // SAFETY: these are the program's own arguments for this very call.
            unsafe { stand_in::serve(forward, major) }
        }
        _ => dispatch(forward, Some(frame), false).0.into(),
    })
}

fn holders() -> impl Iterator<Item = &'static [AtomicU64; 2]> {
    HOLDERS.iter().take_while(|[start, _]| start.load(Ordering::Relaxed) != 0)
}

#[inline(always)]
pub fn holds(address: u64) -> bool {
    holders().any(|[start, end]| {
        (start.load(Ordering::Relaxed)..end.load(Ordering::Relaxed)).contains(&address)
    })
}

pub fn forget_unloaded() {
    let unloaded =
        holders().filter(|[start, _]| objects::containing(start.load(Ordering::Relaxed)).is_none());
    unloaded.for_each(|[_, end]| end.store(0, Ordering::Relaxed));
}

/// This runs while that cudart starts up, when its other callers wait on its lock and so are not
/// in the instructions that get replaced.
pub fn found_in(caller: u64) {
    let Some(object) = objects::containing(caller).filter(|_| !holds(caller)) else { return };
    let process = process::get();
    let path = process.stacks.path_of(&object);
    if let Some(why) = adopt(&object, entry_points(&path, &object)) {
        process.notice(Notice::BlindSpot, format!("{path}\0{why}"));
    }
}

/// Hooks the cudarts that the program starts with, so that a fault can strike its very first call.
pub fn find_early() {
    for object in objects::all() {
        let path = if object.name.is_empty() {
            "/proc/self/exe".into()
        } else {
            object.name.to_string_lossy()
        };
        if (object.name.is_empty() || path.contains("/libcudart")) && !holds(object.span.start) {
            let entries = entry_points(&path, &object).filter(|entries| !entries.is_empty());
            entries.map(|entries| adopt(&object, Some(entries)));
        }
    }
}

/// Returns why its calls will not be seen, if so.
fn adopt(object: &Object, entries: Option<Vec<(Call, u64)>>) -> Option<&'static str> {
    let claim = |slot: &&[AtomicU64; 2]| {
        slot[0].compare_exchange(0, object.span.start, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    };
    if let Some([_, end]) = HOLDERS.iter().find(claim) {
        end.store(object.span.end(), Ordering::Relaxed);
    }
    if faults::are_given() {
        watch();
    }
    match entries {
        None => Some("its file cannot be read"),
        Some(entries) if entries.is_empty() => Some("it is stripped"),
        Some(entries) => {
            (!hook::install(object, &entries, &WATCHING)).then_some("its code cannot be hooked")
        }
    }
}

fn entry_points(path: &str, object: &Object) -> Option<Vec<(Call, u64)>> {
    let is_wanted =
        |call: &&Call| call.role() != Role::Lookup || call.name().ends_with("LastError");
    let runtime_calls = Call::ALL.iter().filter(|call| call.is_runtime_api()).filter(is_wanted);
    let mut wanted: FxHashMap<_, _> =
        runtime_calls.map(|call| (call.symbol().as_bytes(), *call)).collect();
    let file = &ReadCache::new(File::open(path).ok()?);
    let header = elf::FileHeader64::<Endianness>::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, file).ok()?;
    let mut entries = Vec::new();
    for kind in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
        let table = sections.symbols(endian, file, kind).ok()?;
        if table.is_empty() {
            continue;
        }
        // One read for all the names, where the table would make one for each.
        let names = sections.section(table.string_section()).ok()?;
        let names = object::read::elf::SectionHeader::data(names, endian, file).ok()?;
        for symbol in table.iter().filter(|symbol| symbol.st_type() == elf::STT_FUNC) {
            let address = object.bias.wrapping_add(symbol.st_value(endian));
            let name = names
                .get(symbol.st_name(endian) as usize..)
                .filter(|name| name.starts_with(b"cuda"));
            if let Some(name) = name.and_then(|name| name.split(|byte| *byte == 0).next())
                && !symbol.is_undefined(endian)
                && object.span.contains(address)
                && let Some(call) = wanted.remove(name)
            {
                entries.push((call, address));
            }
        }
    }
    Some(entries)
}
