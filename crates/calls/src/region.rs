//! Sets of bytes: a plain range, or rows and layers with gaps between them.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Span {
    pub start: u64,
    pub len: u64,
}

impl Span {
    #[inline]
    pub fn end(self) -> u64 {
        self.start.saturating_add(self.len)
    }

    #[inline]
    pub fn contains(self, address: u64) -> bool {
        (self.start..self.end()).contains(&address)
    }

    #[inline]
    pub fn covers(self, other: Span) -> bool {
        self.start <= other.start && other.end() <= self.end()
    }

    /// The least that covers both.
    pub fn hull(self, other: Span) -> Span {
        let start = self.start.min(other.start);
        Span { start, len: self.end().max(other.end()) - start }
    }

    #[inline]
    pub fn overlaps(self, other: Span) -> bool {
        self.start.max(other.start) < self.end().min(other.end())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Region {
    pub(crate) first_row: Span,
    /// Rows in a layer, and layers. Each is at least 1.
    pub(crate) counts: [u32; 2],
    /// The bytes from one row to the next, and from one layer to the next.
    pub(crate) steps: [u64; 2],
}

impl From<Span> for Region {
    #[inline]
    fn from(first_row: Span) -> Region {
        Region { first_row, counts: [1; 2], steps: [0; 2] }
    }
}

impl Region {
    /// Repeats all that it has so far: first as rows, then as layers. Repeats that would overlap are
    /// left out, since the driver refuses them.
    pub fn repeated(mut self, count: u64, step: u64) -> Region {
        let len = self.bounds().len;
        if count <= 1 || step < len.max(1) {
            return self;
        }
        if self.is_contiguous() && step == len {
            self.first_row.len = len.saturating_mul(count);
        } else if let Some(axis) = self.counts.iter().position(|count| *count == 1) {
            (self.counts[axis], self.steps[axis]) = (count.min(u32::MAX.into()) as u32, step);
        }
        self
    }

    #[inline]
    pub fn start(self) -> u64 {
        self.first_row.start
    }

    #[inline]
    pub fn is_contiguous(self) -> bool {
        self.counts == [1; 2]
    }

    /// From its first byte to its last.
    #[inline]
    pub fn bounds(self) -> Span {
        let reach = |axis: usize| self.steps[axis].saturating_mul(u64::from(self.counts[axis] - 1));
        let len = self.first_row.len.saturating_add(reach(0)).saturating_add(reach(1));
        Span { start: self.start(), len }
    }

    #[inline]
    pub fn covers(self, other: Region) -> bool {
        self.is_contiguous() && self.first_row.covers(other.bounds()) || self == other
    }

    pub fn overlaps(self, other: Region) -> bool {
        if !self.bounds().overlaps(other.bounds()) {
            return false;
        }
        // Rows of one pitch lie alike all the way, so the first few settle it.
        let is_periodic = self.steps == other.steps && self.counts[1] == 1 && other.counts[1] == 1;
        let mut address = 0;
        for _ in 0..if is_periodic { 4 } else { u64::MAX } {
            let Some(own) = self.first_byte_from(address) else { break };
            match other.first_byte_from(own) {
                Some(theirs) if theirs == own => return true,
                Some(theirs) => address = theirs,
                None => break,
            }
        }
        false
    }

    fn first_byte_from(self, address: u64) -> Option<u64> {
        let ([rows, layers], [pitch, layer_step]) = (self.counts.map(u64::from), self.steps);
        let offset = address.saturating_sub(self.start());
        let layer = offset.checked_div(layer_step).unwrap_or(0).min(layers - 1);
        let in_layer = offset - layer * layer_step;
        let row = in_layer.checked_div(pitch).unwrap_or(0).min(rows - 1);
        let found = if in_layer - row * pitch < self.first_row.len {
            offset
        } else if row + 1 < rows {
            (layer * layer_step).checked_add(pitch.checked_mul(row + 1)?)?
        } else {
            layer_step.checked_mul(layer + 1).filter(|_| layer + 1 < layers)?
        };
        self.start().checked_add(found)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn overlap_agrees_with_listing_every_byte() {
        let mut shapes = Vec::new();
        for number in 0..4 * 3 * 3 * 3 * 2 * 3u64 {
            let digit = |below: u64, base: u64| number / below % base;
            let (start, len, rows) = (digit(1, 4) * 3, digit(4, 3) + 1, digit(12, 3) + 1);
            let (pitch, layers) = (len + digit(36, 3), digit(108, 2) + 1);
            let layer_step = pitch * rows + digit(216, 3);
            let row_starts = (0..rows * layers).map(|i| i % rows * pitch + i / rows * layer_step);
            let bytes: BTreeSet<_> =
                row_starts.flat_map(|at| start + at..start + at + len).collect();
            let region = Region::from(Span { start, len }).repeated(rows, pitch);
            shapes.push((region.repeated(layers, layer_step), bytes));
        }
        for (first, first_bytes) in &shapes {
            for (second, second_bytes) in &shapes {
                let shared = !first_bytes.is_disjoint(second_bytes);
                assert_eq!(first.overlaps(*second), shared, "{first:?} {second:?}");
            }
        }
    }
}
