//! One address space's mappings, in the order that they were made.
//!
//! Nothing is ever removed: a mapping hides the older ones below it. The state after `n` mappings is
//! "generation `n`", and a lookup finds the newest of the first `n` that holds the address.

use std::collections::BTreeMap;

/// A `Mapping` is part of an object, mapped at `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    /// It is the offset in the object that `start` shows.
    pub offset: u64,
    /// It is the caller's number for the object.
    pub object: u32,
    /// It is the caller's number for memory that other processes see too, or else 0.
    pub shared: u32,
}

/// A `Visible` is the part of mapping number `mapping` that no later one in its block hides.
#[derive(Clone, Copy)]
struct Visible {
    start: u64,
    end: u64,
    mapping: u32,
}

/// Up to this many mappings are searched one by one.
const BLOCK: usize = 16;

#[derive(Default)]
pub(crate) struct Space {
    mappings: Vec<Mapping>,
    /// It is a Fenwick tree: entry `i` flattens the `lowest_bit(i + 1)` blocks that end with block `i`. JITs make tens
    /// of thousands of mappings, and this finds any generation's in a few binary searches.
    flattened: Vec<Vec<Visible>>,
}

fn lowest_bit(number: usize) -> usize {
    number & number.wrapping_neg()
}

impl Space {
    pub fn push(&mut self, mapping: Mapping) {
        if self.mappings.len() == self.mappings.capacity() {
            // Most processes have a handful of mappings, and there can be a million processes.
            self.mappings.reserve_exact(2 + self.mappings.len() / 2);
        }
        self.mappings.push(mapping);
        if self.mappings.len().is_multiple_of(BLOCK) {
            let first = self.mappings.len() - BLOCK * lowest_bit(self.mappings.len() / BLOCK);
            self.flattened.push(Space::flatten(&self.mappings, first));
        }
    }

    pub fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    /// Returns the parts of the mappings that no later one hides.
    pub fn visible(mappings: &[Mapping]) -> Vec<Mapping> {
        let part = |Visible { start, end, mapping }| {
            let whole: Mapping = mappings[mapping as usize];
            Mapping { start, end, offset: whole.offset.wrapping_add(start - whole.start), ..whole }
        };
        Space::flatten(mappings, 0).into_iter().map(part).collect()
    }

    fn flatten(mappings: &[Mapping], first: usize) -> Vec<Visible> {
        let mut visible = BTreeMap::<u64, Visible>::new();
        for (number, &Mapping { start, end, .. }) in mappings.iter().enumerate().skip(first) {
            if start >= end {
                continue;
            }
            while let Some((_, &old)) = visible.range(..end).next_back().filter(|(_, old)| old.end > start) {
                visible.remove(&old.start);
                let remains = [Visible { end: start, ..old }, Visible { start: end, ..old }];
                visible.extend(
                    remains.into_iter().filter(|part| part.start < part.end).map(|part| (part.start, part)),
                );
            }
            visible.insert(start, Visible { start, end, mapping: number as u32 });
        }
        visible.into_values().collect()
    }

    pub fn find(&self, generation: usize, address: u64) -> Option<&Mapping> {
        let mut blocks = generation / BLOCK;
        let newest = self.mappings[blocks * BLOCK..generation].iter().rev();
        if let found @ Some(_) =
            newest.into_iter().find(|mapping| (mapping.start..mapping.end).contains(&address))
        {
            return found;
        }
        while blocks > 0 {
            let parts = &self.flattened[blocks - 1];
            let below = &parts[..parts.partition_point(|part| part.start <= address)];
            if let Some(part) = below.last().filter(|part| address < part.end) {
                return Some(&self.mappings[part.mapping as usize]);
            }
            blocks -= lowest_bit(blocks);
        }
        None
    }

    /// Returns an address above this one, below which [`Self::find`] has the same answer.
    pub fn same_below(&self, generation: usize, address: u64) -> u64 {
        let above = |edge: u64| if edge > address { edge } else { u64::MAX };
        let mut blocks = generation / BLOCK;
        let newest = self.mappings[blocks * BLOCK..generation].iter();
        let mut limit =
            newest.fold(u64::MAX, |limit, mapping| limit.min(above(mapping.start)).min(above(mapping.end)));
        while blocks > 0 {
            let parts = &self.flattened[blocks - 1];
            if let Some(part) = parts.get(parts.partition_point(|part| part.end <= address)) {
                limit = limit.min(above(part.start)).min(part.end);
            }
            blocks -= lowest_bit(blocks);
        }
        limit
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_generation_sees_its_newest_mapping(ranges in prop::collection::vec((0..100u64, 0..30u64), 0..140)) {
            let mut space = Space::default();
            for (number, &(start, len)) in ranges.iter().enumerate() {
                space.push(Mapping { start, end: start + len, offset: 0, object: number as u32, shared: 0 });
            }
            for generation in 0..=ranges.len() {
                for address in 0..130 {
                    let newest = ranges[..generation].iter().rposition(|&(start, len)| (start..start + len).contains(&address));
                    prop_assert_eq!(space.find(generation, address).map(|found| found.object as usize), newest);
                    let limit = space.same_below(generation, address).min(131);
                    prop_assert!(limit > address);
                    prop_assert!((address..limit).all(|other| space.find(generation, other) == space.find(generation, address)));
                }
            }
        }
    }
}
