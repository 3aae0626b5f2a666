//! A real kernel from load to exit. It needs a GPU: `cargo run -p cuexit-runtime --example scale`.

use std::cell::RefCell;
use std::error::Error;

use cudarc::driver::CudaContext;
use cuexit_runtime::{Arg, Device, Launch, Registry, Workspace};

/// `out[i] = factor * in[i]`, for one block.
const PTX: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry scale(.param .u64 in, .param .u64 out, .param .f32 factor) {
    .reg .u64 from, to, offset;
    .reg .u32 i;
    .reg .f32 x, by;
    ld.param.u64 from, [in];
    ld.param.u64 to, [out];
    ld.param.f32 by, [factor];
    mov.u32 i, %tid.x;
    mul.wide.u32 offset, i, 4;
    add.u64 from, from, offset;
    add.u64 to, to, offset;
    ld.global.f32 x, [from];
    mul.f32 x, x, by;
    st.global.f32 [to], x;
    ret;
}";

// A static and a thread-local: the two places where CUDA resources usually die too late.
static MODULES: Registry = Registry::new();
thread_local! {
    static LAST_RESULT: RefCell<Option<Workspace>> = const { RefCell::new(None) };
}

fn main() -> Result<(), Box<dyn Error>> {
    let context = CudaContext::new(0)?;
    let stream = Device::new(&context)?.stream(&context.new_stream()?)?;
    let kernel = MODULES.get_or_load("scale", PTX)?.kernel("scale")?;

    let values = [1.0f32, 2.0, 3.0, 4.0];
    let mut input = stream.alloc(size_of_val(&values))?;
    let mut output = Workspace::borrow(&stream, size_of_val(&values))?;
    stream.upload(&values, &mut input)?;

    let args = [Arg::read(&input), Arg::write(&mut output), Arg::value(&2.5f32)];
    // SAFETY: the arguments match the kernel's, and each thread touches one of four elements.
    unsafe { kernel.launch(&stream, Launch::linear(1, 4), args) }?;
    // Safe while the kernel is queued: nothing can reuse the memory before it has run.
    drop(input);

    let result = stream.download::<f32>(&output)?;
    println!("{result:?}");
    assert_eq!(result, [2.5, 5.0, 7.5, 10.0]);

    // This outlives `main`, and keeps the stream and the context alive until it goes.
    LAST_RESULT.set(Some(output));
    Ok(())
}
