//! What makes a layout valid. For compute capability 9.0 these rules match recordings of the
//! driver, which differs from its documentation in places. The rest follow the documentation, as
//! does the swizzle of a 32-byte interleave.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::{DataType, Fill, Interleave, Layout, Mode, Refusal, Swizzle, Target, Window};

const SHARED_MEMORY_BYTES: u64 = 228 << 10;

type Verdict = Result<(), Refusal>;

fn need(holds: bool, field: impl Display, value: impl Display, rule: impl Display) -> Verdict {
    holds.then_some(()).ok_or_else(|| Refusal {
        field: field.to_string(),
        value: value.to_string(),
        rule: rule.to_string(),
    })
}

fn need_within<T: PartialOrd + Display>(
    field: impl Display,
    value: T,
    range: &RangeInclusive<T>,
) -> Verdict {
    need(
        range.contains(&value),
        field,
        value,
        format_args!("must be from {} to {}", range.start(), range.end()),
    )
}

fn need_each_within<T: PartialOrd + Display + Copy>(
    field: &str,
    values: &[T],
    len: usize,
    range: RangeInclusive<T>,
) -> Verdict {
    need(
        values.len() == len,
        format_args!("{field}.len()"),
        values.len(),
        format_args!("must be {len} at this rank"),
    )?;
    values
        .iter()
        .enumerate()
        .try_for_each(|(i, value)| need_within(format_args!("{field}[{i}]"), *value, &range))
}

impl Layout {
    /// Checks every rule that the driver would, for a tensor at `offset` bytes into a buffer. It
    /// makes no driver call, so it can check for a GPU that is not there.
    pub fn validate(&self, target: Target, offset: usize) -> Result<(), Refusal> {
        self.check_target(target)?;
        self.check_tensor(target, offset)?;
        let (field, row, elements) = match &self.mode {
            Mode::Tiled(tile) => {
                need_each_within("tile", tile, self.dims.len(), 1..=256)?;
                let loaded = tile
                    .iter()
                    .zip(&self.element_strides)
                    .map(|(side, step)| u64::from(side / step));
                ("tile[0]", tile[0], loaded.product())
            }
            Mode::Im2col(window) => {
                self.check_window(window)?;
                ("channels", window.channels, u64::from(window.channels * window.pixels))
            }
        };
        self.check_box(field, row, elements)?;
        self.check_packing(field, row)
    }

    fn check_target(&self, Target { compute_capability, cuda }: Target) -> Verdict {
        let capability = format_args!("{}.{}", compute_capability.0, compute_capability.1);
        need(
            compute_capability.0 >= 9,
            "compute capability",
            capability,
            "tensor maps need 9.0 or later",
        )?;
        let gated = [
            (
                "data_type",
                self.data_type.name(),
                self.data_type as u32 >= DataType::U4Align8 as u32,
            ),
            ("swizzle", self.swizzle.name(), self.swizzle as u32 >= Swizzle::Bytes128Atom32 as u32),
        ];
        for (field, name, _) in gated.into_iter().filter(|(.., is_new)| *is_new) {
            let rule = format_args!(
                "needs compute capability 10.0 or later, and this device has {capability}"
            );
            need(compute_capability.0 >= 10, field, name, rule)?;
            need(
                cuda >= (12, 8),
                field,
                name,
                format_args!("needs CUDA 12.8 or later, and this driver has {}.{}", cuda.0, cuda.1),
            )?;
        }
        Ok(())
    }

    fn check_tensor(&self, target: Target, offset: usize) -> Verdict {
        let rank = self.dims.len();
        let needs_three =
            self.interleave != Interleave::None || matches!(self.mode, Mode::Im2col(_));
        need_within("dims.len()", rank, &(if needs_three { 3 } else { 1 }..=5))?;
        need_each_within(
            "dims",
            &self.dims,
            rank,
            1..=if target.cuda >= (13, 5) { 1 << 31 } else { 1 << 32 },
        )?;
        need_each_within("element_strides", &self.element_strides, rank, 1..=8)?;

        let strides = self.byte_strides();
        need_each_within("strides", &strides, rank - 1, 0..=(1 << 40) - 1)?;
        let alignment = if self.interleave == Interleave::Bytes32 || self.data_type.is_padded() {
            32
        } else {
            16
        };
        let rule = format_args!("must be a multiple of {alignment} bytes");
        need((offset as u64).is_multiple_of(alignment), "offset", offset, rule)?;
        for (i, stride) in strides.iter().enumerate() {
            need(stride.is_multiple_of(alignment), format_args!("strides[{i}]"), stride, rule)?;
        }
        let rule = format_args!("needs a floating-point data type, not {}", self.data_type.name());
        need(self.fill == Fill::Zero || self.data_type.is_float(), "fill", self.fill.name(), rule)
    }

