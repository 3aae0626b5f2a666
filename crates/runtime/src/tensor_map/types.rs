//! The choices in a tensor map. Each has the driver's number, whichever headers cudarc was built for.

macro_rules! choices {
    ($(#[$doc:meta])* $type:ident { $($(#[$variant_doc:meta])* $variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum $type { $($(#[$variant_doc])* $variant,)* }

        impl $type {
            /// Every choice, in the order of the driver's numbers.
            pub const ALL: &[$type] = &[$($type::$variant),*];

            /// The end of the driver's name for it.
            pub fn name(self) -> &'static str {
                match self { $($type::$variant => $name,)* }
            }
        }
    };
}

choices! {
    /// `CUtensorMapDataType`.
    DataType {
        /// 8-bit unsigned.
        U8 "UINT8",
        /// 16-bit unsigned.
        U16 "UINT16",
        /// 32-bit unsigned.
        U32 "UINT32",
        /// 32-bit signed.
        I32 "INT32",
        /// 64-bit unsigned.
        U64 "UINT64",
        /// 64-bit signed.
        I64 "INT64",
        /// Half precision.
        F16 "FLOAT16",
        /// Single precision.
        F32 "FLOAT32",
        /// Double precision.
        F64 "FLOAT64",
        /// bfloat16.
        Bf16 "BFLOAT16",
        /// Single precision, with denormals flushed to zero.
        F32Ftz "FLOAT32_FTZ",
        /// TensorFloat-32.
        Tf32 "TFLOAT32",
        /// TensorFloat-32, with denormals flushed to zero.
        Tf32Ftz "TFLOAT32_FTZ",
        /// Packed 4-bit values, with no gaps in shared memory.
        U4Align8 "16U4_ALIGN8B",
        /// Packed 4-bit values, sixteen to each 16 bytes of shared memory.
        U4Align16 "16U4_ALIGN16B",
        /// Packed 6-bit values, sixteen to each 16 bytes of shared memory.
        U6Align16 "16U6_ALIGN16B",
    }
}

choices! {
    /// `CUtensorMapInterleave`.
    Interleave {
        /// A plain layout.
        None "NONE",
        /// Channels in groups of 16 bytes.
        Bytes16 "16B",
        /// Channels in groups of 32 bytes. It needs [`Swizzle::Bytes32`].
        Bytes32 "32B",
    }
}

choices! {
    /// `CUtensorMapSwizzle`.
    Swizzle {
        /// None.
        None "NONE",
        /// 16-byte chunks within 32 bytes.
        Bytes32 "32B",
        /// 16-byte chunks within 64 bytes.
        Bytes64 "64B",
        /// 16-byte chunks within 128 bytes.
        Bytes128 "128B",
        /// 32-byte chunks within 128 bytes.
        Bytes128Atom32 "128B_ATOM_32B",
        /// The same, with 8-byte halves swapped in every other row.
        Bytes128Atom32Flip8 "128B_ATOM_32B_FLIP_8B",
        /// 64-byte chunks within 128 bytes.
        Bytes128Atom64 "128B_ATOM_64B",
    }
}

choices! {
    /// `CUtensorMapL2promotion`: how much L2 fetches at a time.
    L2Promotion {
        /// No promotion.
        None "NONE",
        /// 64 bytes.
        Bytes64 "L2_64B",
        /// 128 bytes.
        Bytes128 "L2_128B",
        /// 256 bytes.
        Bytes256 "L2_256B",
    }
}

choices! {
    /// `CUtensorMapFloatOOBfill`: what elements outside the tensor read as.
    Fill {
        /// Zero.
        Zero "NONE",
        /// A NaN that multiplies as zero.
        Nan "NAN_REQUEST_ZERO_FMA",
    }
}

impl DataType {
    /// The size of an element in global memory.
    pub fn bits(self) -> u64 {
        use DataType::*;
        match self {
            U4Align8 | U4Align16 => 4,
            U6Align16 => 6,
            U8 => 8,
            U16 | F16 | Bf16 => 16,
            U32 | I32 | F32 | F32Ftz | Tf32 | Tf32Ftz => 32,
            U64 | I64 | F64 => 64,
        }
    }

    pub(super) fn is_padded(self) -> bool {
        matches!(self, DataType::U4Align16 | DataType::U6Align16)
    }

    pub(super) fn shared_bits(self) -> u64 {
        if self.is_padded() { 8 } else { self.bits() }
    }

    pub(super) fn is_float(self) -> bool {
        use DataType::*;
        matches!(self, F16 | F32 | F64 | Bf16 | F32Ftz | Tf32 | Tf32Ftz)
    }
}

impl Swizzle {
    pub(super) fn span_bytes(self) -> Option<u64> {
        match self {
            Swizzle::None => None,
            Swizzle::Bytes32 => Some(32),
            Swizzle::Bytes64 => Some(64),
            _ => Some(128),
        }
    }
}
