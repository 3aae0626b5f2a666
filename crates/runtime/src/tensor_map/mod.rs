//! Tensor maps for the tensor memory accelerator, checked before the driver sees them.
//!
//! ```
//! use cuexit_runtime::tensor_map::{DataType, Layout, Swizzle, Target};
//!
//! let layout = Layout::tiled(DataType::F16, &[4096, 4096], &[64, 64]).swizzle(Swizzle::Bytes128Atom32);
//! let h100 = Target { compute_capability: (9, 0), cuda: (13, 0) };
//! assert_eq!(
//!     layout.validate(h100, 0).unwrap_err().to_string(),
//!     "swizzle is 128B_ATOM_32B, but needs compute capability 10.0 or later, and this device has 9.0",
//! );
//! ```

mod rules;
mod types;

use crate::sync::Arc;
use crate::{Buffer, Result};
pub use types::{DataType, Fill, Interleave, L2Promotion, Swizzle};

/// The GPU and driver that a layout is checked for. See [`Device::target`](crate::Device::target).
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Target {
    /// Major and minor.
    pub compute_capability: (u32, u32),
    /// The major and minor CUDA version of the driver.
    pub cuda: (u32, u32),
}

/// Why a layout is not valid.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[error("{field} is {value}, but {rule}")]
pub struct Refusal {
    /// The field, such as `strides[1]`.
    pub field: String,
    /// What it was set to.
    pub value: String,
    /// What it must be.
    pub rule: String,
}

/// The box of an im2col map.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Window {
    /// The offset of the box from the start of each spatial dimension.
    pub lower: Vec<i32>,
    /// The offset of the box from the end of each spatial dimension.
    pub upper: Vec<i32>,
    /// Elements loaded for each pixel.
    pub channels: u32,
    /// Pixels loaded for each column.
    pub pixels: u32,
}

#[derive(Clone, PartialEq, Eq, Debug)]
enum Mode {
    Tiled(Vec<u32>),
    Im2col(Window),
}

/// A tensor and how it is loaded, apart from its memory. Dimensions go innermost first.
#[derive(Clone, PartialEq, Eq, Debug)]
#[must_use]
pub struct Layout {
    data_type: DataType,
    dims: Vec<u64>,
    strides: Option<Vec<u64>>,
    element_strides: Vec<u32>,
    mode: Mode,
    interleave: Interleave,
    swizzle: Swizzle,
    l2_promotion: L2Promotion,
    fill: Fill,
}

impl Layout {
    /// A dense tensor that is loaded in tiles of this many elements.
    pub fn tiled(data_type: DataType, dims: &[u64], tile: &[u32]) -> Layout {
        Layout::new(data_type, dims, Mode::Tiled(tile.into()))
    }

    /// A dense tensor that is loaded as the columns of a convolution.
    pub fn im2col(data_type: DataType, dims: &[u64], window: Window) -> Layout {
        Layout::new(data_type, dims, Mode::Im2col(window))
    }

    fn new(data_type: DataType, dims: &[u64], mode: Mode) -> Layout {
        Layout {
            data_type,
            dims: dims.into(),
            strides: None,
            element_strides: vec![1; dims.len()],
            mode,
            interleave: Interleave::None,
            swizzle: Swizzle::None,
            l2_promotion: L2Promotion::None,
            fill: Fill::Zero,
        }
    }

    /// Sets the bytes between elements of each dimension but the first.
    pub fn strides(self, strides: &[u64]) -> Layout {
        Layout { strides: Some(strides.into()), ..self }
    }

    /// Sets the step along each dimension, in elements.
    pub fn element_strides(self, element_strides: &[u32]) -> Layout {
        Layout { element_strides: element_strides.into(), ..self }
    }

    /// Sets the interleave. Each step along the first dimension is then taken as one whole group.
    pub fn interleave(self, interleave: Interleave) -> Layout {
        Layout { interleave, ..self }
    }

