//! A launch through the runtime against the raw call.
//!
//! The difference is smaller than the drift of either, so the two take turns in short bursts and
//! the median of the paired ratios is reported. Criterion would time one after the other.

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaContext, sys};
use cuexit_runtime::{Arg, Device, Launch, Module};

const PTX: &std::ffi::CStr = c".version 7.0\n.target sm_52\n.address_size 64\n\
    .visible .entry nop(.param .u64 a, .param .u64 b, .param .u32 n) { ret; }";
/// Few enough that the driver's queue never fills.
const BURST: u32 = 200;
const ROUNDS: usize = 1500;

pub fn compare(context: &Arc<CudaContext>) {
    let stream = Device::new(context).unwrap().stream(&context.new_stream().unwrap()).unwrap();
    let kernel = Module::load(PTX.to_bytes()).unwrap().kernel("nop").unwrap();
    let (input, mut output) = (stream.alloc(256).unwrap(), stream.alloc(256).unwrap());
    let (mut module, mut function, mut values) = (
        std::ptr::null_mut(),
        std::ptr::null_mut(),
        [input.read_on(&stream).unwrap(), output.write_on(&stream).unwrap(), 0],
    );
    let mut params = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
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
        let mut raw = || {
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
                params.as_mut_ptr(),
                std::ptr::null_mut(),
            )
            .result()
            .unwrap()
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
        (0..ROUNDS).map(|_| (burst(&mut raw), burst(&mut ours))).collect()
    };
    let median = |of: fn(&(f64, f64)) -> f64| crate::median(rounds.iter().map(of).collect());
    println!(
        "launch: raw {:.0} ns, cuexit {:.0} ns, ratio {:.3}",
        median(|it| it.0),
        median(|it| it.1),
        median(|it| it.1 / it.0)
    );
}
