//! What the simulator can learn from a module's image without running it.

mod cubin;
mod fatbin;
mod ptx;

use std::collections::BTreeMap;

use crate::abi::{FromWord, In};
use crate::driver::Stop;

const CUBIN: [u8; 4] = *b"\x7fELF";
const FATBIN: [u8; 4] = *b"\x50\xed\x55\xba";
/// What nvcc puts in a host object: the magic, a version, and a pointer to a fatbin.
const FATBIN_WRAPPER: [u8; 4] = *b"\xb1\x43\x62\x46";

/// The offset and size of each parameter.
pub type Params = Vec<(u64, u64)>;

pub struct Global {
    pub len: u64,
    /// The rest is zeros.
    pub initial: Vec<u8>,
    pub managed: bool,
}

#[derive(Default)]
pub struct Contents {
    pub kernels: BTreeMap<String, Params>,
    pub globals: BTreeMap<String, Global>,
}

/// None for a binary that cannot be read, such as LTO code. It has every kernel that it is asked for.
pub type Image = Option<Contents>;

pub fn read(image: In<u8>) -> Result<Image, Stop> {
    // Reading as text stops at the end of a short string, and the magics hold no NUL.
    let head: Vec<u8> = (0..4).map_while(|i| image.at(i).ok().filter(|byte| *byte != 0)).collect();
    let word = |index| image.cast::<u64>().at(index);
    let len = match head.try_into() {
        Ok(FATBIN_WRAPPER) => return read(In::from_word(word(1)?)),
        Ok(FATBIN) => word(1)?.saturating_add(16),
        Ok(CUBIN) => cubin::len(image.cast().get()?),
        _ => return ptx::parse(&image.text()?).map(Some),
    };
    parse(image.bytes(len)?)
}

pub fn parse(bytes: &[u8]) -> Result<Image, Stop> {
    match bytes.first_chunk() {
        Some(&CUBIN) => Ok(cubin::parse(bytes)),
        Some(&FATBIN) => Ok(fatbin::parse(bytes)),
        _ => ptx::parse(&String::from_utf8_lossy(bytes)).map(Some),
    }
}
