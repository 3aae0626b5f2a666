//! The executable and libraries that are loaded.

use std::ffi::{CStr, c_int, c_void};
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

/// The object whose code holds this address.
pub fn containing(address: u64) -> Option<Object> {
    find(|info| describe(info, |code| code.contains(address)))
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
