//! The runtime's life in a process, and the primary contexts that it starts when they are needed.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use cuexit_calls::{Call, Code};

use super::{DriverCall, Runtime};
use crate::abi::Out;
use crate::driver::{Handle, Outcome, Stop, require};

static STARTED: OnceLock<DriverCall> = OnceLock::new();
static DEVICES: AtomicI32 = AtomicI32::new(0);
static UNLOADED: AtomicBool = AtomicBool::new(false);
/// The primary context of each device on which the runtime holds a reference.
static RETAINED: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

thread_local! {
    /// Used only while the thread has no context.
    static DEVICE: Cell<i32> = const { Cell::new(0) };
}

/// Registered after `cuInit`, so it runs just before the driver's shutdown. A static that was built
/// before the first runtime call finds both gone.
extern "C" fn unload() {
    UNLOADED.store(true, Ordering::Relaxed);
    let Some(&driver) = STARTED.get() else { return };
    let runtime = Runtime { call: Call::cudaDeviceReset, per_thread: false, major: 13, driver };
    for (device, _) in (0..).zip(&RETAINED).filter(|(_, it)| it.swap(0, Ordering::Relaxed) != 0) {
        let _ = runtime.driver(Call::cuDevicePrimaryCtxRelease, [device]);
    }
}

impl Runtime {
    pub fn start(&self) -> Outcome {
        require(!UNLOADED.load(Ordering::Relaxed), Code::DEINITIALIZED)?;
        if STARTED.get().is_none() {
            self.driver(Call::cuInit, [0])?;
            DEVICES.store(self.get(Call::cuDeviceGetCount, [0; 3])?, Ordering::Relaxed);
            if STARTED.set(self.driver).is_ok() {
                // SAFETY: a plain function.
                unsafe { libc::atexit(unload) };
            }
        }
        Ok(())
    }

    /// Also starts it again after a reset.
    pub fn primary(&self, device: i32) -> Result<Handle, Stop> {
        static STARTING: Mutex<()> = Mutex::new(());
        let slot = RETAINED.get(device as usize).ok_or(Code::INVALID_DEVICE)?;
        let (mut flags, mut active) = (0u32, 0i32);
        self.driver(
            Call::cuDevicePrimaryCtxGetState,
            [device as u64, &raw mut flags as u64, &raw mut active as u64],
        )?;
        if active == 0 || slot.load(Ordering::Acquire) == 0 {
            let _starting = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
            let context = self.get(Call::cuDevicePrimaryCtxRetain, [device as u64, 0, 0])?;
            if slot.swap(context, Ordering::AcqRel) != 0 && active != 0 {
                self.driver(Call::cuDevicePrimaryCtxRelease, [device as u64])?;
            }
        }
        Ok(slot.load(Ordering::Acquire))
    }

    fn current_device(&self) -> Result<(Handle, i32), Stop> {
        match self.get(Call::cuCtxGetCurrent, [0; 3])? {
            0 => Ok((0, DEVICE.get())),
            context => Ok((context, self.get(Call::cuCtxGetDevice, [0; 3])?)),
        }
    }

    /// A context that the program made current itself is used as it is.
    pub fn ensure_context(&self) -> Outcome {
        match self.current_device()? {
            (0, device) => self.driver(Call::cuCtxSetCurrent, [self.primary(device)?]),
            (context, device)
                if RETAINED[device as u8 as usize].load(Ordering::Acquire) == context =>
            {
                self.primary(device).map(drop)
            }
            _ => Ok(()),
        }
    }
}

/// Asked once, so it also works after a fork and after shutdown.
pub fn count_devices(runtime: &mut Runtime, out: Out<i32>) -> Outcome {
    if DEVICES.load(Ordering::Relaxed) == 0 {
        out.set(0).and(runtime.start())?;
    }
    out.set(DEVICES.load(Ordering::Relaxed))
}

pub fn device(runtime: &mut Runtime, out: Out<i32>) -> Outcome {
    out.set(runtime.current_device()?.1)
}

pub fn set_device(runtime: &mut Runtime, device: i32) -> Outcome {
    runtime.driver(Call::cuCtxSetCurrent, [runtime.primary(device)?])?;
    DEVICE.set(device);
    Ok(())
}

pub fn init_device(runtime: &mut Runtime, device: i32) -> Outcome {
    runtime.primary(device).map(drop)
}

pub fn reset(runtime: &mut Runtime) -> Outcome {
    runtime.driver(Call::cuDevicePrimaryCtxReset_v2, [runtime.current_device()?.1 as u64])
}

pub fn set_flags(runtime: &mut Runtime, flags: u32) -> Outcome {
    require(flags <= 0xff, Code::INVALID_VALUE)?;
    runtime.driver(
        Call::cuDevicePrimaryCtxSetFlags_v2,
        [runtime.current_device()?.1 as u64, flags.into()],
    )
}

pub fn flags(runtime: &mut Runtime, out: Out<u32>) -> Outcome {
    const MAP_HOST: u32 = 8;
    let (mut flags, mut active) = (0u32, 0i32);
    let args = [runtime.current_device()?.1 as u64, &raw mut flags as u64, &raw mut active as u64];
    runtime.driver(Call::cuDevicePrimaryCtxGetState, args)?;
    out.set(flags | MAP_HOST)
}

pub fn switch_peer_access(runtime: &mut Runtime, peer: i32) -> Outcome {
    let enable = runtime.call == Call::cudaDeviceEnablePeerAccess;
    runtime.driver(
        if enable { Call::cuCtxEnablePeerAccess } else { Call::cuCtxDisablePeerAccess },
        [runtime.primary(peer)?],
    )
}
