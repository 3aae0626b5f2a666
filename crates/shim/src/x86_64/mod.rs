//! All that is specific to x86-64 and its System V ABI: how a call's arguments are caught and passed
//! on, how a function is hooked, and how a stack is walked.

pub mod hook;
pub mod unwind;

use std::arch::{asm, global_asm, naked_asm};

use cuexit_calls::{Call, Words};

use unwind::Registers;

const REGISTER_WORDS: usize = 6;

/// The registers that hold floating-point arguments.
pub type Floats = [f64; 8];

/// The oldest version of a symbol in this architecture's glibc.
pub const FIRST_GLIBC: &std::ffi::CStr = c"GLIBC_2.2.5";

/// A call's arguments, which [`entry`] leaves on the stack. It fills in those from registers.
#[repr(C)]
pub struct Arguments {
    pub words: Words,
    pub floats: Floats,
}

/// The top of [`entry`]'s frame. The rest of the caller's arguments come right after it.
#[repr(C)]
pub struct Frame {
    caller_rbp: u64,
    pub return_address: u64,
}

impl Frame {
    fn end(&self) -> u64 {
        std::ptr::from_ref(self) as u64 + size_of::<Frame>() as u64
    }

    /// Reads no more of the stack than the call has there: a fiber's may end just above it.
    #[inline(always)]
    pub fn add_stack_words(&self, call: Call, words: &mut Words) {
        for (index, word) in words[REGISTER_WORDS..].iter_mut().enumerate().take(call.stack_words())
        {
            // SAFETY: the table says that the caller put this many words there.
            *word = unsafe { (self.end() as *const u64).add(index).read_volatile() };
        }
    }

    pub fn caller(&self) -> Registers {
        Registers { pc: self.return_address, sp: self.end(), bp: self.caller_rbp }
    }
}

/// Where a signal struck.
pub fn interrupted(context: &libc::ucontext_t) -> Registers {
    let register = |index: i32| context.uc_mcontext.gregs[index as usize] as u64;
    // Frames are return addresses, which lie just past the instruction that they stand for.
    let pc = register(libc::REG_RIP).wrapping_add(1);
    Registers { pc, sp: register(libc::REG_RSP), bp: register(libc::REG_RBP) }
}

/// Calls a C function with more arguments than it takes, which the ABI allows.
///
/// # Safety
/// The leading `words` and `floats` must be valid arguments for `function`. It must take none on
/// the stack, unless `uses_stack`.
#[inline(always)]
pub unsafe fn call_address(
    function: usize,
    words: &Words,
    floats: &Floats,
    uses_stack: bool,
) -> u64 {
    #[rustfmt::skip]
    type InRegisters = unsafe extern "C-unwind" fn(
        u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64,
    ) -> u64;
    #[rustfmt::skip]
    type WithStack = unsafe extern "C-unwind" fn(
        u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64,
        u64, u64, u64, u64, u64, u64, u64, u64, u64, u64,
    ) -> u64;
    let ([a, b, c, d, e, f, ..], [s, t, u, v, w, x, y, z]) = (*words, *floats);
    // SAFETY: the caller's promise.
    unsafe {
        if !uses_stack {
            let function = std::mem::transmute::<usize, InRegisters>(function);
            return function(a, b, c, d, e, f, s, t, u, v, w, x, y, z);
        }
        // One by one: a wider load of words that were just stored waits for every earlier store.
        let [g, h, i, j, k, l, m, n, o, p] =
            std::array::from_fn(|index| std::ptr::read_volatile(&words[REGISTER_WORDS + index]));
        let function = std::mem::transmute::<usize, WithStack>(function);
        function(a, b, c, d, e, f, s, t, u, v, w, x, y, z, g, h, i, j, k, l, m, n, o, p)
    }
}

/// The body of a function that jumps to [`entry`] with this tag.
macro_rules! stub {
    ($tag:expr) => {
        std::arch::naked_asm!("mov r11d, {}", "jmp {}", const $tag, sym $crate::x86_64::entry)
    };
}
pub(crate) use stub;

/// Every stub jumps here with its tag in `r11d`. In `r10`, a hook has its original and a stand-in
/// has its version.
#[unsafe(naked)]
pub unsafe extern "C" fn entry() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "sub rsp, 192",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq [rsp + 128 + 8 * \\n], xmm\\n",
        ".endr",
        "xorps xmm0, xmm0",
        ".irp n, 3, 4, 5, 6, 7",
        "movaps [rsp + 16 * \\n], xmm0",
        ".endr",
        "mov rdi, rsp",
        "mov rsi, rbp",
        "mov edx, r11d",
        "mov rcx, r10",
        "call {intercept}",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        intercept = sym crate::intercept::intercept,
    )
}

/// For the stand-ins, which are libraries of their own. `stand_in.s` has their side.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn cuexitEntry() {
    naked_asm!("jmp {}", sym entry)
}

/// libc's `dlsym` searches from its caller's library, so it is jumped to and not called.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym() {
    naked_asm!(
        ".cfi_startproc",
        "push rsi",
        ".cfi_def_cfa_offset 16",
        "call {redirect}",
        "pop rsi",
        ".cfi_def_cfa_offset 8",
        "mov rdi, rax",
        "jmp rdx",
        ".cfi_endproc",
        redirect = sym crate::symbols::redirect,
    )
}

/// The size of [`thread_block`].
pub const THREAD_BLOCK_BYTES: usize = 32;

global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".globl cuexit_thread_block",
    ".hidden cuexit_thread_block",
    ".balign 8",
    "cuexit_thread_block: .zero {}",
    ".popsection",
    const THREAD_BLOCK_BYTES,
);

/// Zeroed bytes of the calling thread's own. `thread_local!` in a library goes through the loader,
/// which is slower and may allocate, even in a signal handler.
#[inline(always)]
pub fn thread_block() -> *mut u8 {
    let block;
    // SAFETY: it only adds the block's offset to the thread pointer.
    unsafe {
        asm!(
            "mov {0}, fs:[0]",
            "add {0}, [rip + cuexit_thread_block@GOTTPOFF]",
            out(reg) block,
            options(nostack, readonly, pure),
        );
    }
    block
}

/// Takes a cache line from other cores ahead of a write.
#[inline(always)]
pub fn prefetch_for_write<T>(place: &T) {
    // SAFETY: a prefetch changes nothing that a program can see.
    unsafe { asm!("prefetchw [{}]", in(reg) place, options(nostack, readonly, preserves_flags)) };
}

// ThreadSanitizer replaces these functions, and would take the shim's copies for races because it
// cannot see the shim's locks. So the shim has its own, which use forms that it leaves alone.
global_asm!(
    ".pushsection .text",
    ".irp name, memcpy, memmove, memset",
    ".globl \\name",
    ".hidden \\name",
    "\\name: mov rcx, -1",
    "jmp [rip + __\\name\\()_chk@GOTPCREL]",
    ".endr",
    ".globl memcmp, bcmp",
    ".hidden memcmp, bcmp",
    "memcmp:",
    "bcmp: xor eax, eax",
    "xor ecx, ecx",
    "2: cmp rcx, rdx",
    "je 3f",
    "movzx eax, byte ptr [rdi + rcx]",
    "movzx r8d, byte ptr [rsi + rcx]",
    "inc rcx",
    "sub eax, r8d",
    "jz 2b",
    "3: ret",
    ".popsection",
);
