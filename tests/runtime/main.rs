//! `cuexit-runtime` under `cuexit check`, on the simulator or on a GPU.

mod allocator;
mod exit;
mod graphs;
mod images;
mod lock;
mod modules;
mod random_orders;
#[path = "../support/mod.rs"]
mod support;
mod sweep;
mod tensor_maps;

use cudarc::driver::CudaContext;
use cuexit_runtime::{Arg, Buffer, Device, Kernel, Launch, Module, Stream};
use support::{Finished, in_child};

/// The simulator executes a kernel of this name.
const STORE_PTX: &str = ".version 7.0\n.target sm_52\n.address_size 64
.visible .entry cuexit_store(.param .u64 target, .param .u32 value) {
    .reg .u64 address; .reg .u32 word;
    ld.param.u64 address, [target]; ld.param.u32 word, [value]; st.global.u32 [address], word; ret;
}";

/// The body must pass, with no finding at all and no clean-up error.
fn checked_with(backend: &str, options: &[&str], body: impl FnOnce()) {
    if let Some(finished) = in_child(backend, options, body) {
        finished.has_status(0).finds(&[]);
        assert!(!finished.stderr.contains("during clean-up"), "{}", finished.stderr);
    }
}

fn checked(body: impl FnOnce()) {
    checked_with(&support::backend(), &[], body);
}

/// For tests that fault the device or fill it.
fn simulated(settings: &str, body: impl FnOnce()) {
    checked_with("sim", &["--sim", settings], body);
}

fn device() -> Device {
    Device::new(&CudaContext::new(0).unwrap()).unwrap()
}

fn new_stream(device: &Device) -> Stream {
    device.stream(&device.context().new_stream().unwrap()).unwrap()
}

fn store_kernel() -> Kernel {
    Module::load(STORE_PTX).unwrap().kernel("cuexit_store").unwrap()
}

/// Stores `value` in the buffer's first word. With no buffer, the kernel faults.
fn store(
    kernel: &Kernel,
    stream: &Stream,
    target: Option<&mut Buffer>,
    value: u32,
) -> cuexit_runtime::Result<()> {
    // SAFETY: the kernel takes an address and a word, and every buffer here has four bytes.
    unsafe {
        kernel.launch(
            stream,
            Launch::linear(1, 1),
            [target.map_or(Arg::value(&0u64), Arg::write), Arg::value(&value)],
        )
    }
}
