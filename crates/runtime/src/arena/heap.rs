//! The memory that one stream may reuse: blocks that split and coalesce in constant time.
//!
//! Free blocks sit in bins by size, sixteen to each power of two, with a bitmap to find the first
//! bin that is large enough. All blocks are also chained in address order, with gaps where memory
//! belongs to another stream.

use std::ops::Range;

/// Every address and size is a multiple of this.
pub const UNIT: u64 = 256;
const BIN_BITS: u32 = 4;
const BINS: usize = 1 << BIN_BITS;
/// How many blocks of a bin are tried before a larger bin is split.
const PROBES: usize = 4;

/// Block 0 is a sentinel: the end of every chain, and never free.
type Id = u32;
const END: Id = 0;

#[derive(Clone, Copy, Default)]
struct Node {
    start: u64,
    len: u64,
    before: Id,
    after: Id,
    previous_free: Id,
    next_free: Id,
    is_free: bool,
}

/// A block that is in use.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub address: u64,
    id: Id,
}

pub struct Heap {
    nodes: Vec<Node>,
    spare: Vec<Id>,
    /// A bit for each row that has a free block, and in each row a bit for each such bin.
    rows: u64,
    bins: [u16; 64],
    heads: Box<[[Id; BINS]; 64]>,
    /// The block freed last. It is merged only if the next request is for another size.
    parked: Id,
    pub bytes_in_use: u64,
    pub bytes_free: u64,
    pub allocations: u64,
}

#[inline]
fn bin_of(len: u64) -> (usize, usize) {
    let units = len / UNIT;
    let shift = (units | BINS as u64).ilog2() - BIN_BITS;
    let row = if units < BINS as u64 { 0 } else { shift + 1 };
    (row as usize % 64, (units >> shift) as usize % BINS)
}

impl Default for Heap {
    fn default() -> Heap {
        let (nodes, heads) = (vec![Node::default()], Box::new([[END; BINS]; 64]));
        Heap {
            nodes,
            spare: Vec::new(),
            rows: 0,
            bins: [0; 64],
            heads,
            parked: END,
            bytes_in_use: 0,
            bytes_free: 0,
            allocations: 0,
        }
    }
}

impl Heap {
    #[inline]
    pub fn allocate(&mut self, len: u64) -> Option<Block> {
        let id = if self.node(self.parked).len == len {
            std::mem::take(&mut self.parked)
        } else {
            self.merge_parked();
            let id = self.find(len)?;
            self.unlist(id);
            self.split(id, len);
            id
        };
        self.bytes_in_use += len;
        self.bytes_free -= len;
        self.allocations += 1;
        Some(Block { address: self.node(id).start, id })
    }

    #[inline]
    pub fn free(&mut self, block: Block) {
        self.merge_parked();
        self.parked = block.id;
        let len = self.node(block.id).len;
        self.bytes_in_use -= len;
        self.bytes_free += len;
    }

    /// Gives up a block that is in use, without making it free here.
    pub fn disown(&mut self, block: Block) -> Range<u64> {
        let range = self.unchain(block.id);
        self.bytes_in_use -= range.end - range.start;
        range
    }

    /// Adds free memory. The ranges must not overlap anything here.
    pub fn add(&mut self, mut ranges: Vec<Range<u64>>) {
        self.merge_parked();
        ranges.sort_unstable_by_key(|range| std::cmp::Reverse(range.start));
        // New memory usually lies at the top, so search from there.
        let mut above = END;
        for range in ranges {
            while self.node(above).before != END
                && self.node(self.node(above).before).start > range.start
            {
                above = self.node(above).before;
            }
            self.bytes_free += range.end - range.start;
            let id = self.chain_after(self.node(above).before, range);
            above = self.merge(id);
        }
    }

    pub fn can_fit(&mut self, len: u64) -> bool {
        self.merge_parked();
        self.find(len).is_some()
    }

    /// Gives up one free block of at least `len` bytes.
    pub fn take_fit(&mut self, len: u64) -> Option<Range<u64>> {
        self.merge_parked();
        let id = self.find(len)?;
        Some(self.take(id))
    }

    /// Gives up every free block.
    pub fn take_all(&mut self) -> Vec<Range<u64>> {
        std::iter::from_fn(|| self.take_fit(UNIT)).collect()
    }

