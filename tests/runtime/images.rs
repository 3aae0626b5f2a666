//! An image must not lead the driver outside itself.

use cuexit_runtime::{Error, Module};
use rstest::rstest;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use crate::checked;

const FAR: u64 = 1 << 30;
const SEGMENT: usize = 64;
const SYMBOL: usize = 152;
const RELOCATION: usize = 176;
/// The headers of sections.
const NAMES: usize = 264;
const SYMBOLS: usize = NAMES + 64;
const CODE: usize = NAMES + 128;
const RELOCATIONS: usize = NAMES + 192;

const ENTRY: usize = 16;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

fn bytes(words: &[&[u64]]) -> Vec<u8> {
    words.concat().into_iter().flat_map(u64::to_le_bytes).collect()
}

fn cubin() -> Vec<u8> {
    let section = |kind: u64, offset, len, link: u64, info: u64, entry_len| {
        [kind << 32, 0, 0, offset, len, link | info << 32, 8, entry_len]
    };
    bytes(&[
        &[0x0001_0102_464c_457f, 0, 0x1_00be_0002, 0, 64, 200],
        &[64 << 32 | 56 << 48, 1 | 64 << 16 | 6 << 32 | 1 << 48],
        &[1, 120, 0, 0, 8, 8, 8],
        // The names, two symbols and a relocation.
        &[0],
        &[0, 0, 0, 3 << 48, 0, 8],
        &[0, 1 << 32, 0],
        &[0; 8],
        &section(3, 120, 8, 0, 0, 0),
        &section(2, 128, 48, 1, 0, 24),
        &section(1, 120, 8, 0, 0, 0),
        &section(4, 176, 24, 2, 3, 24),
        // Shared memory in relocatable code, which has a size and no bytes.
        &section(0x7000_000a, 120, FAR, 0, 0, 0),
    ])
}

fn fatbin(flags: u64, cubin: &[u8]) -> Vec<u8> {
    let payload = match flags {
        LZ4 => lz4_flex::block::compress(cubin),
        ZSTD => compress_to_vec(cubin, CompressionLevel::Fastest),
        _ => cubin.into(),
    };
    let len = payload.len() as u64;
    let packed_len = if flags == 0 { 0 } else { len };
    let entry = [2 | 72 << 32, len, packed_len, 0, 0, flags, 0, cubin.len() as u64, FAR | 1 << 32];
    [bytes(&[&[0x0010_0001_ba55_ed50, 72 + len], &entry]), payload].concat()
}

fn with(mut image: Vec<u8>, at: usize, len: usize, value: u64) -> Vec<u8> {
    image[at..at + len].copy_from_slice(&value.to_le_bytes()[..len]);
    image
}

fn in_each_wrapping(cubin: Vec<u8>) -> [Vec<u8>; 4] {
    [fatbin(0, &cubin), fatbin(LZ4, &cubin), fatbin(ZSTD, &cubin), cubin]
}

#[track_caller]
fn assert_refused(image: &[u8]) {
    let loaded = Module::load(image);
    assert!(matches!(loaded, Err(Error::Invalid(_))), "{loaded:?}");
}

#[test]
fn a_whole_image_reaches_the_driver_and_no_part_of_it_does() {
    crate::checked_with("sim", &[], || {
        for image in in_each_wrapping(cubin()) {
            Module::load(&image).unwrap();
            (0..image.len()).for_each(|len| assert_refused(&image[..len]));
        }
    });
}

#[test]
fn the_loose_ends_in_nvidias_own_cubins_are_allowed() {
    crate::checked_with("sim", &[], || {
        let call_graph = with(cubin(), CODE + 4, 4, 0x7000_0001);
        Module::load(with(call_graph, CODE + 40, 4, 99)).unwrap();

        // A new table of names, after the rest.
        let names = b"\0.debug_frame\0";
        let image = with([&cubin()[..], names].concat(), NAMES + 24, 8, cubin().len() as u64);
        let image = with(with(image, NAMES + 32, 8, names.len() as u64), CODE, 4, 1);
        let stripped = with(image, RELOCATION + 12, 4, 99);
        Module::load(fatbin(0, &stripped)).unwrap();
    });
}

#[rstest]
#[case::class(4, 1, 1)]
#[case::byte_order(5, 1, 2)]
#[case::segment_table(32, 8, FAR)]
#[case::segment_table_at_zero(32, 8, 0)]
#[case::section_table_at_zero(40, 8, 0)]
#[case::section_header_len(58, 2, 1)]
#[case::names_index(62, 2, 99)]
#[case::segment_offset(SEGMENT + 8, 8, FAR)]
#[case::segment_len(SEGMENT + 32, 8, u64::MAX)]
#[case::section_name(CODE, 4, FAR)]
#[case::section_offset(CODE + 24, 8, FAR)]
#[case::section_len(CODE + 32, 8, u64::MAX)]
#[case::section_link(CODE + 40, 4, 99)]
#[case::names_offset(NAMES + 24, 8, FAR)]
#[case::symbol_len(SYMBOLS + 56, 8, FAR)]
#[case::symbol_name(SYMBOL, 4, FAR)]
#[case::symbol_section(SYMBOL + 6, 2, 99)]
#[case::symbol_offset(SYMBOL + 8, 8, FAR)]
#[case::relocated_section(RELOCATIONS + 44, 4, 99)]
#[case::relocation_offset(RELOCATION, 8, FAR)]
#[case::relocation_symbol(RELOCATION + 12, 4, 99)]
fn a_cubin_that_points_outside_is_refused(
    #[case] at: usize,
    #[case] len: usize,
    #[case] value: u64,
) {
    checked(|| {
        let _device = crate::device();
        in_each_wrapping(with(cubin(), at, len, value)).iter().for_each(|it| assert_refused(it));
    });
}

#[rstest]
#[case::header_len(6, 2, 0)]
#[case::entry_cut(8, 8, 100)]
#[case::entry_header_short(ENTRY + 4, 4, 0)]
#[case::entry_header_long(ENTRY + 4, 4, FAR)]
#[case::payload_len(ENTRY + 8, 8, u64::MAX)]
#[case::packed_len(ENTRY + 0x10, 4, FAR)]
#[case::options_place(ENTRY + 0x14, 4, FAR)]
#[case::options(ENTRY + 0x14, 4, 64)]
#[case::name(ENTRY + 0x20, 8, FAR | 1 << 32)]
#[case::unpacked_len(ENTRY + 0x38, 8, 100)]
#[case::wrapper_of_pointers(0, 4, 0x4662_43b1)]
fn a_fatbin_that_points_outside_is_refused(
    #[case] at: usize,
    #[case] len: usize,
    #[case] value: u64,
) {
    checked(|| {
        let _device = crate::device();
        for flags in [LZ4, ZSTD] {
            assert_refused(&with(fatbin(flags, &cubin()), at, len, value));
        }
    });
}
