//! The NUMA nodes of a recording's CPUs and physical addresses.

use std::collections::{BTreeMap, BTreeSet};

use ferf_recording::feature::id;
use ferf_recording::{Feature, Metadata};

use crate::c2c::analysis::Row;
use crate::shared::text::{Text, put, ranges};

/// This says how much is said about the nodes whose CPUs touched a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeDetail {
    Numbers,
    Shares,
    Cpus,
}

#[derive(Default)]
pub(super) struct Nodes {
    numbers: BTreeSet<u32>,
    of_cpus: BTreeMap<u32, u32>,
    block_size: u64,
    of_blocks: BTreeMap<u64, u32>,
}

impl Nodes {
    pub fn new(metadata: &Metadata) -> Nodes {
        let mut all = Nodes::default();
        if let Some(Feature::NumaNodes(nodes)) = metadata.features.get(&id::NUMA_TOPOLOGY) {
            for node in nodes {
                let cpus = ferf_machine::parse_cpu_list(&node.cpus).unwrap_or_default();
                all.numbers.insert(node.number);
                all.of_cpus.extend(cpus.into_iter().map(|cpu| (cpu, node.number)));
            }
        }
        if let Some(Feature::MemoryNodes { block_size, nodes }) = metadata.features.get(&id::MEM_TOPOLOGY) {
            all.block_size = *block_size;
            for (node, blocks) in nodes {
                all.of_blocks.extend(blocks.iter().map(|&block| (u64::from(block), *node as u32)));
            }
        }
        // A kernel without NUMA has one node.
        if all.numbers.is_empty() {
            all.numbers.insert(0);
        }
        all
    }

    pub fn of_memory(&self, addresses: &BTreeSet<u64>) -> String {
        let node = |address: &u64| self.of_blocks.get(&address.checked_div(self.block_size)?).copied();
        let nodes: BTreeSet<u32> = addresses.iter().filter_map(node).collect();
        if nodes.is_empty() { "N/A".to_owned() } else { ranges(&Vec::from_iter(nodes)) }
    }

    pub fn write(&self, out: &mut Vec<u8>, row: &Row, detail: NodeDetail) {
        let share = |cpus: &[u32], kind: usize| {
            let whole: u64 = row.cpus.values().map(|counts| counts[kind]).sum();
            let part: u64 = cpus.iter().map(|cpu| row.cpus[cpu][kind]).sum();
            if whole == 0 { "n/a".to_owned() } else { format!("{:.1}%", super::percent(part, whole)) }
        };
        let (mut by_node, mut gap) = (BTreeMap::<u32, Vec<u32>>::new(), "");
        for &cpu in row.cpus.keys() {
            let node = self.of_cpus.get(&cpu).or(self.numbers.first());
            by_node.entry(node.copied().unwrap_or(0)).or_default().push(cpu);
        }
        for node in &self.numbers {
            let Some(cpus) = by_node.get(node) else {
                out.spaces(if detail == NodeDetail::Shares { 21 } else { 0 });
                continue;
            };
            out.text(std::mem::replace(&mut gap, " ")).decimal(*node, 2);
            match detail {
                NodeDetail::Numbers => {}
                NodeDetail::Shares => {
                    put!(out, "{{{:2} {:>6} {:>6}}}", cpus.len(), share(cpus, 0), share(cpus, 1))
                }
                NodeDetail::Cpus => put!(out, "{{{}}}", ranges(cpus)),
            }
        }
    }
}
