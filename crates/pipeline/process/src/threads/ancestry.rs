//! Finding a mapping among the many forebears of a process.
//!
//! A lookup asks each forebear's space in turn, which costs a fork nothing. In a line of processes that each fork the
//! next, that would take time in proportion to the line's length. So whatever lies more than [`NEAR_FOREBEARS`] back
//! is in one trie. Ordinary recordings have no such forebears.

use foldhash::HashMap;

use super::{History, Maps};
use crate::Mapping;
use crate::ranges::{Node, RangeTrie};

pub(super) const NEAR_FOREBEARS: usize = 32;

#[derive(Default)]
pub(super) struct Ancestry {
    trie: RangeTrie,
    /// For each space and generation, this has the version of the trie that has all that the space shows. A mapping is added once.
    versions: HashMap<u32, Vec<Node>>,
}

impl Ancestry {
    /// Prepares for lookups in a space whose forebears are set.
    pub fn add(&mut self, spaces: &[History], space: u32) {
        let line = std::iter::successors(spaces[space as usize].inherited, |maps| {
            spaces[maps.space as usize].inherited
        });
        let missing: Vec<Maps> =
            line.skip(NEAR_FOREBEARS).take_while(|&maps| self.version(maps).is_none()).collect();
        for maps in missing.into_iter().rev() {
            let history = &spaces[maps.space as usize];
            let Some(base) = history.inherited.map_or(Some(Node::default()), |maps| self.version(maps))
            else {
                return;
            };
            let versions = self.versions.entry(maps.space).or_insert_with(|| vec![base]);
            for &mapping in &history.space.mappings()[versions.len() - 1..maps.generation as usize] {
                let Some(next) = self.trie.insert(versions[versions.len() - 1], mapping) else { return };
                versions.push(next);
            }
        }
    }

    fn version(&self, maps: Maps) -> Option<Node> {
        self.versions.get(&maps.space)?.get(maps.generation as usize).copied()
    }

    /// Returns what a distant forebear or its own forebears had at an address, or `None` if it is not in the trie.
    #[cold]
    pub fn find(&self, maps: Maps, address: u64) -> Option<Option<&Mapping>> {
        Some(self.trie.find(self.version(maps)?, address))
    }
}

#[cfg(test)]
mod tests {
    use ferf_abi::sideband::Task;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::{Mapping, Moment, Processes};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// Each step forks one of the three newest processes, and then maps something in one of them.
        #[test]
        fn a_distant_descendant_sees_what_each_forebear_had_at_its_fork(
            steps in prop::collection::vec((0..3usize, 0..3usize, 0..900u64, 0..9u64), 300),
            base in prop::sample::select(vec![0, (1 << 63) - 450, u64::MAX - 910]),
        ) {
            let (mut processes, mut copies) = (Processes::default(), vec![Vec::<Mapping>::new()]);
            for (object, &(forking, mapping, start, len)) in (0..).zip(&steps) {
                let (parent, pid) = ((copies.len() - 1).saturating_sub(forking), copies.len() as i32 + 1);
                let ppid = parent as i32 + 1;
                processes.fork(Task { pid, tid: pid, ppid, ptid: ppid, time: 0 }, true);
                copies.push(copies[parent].clone());
                let mapper = (copies.len() - 1).saturating_sub(mapping);
                let mapping = Mapping { start: base + start, end: base + start + len, offset: 0, object, shared: 0 };
                processes.map(mapper as i32 + 1, mapper as i32 + 1, mapping);
                copies[mapper].push(mapping);
            }
            prop_assert!(processes.ancestry.versions.len() > 10);
            for (pid, copy) in (1..).zip(&copies).step_by(7) {
                let maps = processes.thread(pid, pid, Moment::LAST).maps;
                for address in base..=base + 910 {
                    let newest = copy.iter().rfind(|mapping| (mapping.start..mapping.end).contains(&address));
                    prop_assert_eq!(processes.find(maps, address), newest);
                }
            }
        }
    }
}
