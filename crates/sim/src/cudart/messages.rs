//! The runtime's names for errors. Most are the driver's in another case.

use cuexit_calls::Code;

use crate::api::messages::{description, static_text};

const UNRECOGNIZED: &str = "unrecognized error code";
const OWN_NAMES: [(u32, &str); 17] = [
    (2, "MemoryAllocation"),
    (3, "InitializationError"),
    (4, "CudartUnloading"),
    (9, "InvalidConfiguration"),
    (12, "InvalidPitchValue"),
    (13, "InvalidSymbol"),
    (21, "InvalidMemcpyDirection"),
    (46, "DevicesUnavailable"),
    (52, "MissingConfiguration"),
    (200, "InvalidKernelImage"),
    (201, "DeviceUninitialized"),
    (209, "NoKernelImageForDevice"),
    (214, "ECCUncorrectable"),
    (400, "InvalidResourceHandle"),
    (500, "SymbolNotFound"),
    (708, "SetOnActiveProcess"),
    (719, "LaunchFailure"),
];

fn camel_case(code: Code) -> Option<String> {
    let own = OWN_NAMES.iter().find(|(number, _)| *number == code.0).map(|it| it.1.to_string());
    let word = |word: &str| word[..1].to_string() + &word[1..].to_lowercase();
    own.or_else(|| Some(code.name()?.split('_').map(word).collect()))
}

pub fn name(code: Code) -> u64 {
    let prefix = if code.is_ok() { "cuda" } else { "cudaError" };
    static_text(&camel_case(code).map_or(UNRECOGNIZED.into(), |name| format!("{prefix}{name}")))
}

pub fn text(code: Code) -> u64 {
    static_text(&description(code).or(camel_case(code)).unwrap_or(UNRECOGNIZED.into()))
}
