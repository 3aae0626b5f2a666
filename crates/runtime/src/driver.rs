//! The driver's functions, behind the gate.
//!
//! They are looked up here and not through `cudarc::driver::sys`, which panics on a missing symbol,
//! returns a closed enum, and has a different set of functions for each CUDA version.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use crate::gate::Pass;
use crate::{CallError, Error, Result, exit};

pub type Handle = u64;

pub const OUT_OF_MEMORY: u32 = 2;
const DEINITIALIZED: u32 = 4;
pub const CAPTURE_IMPLICIT: u32 = 906;
const RELAXED_CAPTURE: u32 = 2;

/// `CUmemAllocationProp`.
#[repr(C)]
pub struct MemoryProperties {
    pub kind: u32,
    pub handle_types: u32,
    pub location: [i32; 2],
    pub reserved: [u64; 2],
}

/// Permission to call the driver, which holds shutdown off.
pub struct Driver<'a> {
    functions: &'static Functions,
    pass: Pass<'static>,
    /// Where the context that is being used keeps its first fault.
    fault: Option<&'a OnceLock<CallError>>,
}

macro_rules! functions {
    ($(fn $name:ident($($arg:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Functions {
            $($name: Option<unsafe extern "C" fn($($type),*) -> u32>,)*
            error_name: Option<unsafe extern "C" fn(u32, *mut *const c_char) -> u32>,
        }

        impl Functions {
            fn load() -> Functions {
                // SAFETY: the name is the one under which cudarc's copy is known to the loader, and
                // the signatures are the driver API's.
                unsafe {
                    let library = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY);
                    Functions {
                        $($name: find(library, concat!(stringify!($name), "\0")),)*
                        error_name: find(library, "cuGetErrorName\0"),
                    }
                }
            }
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "mirrors the driver API")]
        impl Driver<'_> {$(
            #[inline]
            pub unsafe fn $name(&self, $($arg: $type),*) -> Result<()> {
                let Some(function) = self.functions.$name else { return Err(Error::DriverLacks(stringify!($name))) };
                if !self.pass.is_valid() {
                    return Err(exit::why_closed());
                }
                // SAFETY: the caller passes what the driver API asks for.
                match unsafe { function($($arg),*) } {
                    0 => Ok(()),
                    code => Err(self.failed(stringify!($name), code)),
                }
            }
        )*}
    };
}

