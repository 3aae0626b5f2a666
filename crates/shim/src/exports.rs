//! The exported entry points, which capture any call's arguments without knowing its signature.

use std::arch::naked_asm;

use cuexit_calls::{Call, Notice};

/// Set in a stub's tag when the caller got the stub from `cuGetProcAddress`.
pub const LOOKED_UP: u32 = 1 << 16;

/// Every integer argument that any call takes: six from registers, then ten from the stack.
pub type Words = [u64; 16];

/// What [`entry`] leaves on the stack, running on into the caller's frame.
#[repr(C)]
pub struct Frame {
    registers: [u64; 6],
    floats: [f64; 2],
    pub caller_rbp: u64,
    pub return_address: u64,
    pub stack: [u64; 10],
}

impl Frame {
    pub fn words(&self) -> Words {
        std::array::from_fn(|i| if i < 6 { self.registers[i] } else { self.stack[i - 6] })
    }

    pub fn floats(&self) -> [f64; 2] {
        self.floats
    }
}

/// Calls a C function with more arguments than it takes, which the System V ABI allows.
///
/// # Safety
/// The leading `words` and `floats` must be valid arguments for `function`.
#[inline(always)]
pub unsafe fn call_address(function: usize, words: &Words, floats: [f64; 2]) -> u32 {
    #[rustfmt::skip]
    type Any = unsafe extern "C-unwind" fn(
        u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, f64, f64,
    ) -> u32;
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = *words;
    let [x, y] = floats;
    // SAFETY: the caller's promise.
    unsafe {
        std::mem::transmute::<usize, Any>(function)(
            a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, x, y,
        )
    }
}

/// Every stub jumps here with its tag in `r11d`. In `r10`, a cudart hook has its original and a
/// stand-in has its version.
#[unsafe(naked)]
pub unsafe extern "C" fn entry() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "sub rsp, 64",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "movq [rsp + 48], xmm0",
        "movq [rsp + 56], xmm1",
        "mov rdi, rsp",
        "mov esi, r11d",
        "mov rdx, r10",
        "call {intercept}",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        intercept = sym crate::intercept::intercept,
    )
}

/// For the stand-ins for cudart, which are libraries of their own.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn cuexitEntry() {
    naked_asm!("jmp {}", sym entry)
}

macro_rules! define_stubs {
    (driver { $($role:ident $args:tt: $($name:ident)+;)* } runtime $runtime:tt) => {
        // A twin of each export, which tells cudart's calls from those of the program around it.
        mod twins {
            use super::*;
            $($(
                #[allow(non_snake_case)]
                #[unsafe(naked)]
                pub unsafe extern "C" fn $name() {
                    naked_asm!("mov r11d, {}", "jmp {}", const Call::$name as u32 | LOOKED_UP, sym entry)
                }
            )+)*
        }

        $($(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                naked_asm!("mov r11d, {}", "jmp {}", const Call::$name as u32, sym entry)
            }
        )+)*

        /// What `cuGetProcAddress` hands out for each driver call, in the order of `Call::ALL`.
        pub static LOOKED_UP_STUBS: &[unsafe extern "C" fn()] = &[$($(twins::$name,)+)*];
    };
}
cuexit_calls::with_call_table!(define_stubs);

/// Lets the scenario player write to the event log.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuexitNotice(notice: u32, text: *const u8, len: usize) {
    // SAFETY: the caller passes a slice.
    let text = String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text, len) });
    if let Some(notice) = Notice::ALL.get(notice as usize) {
        crate::process::guarded(|| crate::process::get().notice(*notice, text.into_owned()));
    }
}