    fn check_window(&self, window: &Window) -> Verdict {
        let axes = self.dims.len() - 2;
        let limit = 1 << (16 / axes - 1);
        need_each_within("lower", &window.lower, axes, -limit..=limit - 1)?;
        need_each_within("upper", &window.upper, axes, -limit..=limit - 1)?;
        need_within("channels", window.channels, &(1..=256))?;
        need_within("pixels", window.pixels, &(1..=1024))?;
        // Channels come first unless they are interleaved.
        let spatial = &self.dims[usize::from(self.interleave == Interleave::None)..];
        for (i, ((lower, upper), dim)) in
            window.lower.iter().zip(&window.upper).zip(spatial).enumerate()
        {
            let rule = format_args!(
                "must be below the window's end, {dim} + upper[{i}], taken as a 32-bit integer"
            );
            need(
                *lower < (*dim as i32).wrapping_add(*upper),
                format_args!("lower[{i}]"),
                lower,
                rule,
            )?;
        }
        Ok(())
    }

    /// For a box of `elements` in rows of `row`.
    fn check_box(&self, field: &str, row: u32, elements: u64) -> Verdict {
        let bits = self.data_type.shared_bits();
        let (row_bits, name) = (u64::from(row) * bits, self.data_type.name());
        need(
            row_bits.is_multiple_of(128),
            field,
            row,
            format_args!("must make a multiple of 16 bytes of {name}"),
        )?;
        if let (Interleave::None, Some(span)) = (self.interleave, self.swizzle.span_bytes()) {
            let rule = format_args!(
                "must make at most {span} bytes of {name} with swizzle {}",
                self.swizzle.name()
            );
            need(row_bits / 8 <= span, field, row, rule)?;
        }
        // The driver takes any swizzle, but cuda.h says nothing of what a kernel would then load.
        need(
            self.interleave != Interleave::Bytes32 || self.swizzle == Swizzle::Bytes32,
            "swizzle",
            self.swizzle.name(),
            "must be 32B with interleave 32B",
        )?;
        let bytes = elements * bits / 8;
        need(
            bytes <= SHARED_MEMORY_BYTES,
            "box bytes",
            bytes,
            format_args!("must fit the {SHARED_MEMORY_BYTES} of shared memory"),
        )
    }

    fn check_packing(&self, field: &str, row: u32) -> Verdict {
        use Swizzle::*;
        let (multiple, swizzles): (u64, &[Swizzle]) = match self.data_type {
            DataType::U4Align8 => (2, Swizzle::ALL),
            DataType::U4Align16 => (128, &[None, Bytes128, Bytes128Atom32]),
            DataType::U6Align16 => (128, &[None, Bytes128, Bytes128Atom32, Bytes128Atom64]),
            _ => return Ok(()),
        };
        let name = self.data_type.name();
        need(
            self.dims[0].is_multiple_of(multiple),
            "dims[0]",
            self.dims[0],
            format_args!("must be a multiple of {multiple} for {name}"),
        )?;
        need(
            row == 128 || !self.data_type.is_padded(),
            field,
            row,
            format_args!("must be 128 for {name}"),
        )?;
        need(
            swizzles.contains(&self.swizzle),
            "swizzle",
            self.swizzle.name(),
            format_args!("cannot be used with {name}"),
        )?;
        let plain = self.interleave == Interleave::None || self.data_type != DataType::U6Align16;
        need(
            plain,
            "interleave",
            self.interleave.name(),
            format_args!("cannot be used with {name}"),
        )
    }

    /// The driver does not check this, and a kernel would read or write past the end.
    pub(super) fn check_bounds(&self, offset: usize, buffer_len: usize) -> Verdict {
        let outer = self.dims[1..]
            .iter()
            .zip(self.byte_strides())
            .map(|(dim, stride)| u128::from(dim - 1) * u128::from(stride));
        let end = offset as u128 + u128::from(self.row_bytes()) + outer.sum::<u128>();
        need(
            end <= buffer_len as u128,
            "buffer.len()",
            buffer_len,
            format_args!("must hold the tensor, which ends at byte {end}"),
        )
    }
}
