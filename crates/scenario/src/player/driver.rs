//! Steps as bare driver calls through cudarc, with none of the care that would hide a bug.

use std::fs::File;
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;

use cudarc::driver::sys;
use cuexit_calls::Code;
use cuexit_calls::settings::{STORE_KERNEL, STORE_PTX};

use super::memory::Memory;
use super::owners::driver_handle as get;
use super::pool::Pool;
use super::{Played, callback};
use crate::format::{Action, NULL, Name, Thing};

#[derive(Clone)]
pub enum Handle {
    /// A primary context has its device.
    Context(u64, Option<i32>),
    Stream(u64),
    Event(u64),
    Module(u64),
    Graph(u64),
    Memory(Memory),
    Pool(Pool),
    Lock(i32),
}

pub fn check(name: &str, result: sys::CUresult) -> Played {
    let (name, code) = (name.split('_').next().unwrap_or(name), Code(result as u32));
    matches!(code, Code::SUCCESS | Code::NOT_READY)
        .then_some(())
        .ok_or_else(|| format!("{name} returned {code}"))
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

pub fn retain_primary(device: i32) -> Played<u64> {
    init()?;
    let context = made(|context| call!(cuDevicePrimaryCtxRetain(context, device)))?;
    call!(cuCtxSetCurrent(context as _)).map(|()| context)
}

/// The handle that a call stores.
fn made<T>(call: impl FnOnce(&mut *mut T) -> Played) -> Played<u64> {
    let mut handle = null_mut();
    call(&mut handle).map(|()| handle as u64)
}

/// A handle's value and its size in bytes. The loader has checked that it is of the right kind.
fn value(name: &str) -> Played<(u64, usize)> {
    use Handle::*;
    Ok(match get(name)? {
        Memory(memory) => (memory.address, memory.bytes),
        Context(value, _) | Stream(value) | Event(value) | Module(value) | Graph(value) => {
            (value, 0)
        }
        Pool(_) | Lock(_) => (0, 0),
    })
}

pub fn pointer<T>(name: &str) -> Played<*mut T> {
    Ok(value(name)?.0 as *mut T)
}

fn or_default(stream: &Option<Name>) -> Played<sys::CUstream> {
    stream.as_deref().map_or(Ok(null_mut()), pointer)
}

pub fn create(name: &str, thing: &Thing) -> Played<Handle> {
    Ok(match thing {
        Thing::PrimaryContext { device } => {
            Handle::Context(retain_primary((*device).into())?, Some((*device).into()))
        }
        Thing::Context { device } => {
            init()?;
            Handle::Context(
                made(|it| call!(cuCtxCreate_v3(it, null_mut(), 0, 0, (*device).into())))?,
                None,
            )
        }
        Thing::Stream { blocking } => {
            Handle::Stream(made(|it| call!(cuStreamCreate(it, (!blocking).into())))?)
        }
        Thing::Event {} => Handle::Event(made(|it| call!(cuEventCreate(it, 0)))?),
        Thing::Module { .. } => {
            Handle::Module(made(|it| call!(cuModuleLoadData(it, STORE_PTX.as_ptr().cast())))?)
        }
        Thing::Graph { stream } => {
            let graph = made(|it| call!(cuStreamEndCapture(pointer(stream)?, it)))?;
            let executable = made(|it| call!(cuGraphInstantiateWithFlags(it, graph as _, 0)))?;
            call!(cuGraphDestroy(graph as _)).map(|()| Handle::Graph(executable))?
        }
        Thing::Memory { bytes, kind, pool, stream } => {
            let pool = if let Some(Handle::Pool(pool)) = pool.as_deref().map(get).transpose()? {
                Some(pool)
            } else {
                None
            };
            let stream = or_default(stream)? as usize;
            Handle::Memory(
                Memory { address: 0, bytes: *bytes as usize, kind: *kind, pool, stream }
                    .allocate(name)?,
            )
        }
        Thing::Pool {} => Handle::Pool(Pool::new()?),
        Thing::Lock {} => {
            let folder =
                std::env::var_os(cuexit_runtime::DeviceLock::DIRECTORY_VAR).unwrap_or_default();
            let file = File::create(std::path::Path::new(&folder).join("gpu0.lock"))
                .and_then(|file| file.lock().map(|()| file));
            Handle::Lock(file.map_err(|error| error.to_string())?.into_raw_fd())
        }
        _ => return Err(format!("the driver API has no {}", thing.noun())),
    })
}

pub fn release(handle: Handle) -> Played {
    match handle {
        Handle::Context(_, Some(device)) => call!(cuDevicePrimaryCtxRelease_v2(device)),
        Handle::Context(context, None) => call!(cuCtxDestroy_v2(context as _)),
        Handle::Stream(stream) => call!(cuStreamDestroy_v2(stream as _)),
        Handle::Event(event) => call!(cuEventDestroy_v2(event as _)),
        Handle::Module(module) => call!(cuModuleUnload(module as _)),
        Handle::Graph(graph) => call!(cuGraphExecDestroy(graph as _)),
        Handle::Memory(memory) => memory.release(),
        Handle::Pool(pool) => {
            pool.destroy().into_iter().try_for_each(|address| call!(cuMemFree_v2(address)))
        }
        Handle::Lock(fd) => nix::unistd::close(fd).map_err(|error| error.to_string()),
    }
}

fn launch(module: &str, target: &str, byte: u8, stream: sys::CUstream) -> Played {
    let (mut address, mut word) = (if target == NULL { 0 } else { value(target)?.0 }, [byte; 4]);
    let mut params = [(&raw mut address).cast(), (&raw mut word).cast()];
    let kernel =
        made(|it| call!(cuModuleGetFunction(it, pointer(module)?, STORE_KERNEL.as_ptr())))?;
    call!(cuLaunchKernel(kernel as _, 1, 1, 1, 1, 1, 1, 0, stream, params.as_mut_ptr(), null_mut()))
}

pub fn act(action: &Action) -> Played {
    match action {
        Action::Use { it } => call!(cuCtxSetCurrent(pointer(it)?)),
        Action::Launch { it, target: Some(target), value, stream } => {
            launch(it, target, *value, or_default(stream)?)
        }
        Action::Launch { it, target: None, stream, .. } => {
            call!(cuGraphLaunch(pointer(it)?, or_default(stream)?))
        }
        Action::Fill { it, value: byte, stream } => {
            let (address, bytes) = value(it)?;
            call!(cuMemsetD8Async(address, *byte, bytes, or_default(stream)?))
        }
        Action::Copy { it, to, stream } => {
            let (source, bytes) = value(it)?;
            call!(cuMemcpyDtoDAsync_v2(value(to)?.0, source, bytes, or_default(stream)?))
        }
        Action::Verify { it, value: wanted } => {
            let mut found = 0u8;
            call!(cuMemcpyDtoH_v2((&raw mut found).cast(), value(it)?.0, 1))?;
            super::verify(it, found, *wanted)
        }
        Action::Sync { it } => match get(it)? {
            Handle::Stream(stream) => call!(cuStreamSynchronize(stream as _)),
            Handle::Event(event) => call!(cuEventSynchronize(event as _)),
            _ => call!(cuCtxSetCurrent(pointer(it)?)).and_then(|()| call!(cuCtxSynchronize())),
        },
        Action::Query { it } => match get(it)? {
            Handle::Stream(stream) => call!(cuStreamQuery(stream as _)),
            _ => call!(cuEventQuery(pointer(it)?)),
        },
        Action::Record { it, stream } => call!(cuEventRecord(pointer(it)?, or_default(stream)?)),
        Action::Wait { it, stream } => {
            call!(cuStreamWaitEvent(or_default(stream)?, pointer(it)?, 0))
        }
        Action::Capture { it } => call!(cuStreamBeginCapture_v2(
            pointer(it)?,
            sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL
        )),
        Action::Hold { it } => callback::hold(it, pointer(it)?),
        _ => Ok(()),
    }
}
