//! Where each CPU is, on a machine or in a recording.

use ferf_machine::{Machine, parse_cpu_list};
use ferf_recording::feature::id;
use ferf_recording::{Feature, Metadata};

use crate::Aggregation;

/// A `Location` says where a CPU is. Unknown ids are -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub socket: i32,
    pub die: i32,
    pub core: i32,
    pub node: i32,
    /// This and the next need be known only if counts are added up by them.
    pub cluster: i32,
    /// It is a cache's level and its first CPU.
    pub cache: (u32, i32),
}

/// Makes the locations from each CPU's socket, die and core, and each node's number and list of CPUs.
fn locate<'a>(
    places: impl Iterator<Item = [i32; 3]>,
    nodes: impl Iterator<Item = (u32, &'a str)>,
) -> Vec<Location> {
    // Machines without dies or nodes have one of each.
    let mut all: Vec<_> = places
        .map(|[socket, die, core]| Location { socket, die: die.max(0), core, node: 0, ..Location::UNKNOWN })
        .collect();
    for (node, cpus) in nodes {
        for cpu in parse_cpu_list(cpus).unwrap_or_default() {
            all.get_mut(cpu as usize).into_iter().for_each(|location| location.node = node as i32);
        }
    }
    all
}

/// Gives each CPU its cache of the `wanted` level, or else its last. `caches` are levels with lists of CPUs.
fn add_caches<'a>(all: &mut [Location], wanted: Option<u32>, caches: impl Iterator<Item = (u32, &'a str)>) {
    all.iter_mut().for_each(|location| location.cache = (wanted.unwrap_or(0), -1));
    for (level, cpus) in caches.filter(|(level, _)| wanted.is_none_or(|wanted| wanted == *level)) {
        let cpus = parse_cpu_list(cpus).unwrap_or_default();
        for &cpu in &cpus {
            if let Some(location) = all.get_mut(cpu as usize).filter(|location| location.cache.0 <= level) {
                location.cache = (level, cpus[0] as i32);
            }
        }
    }
}

fn add_clusters(all: &mut [Location], clusters: &[i32]) {
    all.iter_mut().zip(clusters).for_each(|(location, &cluster)| location.cluster = cluster);
}

impl Location {
    pub(crate) const UNKNOWN: Location =
        Location { socket: -1, die: -1, core: -1, node: -1, cluster: -1, cache: (0, -1) };

    /// Returns the location of each of a machine's CPUs, as far as `aggregation` needs it.
    pub fn of_machine(machine: &Machine, aggregation: Aggregation) -> Vec<Location> {
        let (places, nodes) = (machine.cpu_places(), machine.memory_nodes());
        let places = places.iter().map(|place| [place.socket, place.die, place.core]);
        let mut all = locate(places, nodes.iter().map(|node| (node.number, node.cpus.as_str())));
        match aggregation {
            Aggregation::Cluster => add_clusters(&mut all, &machine.cpu_clusters()),
            Aggregation::Cache(level) => add_caches(
                &mut all,
                level,
                machine.cpu_caches().iter().map(|cache| (cache.level, &*cache.cpus)),
            ),
            _ => {}
        }
        all
    }

    /// Returns the same for the machine of a recording. It is empty if the recording has no topology.
    pub fn of_recording(metadata: &Metadata, clusters: &[i32], aggregation: Aggregation) -> Vec<Location> {
        let Some(Feature::CpuTopology(topology)) = metadata.features.get(&id::CPU_TOPOLOGY) else {
            return Vec::new();
        };
        let dies = topology.die_ids.iter().copied().chain(std::iter::repeat(0));
        let places = topology.places.iter().zip(dies).map(|(&(core, socket), die)| [socket, die, core]);
        let nodes = match metadata.features.get(&id::NUMA_TOPOLOGY) {
            Some(Feature::NumaNodes(nodes)) => &nodes[..],
            _ => &[],
        };
        let mut all = locate(places, nodes.iter().map(|node| (node.number, node.cpus.as_str())));
        add_clusters(&mut all, clusters);
        if let (Aggregation::Cache(level), Some(Feature::Caches(caches))) =
            (aggregation, metadata.features.get(&id::CACHE))
        {
            add_caches(&mut all, level, caches.iter().map(|cache| (cache.level, &*cache.cpus)));
        }
        all
    }
}
