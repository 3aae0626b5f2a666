//! Steps about the process as a whole, which are the same in both APIs.

use std::ffi::CStr;
use std::path::Path;
use std::process::Command;

use cudarc::driver::sys::CUdevice_attribute::*;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::ForkResult;

use super::driver::{call, init, retain_primary};
use super::log::say;
use super::{PLAY_COMMAND, Played};
use crate::gpus::Gpu;

pub fn primary_is_active() -> Played<bool> {
    let mut active = 0;
    call!(cuDevicePrimaryCtxGetState(0, &mut 0, &mut active)).map(|()| active != 0)
}

pub fn has_context() -> Played<bool> {
    let mut current = std::ptr::null_mut();
    init()?;
    call!(cuCtxGetCurrent(&mut current))?;
    Ok(primary_is_active()? || !current.is_null())
}

pub fn probe_free_memory() -> Played {
    retain_primary(0)?;
    call!(cuMemGetInfo_v2(&mut 0, &mut 0))
}

pub fn isolate(path: &Path, variant: &str, number: usize) -> Played {
    say("run the next steps in a fresh process");
    let run = || {
        Command::new(std::env::current_exe()?)
            .arg(PLAY_COMMAND)
            .arg(path)
            .args([variant, &number.to_string()])
            .status()
    };
    let status = run().map_err(|error| error.to_string())?;
    status.success().then_some(()).ok_or_else(|| "the fresh process failed".into())
}

/// The child leaves as a data loader's worker does, without running exit handlers.
pub fn fork(child: impl FnOnce() -> u8) -> Played {
    say("fork");
    // SAFETY: what a forked child may do with its parent's state is what the story is about.
    match unsafe { nix::unistd::fork() }.map_err(|error| error.to_string())? {
        // SAFETY: this only ends the child.
        ForkResult::Child => unsafe { libc::_exit(child().into()) },
        ForkResult::Parent { child }
            if waitpid(child, None) == Ok(WaitStatus::Exited(child, 0)) =>
        {
            Ok(())
        }
        ForkResult::Parent { .. } => Err("the forked child failed".into()),
    }
}

pub fn describe_devices() -> Played<Vec<Gpu>> {
    let (mut count, mut cuda) = (0, 0);
    init()?;
    call!(cuDeviceGetCount(&mut count))?;
    call!(cuDriverGetVersion(&mut cuda))?;
    let describe = |device: i32| {
        let (mut major, mut minor, mut name) = (0, 0, [0u8; 256]);
        call!(cuDeviceGetAttribute(
            &mut major,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            device
        ))?;
        call!(cuDeviceGetAttribute(
            &mut minor,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            device
        ))?;
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
        Ok(Gpu {
            ordinal: device as usize,
            name,
            compute_capability: (major as u16, minor as u16),
            cuda,
        })
    };
    (0..count).map(describe).collect()
}
