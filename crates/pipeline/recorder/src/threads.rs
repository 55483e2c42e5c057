//! `--threads` and `--affinity`: which CPUs' rings a thread empties, and where it runs meanwhile.

use std::collections::BTreeSet;

use ferf_capture::Capture;
use ferf_machine::{Machine, parse_cpu_list};

use crate::{Destination, Error, Options, refused, tracing};

/// A `CpuGroup` is the share of one thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CpuGroup {
    pub rings: Vec<u32>,
    pub runs_on: Vec<u32>,
}

/// `Threads` says what gets a thread of its own. That thread also runs there, unless the groups are given.
#[derive(Clone, Debug)]
pub enum Threads {
    PerCpu,
    PerCore,
    PerPackage,
    PerNode,
    Given(Vec<CpuGroup>),
}

/// `Affinity` says how near to a ring's CPU a thread moves before it empties that ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Affinity {
    Cpu,
    Node,
}

impl Threads {
    /// Returns the groups that have any of `cpus`.
    fn groups(&self, cpus: &[u32], machine: &Machine) -> Vec<CpuGroup> {
        let places = || machine.cpu_places().into_iter();
        let lists: BTreeSet<String> = match self {
            Threads::Given(groups) => return groups.clone(),
            Threads::PerCpu => cpus.iter().map(u32::to_string).collect(),
            Threads::PerCore => places().filter_map(|place| place.core_cpus).collect(),
            Threads::PerPackage => places().filter_map(|place| place.socket_cpus).collect(),
            Threads::PerNode => machine.memory_nodes().into_iter().map(|node| node.cpus).collect(),
        };
        let lists = lists.iter().filter_map(|list| parse_cpu_list(list));
        let lists = lists.filter(|list| list.iter().any(|cpu| cpus.contains(cpu)));
        lists.map(|list| CpuGroup { rings: list.clone(), runs_on: list }).collect()
    }
}

/// Returns the groups that `--threads` or `--affinity` makes of the CPUs with rings.
pub(crate) fn groups(options: &Options, capture: &Capture, machine: &Machine) -> Vec<CpuGroup> {
    let threads = match (&options.draining.threads, options.draining.affinity) {
        (Some(threads), _) => threads,
        (None, Some(Affinity::Cpu)) => &Threads::PerCpu,
        (None, Some(Affinity::Node)) => &Threads::PerNode,
        (None, None) => return Vec::new(),
    };
    threads.groups(&capture.cpus(), machine)
}

/// Refuses what cannot go with those two flags.
pub(crate) fn check(options: &Options, machine: &Machine) -> Result<(), Error> {
    if options.per_thread && options.draining.affinity.is_some() {
        return Err(refused("--affinity needs a ring for each CPU", "leave out --affinity or --per-thread"));
    }
    let Some(threads) = &options.draining.threads else { return Ok(()) };
    let is_named_file = matches!(options.destination, Destination::Path(_)) && options.destination.is_file();
    if !is_named_file {
        let fix = "name one with -o, or leave out --threads: ferf starts the threads that it needs anyway";
        return Err(refused("--threads writes a directory, and not to a pipe or a device", fix));
    }
    let conflicts = [
        (tracing::event(&options.events).is_some(), "a hardware trace"),
        (options.per_thread, "--per-thread"),
        (options.draining.affinity.is_some(), "--affinity"),
        (options.write_behind, "--aio"),
    ];
    if let Some((_, other)) = conflicts.iter().find(|(is_given, _)| *is_given) {
        return Err(refused(format!("--threads cannot be used with {other}"), "leave out one of the two"));
    }
    let Threads::Given(groups) = threads else { return Ok(()) };
    let online = machine.online_cpus().unwrap_or_default();
    let mut lists = groups.iter().flat_map(|group| [&group.rings, &group.runs_on]);
    match lists.find(|list| !list.iter().any(|cpu| online.contains(cpu))) {
        Some(list) => Err(refused(
            format!("--threads names CPU {}, which is not online", list.first().unwrap_or(&0)),
            "name the CPUs that `lscpu` shows as online",
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn cpus_are_grouped_by_the_topology_and_groups_without_a_ring_get_no_thread() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: String, text: &str| {
            let path = root.path().join("sys/devices/system").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        write("cpu/present".into(), "0-7\n");
        for cpu in 0..8 {
            write(
                format!("cpu/cpu{cpu}/topology/thread_siblings_list"),
                &format!("{},{}\n", cpu % 4, cpu % 4 + 4),
            );
            write(
                format!("cpu/cpu{cpu}/topology/core_siblings_list"),
                ["0-1,4-5\n", "2-3,6-7\n"][cpu / 2 % 2],
            );
        }
        let machine = Machine::at(root.path());
        let rings = |threads: Threads| {
            Vec::from_iter(threads.groups(&[0, 1, 4], &machine).into_iter().map(|group| group.rings))
        };
        assert_eq!(rings(Threads::PerCpu), [[0], [1], [4]]);
        assert_eq!(rings(Threads::PerCore), [[0, 4], [1, 5]]);
        assert_eq!(rings(Threads::PerPackage), [[0, 1, 4, 5]]);
    }
}
