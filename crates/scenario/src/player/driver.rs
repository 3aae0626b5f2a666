//! Steps as bare driver calls through cudarc, with none of the care that would hide a bug.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;

use cudarc::driver::sys;
use cuexit_calls::Code;

use super::owners::{self, Value};
use super::pool::Pool;
use super::{PTX, Played, STORE_KERNEL, hold, log};
use crate::format::{Action, NULL, Name, Thing};

#[derive(Clone)]
pub enum Handle {
    Context { value: u64, primary: bool },
    Stream(u64),
    Module(u64),
    Memory { address: u64, bytes: u32, pool: Option<Pool> },
    Pool(Pool),
    Lock(i32),
}

pub fn check(name: &str, result: sys::CUresult) -> Played {
    let (name, code) = (name.split('_').next().unwrap_or(name), Code(result as u32));
    code.is_ok().then_some(()).ok_or_else(|| format!("{name} returned {code}"))
}

macro_rules! call {
    ($name:ident($($arg:expr),*)) => {
        // SAFETY: pointers are to locals. Handles may be stale: that is what is under test, in a
        // process that exists for it.
        $crate::player::driver::check(stringify!($name), unsafe { cudarc::driver::sys::$name($($arg),*) })
    };
}
pub(super) use call;

pub fn init() -> Played {
    call!(cuInit(0))
}

pub fn retain_primary() -> Played<u64> {
    let mut context = null_mut();
    init()?;
    call!(cuDevicePrimaryCtxRetain(&mut context, 0))?;
    call!(cuCtxSetCurrent(context)).map(|()| context as u64)
}

/// Does what `cudaSetDevice` does.
pub fn select_device() -> bool {
    retain_primary().is_ok()
}

fn get(name: &str) -> Played<Handle> {
    owners::with(name, |value| match value {
        Value::Driver(handle) => Ok(handle.clone()),
        _ => Err(format!("{name} is not a driver handle")),
    })
}

/// A handle's value and its size in bytes. The loader has checked that it is of the right kind.
fn value(name: &str) -> Played<(u64, usize)> {
    Ok(match get(name)? {
        Handle::Memory { address, bytes, .. } => (address, bytes as usize),
        Handle::Context { value, .. } | Handle::Stream(value) | Handle::Module(value) => (value, 0),
        Handle::Pool(_) | Handle::Lock(_) => (0, 0),
    })
}

fn pointer<T>(name: &str) -> Played<*mut T> {
    Ok(value(name)?.0 as *mut T)
}

fn stream_or_default(name: &Option<Name>) -> Played<sys::CUstream> {
    name.as_deref().map_or(Ok(null_mut()), pointer)
}

pub fn create(name: &str, thing: &Thing) -> Played<Handle> {
    match thing {
        Thing::PrimaryContext {} => Ok(Handle::Context { value: retain_primary()?, primary: true }),
        Thing::Context {} => {
            let mut context = null_mut();
            init()?;
            call!(cuCtxCreate_v3(&mut context, null_mut(), 0, 0, 0))?;
            Ok(Handle::Context { value: context as u64, primary: false })
        }
        Thing::Stream {} => {
            let mut stream = null_mut();
            call!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
            Ok(Handle::Stream(stream as u64))
        }
        Thing::Module { .. } => {
            let (mut module, ptx) = (null_mut(), CString::new(PTX).unwrap_or_default());
            call!(cuModuleLoadData(&mut module, ptx.as_ptr().cast()))?;
            Ok(Handle::Module(module as u64))
        }
        Thing::Memory { bytes, pool, .. } => {
            let pool = if let Some(Handle::Pool(pool)) = pool.as_deref().map(get).transpose()? {
                Some(pool)
            } else {
                None
            };
            let mut address = 0;
            match pool.and_then(|pool| pool.take(*bytes)) {
                Some(cached) => {
                    address = cached;
                    log::name_address(name, address);
                }
                None => call!(cuMemAlloc_v2(&mut address, *bytes as usize))?,
            }
            Ok(Handle::Memory { address, bytes: *bytes, pool })
        }
        Thing::Pool {} => Pool::new().map(Handle::Pool),
        Thing::Lock {} => {
            let folder =
                std::env::var_os(cuexit_runtime::DeviceLock::DIRECTORY_VAR).unwrap_or_default();
            let file = File::create(std::path::Path::new(&folder).join("gpu0.lock"))
                .map_err(|error| error.to_string())?;
            file.lock().map_err(|error| error.to_string())?;
            Ok(Handle::Lock(file.into_raw_fd()))
        }
        _ => Err(format!("the driver API has no {}", thing.noun())),
    }
}

pub fn release(handle: Handle) -> Played {
    match handle {
        Handle::Context { primary: true, .. } => call!(cuDevicePrimaryCtxRelease_v2(0)),
        Handle::Context { value, .. } => call!(cuCtxDestroy_v2(value as _)),
        Handle::Stream(stream) => call!(cuStreamDestroy_v2(stream as _)),
        Handle::Module(module) => call!(cuModuleUnload(module as _)),
        Handle::Memory { address, bytes, pool: Some(pool) } => {
            pool.give_back(address, bytes);
            Ok(())
        }
        Handle::Memory { address, .. } => call!(cuMemFree_v2(address)),
        Handle::Pool(pool) => {
            pool.destroy().into_iter().try_for_each(|address| call!(cuMemFree_v2(address)))
        }
        Handle::Lock(fd) => nix::unistd::close(fd).map_err(|error| error.to_string()),
    }
}

pub fn act(action: &Action) -> Played {
    match action {
        Action::Use { it } => call!(cuCtxSetCurrent(pointer(it)?)),
        Action::Launch { it, target, value: byte, stream } => {
            let (mut kernel, name) = (null_mut(), CString::new(STORE_KERNEL).unwrap_or_default());
            let (mut address, mut word) =
                (if target == NULL { 0 } else { value(target)?.0 }, [*byte; 4]);
            let mut params = [(&raw mut address).cast(), (&raw mut word).cast()];
            call!(cuModuleGetFunction(&mut kernel, pointer(it)?, name.as_ptr()))?;
            call!(cuLaunchKernel(
                kernel,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                stream_or_default(stream)?,
                params.as_mut_ptr(),
                null_mut()
            ))
        }
        Action::Fill { it, value: byte, stream } => {
            let (address, bytes) = value(it)?;
            call!(cuMemsetD8Async(address, *byte, bytes, stream_or_default(stream)?))
        }
        Action::Copy { it, to, stream } => {
            let (source, bytes) = value(it)?;
            call!(cuMemcpyDtoDAsync_v2(value(to)?.0, source, bytes, stream_or_default(stream)?))
        }
        Action::Verify { it, value: wanted } => {
            let mut found = 0u8;
            call!(cuMemcpyDtoH_v2((&raw mut found).cast(), value(it)?.0, 1))?;
            super::verify(it, found, *wanted)
        }
        Action::Sync { it } => match get(it)? {
            Handle::Stream(stream) => call!(cuStreamSynchronize(stream as _)),
            _ => call!(cuCtxSetCurrent(pointer(it)?)).and_then(|()| call!(cuCtxSynchronize())),
        },
        Action::Hold { it } => hold::hold(it, pointer(it)?),
        _ => Ok(()),
    }
}
