//! Commands for the user to paste.

use std::ffi::OsStr;

/// A command from which any POSIX shell takes these very bytes.
pub fn shell_line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let quoted = words.into_iter().map(|word| quote(word.as_ref().as_encoded_bytes()));
    quoted.collect::<Vec<_>>().join(" ")
}

fn quote(word: &[u8]) -> String {
    match str::from_utf8(word) {
        // shlex would quote the `=`, `,` and `@` that every fault has.
        Ok(text) if !text.is_empty() && word.iter().all(is_plain) => text.into(),
        Ok(text) if text.chars().all(is_visible) => {
            shlex::try_quote(text).unwrap_or_default().into_owned()
        }
        _ => through_printf(word),
    }
}

fn is_plain(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_./:=,@+".contains(byte)
}

/// Whether it survives a terminal, a web page and XML.
fn is_visible(it: char) -> bool {
    it.is_ascii_punctuation() || it.escape_debug().len() == 1
}

/// dash has no `$'\033'`.
fn through_printf(word: &[u8]) -> String {
    // `$(...)` drops newlines at the end, so those are written as they are.
    let end = word.iter().rposition(|byte| *byte != b'\n').map_or(0, |last| last + 1);
    let escape = |(index, byte): (usize, &u8)| match byte {
        // It would start an option.
        b'-' if index == 0 => r"\055".into(),
        _ if is_plain(byte) || *byte == b' ' => char::from(*byte).to_string(),
        _ => format!(r"\{byte:03o}"),
    };
    let format: String = word[..end].iter().enumerate().map(escape).collect();
    format!("\"$(printf '{format}'){}\"", "\n".repeat(word.len() - end))
}
