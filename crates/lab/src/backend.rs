//! Choosing between the real driver and the simulator.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use cuexit_calls::settings::{DRIVER_VAR, NOTICE_SYMBOL};

use crate::Error;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BackendChoice {
    Auto,
    Gpu,
    Sim,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Backend {
    Gpu { driver: PathBuf },
    Sim,
}

impl Backend {
    pub fn choose(choice: BackendChoice) -> Result<Backend, Error> {
        let driver = if choice == BackendChoice::Sim { None } else { find_driver()? };
        match (driver, choice) {
            (Some(driver), _) => Ok(Backend::Gpu { driver }),
            (None, BackendChoice::Gpu) => Err(Error::NoDriver),
            (None, _) => Ok(Backend::Sim),
        }
    }

    /// Its name in options and reports.
    pub fn id(&self) -> &'static str {
        if *self == Backend::Sim { "sim" } else { "gpu" }
    }
}

/// Asks the loader, so that this is the library that the program would get.
fn find_driver() -> Result<Option<PathBuf>, Error> {
    // SAFETY: loading the driver does not start it. The strings are the loader's, and `link_map`
    // starts with an address and a name.
    unsafe {
        let library = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY);
        if library.is_null() {
            let why = CStr::from_ptr(libc::dlerror()).to_string_lossy();
            // With any other name in front, the driver is there and something that it needs is not.
            return if why.starts_with("libcuda.so.1: cannot open") {
                Ok(None)
            } else {
                Err(Error::BrokenDriver(why.into()))
            };
        }
        if !libc::dlsym(library, NOTICE_SYMBOL.as_ptr()).is_null() {
            // This is the shim of a cuexit that is running this one.
            return Ok(std::env::var_os(DRIVER_VAR)
                .filter(|path| !path.is_empty())
                .map(PathBuf::from));
        }
        let mut link_map = std::ptr::null::<[*const libc::c_char; 2]>();
        libc::dlinfo(library, libc::RTLD_DI_LINKMAP, (&raw mut link_map).cast());
        Ok(Some(std::path::absolute(OsStr::from_bytes(CStr::from_ptr((*link_map)[1]).to_bytes()))?))
    }
}
