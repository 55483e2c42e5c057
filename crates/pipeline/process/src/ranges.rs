//! A map from addresses to mappings, of which every version is kept.
//!
//! It is a binary trie over the bits of an address. A new version copies only the paths to the two ends of its new
//! mapping, so versions can branch as processes fork, and a lookup takes at most 64 steps in any of them.

use crate::Mapping;

/// A `Node` is a subtree, which for a version is the whole trie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Node(u32);

/// This bit marks a node that has two halves. Any other is 0 for no mapping, or else one more than its mapping's index.
const BRANCH: u32 = 1 << 31;

#[derive(Default)]
pub(crate) struct RangeTrie {
    mappings: Vec<Mapping>,
    branches: Vec<[Node; 2]>,
}

impl RangeTrie {
    /// Returns the version that has `mapping` on top of `version`, unless the trie is full.
    pub fn insert(&mut self, version: Node, mapping: Mapping) -> Option<Node> {
        if self.branches.len().max(self.mappings.len()) >= BRANCH as usize - 256 {
            return None;
        }
        if mapping.start >= mapping.end {
            return Some(version);
        }
        self.mappings.push(mapping);
        Some(self.cover(version, 0, u64::MAX))
    }

    /// Puts the newest mapping over `node`, which stands for the addresses `first..=last`.
    fn cover(&mut self, node: Node, first: u64, last: u64) -> Node {
        let Mapping { start, end, .. } = self.mappings[self.mappings.len() - 1];
        if last < start || end <= first {
            return node;
        }
        if start <= first && last < end {
            return Node(self.mappings.len() as u32);
        }
        let ([low, high], middle) = (self.halves(node).unwrap_or([node; 2]), first.midpoint(last));
        let halves = [self.cover(low, first, middle), self.cover(high, middle + 1, last)];
        self.branches.push(halves);
        Node(BRANCH + self.branches.len() as u32 - 1)
    }

    fn halves(&self, node: Node) -> Option<[Node; 2]> {
        Some(self.branches[node.0.checked_sub(BRANCH)? as usize])
    }

    pub fn find(&self, version: Node, address: u64) -> Option<&Mapping> {
        let (mut node, mut bits) = (version, address);
        while let Some(halves) = self.halves(node) {
            (node, bits) = (halves[(bits >> 63) as usize], bits << 1);
        }
        self.mappings.get((node.0 as usize).checked_sub(1)?)
    }
}
