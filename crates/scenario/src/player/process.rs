//! Steps about the process as a whole, which are the same in both APIs.

use std::io::Write;
use std::process::{Command, ExitCode, Stdio};

use cudarc::driver::sys;
use cuexit_calls::settings::Version;

use super::driver::{call, init, retain_primary};
use super::log::say;
use super::{PLAY_COMMAND, Played};

pub fn has_context() -> Played<bool> {
    let (mut current, mut flags, mut active) = (std::ptr::null_mut(), 0, 0);
    init()?;
    call!(cuCtxGetCurrent(&mut current))?;
    call!(cuDevicePrimaryCtxGetState(0, &mut flags, &mut active))?;
    Ok(active != 0 || !current.is_null())
}

pub fn probe_free_memory() -> Played {
    retain_primary()?;
    call!(cuMemGetInfo_v2(&mut 0, &mut 0))
}

pub fn isolate(text: &str, variant: &str, number: usize) -> Played {
    say("run the next steps in a fresh process");
    let run = || {
        let mut command = Command::new(std::env::current_exe()?);
        let mut child = command
            .args([PLAY_COMMAND, variant, &number.to_string()])
            .stdin(Stdio::piped())
            .spawn()?;
        child.stdin.take().map(|mut input| input.write_all(text.as_bytes())).transpose()?;
        child.wait()
    };
    let status = run().map_err(|error| error.to_string())?;
    status.success().then_some(()).ok_or_else(|| "the fresh process failed".into())
}

/// Prints the compute capability and the driver's CUDA version.
pub fn describe_device() -> ExitCode {
    use sys::CUdevice_attribute::*;
    let (mut major, mut minor, mut cuda) = (0, 0, 0);
    let asked = init()
        .and_then(|()| {
            call!(cuDeviceGetAttribute(&mut major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0))
        })
        .and_then(|()| {
            call!(cuDeviceGetAttribute(&mut minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0))
        })
        .and_then(|()| call!(cuDriverGetVersion(&mut cuda)));
    println!(
        "{}",
        asked.map_or_else(
            |error| error,
            |()| format!("{major}.{minor} {}", Version::from_driver(cuda))
        )
    );
    ExitCode::SUCCESS
}
