//! Each tensor-map rule, at its edge. A refusal must name the field, the value and the rule.

use cuexit_runtime::tensor_map::DataType::*;
use cuexit_runtime::tensor_map::{DataType, Fill, Interleave, Layout, Swizzle, Target, Window};
use rstest::rstest;

const H100: Target = Target { compute_capability: (9, 0), cuda: (13, 0) };
const B200: Target = Target { compute_capability: (10, 0), cuda: (12, 8) };

fn matrix(data_type: DataType, row: u32) -> Layout {
    Layout::tiled(data_type, &[256, 256], &[row, 8])
}

fn image(lower: i32, upper: i32, channels: u32, pixels: u32) -> Layout {
    Layout::im2col(
        F16,
        &[64, 200, 200, 2],
        Window { lower: vec![lower, 0], upper: vec![upper, 0], channels, pixels },
    )
}

#[rstest]
#[case::rank_1(Layout::tiled(F32, &[64], &[32]))]
#[case::rank_5(Layout::tiled(F32, &[4; 5], &[4; 5]))]
#[case::largest_dimension(Layout::tiled(U8, &[1 << 32], &[256]))]
#[case::tf32_needs_no_gate(matrix(Tf32, 32))]
#[case::ftz_needs_no_gate(matrix(F32Ftz, 32))]
#[case::row_fills_swizzle(matrix(F16, 64).swizzle(Swizzle::Bytes128))]
#[case::nan_for_floats(matrix(Bf16, 8).fill(Fill::Nan))]
#[case::steps_shrink_the_box(Layout::tiled(F32, &[256, 256], &[256, 256]).element_strides(&[1, 2]))]
#[case::widest_corners(image(-128, 127, 64, 1024))]
#[case::wide_interleave(image(0, 0, 16, 8).interleave(Interleave::Bytes32).swizzle(Swizzle::Bytes32))]
fn an_h100_accepts(#[case] layout: Layout) {
    assert_eq!(layout.validate(H100, 0), Ok(()));
}

#[rstest]
#[case(Layout::tiled(F32, &[], &[]), "dims.len() is 0, but must be from 1 to 5")]
#[case(Layout::tiled(F32, &[4; 6], &[4; 6]), "dims.len() is 6, but must be from 1 to 5")]
#[case(matrix(F32, 8).interleave(Interleave::Bytes16), "dims.len() is 2, but must be from 3 to 5")]
#[case(Layout::tiled(F32, &[64, 0], &[4, 4]), "dims[1] is 0, but must be from 1 to 4294967296")]
#[case(Layout::tiled(F32, &[64, 64], &[4]), "tile.len() is 1, but must be 2 at this rank")]
#[case(Layout::tiled(F32, &[64, 64], &[4, 257]), "tile[1] is 257, but must be from 1 to 256")]
#[case(Layout::tiled(F32, &[3, 64], &[4, 4]), "strides[0] is 12, but must be a multiple of 16 bytes")]
#[case(matrix(F32, 8).strides(&[1 << 40]), "strides[0] is 1099511627776, but must be from 0 to 1099511627775")]
#[case(matrix(F32, 8).element_strides(&[1, 9]), "element_strides[1] is 9, but must be from 1 to 8")]
#[case(matrix(F32, 3), "tile[0] is 3, but must make a multiple of 16 bytes of FLOAT32")]
#[case(matrix(F32, 12).swizzle(Swizzle::Bytes32), "tile[0] is 12, but must make at most 32 bytes of FLOAT32 with swizzle 32B")]
#[case(matrix(I32, 8).fill(Fill::Nan), "fill is NAN_REQUEST_ZERO_FMA, but needs a floating-point data type, not INT32")]
#[case(Layout::tiled(F32, &[256, 256], &[256, 229]), "box bytes is 234496, but must fit the 233472 of shared memory")]
#[case(
    matrix(U4Align8, 32),
    "data_type is 16U4_ALIGN8B, but needs compute capability 10.0 or later, and this device has 9.0"
)]
#[case(image(-129, 0, 64, 64), "lower[0] is -129, but must be from -128 to 127")]
#[case(image(0, 0, 264, 64), "channels is 264, but must be from 1 to 256")]
#[case(image(0, 0, 64, 1025), "pixels is 1025, but must be from 1 to 1024")]
#[case(image(100, -100, 64, 64), "lower[0] is 100, but must be below the window's end, 200 + upper[0], taken as a 32-bit integer")]
#[case(image(0, 0, 16, 8).interleave(Interleave::Bytes32), "swizzle is NONE, but must be 32B with interleave 32B")]
#[case(Layout::tiled(F32, &[8; 3], &[8; 3]).interleave(Interleave::Bytes32).swizzle(Swizzle::Bytes64), "swizzle is 64B, but must be 32B with interleave 32B")]
fn an_h100_refuses(#[case] layout: Layout, #[case] refusal: &str) {
    assert_eq!(layout.validate(H100, 0).unwrap_err().to_string(), refusal);
}

#[rstest]
#[case::blackwell((10, 0), (12, 8), None)]
#[case::newer((12, 0), (13, 2), None)]
#[case::old_driver((10, 0), (12, 6), Some("needs CUDA 12.8 or later, and this driver has 12.6"))]
#[case::hopper((9, 0), (13, 2), Some("needs compute capability 10.0 or later, and this device has 9.0"))]
#[case::ampere((8, 0), (13, 2), Some("tensor maps need 9.0 or later"))]
fn atom_swizzles_are_gated_at_run_time(
    #[case] compute_capability: (u32, u32),
    #[case] cuda: (u32, u32),
    #[case] rule: Option<&str>,
    #[values(Swizzle::Bytes128Atom32, Swizzle::Bytes128Atom32Flip8, Swizzle::Bytes128Atom64)]
    swizzle: Swizzle,
) {
    let verdict = matrix(F32, 32).swizzle(swizzle).validate(Target { compute_capability, cuda }, 0);
    assert_eq!(verdict.err().map(|refusal| refusal.rule).as_deref(), rule);
}

#[rstest]
#[case(matrix(U4Align8, 32), 16, None)]
#[case(matrix(U6Align16, 128).swizzle(Swizzle::Bytes128Atom64), 32, None)]
#[case(matrix(U4Align16, 128), 16, Some("offset"))]
#[case(matrix(U4Align16, 64), 0, Some("tile[0]"))]
#[case(matrix(U4Align16, 128).swizzle(Swizzle::Bytes128Atom64), 0, Some("swizzle"))]
#[case(Layout::tiled(U4Align8, &[33], &[32]), 0, Some("dims[0]"))]
#[case(Layout::tiled(U6Align16, &[64], &[128]), 0, Some("dims[0]"))]
#[case(Layout::tiled(U6Align16, &[128; 3], &[128, 1, 1]).interleave(Interleave::Bytes16), 0, Some("interleave"))]
fn packed_types_have_rules_of_their_own(
    #[case] layout: Layout,
    #[case] offset: usize,
    #[case] field: Option<&str>,
) {
    assert_eq!(layout.validate(B200, offset).err().map(|refusal| refusal.field).as_deref(), field);
}

#[test]
fn the_largest_dimension_halves_with_cuda_13_5() {
    let layout = Layout::tiled(U8, &[(1 << 31) + 1], &[16]);
    assert!(layout.validate(Target { cuda: (13, 4), ..H100 }, 0).is_ok());
    assert!(layout.validate(Target { cuda: (13, 5), ..H100 }, 0).is_err());
}
