//! Device code that is loaded without a context.

use std::ffi::CString;

use crate::driver::{Driver, Handle};
use crate::sync::Arc;
use crate::{Error, Kernel, Result, exit, graph, image};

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
    ///
    /// An image that is cut short, points outside itself or has another format is [`Error::Invalid`].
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
        let words = image::padded(image);
        image::check(&bytemuck::cast_slice(&words)[..image.len()]).map_err(|flaw| {
            Error::Invalid(format!("cannot load an image of {} bytes: {flaw}", image.len()))
        })?;
        let (driver, mut handle) = (Driver::enter()?, 0);
        // SAFETY: the image points only into itself, and the driver copies it.
        driver.beside_captures(|| unsafe {
            driver.cuLibraryLoadData(&mut handle, words.as_ptr().cast(), 0, 0, 0, 0, 0, 0)
        })?;
        Ok(Library(handle))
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
