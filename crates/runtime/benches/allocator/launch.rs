//! A launch through the runtime against the raw call.
//!
//! The difference is smaller than the drift of either, so they take turns in short bursts and
//! the median of the paired ratios is reported. Criterion would time one after the other.

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaContext, sys};
use cuexit_runtime::{Arg, Device, Launch, Module};

const PTX: &std::ffi::CStr = c".version 7.0\n.target sm_52\n.address_size 64\n\
    .visible .entry nop(.param .u64 a, .param .u64 b, .param .u32 n) { ret; }";
/// Few enough that the driver's queue never fills.
const BURST: u32 = 200;
const ROUNDS: usize = 800;

pub fn compare(context: &Arc<CudaContext>) {
    let stream = Device::new(context).unwrap().stream(&context.new_stream().unwrap()).unwrap();
    let kernel = Module::load(PTX.to_bytes()).unwrap().kernel("nop").unwrap();
    let (input, mut output) = (stream.alloc(256).unwrap(), stream.alloc(256).unwrap());
    let (mut module, mut function, mut values) = (
        std::ptr::null_mut(),
        std::ptr::null_mut(),
        [input.read_on(&stream).unwrap(), output.write_on(&stream).unwrap(), 0],
    );
    let params =
        values.each_mut().map(|value| std::ptr::from_mut(value).cast::<std::ffi::c_void>());
    let raw_stream = stream.cudarc().cu_stream();

    let burst = |launch: &mut dyn FnMut()| {
        stream.synchronize().unwrap();
        let start = Instant::now();
        (0..BURST).for_each(|_| launch());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(BURST)
    };
    // SAFETY: the kernel takes these three parameters, and does nothing.
    let rounds: Vec<_> = unsafe {
        sys::cuModuleLoadData(&mut module, PTX.as_ptr().cast()).result().unwrap();
        sys::cuModuleGetFunction(&mut function, module, c"nop".as_ptr()).result().unwrap();
        let (mut library, mut of_library, none) = (
            std::ptr::null_mut(),
            std::ptr::null_mut(),
            std::ptr::null_mut::<*mut std::ffi::c_void>(),
        );
        sys::cuLibraryLoadData(
            &mut library,
            PTX.as_ptr().cast(),
            none.cast(),
            none,
            0,
            none.cast(),
            none,
            0,
        )
        .result()
        .unwrap();
        sys::cuLibraryGetKernel(&mut of_library, library, c"nop".as_ptr()).result().unwrap();
        let raw = |function| {
            sys::cuLaunchKernel(
                function,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                raw_stream,
                params.as_ptr().cast_mut(),
                std::ptr::null_mut(),
            )
            .result()
            .unwrap()
        };
        let asking = |function| {
            sys::cuStreamIsCapturing(
                raw_stream,
                &mut sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE,
            )
            .result()
            .unwrap();
            raw(function);
        };
        let mut ours = || {
            kernel
                .launch(
                    &stream,
                    Launch::linear(1, 1),
                    [Arg::read(&input), Arg::write(&mut output), Arg::value(&0u32)],
                )
                .unwrap()
        };
        (0..ROUNDS)
            .map(|_| {
                [
                    burst(&mut || raw(function)),
                    burst(&mut || raw(of_library.cast())),
                    burst(&mut || asking(function)),
                    burst(&mut ours),
                ]
            })
            .collect()
    };
    let names = [
        "raw, module function",
        "raw, library kernel",
        "module function, asked if capturing",
        "cuexit",
    ];
    for (index, name) in names.iter().enumerate() {
        let time = crate::median(rounds.iter().map(|round| round[index]).collect());
        let ratio = crate::median(rounds.iter().map(|round| round[index] / round[0]).collect());
        println!("launch: {name:36} {time:.0} ns, {ratio:.3} of the first");
    }
}
