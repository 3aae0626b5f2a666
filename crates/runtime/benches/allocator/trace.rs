//! Sequences of allocations. Each step frees what a slot holds and allocates into it.

pub const SLOTS: usize = 256;

/// Also read by `torch.cc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Step {
    pub slot: u32,
    pub stream: u32,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub enum Trace {
    /// One block of 1 MiB.
    Fixed,
    /// 256 live blocks of 256 B to 32 MiB, uniform in the logarithm, freed in random order.
    Mixed,
    /// The same, with each block on one of four streams.
    MultiStream,
}

impl Trace {
    pub const ALL: [Trace; 3] = [Trace::Fixed, Trace::Mixed, Trace::MultiStream];

    pub fn name(self) -> &'static str {
        ["fixed", "mixed", "multi-stream"][self as usize]
    }

    pub fn streams(self) -> u32 {
        if let Trace::MultiStream = self { 4 } else { 1 }
    }

    pub fn steps(self, seed: u64, len: usize) -> Vec<Step> {
        let mut random = fastrand::Rng::with_seed(seed);
        let step = |_| match self {
            Trace::Fixed => Step { slot: 0, stream: 0, bytes: 1 << 20 },
            _ => Step {
                slot: random.u32(..SLOTS as u32),
                stream: random.u32(..self.streams()),
                bytes: (8.0 + 17.0 * random.f64()).exp2() as u64,
            },
        };
        (0..len).map(step).collect()
    }
}
