//! Reads the program's memory for the table's readers.

use cuexit_calls::{Call, Operand, Program, Span};

use crate::backend;
use crate::thread::Thread;

fn read<T: Default>(pointer: u64, index: usize) -> T {
    if pointer == 0 {
        return T::default();
    }
    // SAFETY: callers pass only pointers and offsets that the driver is about to use, or just has.
    unsafe { (pointer as *const T).add(index).read_unaligned() }
}

/// Reads the `index`th word behind a pointer that the program gave the driver.
#[inline(always)]
pub fn word_at(pointer: u64, index: usize) -> u64 {
    read(pointer, index)
}

pub struct InProgram<'a>(pub &'a Thread);

impl Program for InProgram<'_> {
    #[inline(always)]
    fn word(&self, pointer: u64, index: usize) -> u64 {
        read(pointer, index)
    }

    fn int(&self, pointer: u64, index: usize) -> u32 {
        read(pointer, index)
    }

    fn kernel_pointers(&self, kernel: u64, params: u64, extra: u64, operands: &mut Vec<Operand>) {
        if params != 0 || extra != 0 {
            let mut layouts = self.0.layouts.take().unwrap_or_default();
            layouts.read_pointers(kernel, params, extra, operands);
            self.0.layouts.set(Some(layouts));
        }
    }

    fn allocation_at(&self, address: u64) -> Option<Span> {
        let (mut start, mut len) = (0u64, 0u64);
        let args = [&raw mut start as u64, &raw mut len as u64, address];
        // SAFETY: the call takes two pointers to words, and an address.
        let code = unsafe { backend::get().ask(Call::cuMemGetAddressRange_v2, args) };
        code.is_ok().then_some(Span { start, len })
    }
}
