//! What the simulator can learn from a module's image without running it.

use cuexit_calls::Code;
use rustc_hash::FxHashMap;

use crate::abi::In;
use crate::driver::Stop;

const BINARY_MAGICS: [[u8; 4]; 3] = [*b"\x7fELF", *b"\x50\xed\x55\xba", *b"\xb1\x43\x62\x46"];

/// The offset and size of each parameter.
pub type Params = Vec<(u64, u64)>;

#[derive(Clone)]
pub enum Image {
    /// The kernels by name.
    Ptx(FxHashMap<String, Params>),
    /// A cubin or a fatbin. It is not read, so it has every kernel that it is asked for.
    Binary,
}

impl Image {
    pub fn read(image: In<u8>) -> Result<Image, Stop> {
        // Reading as text stops at the end of a short string, and the magics hold no NUL.
        let head: Vec<u8> =
            (0..4).map_while(|i| image.at(i).ok().filter(|byte| *byte != 0)).collect();
        if BINARY_MAGICS.iter().any(|magic| head == magic) {
            return Ok(Image::Binary);
        }
        Image::parse(image.text()?.as_bytes())
    }

    pub fn parse(bytes: &[u8]) -> Result<Image, Stop> {
        if BINARY_MAGICS.iter().any(|magic| bytes.starts_with(magic)) {
            return Ok(Image::Binary);
        }
        let text = String::from_utf8_lossy(bytes);
        let code: Vec<&str> = text.lines().filter_map(|line| line.split("//").next()).collect();
        let code = code.join("\n");
        if !code.contains(".version") {
            return Err(Code::INVALID_IMAGE.into());
        }
        let kernels: Option<_> = code.split(".entry").skip(1).map(parse_entry).collect();
        Ok(Image::Ptx(kernels.ok_or(Code::INVALID_PTX)?))
    }
}

/// Parses `name(.param .u64 a, .param .align 8 .b8 b[24]) { ...`.
fn parse_entry(text: &str) -> Option<(String, Params)> {
    let head = text.split(['{', ';']).next()?;
    let (name, rest) = head.split_once('(').unwrap_or((head, ")"));
    let (mut params, mut end) = (Params::new(), 0u64);
    for param in rest.split_once(')')?.0.split(',').filter(|it| !it.trim().is_empty()) {
        let words: Vec<&str> = param.split_whitespace().collect();
        let bits = |word: &&str| word.strip_prefix('.')?.get(1..)?.parse::<u64>().ok();
        let unit = words.iter().find_map(bits)? / 8;
        let count = match param.split_once('[') {
            Some((_, count)) => count.split(']').next()?.trim().parse().ok()?,
            None => 1,
        };
        // After `.ptr`, an alignment is that of the memory pointed to.
        let own = words.split(|word| *word == ".ptr").next()?;
        let align = own.windows(2).find(|pair| pair[0] == ".align").map(|pair| pair[1].parse());
        let offset = end.checked_next_multiple_of(align.unwrap_or(Ok(unit)).ok()?)?;
        let size = unit.checked_mul(count)?;
        params.push((offset, size));
        end = offset.checked_add(size)?;
    }
    Some((name.split_whitespace().next()?.to_string(), params))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_laid_out_by_alignment() {
        let ptx = b".version 8.0\n// .entry commented()\n.visible .entry k(\n.param .u32 a,\n\
            .param .u64 .ptr .align 1 b, .param .align 16 .b8 c[24], .param .f32 d) .maxntid 1 {}\n\
            .entry bare { ret; }";
        let Ok(Image::Ptx(kernels)) = Image::parse(ptx) else { panic!("not read as PTX") };
        assert_eq!(kernels["k"], [(0, 4), (8, 8), (16, 24), (40, 4)]);
        assert_eq!(kernels["bare"], []);
        assert_eq!(kernels.len(), 2);
    }
}
