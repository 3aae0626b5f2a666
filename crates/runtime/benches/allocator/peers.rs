//! The three allocators behind one interface. Each starts empty.

use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, sys};
use cuexit_runtime::{Buffer, Device};

use crate::trace::{SLOTS, Step};

pub trait Allocator: Sync {
    /// Plays the steps, and frees what is left.
    fn play(&self, steps: &[Step], streams: &[Arc<CudaStream>]);
    fn peak_reserved(&self) -> u64;
}

pub type Make = fn(&Arc<CudaContext>) -> Box<dyn Allocator>;

/// The path of `torch.cc`, built as a library.
pub const TORCH_VAR: &str = "CUEXIT_BENCH_TORCH";

pub const PEERS: [(&str, Make); 3] = [
    ("cuexit", |context| Box::new(Device::new(context).unwrap())),
    ("driver", |context| Box::new(DriverPool::new(context))),
    ("torch", |_| Box::new(Torch::new())),
];

impl Allocator for Device {
    fn play(&self, steps: &[Step], streams: &[Arc<CudaStream>]) {
        let streams: Vec<_> = streams.iter().map(|stream| self.stream(stream).unwrap()).collect();
        let mut slots = [const { None::<Buffer> }; SLOTS];
        for step in steps {
            slots[step.slot as usize] = None;
            slots[step.slot as usize] =
                Some(streams[step.stream as usize].alloc(step.bytes as usize).unwrap());
        }
    }

    fn peak_reserved(&self) -> u64 {
        self.stats().unwrap().peak_reserved as u64
    }
}

/// The default pool, told to keep all that it has.
struct DriverPool(usize);

impl DriverPool {
    fn new(context: &CudaContext) -> DriverPool {
        use sys::CUmemPool_attribute::*;
        let mut pool = std::ptr::null_mut();
        // SAFETY: both attributes are 64-bit integers.
        unsafe {
            sys::cuDeviceGetDefaultMemPool(&mut pool, context.cu_device()).result().unwrap();
            for (attribute, mut value) in [
                (CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX),
                (CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, 0),
            ] {
                sys::cuMemPoolSetAttribute(pool, attribute, (&raw mut value).cast())
                    .result()
                    .unwrap();
            }
        }
        DriverPool(pool as usize)
    }
}

impl Allocator for DriverPool {
    fn play(&self, steps: &[Step], streams: &[Arc<CudaStream>]) {
        let mut slots = [(0, std::ptr::null_mut()); SLOTS];
        // SAFETY: each address is freed once, on the live stream that allocated it.
        unsafe {
            let free = |(address, stream)| {
                assert!(address == 0 || sys::cuMemFreeAsync(address, stream).result().is_ok())
            };
            for step in steps {
                let slot = &mut slots[step.slot as usize];
                free(*slot);
                slot.1 = streams[step.stream as usize].cu_stream();
                sys::cuMemAllocAsync(&mut slot.0, step.bytes as usize, slot.1).result().unwrap();
            }
            slots.into_iter().for_each(free);
        }
    }

    fn peak_reserved(&self) -> u64 {
        let (mut peak, attribute) =
            (0u64, sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH);
        // SAFETY: the attribute is a 64-bit integer.
        unsafe { sys::cuMemPoolGetAttribute(self.0 as _, attribute, (&raw mut peak).cast()) }
            .result()
            .unwrap();
        peak
    }
}

impl Drop for DriverPool {
    fn drop(&mut self) {
        // SAFETY: the default pool lasts as long as the device.
        let _ = unsafe { (sys::cuCtxSynchronize(), sys::cuMemPoolTrimTo(self.0 as _, 0)) };
    }
}

struct Torch {
    reset: extern "C" fn(),
    play: unsafe extern "C" fn(*const Step, usize, *const sys::CUstream),
    peak_reserved: extern "C" fn() -> u64,
}

impl Torch {
    fn new() -> Torch {
        unsafe fn function<F>(library: *mut c_void, name: &CStr) -> F {
            // SAFETY: the caller names a function of this type.
            unsafe { std::mem::transmute_copy(&libc::dlsym(library, name.as_ptr())) }
        }
        let path = CString::new(std::env::var(TORCH_VAR).unwrap()).unwrap();
        // SAFETY: the library is `torch.cc`, whose functions have these signatures.
        let torch = unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            assert!(!library.is_null(), "{:?}", CStr::from_ptr(libc::dlerror()));
            Torch {
                reset: function(library, c"torch_reset"),
                play: function(library, c"torch_play"),
                peak_reserved: function(library, c"torch_peak_reserved"),
            }
        };
        (torch.reset)();
        torch
    }
}

impl Allocator for Torch {
    fn play(&self, steps: &[Step], streams: &[Arc<CudaStream>]) {
        let streams: Vec<_> = streams.iter().map(|stream| stream.cu_stream()).collect();
        // SAFETY: the steps name only these streams.
        unsafe { (self.play)(steps.as_ptr(), steps.len(), streams.as_ptr()) }
    }

    fn peak_reserved(&self) -> u64 {
        (self.peak_reserved)()
    }
}

impl Drop for Torch {
    fn drop(&mut self) {
        (self.reset)();
    }
}
