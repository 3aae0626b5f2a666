//! Finds the pointers among a kernel's arguments.
//!
//! Only eight-byte parameters count. Words inside a struct are left alone, since padding and unused
//! slots often hold stale addresses.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use cuexit_calls::{Call, Operand};

use crate::backend;
use crate::operands::{Operands, word_at};

const CACHED_LAYOUTS: usize = 256;
const PLAUSIBLE_ADDRESSES: std::ops::Range<u64> = 1 << 32..1 << 47;

#[derive(Clone, Copy)]
struct Layout {
    function: u64,
    epoch: u64,
    /// A bit for each eight-byte parameter, by its index and by its word in the packed form.
    by_index: u64,
    by_word: u64,
}

/// Changes when code is unloaded, after which a function's handle may mean another function.
static EPOCH: AtomicU64 = AtomicU64::new(1);

thread_local! {
    static LAYOUTS: [Cell<Layout>; CACHED_LAYOUTS] =
        const { [const { Cell::new(Layout { function: 0, epoch: 0, by_index: 0, by_word: 0 }) }; CACHED_LAYOUTS] };
}

pub fn forget_layouts() {
    EPOCH.fetch_add(1, Ordering::Relaxed);
}

#[inline(always)]
pub fn read_pointers(function: u64, params: u64, extra: u64, operands: &mut Operands) {
    let layout = layout(function);
    let mut add = |value| {
        if PLAUSIBLE_ADDRESSES.contains(&value) && operands.remaining_capacity() > 0 {
            operands.push(Operand::Pointer(value));
        }
    };
    if params != 0 {
        set_bits(layout.by_index).for_each(|index| add(word_at(word_at(params, index), 0)));
    } else {
        let (buffer, len) = packed_buffer(extra);
        set_bits(layout.by_word)
            .filter(|word| *word < len / 8)
            .for_each(|word| add(word_at(buffer, word)));
    }
}

fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(bit)
    })
}

/// `extra` is a list of keys and values that ends with key 0.
fn packed_buffer(extra: u64) -> (u64, usize) {
    let (mut buffer, mut len) = (0, 0);
    for key in (0..).step_by(2) {
        match word_at(extra, key) {
            1 => buffer = word_at(extra, key + 1),
            2 => len = word_at(word_at(extra, key + 1), 0),
            _ => break,
        }
    }
    (buffer, len as usize)
}

#[inline(always)]
fn layout(function: u64) -> Layout {
    let epoch = EPOCH.load(Ordering::Relaxed);
    LAYOUTS.with(|layouts| {
        let slot = &layouts
            [(function.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % CACHED_LAYOUTS];
        if (slot.get().function, slot.get().epoch) != (function, epoch) {
            slot.set(ask_driver(function, epoch));
        }
        slot.get()
    })
}

/// A launch takes a function or a kernel, and each query refuses the other kind.
#[cold]
fn ask_driver(function: u64, epoch: u64) -> Layout {
    let mut layout = Layout { function, epoch, by_index: 0, by_word: 0 };
    let param = |query, index: u64| {
        let (mut offset, mut size) = (0u64, 0u64);
        // SAFETY: both queries take a handle, an index and two pointers to sizes.
        let code = unsafe {
            backend::get()
                .ask(query, [function, index, &raw mut offset as u64, &raw mut size as u64])
        };
        code.is_ok().then_some((index, offset, size))
    };
    let queries = [Call::cuFuncGetParamInfo, Call::cuKernelGetParamInfo];
    if let Some(query) = queries.into_iter().find(|query| param(*query, 0).is_some()) {
        for (index, offset, size) in (0..64).map_while(|index| param(query, index)) {
            if size == 8 && offset.is_multiple_of(8) {
                layout.by_index |= 1 << index;
                layout.by_word |= 1u64.checked_shl((offset / 8) as u32).unwrap_or(0);
            }
        }
    }
    layout
}
