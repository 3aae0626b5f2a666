//! Redirects a function by replacing its first instructions with a jump.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cuexit_calls::Call;

use crate::stack::objects::Object;

const JUMP_LEN: usize = 5;
const THUNK_LEN: usize = 80;
const PAGE: u64 = 4096;

/// Returns whether every function was hooked.
pub fn install(
    object: &Object,
    functions: &[(Call, u64)],
    watching: fn(Call) -> &'static AtomicBool,
) -> bool {
    let thunks_len = functions.len() * THUNK_LEN;
    let addresses = || functions.iter().map(|(_, address)| *address);
    let first = addresses().min().unwrap_or(0) / PAGE * PAGE;
    let len = (addresses().max().unwrap_or(0) + 8 - first) as usize;
    let Some(thunks) = map_near(object.span.start, thunks_len) else { return false };

    let (mut code, mut patches) = (Vec::with_capacity(thunks_len), Vec::new());
    for &(call, address) in functions {
        // SAFETY: the address is that of a function in loaded code, and these are all longer.
        let start = unsafe { (address as *const [u8; 16]).read() };
        let thunk = thunks + code.len() as u64;
        // The patch must be one atomic store, since other threads may be running.
        if let Some(moved) = prologue_len(&start).filter(|_| address.is_multiple_of(8))
            && let Some(into_thunk) = jump(address, thunk)
            && let Some(body) = thunk_code(thunk, call, &start[..moved], address, watching(call))
        {
            code.extend(body);
            patches.push((
                address,
                std::array::from_fn(|i| if i < JUMP_LEN { into_thunk[i] } else { start[i] }),
            ));
        }
    }

    let (run, write) = (libc::PROT_READ | libc::PROT_EXEC, libc::PROT_WRITE);
    // SAFETY: the thunks go to a fresh mapping. Each patch is aligned, and leaves a function that
    // does what it did before. The object's pages stay executable throughout.
    unsafe {
        std::ptr::copy_nonoverlapping(code.as_ptr(), thunks as *mut u8, code.len());
        if libc::mprotect(thunks as _, thunks_len, run) != 0
            || libc::mprotect(first as _, len, run | write) != 0
        {
            return false;
        }
        for (address, bytes) in &patches {
            AtomicU64::from_ptr(*address as *mut u64)
                .store(u64::from_le_bytes(*bytes), Ordering::SeqCst);
        }
        libc::mprotect(first as _, len, run);
    }
    patches.len() == functions.len()
}

/// Goes to the shim while `watching` is set, and otherwise straight on to the function.
fn thunk_code(
    at: u64,
    call: Call,
    moved: &[u8],
    function: u64,
    watching: &AtomicBool,
) -> Option<Vec<u8>> {
    const ORIGINAL: u64 = 46;
    let mut code = [
        &[0x49, 0xba][..], // mov r10, watching
        &(watching.as_ptr() as u64).to_le_bytes(),
        &[0x41, 0x80, 0x3a, 0x00],    // cmp byte [r10], 0
        &[0x74, ORIGINAL as u8 - 16], // je original
        &[0x41, 0xbb],                // mov r11d, call
        &u32::from(call.id()).to_le_bytes(),
        &[0x49, 0xba], // mov r10, original
        &(at + ORIGINAL).to_le_bytes(),
        &[0xff, 0x25, 0, 0, 0, 0], // jmp entry
        &(super::entry as *const () as u64).to_le_bytes(),
        moved, // original:
    ]
    .concat();
    code.extend(jump(at + code.len() as u64, function + moved.len() as u64)?);
    code.resize(THUNK_LEN, 0xcc);
    Some(code)
}

fn jump(from: u64, to: u64) -> Option<[u8; JUMP_LEN]> {
    let [a, b, c, d] =
        i32::try_from(to.wrapping_sub(from + JUMP_LEN as u64) as i64).ok()?.to_le_bytes();
    Some([0xe9, a, b, c, d])
}

/// The length of the whole instructions that a jump would cover, if they work from anywhere.
fn prologue_len(code: &[u8]) -> Option<usize> {
    let mut len = 0;
    while len < JUMP_LEN {
        len += match code[len..] {
            [0x50..=0x5f, ..] => 1,                                     // push; pop
            [0x41, 0x50..=0x57, ..] => 2,                               // push r8..r15
            [0x48..=0x4d, 0x89, 0xc0..=0xff, ..] => 3,                  // mov between registers
            [0x48, 0x83, 0xec, ..] | [0xf3, 0x0f, 0x1e, 0xfa, ..] => 4, // sub rsp; endbr64
            [0x66, 0x0f, 0xef, 0xc0..=0xff, ..] => 4,                   // pxor
            [0x48, 0x81, 0xec, ..] => 7,                                // sub rsp
            _ => return None,
        };
    }
    Some(len)
}

/// Maps pages within a five-byte jump's reach of `address`.
fn map_near(address: u64, len: usize) -> Option<u64> {
    const STEP: u64 = 2 << 20;
    let candidates = (1..768).flat_map(|i| [address.wrapping_sub(i * STEP), address + i * STEP]);
    // Hint 0 lets the kernel choose, which suits a library; an executable lies far from its choice.
    [0].into_iter().chain(candidates).find_map(|hint| {
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: without MAP_FIXED the address is only a hint, and the mapping is ours to unmap.
        unsafe {
            let start = libc::mmap((hint / PAGE * PAGE) as _, len, access, flags, -1, 0);
            if start != libc::MAP_FAILED && (start as u64).abs_diff(address) > 768 * STEP {
                libc::munmap(start, len);
                return None;
            }
            (start != libc::MAP_FAILED).then_some(start as u64)
        }
    })
}
