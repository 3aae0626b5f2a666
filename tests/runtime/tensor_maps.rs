use std::sync::Arc;

use cuexit_runtime::tensor_map::{
    DataType, Fill, Interleave, L2Promotion, Layout, Swizzle, Target, Window,
};
use cuexit_runtime::{Arg, Error, Launch, Module};
use rstest::rstest;
use serde::Deserialize;

use crate::{checked, device, new_stream};

/// One recorded call to the driver.
#[derive(Deserialize, Debug)]
struct Row {
    dtype: usize,
    rank: usize,
    offset: usize,
    dims: Vec<u64>,
    strides: Vec<u64>,
    r#box: Option<Vec<u32>>,
    lower: Option<Vec<i32>>,
    upper: Option<Vec<i32>>,
    channels: Option<u32>,
    pixels: Option<u32>,
    element_strides: Vec<u32>,
    interleave: usize,
    swizzle: usize,
    l2_promotion: usize,
    oob_fill: usize,
    result: u32,
}

impl Row {
    /// None if the types cannot express it.
    fn layout(&self) -> Option<Layout> {
        let data_type = *DataType::ALL.get(self.dtype).filter(|_| self.rank == self.dims.len())?;
        let layout = match &self.r#box {
            Some(tile) => Layout::tiled(data_type, &self.dims, tile),
            None => Layout::im2col(
                data_type,
                &self.dims,
                Window {
                    lower: self.lower.clone()?,
                    upper: self.upper.clone()?,
                    channels: self.channels?,
                    pixels: self.pixels?,
                },
            ),
        };
        let layout = layout.strides(&self.strides).element_strides(&self.element_strides);
        let layout = layout
            .interleave(*Interleave::ALL.get(self.interleave)?)
            .swizzle(*Swizzle::ALL.get(self.swizzle)?);
        Some(
            layout
                .l2_promotion(*L2Promotion::ALL.get(self.l2_promotion)?)
                .fill(*Fill::ALL.get(self.oob_fill)?),
        )
    }
}

#[rstest]
fn the_validator_matches_every_recorded_call(
    #[values("h100/tensor-maps", "h200/im2col-maps")] recording: &str,
) {
    let text = std::fs::read_to_string(format!("tests/data/{recording}.jsonl")).unwrap();
    let hopper = Target { compute_capability: (9, 0), cuda: (13, 0) };
    for row in text.lines().map(|line| serde_json::from_str::<Row>(line).unwrap()) {
        let verdict = row.layout().map(|layout| layout.validate(hopper, row.offset));
        // cuda.h forbids this, though the driver takes it.
        let is_forbidden = row.interleave == Interleave::Bytes32 as usize
            && row.swizzle != Swizzle::Bytes32 as usize;
        let is_valid = row.result == 0 && !is_forbidden;
        assert_eq!(verdict == Some(Ok(())), is_valid, "{row:?}: {verdict:?}");
    }
    assert_eq!(text.lines().count(), 2000);
}

#[test]
fn binding_checks_bounds_and_keeps_the_memory() {
    checked(|| {
        let stream = new_stream(&device());
        let buffer = Arc::new(stream.alloc(63 * 512 + 256 + 16).unwrap());
        let padded = Layout::tiled(DataType::F32, &[64, 64], &[32, 8]).strides(&[512]);
        let map = padded.bind(buffer.clone(), 16).unwrap();
        let Err(Error::TensorMap(refusal)) = padded.bind(buffer.clone(), 32) else {
            panic!("16 bytes past the end were accepted")
        };
        assert_eq!(
            refusal.to_string(),
            "buffer.len() is 32528, but must hold the tensor, which ends at byte 32544"
        );

        let window = Window { lower: vec![-1, -1], upper: vec![-1, -1], channels: 16, pixels: 32 };
        Layout::im2col(DataType::F16, &[16, 8, 8, 2], window).bind(buffer.clone(), 0).unwrap();
        Layout::tiled(DataType::U8, &[64], &[16]).bind(buffer, 0).unwrap();
        assert_ne!(stream.device().stats().unwrap().in_use, 0);
        drop(map);
        assert_eq!(stream.device().stats().unwrap().in_use, 0);
    });
}

/// Loads the tile of 32 by 8 words at (x, y) into shared memory, and copies it out. 256 threads.
const LOAD_TILE: &str = "
.version 8.0
.target sm_90
.address_size 64
.visible .entry load_tile(.param .align 64 .b8 map[128], .param .u64 out, .param .u32 x, .param .u32 y) {
    .shared .align 1024 .b8 tile[1024];
    .shared .align 8 .b64 arrived;
    .reg .pred first, done;
    .reg .u32 i, cx, cy, word, from;
    .reg .u64 descriptor, to, offset;
    mov.u32 i, %tid.x;
    setp.eq.u32 first, i, 0;
    mov.u64 descriptor, map;
    cvta.param.u64 descriptor, descriptor;
    ld.param.u32 cx, [x];
    ld.param.u32 cy, [y];
    @first mbarrier.init.shared.b64 [arrived], 1;
    fence.proxy.async;
    bar.sync 0;
    @first mbarrier.arrive.expect_tx.shared.b64 _, [arrived], 1024;
    @first cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [descriptor, {cx, cy}], [arrived];
WAIT:
    mbarrier.try_wait.parity.shared.b64 done, [arrived], 0;
    @!done bra WAIT;
    mov.u32 from, tile;
    mad.lo.u32 from, i, 4, from;
    ld.shared.u32 word, [from];
    ld.param.u64 to, [out];
    mul.wide.u32 offset, i, 4;
    add.u64 to, to, offset;
    st.global.u32 [to], word;
    ret;
}";

#[test]
#[ignore = "needs a GPU of compute capability 9.0 or later"]
fn a_kernel_loads_the_right_tile() {
    checked(|| {
        let stream = new_stream(&device());
        let kernel = Module::load(LOAD_TILE).unwrap().kernel("load_tile").unwrap();
        let values: Vec<u32> = (0..100 * 60).map(|_| fastrand::u32(1..)).collect();
        let mut tensor = stream.alloc(4 * values.len()).unwrap();
        stream.upload(&values, &mut tensor).unwrap();
        let tensor = Arc::new(tensor);

        // The second tile hangs over two edges.
        for (swizzle, x, y) in
            [(Swizzle::None, 32u32, 16u32), (Swizzle::None, 80, 56), (Swizzle::Bytes128, 4, 3)]
        {
            let map = Layout::tiled(DataType::U32, &[100, 60], &[32, 8])
                .swizzle(swizzle)
                .bind(tensor.clone(), 0)
                .unwrap();
            let mut out = stream.alloc(1024).unwrap();
            stream.fill(&mut out, 0xff).unwrap();
            let args =
                [Arg::load_through(&map), Arg::write(&mut out), Arg::value(&x), Arg::value(&y)];
            // SAFETY: these are the kernel's parameters, and its 256 threads each store one word.
            unsafe { kernel.launch(&stream, Launch::linear(1, 256), args) }.unwrap();

            let expected = (0..256).map(|i| {
                let (row, column) = (i / 32, i % 32);
                let column = if swizzle == Swizzle::None { column } else { column ^ (row * 4) };
                if x + column < 100 && y + row < 60 {
                    values[((y + row) * 100 + x + column) as usize]
                } else {
                    0
                }
            });
            assert_eq!(stream.download::<u32>(&out).unwrap(), expected.collect::<Vec<_>>());
        }
    });
}