    /// The length of the free block that ends at this address, if it is the highest block.
    pub fn free_len_below(&mut self, address: u64) -> u64 {
        self.merge_parked();
        let top = self.node(self.node(END).before);
        if top.is_free && top.start + top.len == address { top.len } else { 0 }
    }

    fn take(&mut self, id: Id) -> Range<u64> {
        self.unlist(id);
        self.bytes_free -= self.node(id).len;
        self.unchain(id)
    }

    #[inline]
    fn node(&self, id: Id) -> &Node {
        &self.nodes[id as usize]
    }

    #[inline]
    fn node_mut(&mut self, id: Id) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    #[inline]
    fn find(&self, len: u64) -> Option<Id> {
        let (row, bin) = bin_of(len);
        let mut same_bin =
            std::iter::successors(Some(self.heads[row][bin]), |id| Some(self.node(*id).next_free))
                .take_while(|id| *id != END);
        let fits = |id: &Id| self.node(*id).len >= len;
        if let Some(id) = same_bin.by_ref().take(PROBES).find(fits) {
            return Some(id);
        }
        let (row, bins) = match u32::from(self.bins[row]) & (!1 << bin) {
            0 => match self.rows & (!1 << row) {
                0 => return same_bin.find(fits),
                rows => (
                    rows.trailing_zeros() as usize,
                    self.bins[rows.trailing_zeros() as usize].into(),
                ),
            },
            bins => (row, bins),
        };
        Some(self.heads[row][bins.trailing_zeros() as usize % BINS])
    }

    #[inline]
    fn split(&mut self, id: Id, len: u64) {
        let Node { start, len: whole, .. } = *self.node(id);
        if whole > len {
            self.node_mut(id).len = len;
            let rest = self.chain_after(id, start + len..start + whole);
            self.list(rest);
        }
    }

    #[inline]
    fn merge_parked(&mut self) {
        let id = std::mem::take(&mut self.parked);
        if id != END {
            self.merge(id);
        }
    }

    /// Makes a block free, joined to its free neighbours.
    #[inline]
    fn merge(&mut self, id: Id) -> Id {
        let Node { mut start, len, before, after, .. } = *self.node(id);
        let mut end = start + len;
        if self.node(before).is_free && self.node(before).start + self.node(before).len == start {
            self.unlist(before);
            start = self.unchain(before).start;
        }
        if self.node(after).is_free && self.node(after).start == end {
            self.unlist(after);
            end = self.unchain(after).end;
        }
        (self.node_mut(id).start, self.node_mut(id).len) = (start, end - start);
        self.list(id);
        id
    }

    #[inline]
    fn chain_after(&mut self, before: Id, range: Range<u64>) -> Id {
        let after = self.node(before).after;
        let id = self.spare.pop().unwrap_or_else(|| {
            self.nodes.push(Node::default());
            (self.nodes.len() - 1) as Id
        });
        *self.node_mut(id) = Node {
            start: range.start,
            len: range.end - range.start,
            before,
            after,
            ..Node::default()
        };
        self.node_mut(before).after = id;
        self.node_mut(after).before = id;
        id
    }

    #[inline]
    fn unchain(&mut self, id: Id) -> Range<u64> {
        let Node { start, len, before, after, .. } = *self.node(id);
        self.node_mut(before).after = after;
        self.node_mut(after).before = before;
        self.spare.push(id);
        start..start + len
    }

    #[inline]
    fn list(&mut self, id: Id) {
        let (row, bin) = bin_of(self.node(id).len);
        let next = std::mem::replace(&mut self.heads[row][bin], id);
        let node = self.node_mut(id);
        (node.is_free, node.previous_free, node.next_free) = (true, END, next);
        self.node_mut(next).previous_free = id;
        self.bins[row] |= 1 << bin;
        self.rows |= 1 << row;
    }

    #[inline]
    fn unlist(&mut self, id: Id) {
        let Node { len, previous_free, next_free, .. } = *self.node(id);
        self.node_mut(id).is_free = false;
        self.node_mut(next_free).previous_free = previous_free;
        if previous_free != END {
            self.node_mut(previous_free).next_free = next_free;
            return;
        }
        let (row, bin) = bin_of(len);
        self.heads[row][bin] = next_free;
        if next_free == END {
            self.bins[row] &= !(1 << bin);
            if self.bins[row] == 0 {
                self.rows &= !(1 << row);
            }
        }
    }
}
