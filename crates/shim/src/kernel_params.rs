//! Finds the words among a kernel's arguments that could be pointers. The driver gives only each
//! parameter's size, so a pointer in a struct cannot be told from a stale word beside it.

use std::sync::atomic::{AtomicU64, Ordering};

use cuexit_calls::{Call, Operand, Source, Span};
use rustc_hash::FxHashMap;

use crate::program::word_at;
use crate::{backend, guard};

/// A struct of up to this many bytes is a view or a few pointers, with every field in use.
const SMALL_STRUCT_BYTES: u64 = 64;
/// The driver's limit on a kernel's arguments, and so on their number.
const MAX_PARAM_BYTES: usize = 32_764;

/// A parameter that is aligned and long enough to hold a pointer.
struct Param {
    index: usize,
    /// In the packed form.
    first_word: usize,
    words: usize,
    source: Source,
}

/// Changes when code is unloaded, after which a function's handle may mean another function.
static EPOCH: AtomicU64 = AtomicU64::new(0);

/// All the memory that the driver has handed out lies between these. That rules out most stale
/// words, which point into the program's stack, heap or code.
static LOWEST: AtomicU64 = AtomicU64::new(u64::MAX);
static HIGHEST: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
pub fn note_memory(memory: Span) {
    // Reading first keeps the cache line shared.
    if memory.start < LOWEST.load(Ordering::Relaxed) {
        LOWEST.fetch_min(memory.start, Ordering::Relaxed);
    }
    if memory.end() > HIGHEST.load(Ordering::Relaxed) {
        HIGHEST.fetch_max(memory.end(), Ordering::Relaxed);
    }
}

pub fn forget_layouts() {
    EPOCH.fetch_add(1, Ordering::Relaxed);
}

/// The parameters of each kernel that one thread has launched.
#[derive(Default)]
pub struct Layouts {
    epoch: u64,
    by_kernel: FxHashMap<u64, Vec<Param>>,
}

impl Layouts {
    #[inline(always)]
    pub fn read_pointers(
        &mut self,
        kernel: u64,
        params: u64,
        extra: u64,
        found: &mut Vec<Operand>,
    ) {
        let epoch = EPOCH.load(Ordering::Relaxed);
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.by_kernel.clear();
        }
        let ask = || guard::guarded(|| ask_driver(kernel)).unwrap_or_default();
        let (packed, packed_words) = if params == 0 { packed_buffer(extra) } else { (0, 0) };
        let lowest = LOWEST.load(Ordering::Relaxed);
        let breadth = HIGHEST.load(Ordering::Relaxed).saturating_sub(lowest);
        for param in self.by_kernel.entry(kernel).or_insert_with(ask) {
            let (start, words) = match params {
                0 => (packed, param.first_word..packed_words.min(param.first_word + param.words)),
                _ => (word_at(params, param.index), 0..param.words),
            };
            for value in words.map(|word| word_at(start, word)) {
                if value.wrapping_sub(lowest) < breadth {
                    found.push(Operand::Pointer(param.source, value));
                }
            }
        }
    }
}

/// `extra` is a list of keys and values that ends with key 0. Gives the buffer and its words.
fn packed_buffer(extra: u64) -> (u64, usize) {
    let (mut buffer, mut len) = (0, 0);
    for key in (0..).step_by(2) {
        match word_at(extra, key) {
            1 => buffer = word_at(extra, key + 1),
            2 => len = word_at(word_at(extra, key + 1), 0),
            _ => break,
        }
    }
    (buffer, len as usize / 8)
}

/// A launch takes a function or a kernel, and each query refuses the other kind.
#[cold]
fn ask_driver(kernel: u64) -> Vec<Param> {
    let place = |query, index: usize| {
        let (mut offset, mut size) = (0u64, 0u64);
        let args = [kernel, index as u64, &raw mut offset as u64, &raw mut size as u64];
        // SAFETY: both queries take a handle, an index and two pointers to sizes.
        unsafe { backend::get().ask(query, args) }.is_ok().then_some((index, offset, size))
    };
    let queries = [Call::cuFuncGetParamInfo, Call::cuKernelGetParamInfo];
    let Some(query) = queries.into_iter().find(|query| place(*query, 0).is_some()) else {
        return Vec::new();
    };
    let places = (0..MAX_PARAM_BYTES).map_while(|index| place(query, index));
    places
        .filter(|(_, offset, size)| (offset | size).is_multiple_of(8))
        .map(|(index, offset, size)| Param {
            index,
            first_word: offset as usize / 8,
            words: size as usize / 8,
            source: match size {
                8 => Source::Argument,
                ..=SMALL_STRUCT_BYTES => Source::SmallStruct,
                _ => Source::LargeStruct,
            },
        })
        .collect()
}
