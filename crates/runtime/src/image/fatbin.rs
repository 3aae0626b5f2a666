//! The offsets in a fatbin: a header, then entries that each have a header and a payload.

use std::io::Read;

use super::{Flaw, cubin, need, padded};

pub const MAGIC: &[u8] = b"\x50\xed\x55\xba";

const HEADER_LEN: usize = 16;
const ENTRY_HEADER_LEN: usize = 64;
const CUBIN: usize = 2;
/// Bits of an entry's flags.
const LZ4: usize = 0x2000;
const ZSTD: usize = 0x8000;
const MAX_LZ4_RATIO: usize = 255;

fn part(bytes: &[u8], at: usize, len: usize) -> Result<&[u8], Flaw> {
    let part = bytes.get(at..).and_then(|rest| rest.get(..len));
    part.ok_or_else(|| "a part of the fatbin is cut short, or lies outside it".into())
}

fn number(bytes: &[u8], at: usize, len: usize) -> Result<usize, Flaw> {
    Ok(part(bytes, at, len)?.iter().rev().fold(0, |all, byte| all << 8 | usize::from(*byte)))
}

pub fn check(image: &[u8]) -> Result<(), Flaw> {
    let header_len = number(image, 6, 2)?;
    need(header_len >= HEADER_LEN, "the fatbin's header is too short")?;
    let mut rest = part(image, header_len, number(image, 8, 8)?)?;
    while !rest.is_empty() {
        let header_len = number(rest, 4, 4)?;
        need(header_len >= ENTRY_HEADER_LEN, "an entry's header is too short")?;
        let payload = part(rest, header_len, number(rest, 8, 8)?)?;
        let (entry, later) = rest.split_at(header_len + payload.len());
        check_entry(entry, payload)?;
        rest = later;
    }
    Ok(())
}

fn check_entry(entry: &[u8], payload: &[u8]) -> Result<(), Flaw> {
    // The source's name and the compiler's options are each an offset and a length.
    let text_at = |at| part(entry, number(entry, at, 4)?, number(entry, at + 4, 4)?);
    text_at(0x20)?;
    let options = number(entry, 0x14, 4)?;
    if options != 0 {
        text_at(options)?;
    }
    let packed = part(payload, 0, number(entry, 0x10, 4)?)?;
    if number(entry, 0, 2)? != CUBIN {
        return Ok(());
    }
    let (flags, len) = (number(entry, 0x28, 8)?, number(entry, 0x38, 8)?);
    let unpacked = (flags & (LZ4 | ZSTD) != 0).then(|| unpack(packed, flags, len)).transpose()?;
    let cubin = unpacked.as_deref().unwrap_or(payload);
    cubin::check(&bytemuck::cast_slice(&padded(cubin))[..cubin.len()])
}

fn unpack(packed: &[u8], flags: usize, len: usize) -> Result<Vec<u8>, Flaw> {
    let mut bytes = Vec::new();
    if flags & LZ4 != 0 {
        bytes = lz4_flex::block::decompress(packed, len.min(packed.len() * MAX_LZ4_RATIO))?;
    } else {
        ruzstd::decoding::StreamingDecoder::new(packed)?
            .take(len as u64)
            .read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
