//! The driver is given no length with an image, and goes wherever the image's own offsets lead.
//! This checks that they all stay inside it.

mod cubin;
mod fatbin;

/// What is wrong with an image.
type Flaw = Box<dyn std::error::Error>;

/// The image must be aligned to 8 bytes.
pub fn check(image: &[u8]) -> Result<(), Flaw> {
    match image.trim_ascii_start() {
        _ if image.starts_with(cubin::MAGIC) => cubin::check(image),
        _ if image.starts_with(fatbin::MAGIC) => fatbin::check(image),
        // PTX is read as far as a NUL.
        [b'.' | b'/' | b'#', ..] => Ok(()),
        // The driver knows other formats, some of which hold pointers.
        _ => Err("it is not PTX, a cubin or a fatbin".into()),
    }
}

/// A copy that is aligned, as a binary must be, and has a NUL after it, as text must.
pub fn padded(image: &[u8]) -> Vec<u64> {
    let mut words = vec![0; image.len() / 8 + 1];
    bytemuck::cast_slice_mut(&mut words)[..image.len()].copy_from_slice(image);
    words
}

fn need(holds: bool, flaw: &str) -> Result<(), Flaw> {
    holds.then_some(()).ok_or_else(|| flaw.into())
}
