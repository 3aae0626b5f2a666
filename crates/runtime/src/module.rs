//! Device code that is loaded without a context.

use std::ffi::CString;

use crate::driver::{Driver, Handle};
use crate::sync::Arc;
use crate::{Error, Kernel, Result, exit, graph};

/// PTX, a cubin or a fatbin, loaded for every context at once.
///
/// It is unloaded with its last user: the last clone, [`Kernel`] or graph. No context need exist by
/// then, so the order in which contexts die does not matter.
#[derive(Clone, Debug)]
pub struct Module(pub(crate) Arc<Library>);

#[derive(Debug)]
pub struct Library(Handle);

impl Module {
    /// Loads an image. PTX needs no terminating NUL, and is compiled when a kernel is first used.
    pub fn load(image: impl AsRef<[u8]>) -> Result<Module> {
        graph::drop_released();
        Library::load(image.as_ref()).map(|library| Module(Arc::new(library)))
    }

    /// Finds a kernel by its name in the image.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = CString::new(name)
            .map_err(|_| Error::Invalid("a kernel's name cannot hold a NUL".into()))?;
        let (driver, mut handle) = (Driver::enter()?, 0);
        // SAFETY: the library is loaded, and the name is a C string.
        driver.beside_captures(|| unsafe {
            driver.cuLibraryGetKernel(&mut handle, self.0.0, name.as_ptr())
        })?;
        Ok(Kernel::new(handle, self.clone()))
    }
}

impl Library {
    pub fn load(image: &[u8]) -> Result<Library> {
        if declared_len(image).is_none_or(|len| len > image.len() as u64) {
            return Err(Error::Invalid(format!("the image is cut short at {} bytes", image.len())));
        }
        // The driver wants a binary aligned, and text terminated.
        let mut words = vec![0u64; image.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut words)[..image.len()].copy_from_slice(image);
        let (driver, mut handle) = (Driver::enter()?, 0);
        // SAFETY: the image is whole, and the driver copies it.
        driver.beside_captures(|| unsafe {
            driver.cuLibraryLoadData(&mut handle, words.as_ptr().cast(), 0, 0, 0, 0, 0, 0)
        })?;
        Ok(Library(handle))
    }
}

/// How far the driver will read, since it is given no length. None if even the header is cut short.
fn declared_len(image: &[u8]) -> Option<u64> {
    let field = |at: usize, len: usize| {
        Some(
            image
                .get(at..at + len)?
                .iter()
                .rev()
                .fold(0, |value, byte| value << 8 | u64::from(*byte)),
        )
    };
    let table_end = |offset, entry_size, count| {
        field(offset, 8)?.checked_add(field(entry_size, 2)? * field(count, 2)?)
    };
    match image {
        [0x7f, b'E', b'L', b'F', ..] => Some(table_end(32, 54, 56)?.max(table_end(40, 58, 60)?)),
        [0x50, 0xed, 0x55, 0xba, ..] => field(6, 2)?.checked_add(field(8, 8)?),
        _ => Some(1),
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        exit::report(Driver::enter().and_then(|driver| {
            // SAFETY: nothing refers to the library now, and the driver waits for its kernels.
            driver.beside_captures(|| unsafe { driver.cuLibraryUnload(self.0) })
        }));
    }
}
