//! The cubins and PTX in a fatbin. nvcc compresses PTX, and cubins that are large or for debugging.

use std::borrow::Cow;
use std::io::Read;

use super::{Contents, cubin, ptx};

const PTX: u64 = 1;
const CUBIN: u64 = 2;
/// Bits of an entry's flags.
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const MAX_LZ4_RATIO: usize = 255;

struct Entry<'a> {
    header: &'a [u8],
    payload: &'a [u8],
}

fn number(bytes: &[u8], at: usize, len: usize) -> Option<u64> {
    Some(bytes.get(at..at + len)?.iter().rev().fold(0, |all, byte| all << 8 | u64::from(*byte)))
}

fn entries(fatbin: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let mut rest = number(fatbin, 6, 2).and_then(|header_len| fatbin.get(header_len as usize..));
    std::iter::from_fn(move || {
        let bytes = rest?;
        let (header, after) = bytes.split_at_checked(number(bytes, 4, 4)? as usize)?;
        let (payload, after) = after.split_at_checked(number(header, 8, 8)? as usize)?;
        rest = Some(after);
        Some(Entry { header, payload })
    })
}

impl Entry<'_> {
    fn unpacked(&self) -> Option<Cow<'_, [u8]>> {
        let flags = number(self.header, 0x28, 8)?;
        if flags & (LZ4 | ZSTD) == 0 {
            return Some(self.payload.into());
        }
        let packed = self.payload.get(..number(self.header, 0x10, 4)? as usize)?;
        let len = number(self.header, 0x38, 8)?;
        if flags & LZ4 != 0 {
            let room = (len as usize).min(packed.len() * MAX_LZ4_RATIO);
            return lz4_flex::block::decompress(packed, room).ok().map(Cow::Owned);
        }
        let mut bytes = Vec::new();
        let decoder = ruzstd::decoding::StreamingDecoder::new(packed).ok()?;
        decoder.take(len).read_to_end(&mut bytes).ok()?;
        Some(bytes.into())
    }
}

/// A fatbin holds the same symbols for each architecture, so its first cubin will do, or else its PTX.
pub fn parse(fatbin: &[u8]) -> Option<Contents> {
    let first = |kind| entries(fatbin).find(|entry| number(entry.header, 0, 2) == Some(kind));
    match first(CUBIN) {
        Some(entry) => cubin::parse(&entry.unpacked()?),
        None => ptx::parse(&String::from_utf8_lossy(&first(PTX)?.unpacked()?)).ok(),
    }
}

#[cfg(test)]
mod tests {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    const TEXT: &[u8] = b".version 8.0\n.entry k(.param .u8 a, .param .u64 b) { ret; }";

    fn fatbin(flags: u64, payload: &[u8]) -> Vec<u8> {
        let len = payload.len() as u64;
        let start = [0x0010_0001_ba55_ed50, 64 + len];
        let entry = [PTX | 64 << 32, len, len, 0, 0, flags, 0, TEXT.len() as u64];
        let headers = start.iter().chain(&entry).flat_map(|word| word.to_le_bytes());
        headers.chain(payload.iter().copied()).collect()
    }

    #[test]
    fn each_compression_is_undone_and_a_cut_one_is_not_read() {
        let zstd = compress_to_vec(TEXT, CompressionLevel::Fastest);
        for (flags, payload) in [(0, TEXT), (LZ4, &lz4_flex::block::compress(TEXT)), (ZSTD, &zstd)]
        {
            let whole = fatbin(flags, payload);
            assert_eq!(parse(&whole).unwrap().kernels["k"], [(0, 1), (8, 8)]);
            assert!((0..whole.len()).all(|len| parse(&whole[..len]).is_none()));
        }
    }
}
