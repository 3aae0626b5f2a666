//! Sees the calls of the libraries on top of the driver, such as a `cudaFree` that cudart refuses
//! by itself in a static destructor.
//!
//! On the simulator those come through a stand-in. On a GPU, an object that calls `cuGetExportTable`
//! holds a cudart, whether static, shared or privately loaded, and the shim hooks the entry points
//! that it finds in that object's symbol tables.

pub mod stand_in;

use std::fs::File;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cuexit_calls::{Action, Api, Call, Code, Logged, Notice, apis};
use object::read::elf::{FileHeader, Sym};
use object::{Endianness, ReadCache, elf};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::forward::{Destination, Forward};
use crate::intercept::dispatch;
use crate::stack::objects::{self, Object, Objects};
use crate::x86_64::{Frame, hook};
use crate::{backend, process, thread};

/// Whether calls that are logged only in teardown are logged now. The hooks' machine code reads it.
static WATCHING: AtomicBool = AtomicBool::new(false);

/// The start and end of the code of each object that holds a cudart. Used slots come first.
static HOLDERS: [[AtomicU64; 2]; 128] = [const { [const { AtomicU64::new(0) }; 2] }; 128];

pub fn watch() {
    WATCHING.store(true, Ordering::Relaxed);
}

fn is_logged(api: &Api) -> &'static AtomicBool {
    static ALWAYS: AtomicBool = AtomicBool::new(true);
    if api.logged == Logged::Always { &ALWAYS } else { &WATCHING }
}

/// Serves a call that came through a hook or a stand-in. Some of a stand-in's return pointers.
pub fn serve(forward: &mut Forward<'_>, frame: &Frame) -> u64 {
    let (call, local) = (forward.call(), thread::local());
    let outer = local.library_caller.replace(frame);
    let returned = match forward.to {
        _ if call.row().reads_last_error => {
            let (own, injected) = (forward.run(), local.injected_error.get());
            if call.row().clears_last_error {
                local.injected_error.set(Code::SUCCESS);
            }
            (if own.is_ok() { injected } else { own }).0.into()
        }
        Destination::StandIn { major }
            if call.action() == Action::Lookup
                || !is_logged(call.api()).load(Ordering::Relaxed) =>
        {
            // SAFETY: these are the program's own arguments for this very call.
            unsafe { stand_in::serve(call, forward.words, major) }
        }
        _ => dispatch(forward, Some(frame), || false).0.into(),
    };
    local.library_caller.set(outer);
    returned
}

fn holders() -> impl Iterator<Item = &'static [AtomicU64; 2]> {
    HOLDERS.iter().take_while(|[start, _]| start.load(Ordering::Relaxed) != 0)
}

#[inline(always)]
pub fn holds_cudart(address: u64) -> bool {
    holders().any(|[start, end]| {
        (start.load(Ordering::Relaxed)..end.load(Ordering::Relaxed)).contains(&address)
    })
}

pub fn forget_unloaded() {
    let unloaded = holders()
        .filter(|[start, _]| Objects::Locked.containing(start.load(Ordering::Relaxed)).is_none());
    unloaded.for_each(|[_, end]| end.store(0, Ordering::Relaxed));
}

/// This runs while that cudart starts up, when its other callers wait on its lock and so are not
/// in the instructions that get replaced.
pub fn cudart_found_in(caller: u64) {
    let Some(object) = Objects::Locked.containing(caller).filter(|_| !holds_cudart(caller)) else {
        return;
    };
    let process = process::get();
    let path = process.stacks.path_of(&object);
    if let Some(why) = adopt(&object, entry_points(&path, &object)) {
        process.notice(Notice::BlindSpot, format!("{path}\0{why}"));
    }
}

/// Hooks the libraries that the program starts with, if even their very first calls are logged.
pub fn hook_those_loaded() {
    let logged = apis::libraries().filter(|api| is_logged(api).load(Ordering::Relaxed));
    // Copies that are packed with a program get a hash in their names.
    let stems: Vec<_> =
        logged.flat_map(|api| api.libraries).filter_map(|file| file.split('.').next()).collect();
    if stems.is_empty() || !backend::is_real() {
        return;
    }
    for object in objects::all() {
        let is_program = object.name.is_empty();
        let path = if is_program { "/proc/self/exe".into() } else { object.name.to_string_lossy() };
        let file = path.rsplit('/').next().unwrap_or_default();
        if (is_program || stems.iter().any(|stem| file.starts_with(stem)))
            && !holds_cudart(object.span.start)
        {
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
    match entries {
        None => Some("its file cannot be read"),
        Some(entries) if entries.is_empty() => Some("it is stripped"),
        Some(entries) => (!hook::install(object, &entries, |call| is_logged(call.api())))
            .then_some("its code cannot be hooked"),
    }
}

fn entry_points(path: &str, object: &Object) -> Option<Vec<(Call, u64)>> {
    let is_wanted = |call: &&Call| call.action() != Action::Lookup || call.row().reads_last_error;
    let library_calls = Call::ALL.iter().filter(|call| !call.is_drivers()).filter(is_wanted);
    let mut wanted: FxHashMap<_, _> =
        library_calls.map(|call| (call.symbol().as_bytes(), *call)).collect();
    // Most of a framework's million symbols are ruled out before their ends are looked for.
    let starts: FxHashSet<[u8; 4]> =
        wanted.keys().filter_map(|name| name.first_chunk().copied()).collect();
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
                .filter(|name| name.first_chunk().is_some_and(|start| starts.contains(start)));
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
