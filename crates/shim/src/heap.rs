//! The shim takes its memory from glibc directly. A sanitizer's `malloc` would report what the shim
//! keeps until exit as leaks, and an allocator of the program's own would see calls that it never made.

use std::alloc::{GlobalAlloc, Layout};

/// What glibc's blocks are aligned to.
const ALIGNMENT: usize = 16;

unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut u8;
    fn __libc_calloc(count: usize, size: usize) -> *mut u8;
    fn __libc_free(block: *mut u8);
}

struct Glibc;

#[global_allocator]
static HEAP: Glibc = Glibc;

fn padded(layout: Layout) -> usize {
    layout.size() + if layout.align() > ALIGNMENT { layout.align() } else { 0 }
}

/// Sanitizers replace even `__libc_memalign`. So a stricter alignment is found inside a padded
/// block, whose own address is kept just below.
unsafe fn aligned(block: *mut u8, layout: Layout) -> *mut u8 {
    if layout.align() <= ALIGNMENT || block.is_null() {
        return block;
    }
    // SAFETY: the step is at least `ALIGNMENT` and at most the padding.
    unsafe {
        let start = block.add(layout.align() - block.addr() % layout.align());
        start.cast::<*mut u8>().sub(1).write(block);
        start
    }
}

// SAFETY: glibc's blocks are large enough for the layout once they are padded and aligned.
unsafe impl GlobalAlloc for Glibc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the block is padded.
        unsafe { aligned(__libc_malloc(padded(layout)), layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the block is padded.
        unsafe { aligned(__libc_calloc(1, padded(layout)), layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        let is_padded = layout.align() > ALIGNMENT;
        // SAFETY: this undoes `aligned`.
        unsafe {
            __libc_free(if is_padded { start.cast::<*mut u8>().sub(1).read() } else { start })
        }
    }
}