    /// Sets the pattern in shared memory.
    pub fn swizzle(self, swizzle: Swizzle) -> Layout {
        Layout { swizzle, ..self }
    }

    /// Sets how much L2 fetches at a time.
    pub fn l2_promotion(self, l2_promotion: L2Promotion) -> Layout {
        Layout { l2_promotion, ..self }
    }

    /// Sets what elements outside the tensor read as.
    pub fn fill(self, fill: Fill) -> Layout {
        Layout { fill, ..self }
    }

    fn row_bytes(&self) -> u64 {
        let bits = match self.interleave {
            Interleave::None => self.data_type.bits(),
            Interleave::Bytes16 => 128,
            Interleave::Bytes32 => 256,
        };
        self.dims[0].saturating_mul(bits).div_ceil(8)
    }

    fn byte_strides(&self) -> Vec<u64> {
        self.strides.clone().unwrap_or_else(|| {
            let next = |stride: &mut u64, dim: &u64| {
                Some(std::mem::replace(stride, stride.saturating_mul(*dim)))
            };
            self.dims[1..].iter().scan(self.row_bytes(), next).collect()
        })
    }

    /// Makes the map of a tensor that starts `offset` bytes into `buffer`. It checks the layout for
    /// the buffer's device, and that the tensor lies within the buffer.
    pub fn bind(&self, buffer: impl Into<Arc<Buffer>>, offset: usize) -> Result<TensorMap> {
        let buffer = buffer.into();
        let device = buffer.stream().device();
        self.validate(device.target()?, offset)?;
        self.check_bounds(offset, buffer.len())?;

        let mut encoded = Encoded([0; 128]);
        let (map, address, rank) =
            (encoded.0.as_mut_ptr(), buffer.address() + offset as u64, self.dims.len() as u32);
        // At rank 1 there are no strides, but the driver wants a pointer all the same.
        let strides = [self.byte_strides(), vec![0]].concat();
        let (kind, dims, strides, steps) = (
            self.data_type as u32,
            self.dims.as_ptr(),
            strides.as_ptr(),
            self.element_strides.as_ptr(),
        );
        let (interleave, swizzle, l2, fill) = (
            self.interleave as u32,
            self.swizzle as u32,
            self.l2_promotion as u32,
            self.fill as u32,
        );
        // SAFETY: validation has checked that each list has the length that the rank implies.
        device.bound(|driver| unsafe {
            match &self.mode {
                Mode::Tiled(tile) => driver.cuTensorMapEncodeTiled(
                    map,
                    kind,
                    rank,
                    address,
                    dims,
                    strides,
                    tile.as_ptr(),
                    steps,
                    interleave,
                    swizzle,
                    l2,
                    fill,
                ),
                Mode::Im2col(Window { lower, upper, channels, pixels }) => driver
                    .cuTensorMapEncodeIm2col(
                        map,
                        kind,
                        rank,
                        address,
                        dims,
                        strides,
                        lower.as_ptr(),
                        upper.as_ptr(),
                        *channels,
                        *pixels,
                        steps,
                        interleave,
                        swizzle,
                        l2,
                        fill,
                    ),
            }
        })?;
        Ok(TensorMap { encoded, buffer })
    }
}

/// Headers ask for an alignment of 64 or 128, by version.
#[derive(Clone, Debug)]
#[repr(C, align(128))]
struct Encoded([u8; 128]);

/// A `CUtensorMap` that keeps its memory alive. Pass it to a kernel with
/// [`Arg::load_through`](crate::Arg::load_through) or [`Arg::store_through`](crate::Arg::store_through).
#[derive(Clone, Debug)]
pub struct TensorMap {
    encoded: Encoded,
    buffer: Arc<Buffer>,
}

impl TensorMap {
    /// The memory that it describes.
    pub fn buffer(&self) -> &Arc<Buffer> {
        &self.buffer
    }

    /// The encoded map, aligned to 128 bytes.
    pub fn as_bytes(&self) -> &[u8; 128] {
        &self.encoded.0
    }
}
