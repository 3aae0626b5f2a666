//! The heap against a plain model of which units are free.

#[allow(dead_code)]
#[path = "../src/arena/heap.rs"]
mod heap;

use heap::{Heap, UNIT};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const UNITS: usize = 2048;

fn units(range: &std::ops::Range<u64>) -> std::ops::Range<usize> {
    (range.start / UNIT) as usize..(range.end / UNIT) as usize
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Blocks never overlap, and a request fails only if no run of free units is long enough.
    #[test]
    fn blocks_are_disjoint_and_coalesce_fully(steps in prop::collection::vec((0..10u8, 1..300u64, any::<usize>()), 1..300)) {
        let (mut heap, mut is_free) = (Heap::default(), [false; UNITS]);
        let (mut live, mut elsewhere) = (Vec::new(), vec![0..700 * UNIT, 700 * UNIT..900 * UNIT, 1000 * UNIT..UNITS as u64 * UNIT]);
        for (action, size, pick) in steps {
            let len = size * UNIT;
            let fits = is_free.split(|free| !free).any(|run| run.len() >= size as usize);
            let mut claim = |range: &std::ops::Range<u64>| is_free[units(range)].iter_mut().all(std::mem::take);
            match action {
                0..=3 => {
                    let block = heap.allocate(len);
                    prop_assert_eq!(block.is_some(), fits);
                    prop_assert!(block.is_none_or(|block| claim(&(block.address..block.address + len))));
                    live.extend(block.map(|block| (block, len)));
                }
                4 => {
                    let taken = heap.take_fit(len);
                    prop_assert_eq!(taken.is_some(), fits);
                    prop_assert!(taken.iter().all(|range| range.end - range.start >= len && claim(range)));
                    elsewhere.extend(taken);
                }
                5 if !live.is_empty() => elsewhere.push(heap.disown(live.swap_remove(pick % live.len()).0)),
                6 | 7 if !live.is_empty() => {
                    let (block, len) = live.swap_remove(pick % live.len());
                    heap.free(block);
                    is_free[units(&(block.address..block.address + len))].fill(true);
                }
                _ => {
                    let returned = elsewhere.split_off(pick % (elsewhere.len() + 1));
                    returned.iter().for_each(|range| is_free[units(range)].fill(true));
                    heap.add(returned);
                }
            }
            prop_assert_eq!(heap.bytes_free, is_free.iter().filter(|free| **free).count() as u64 * UNIT);
            prop_assert_eq!(heap.bytes_in_use, live.iter().map(|(_, len)| len).sum::<u64>());
        }
    }
}
