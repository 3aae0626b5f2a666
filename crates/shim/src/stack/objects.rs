//! The executable and libraries that are loaded.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering};

use cuexit_calls::Span;

/// Valid while the object stays loaded, which it does while its code is on the stack.
pub struct Object {
    /// Its executable segment.
    pub span: Span,
    pub bias: u64,
    /// Empty for the executable.
    pub name: &'static CStr,
    pub eh_frame_hdr: Option<Span>,
    /// Where its last segment ends.
    pub end: u64,
}

fn find<T>(mut pick: impl FnMut(&libc::dl_phdr_info) -> Option<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;
    unsafe extern "C" fn visit(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visitor: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid record, and the pointer given below.
        unsafe { (*visitor.cast::<Visitor>())(&*info).into() }
    }
    let mut found = None;
    let mut visitor: Visitor = &mut |info| {
        found = pick(info);
        found.is_some()
    };
    // SAFETY: `visitor` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) };
    found
}

/// Describes an object by the first of its code segments that `wanted` accepts.
fn describe(info: &libc::dl_phdr_info, wanted: impl Fn(Span) -> bool) -> Option<Object> {
    // SAFETY: the loader gives this many headers.
    let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
    let span = |header: &libc::Elf64_Phdr| Span {
        start: info.dlpi_addr.wrapping_add(header.p_vaddr),
        len: header.p_memsz,
    };
    let loaded = || headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
    let code = loaded().find(|it| it.p_flags & libc::PF_X != 0 && wanted(span(it)))?;
    Some(Object {
        span: span(code),
        bias: info.dlpi_addr,
        // SAFETY: the loader gives a C string.
        name: unsafe { CStr::from_ptr(info.dlpi_name) },
        eh_frame_hdr: headers.iter().find(|it| it.p_type == libc::PT_GNU_EH_FRAME).map(span),
        end: loaded().map(|it| span(it).end()).max()?,
    })
}

/// How the loader's list is read.
#[derive(Clone, Copy)]
pub enum Objects {
    Locked,
    /// For a signal handler: the lock may be held by a thread that will never let go.
    Unlocked,
}

impl Objects {
    /// The object whose code holds this address.
    pub fn containing(self, address: u64) -> Option<Object> {
        let pick = |info: &libc::dl_phdr_info| describe(info, |code| code.contains(address));
        match self {
            Objects::Locked => find(pick),
            Objects::Unlocked => find_unlocked(pick),
        }
    }
}

/// The start of `link_map`, as debuggers read it.
#[repr(C)]
struct Link {
    bias: u64,
    name: *const c_char,
    dynamic: u64,
    next: *const Link,
}

fn find_unlocked<T>(mut pick: impl FnMut(&libc::dl_phdr_info) -> Option<T>) -> Option<T> {
    unsafe extern "C" {
        /// A version, then the first link, which is the executable's.
        static _r_debug: [*const Link; 2];
    }
    // SAFETY: the loader keeps this list whole for debuggers at every moment. A library's ELF header
    // is at its bias if anything is, and is read only once that page is known to be mapped.
    unsafe {
        let mut links =
            std::iter::successors(_r_debug[1].as_ref(), |link| link.next.as_ref()).enumerate();
        links.find_map(|(position, link)| {
            let header = link.bias as *const libc::Elf64_Ehdr;
            let is_mapped = || libc::syscall(libc::SYS_mincore, header, 1, &mut 0u8) == 0;
            let (headers, count) = match position {
                0 => (libc::getauxval(libc::AT_PHDR), libc::getauxval(libc::AT_PHNUM) as u16),
                _ if is_mapped() && header.cast::<[u8; 4]>().read() == *b"\x7fELF" => {
                    (link.bias + (*header).e_phoff, (*header).e_phnum)
                }
                _ => return None,
            };
            pick(&libc::dl_phdr_info {
                dlpi_addr: link.bias,
                dlpi_name: link.name,
                dlpi_phdr: headers as _,
                dlpi_phnum: count,
                ..std::mem::zeroed()
            })
        })
    }
}

pub fn is_in_shim(address: u64) -> bool {
    let shim = Objects::Locked.containing(is_in_shim as *const () as u64);
    shim.is_some_and(|shim| shim.span.contains(address))
}

pub fn all() -> Vec<Object> {
    let mut objects = Vec::new();
    find(|info| {
        objects.extend(describe(info, |_| true));
        None::<()>
    });
    objects
}

/// Most calls to `dlclose` only drop a reference.
pub fn any_unloaded_since_last_time() -> bool {
    static UNLOADED: AtomicU64 = AtomicU64::new(0);
    let count = find(|info| Some(info.dlpi_subs)).unwrap_or(0);
    UNLOADED.swap(count, Ordering::Relaxed) != count
}
