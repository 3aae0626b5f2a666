//! The structs in which the runtime gathers the driver's attributes.

use cuexit_calls::Call;

use super::Runtime;
use crate::abi::Out;
use crate::driver::Outcome;

/// The device attribute behind each field of `cudaDeviceProp` that follows `totalGlobalMem`. `z`
/// marks a `size_t`, `o` a field that only cudart 12 has, and `n` one that only 13 has.
const DEVICE_FIELDS: &str = "z8 12 10 z11 1 2 3 4 5 6 7 o13 z9 75 76 z14 z51 o15 16 o17 18 19 o20 21 \
    77 o69 22 23 73 74 70 71 72 45 46 24 25 26 47 48 49 52 42 43 27 28 29 53 \
    54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 z30 31 32 33 34 50 35 40 41 \
    o36 37 38 108 39 78 79 80 z81 82 83 84 85 86 o87 88 89 90 91 95 o96 z97 \
    100 101 106 109 z111 99 112 113 114 115 116 117 118 119 121 125 120 129 \
    n130 n131 n133 n134 n139 n140 n143";

pub fn device(runtime: &mut Runtime, out: Out<u8>, device: i32) -> Outcome {
    // The name, the UUID, the LUID with its mask, and the total memory.
    let (device, mut bytes) = (device as u64, vec![0u8; 296]);
    let start = bytes.as_mut_ptr() as u64;
    runtime.driver(Call::cuDeviceGetName, [start, 256, device])?;
    runtime.driver(Call::cuDeviceGetUuid_v2, [start + 256, device])?;
    runtime.driver(Call::cuDeviceTotalMem_v2, [start + 288, device])?;
    let absent = if runtime.major == 12 { 'n' } else { 'o' };
    for field in DEVICE_FIELDS.split(' ').filter(|field| !field.starts_with(absent)) {
        let attribute = field.trim_start_matches(char::is_alphabetic).parse().unwrap_or(0);
        let value: i32 = runtime.get(Call::cuDeviceGetAttribute, [attribute, device, 0])?;
        let width = if field.starts_with('z') { 8 } else { 4 };
        bytes.resize(bytes.len().next_multiple_of(width), 0);
        bytes.extend(&i64::from(value).to_le_bytes()[..width]);
    }
    bytes.resize(if runtime.major == 12 { 1032 } else { 1008 }, 0);
    bytes.into_iter().enumerate().try_for_each(|(index, byte)| out.set_at(index, byte))
}

/// `cudaFuncAttributes`: three sizes, then integers.
pub fn function(runtime: &mut Runtime, out: Out<u64>, stub: u64) -> Outcome {
    let function = runtime.function(stub)?;
    let get = |attribute| runtime.get::<i32>(Call::cuFuncGetAttribute, [attribute, function, 0]);
    (0..3).try_for_each(|index| out.set_at(index, get(index as u64 + 1)? as u64))?;
    let mut integers = (6..).zip([0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14]);
    integers.try_for_each(|(index, attribute)| out.cast().set_at(index, get(attribute)?))
}