unsafe fn find<F>(library: *mut c_void, name: &str) -> Option<F> {
    // SAFETY: `name` ends in a NUL, and the caller names a function of type `F`.
    unsafe {
        let address = (!library.is_null()).then(|| libc::dlsym(library, name.as_ptr().cast()))?;
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

functions! {
    fn cuInit(flags: u32);
    fn cuDriverGetVersion(version: &mut i32);
    fn cuDeviceGet(device: &mut i32, ordinal: i32);
    fn cuDeviceGetAttribute(value: &mut i32, attribute: u32, device: i32);
    fn cuDeviceGetUuid_v2(uuid: &mut [u8; 16], device: i32);
    fn cuDeviceTotalMem_v2(bytes: &mut u64, device: i32);
    fn cuCtxGetCurrent(context: &mut Handle);
    fn cuCtxPushCurrent_v2(context: Handle);
    fn cuCtxPopCurrent_v2(context: &mut Handle);
    fn cuThreadExchangeStreamCaptureMode(mode: &mut u32);

    fn cuLibraryLoadData(library: &mut Handle, image: *const u8, a: u64, b: u64, jit_options: u32, c: u64, d: u64, options: u32);
    fn cuLibraryUnload(library: Handle);
    fn cuKernelGetFunction(function: &mut Handle, kernel: Handle);
    fn cuLibraryGetKernel(kernel: &mut Handle, library: Handle, name: *const c_char);
    fn cuKernelSetAttribute(attribute: u32, value: i32, kernel: Handle, device: i32);
    fn cuLaunchKernel(kernel: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, stream: Handle, params: *const *const c_void, extra: u64);

    fn cuMemGetAllocationGranularity(bytes: &mut u64, properties: &MemoryProperties, option: u32);
    fn cuMemAddressReserve(address: &mut u64, len: u64, alignment: u64, hint: u64, flags: u64);
    fn cuMemAddressFree(address: u64, len: u64);
    fn cuMemCreate(memory: &mut Handle, len: u64, properties: &MemoryProperties, flags: u64);
    fn cuMemRelease(memory: Handle);
    fn cuMemMap(address: u64, len: u64, offset: u64, memory: Handle, flags: u64);
    fn cuMemUnmap(address: u64, len: u64);
    fn cuMemSetAccess(address: u64, len: u64, access: &[i32; 3], count: usize);
    fn cuMemsetD8Async(target: u64, value: u8, len: usize, stream: Handle);
    fn cuMemcpyDtoDAsync_v2(target: u64, source: u64, len: usize, stream: Handle);
    fn cuMemcpyHtoDAsync_v2(target: u64, source: *const u8, len: usize, stream: Handle);
    fn cuMemcpyDtoHAsync_v2(target: *mut u8, source: u64, len: usize, stream: Handle);

    fn cuStreamSynchronize(stream: Handle);
    fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    fn cuStreamIsCapturing(stream: Handle, status: &mut u32);
    fn cuStreamGetCaptureInfo_v2(stream: Handle, status: &mut u32, id: &mut u64, graph: &mut Handle, nodes: u64, count: u64);
    fn cuEventCreate(event: &mut Handle, flags: u32);
    fn cuEventDestroy_v2(event: Handle);
    fn cuEventRecord(event: Handle, stream: Handle);
    fn cuUserObjectCreate(object: &mut Handle, data: *mut c_void, destroy: unsafe extern "C" fn(*mut c_void), references: u32, flags: u32);
    fn cuUserObjectRelease(object: Handle, count: u32);
    fn cuGraphRetainUserObject(graph: Handle, object: Handle, count: u32, flags: u32);

    fn cuTensorMapEncodeTiled(map: *mut u8, data_type: u32, rank: u32, address: u64, dims: *const u64, strides: *const u64, tile: *const u32, steps: *const u32, interleave: u32, swizzle: u32, promotion: u32, fill: u32);
    fn cuTensorMapEncodeIm2col(map: *mut u8, data_type: u32, rank: u32, address: u64, dims: *const u64, strides: *const u64, lower: *const i32, upper: *const i32, channels: u32, pixels: u32, steps: *const u32, interleave: u32, swizzle: u32, promotion: u32, fill: u32);
}

static READY: OnceLock<&'static Functions> = OnceLock::new();

impl<'a> Driver<'a> {
    /// For calls that concern no context.
    #[inline]
    pub fn enter() -> Result<Driver<'a>> {
        let pass = exit::enter()?;
        match READY.get() {
            Some(functions) => Ok(Driver { functions, pass, fault: None }),
            None => Driver::start(pass),
        }
    }

    /// Fails with the context's first fault, if it has had one.
    #[inline]
    pub fn enter_with(fault: &'a OnceLock<CallError>) -> Result<Driver<'a>> {
        let driver = Driver { fault: Some(fault), ..Driver::enter()? };
        fault.get().map_or(Ok(driver), |first| Err(Error::DeviceFault(*first)))
    }

    #[cold]
    fn start(pass: Pass<'static>) -> Result<Driver<'a>> {
        static LOADED: OnceLock<Functions> = OnceLock::new();
        let driver = Driver { functions: LOADED.get_or_init(Functions::load), pass, fault: None };
        // SAFETY: takes no pointer.
        unsafe { driver.cuInit(0) }?;
        READY.get_or_init(|| {
            exit::watch();
            driver.functions
        });
        Ok(driver)
    }

    #[cold]
    fn failed(&self, call: &'static str, code: u32) -> Error {
        if code == DEINITIALIZED {
            exit::driver_is_gone();
            return Error::ShuttingDown;
        }
        self.classify(call.split('_').next().unwrap_or(call), code)
    }

    pub fn classify(&self, call: &'static str, code: u32) -> Error {
        let mut name = c"unknown error".as_ptr();
        // SAFETY: the driver stores a static C string, or a null pointer, or nothing.
        let name = unsafe {
            if let Some(error_name) = self.functions.error_name.filter(|_| self.pass.is_valid()) {
                error_name(code, &mut name);
            }
            if name.is_null() {
                "unknown error"
            } else {
                CStr::from_ptr(name).to_str().unwrap_or("")
            }
        };
        let error = CallError { call, code, name };
        match (code, self.fault) {
            (214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911, Some(first)) => {
                Error::DeviceFault(*first.get_or_init(|| error))
            }
            _ => Error::Driver(error),
        }
    }

    /// Runs `work` with a context current, on top of the thread's own. Setting that one
    /// back by its handle would be invalid if another thread had destroyed it.
    #[inline]
    pub fn in_context<T>(&self, context: Handle, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut own = 0;
        // SAFETY: the caller keeps `context` alive, and only what was pushed is popped.
        unsafe {
            self.cuCtxGetCurrent(&mut own)?;
            if own == context {
                return work();
            }
            self.cuCtxPushCurrent_v2(context)?;
            let result = work();
            self.cuCtxPopCurrent_v2(&mut own).and(result)
        }
    }

    /// Runs `work` so that it cannot break a capture that some other stream is making.
    pub fn beside_captures<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut mode = RELAXED_CAPTURE;
        // SAFETY: only swaps a setting of this thread, and then swaps it back.
        unsafe {
            self.cuThreadExchangeStreamCaptureMode(&mut mode)?;
            let result = work();
            self.cuThreadExchangeStreamCaptureMode(&mut mode).and(result)
        }
    }
}
