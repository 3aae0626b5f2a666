//! The offsets and indexes in a cubin, which is an ELF file.

use object::elf::{FileHeader64, Rela64, SHT_NOBITS, SHT_SYMTAB, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, SectionIndex};

use super::{Flaw, need};

pub const MAGIC: &[u8] = b"\x7fELF";

/// NVIDIA's types of section for global, local, shared and reserved shared memory. Like `NOBITS`,
/// they have a size and no bytes in the file.
const MEMORY_ONLY: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];
const CALL_GRAPH: u32 = 0x7000_0001;

type Sections<'a> = SectionTable<'a, FileHeader64<LE>>;

pub fn check(image: &[u8]) -> Result<(), Flaw> {
    let header = FileHeader64::<LE>::parse(image)?;
    header.endian()?;
    let (segments, sections) = (header.program_headers(LE, image)?, header.sections(LE, image)?);
    // `object` takes a table at offset 0 to be absent, and the driver may not.
    need(
        segments.len() >= header.e_phnum(LE).into() && !sections.is_empty(),
        "a table of headers is missing",
    )?;
    for segment in segments {
        segment.data(LE, image).map_err(|()| "a segment lies outside it")?;
    }
    for section in sections.iter() {
        sections.section_name(LE, section)?;
        if has_bytes(section) {
            section.data(LE, image)?;
        }
        let info = if section.has_info_link(LE) { section.info_link(LE).0 } else { 0 };
        // In cuRAND 10.3, the call graph of a cubin with no code links past the last section.
        let link = if section.sh_type(LE).0 == CALL_GRAPH { 0 } else { section.link(LE).0 };
        need(link.max(info) < sections.len(), "a section links to none")?;
    }
    for (index, section) in sections.enumerate() {
        if section.sh_type(LE) == SHT_SYMTAB {
            check_symbols(image, &sections, index)?;
        }
        check_relocations(image, &sections, section)?;
    }
    Ok(())
}

fn has_bytes(section: &SectionHeader64<LE>) -> bool {
    section.sh_type(LE) != SHT_NOBITS && !MEMORY_ONLY.contains(&section.sh_type(LE).0)
}

fn check_entry_len<Entry>(table: &SectionHeader64<LE>) -> Result<(), Flaw> {
    need(table.sh_entsize(LE) == size_of::<Entry>() as u64, "a table's entries have the wrong size")
}

fn check_symbols(image: &[u8], sections: &Sections<'_>, table: SectionIndex) -> Result<(), Flaw> {
    check_entry_len::<Sym64<LE>>(sections.section(table)?)?;
    let symbols = sections.symbol_table_by_index(LE, image, table)?;
    for (index, symbol) in symbols.enumerate() {
        symbols.symbol_name(LE, symbol)?;
        let Some(home) = symbols.symbol_section(LE, symbol, index)? else { continue };
        let (home, end) =
            (sections.section(home)?, symbol.st_value(LE).saturating_add(symbol.st_size(LE)));
        need(!has_bytes(home) || end <= home.sh_size(LE), "a symbol lies outside its section")?;
    }
    Ok(())
}

fn check_relocations(
    image: &[u8],
    sections: &Sections<'_>,
    table: &SectionHeader64<LE>,
) -> Result<(), Flaw> {
    let relocations: Vec<Rela64<LE>> = if let Some((entries, _)) = table.rel(LE, image)? {
        check_entry_len::<object::elf::Rel64<LE>>(table)?;
        entries.iter().map(|it| (*it).into()).collect()
    } else if let Some((entries, _)) = table.rela(LE, image)? {
        check_entry_len::<Rela64<LE>>(table)?;
        entries.into()
    } else {
        return Ok(());
    };
    let symbols = sections.section(table.link(LE))?.sh_size(LE) / size_of::<Sym64<LE>>() as u64;
    let target = sections.section(table.info_link(LE))?;
    let is_inside = |it: &Rela64<LE>| it.r_offset(LE) < target.sh_size(LE);
    need(relocations.iter().all(is_inside), "a relocation lies outside its section")?;
    // In cuRAND 10.3, these still name symbols that were stripped.
    let is_for_debuggers = sections.section_name(LE, target)? == b".debug_frame";
    let has_symbol = |it: &Rela64<LE>| u64::from(it.r_sym(LE, false)) < symbols;
    need(is_for_debuggers || relocations.iter().all(has_symbol), "a relocation has no symbol")
}
