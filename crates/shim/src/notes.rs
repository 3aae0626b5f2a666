//! What a process tells the lab with no log: that it could not report, or that it or its child crashed.

use std::ffi::{CStr, OsStr};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use cuexit_calls::settings::{self, ANY_RUN, IN_EXIT, LOST_NOTE, NOTES_VAR};
use cuexit_calls::{CRASHES, tasks};

use crate::stack::objects::Objects;

/// It does nothing where no lab is running.
pub fn lost(why: &str) {
    let text = format!("process {} {why}", std::process::id());
    if let Some(mut path) = settings::var(NOTES_VAR) {
        path.push(LOST_NOTE);
        return drop(symlink(text, path));
    }
    let Some(shim) = Objects::Locked.containing(lost as *const () as u64) else { return };
    let shim_folder = Path::new(OsStr::from_bytes(shim.name.to_bytes())).with_file_name("");
    for ancestor in tasks::lineage(std::process::id()) {
        let folder = settings::lab_folder(&shim_folder, ancestor);
        let _ = symlink(&text, folder.join([ANY_RUN, LOST_NOTE].concat()));
    }
}

/// A process with no log says so itself. Only a parent hears of a crash that no handler could see.
/// It takes no memory, since it runs in signal handlers.
pub fn crashed(pid: i32, signal: i32, in_exit: bool) {
    if CRASHES.iter().all(|(crash, _)| *crash != signal) {
        return;
    }
    let (mut name, mut path, mut text) = ([0u8; 32], [0u8; 1024], [0u8; 16]);
    let _ = write!(&mut name[..], "{NOTES_VAR}");
    let _ = write!(&mut text[..], "{signal}{}", if in_exit { IN_EXIT } else { "" });
    // SAFETY: each buffer ends in zeros that nothing overwrites, and `getenv` gives a C string.
    unsafe {
        let (start, errno) = (libc::getenv(name.as_ptr().cast()), *libc::__errno_location());
        let mut rest = &mut path[..1023];
        if !start.is_null()
            && rest.write_all(CStr::from_ptr(start).to_bytes()).is_ok()
            && write!(rest, "{pid}").is_ok()
        {
            libc::symlink(text.as_ptr().cast(), path.as_ptr().cast());
        }
        *libc::__errno_location() = errno;
    }
}
