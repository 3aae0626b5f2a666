//! The symbols in a cubin, which is an ELF file.

use object::Endianness;
use object::elf::{FileHeader64, STT_FUNC};
use object::read::elf::{FileHeader, SectionHeader, Sym};

use super::{Contents, Global, Params};

/// Bits of a symbol's `st_other`.
const MANAGED: u8 = 0x04;
const KERNEL: u8 = 0x10;

/// A cubin ends with one of its two tables of headers.
pub fn len(header: [u8; 64]) -> u64 {
    let field = |at: usize, len: usize| {
        header[at..at + len].iter().rev().fold(0, |all, byte| all << 8 | u64::from(*byte))
    };
    let end = |start, entry_size, count| {
        field(start, 8).saturating_add(field(entry_size, 2) * field(count, 2))
    };
    end(0x20, 0x36, 0x38).max(end(0x28, 0x3a, 0x3c))
}

pub fn parse(bytes: &[u8]) -> Option<Contents> {
    let (header, endian) = (FileHeader64::<Endianness>::parse(bytes).ok()?, Endianness::Little);
    let sections = header.sections(endian, bytes).ok()?;
    let symbols = sections.symbols(endian, bytes, object::elf::SHT_SYMTAB).ok()?;
    let mut contents = Contents::default();
    for (index, symbol) in symbols.enumerate() {
        let name = String::from_utf8_lossy(symbols.symbol_name(endian, symbol).ok()?).into_owned();
        let (other, len) = (symbol.st_other().0, symbol.st_size(endian));
        if symbol.st_type() == STT_FUNC && other & KERNEL != 0 {
            let (_, info) =
                sections.section_by_name(endian, format!(".nv.info.{name}").as_bytes())?;
            contents.kernels.insert(name, params(info.data(endian, bytes).ok()?));
        } else if symbol.st_type() != STT_FUNC
            && len > 0
            && let Ok(Some(section)) = symbols.symbol_section(endian, symbol, index)
        {
            let data = sections.section(section).ok()?.data(endian, bytes).ok()?;
            let initial = data.iter().skip(symbol.st_value(endian) as usize).take(len as usize);
            contents.globals.insert(
                name,
                Global { len, initial: initial.copied().collect(), managed: other & MANAGED != 0 },
            );
        }
    }
    Some(contents)
}

/// A kernel's attributes, as `cuobjdump -elf` lists them: a format, a kind, and a value or a length.
fn params(mut info: &[u8]) -> Params {
    const SIZED: u8 = 4;
    const PARAMETER: u8 = 0x17;
    // Used for every parameter of a kernel that takes more than 4 KB.
    const WIDE_PARAMETER: u8 = 0x45;
    let mut params = Params::new();
    while let Some((&[format, kind, low, high], rest)) = info.split_first_chunk() {
        let len = if format == SIZED { u16::from_le_bytes([low, high]).into() } else { 0 };
        let (value, rest) = rest.split_at(rest.len().min(len));
        let field = |at: usize| u64::from(u16::from_le_bytes([value[at], value[at + 1]]));
        match (kind, value.len()) {
            (PARAMETER, 12) => params.push((field(6), field(10) >> 2)),
            (WIDE_PARAMETER, 12) => params.push((field(6), field(8))),
            _ => {}
        }
        info = rest;
    }
    params.sort_unstable();
    params
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_records_of_a_parameter_are_read() {
        // As nvcc 13.0 wrote them: 16 bytes at offset 8, and 20,000 bytes at offset 1.
        let narrow = [4, 0x17, 12, 0, 0, 0, 0, 0, 1, 0, 8, 0, 0, 0xf0, 0x41, 0];
        let wide = [4, 0x45, 12, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0x20, 0x4e, 0, 0];
        assert_eq!(params(&narrow), [(8, 16)]);
        assert_eq!(params(&wide), [(1, 20_000)]);
    }
}
