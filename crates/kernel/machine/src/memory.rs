//! What a machine has for sampling loads and stores, and where its memory is.

use crate::cpus::NODES;
use crate::{Machine, Pmu};

/// A `MemorySampler` is the hardware that tells a sampled access's address, latency and source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemorySampler {
    /// It holds the core PMUs that name `mem-loads` or `mem-stores`: Intel's and POWER's.
    Cores(Vec<Pmu>),
    /// The sampler is AMD's instruction-based sampling.
    Ibs(Pmu),
    /// The sampler is Arm's Statistical Profiling Extension, which writes packets and not samples.
    Spe(Vec<Pmu>),
}

/// `NodeBlocks` holds a node's number, and those of its blocks of physical memory.
type NodeBlocks = (u64, Vec<u32>);

impl Machine {
    pub fn memory_sampler(&self) -> Option<MemorySampler> {
        let names = self.pmu_names();
        let samples = |name: &&String| {
            self.is_core_pmu(name)
                && ["mem-loads", "mem-stores"].iter().any(|alias| self.alias(name, alias).is_some())
        };
        let mut cores: Vec<Pmu> = names.iter().filter(samples).filter_map(|name| self.pmu(name)).collect();
        cores.sort_by_key(|pmu| pmu.id);
        (!cores.is_empty())
            .then_some(MemorySampler::Cores(cores))
            .or_else(|| self.pmu("ibs_op").map(MemorySampler::Ibs))
            .or_else(|| Some(self.spe_pmus()).filter(|pmus| !pmus.is_empty()).map(MemorySampler::Spe))
    }

    /// Returns the size of a block of physical memory, and each node's blocks. It takes memory hotplug.
    pub fn memory_blocks(&self) -> Option<(u64, Vec<NodeBlocks>)> {
        let size = u64::from_str_radix(&self.text("sys/devices/system/memory/block_size_bytes")?, 16).ok()?;
        let numbered = |directory: &str, prefix: &str| -> Vec<u32> {
            self.names(directory).iter().filter_map(|name| name.strip_prefix(prefix)?.parse().ok()).collect()
        };
        let node = |node: u32| (node.into(), numbered(&format!("{NODES}/node{node}"), "memory"));
        Some((size, numbered(NODES, "node").into_iter().map(node).collect()))
    }
}
