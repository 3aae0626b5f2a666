//! The Makefile rule in which a compiler lists the files that it read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The prerequisites of the first rule, whose target must have no colon.
pub fn parse(text: &[u8]) -> Vec<PathBuf> {
    let mut rest = text.splitn(2, |byte| *byte == b':').nth(1).unwrap_or_default();
    // A NUL parts the names, since none can hold one.
    let mut names = Vec::new();
    loop {
        let slashes = rest.iter().take_while(|byte| **byte == b'\\').count();
        let (kept, after): (&[u8], _) = match (slashes, &rest[slashes..]) {
            (0, [] | [b'\n', ..]) => break,
            (0, [b' ' | b'\t', after @ ..]) | (1, [b'\n', after @ ..]) => (b"\0", after),
            (0, [b'$', b'$', after @ ..]) => (b"$", after),
            (0, [_, after @ ..]) => (&rest[..1], after),
            // A name's own backslashes are doubled before a space.
            (_, [b' ' | b'\t', after @ ..]) => (&rest[slashes.div_ceil(2)..=slashes], after),
            (_, [b'#' | b':', after @ ..]) => (&rest[1..=slashes], after),
            (_, after) => (&rest[..slashes], after),
        };
        names.extend(kept);
        rest = after;
    }
    let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| OsStr::from_bytes(name).into()).collect()
}
