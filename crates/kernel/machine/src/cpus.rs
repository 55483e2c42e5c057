//! CPUs and memory.

use std::fs::File;
use std::io::{BufRead, BufReader};

use crate::{Machine, field, leading_number};

pub(crate) const CPUS: &str = "sys/devices/system/cpu";
pub(crate) const NODES: &str = "sys/devices/system/node";

/// Reads a list such as `0, 2-3`, in ascending order. CPU numbers have 16 bits in a recording.
pub fn parse_cpu_list(text: &str) -> Option<Vec<u32>> {
    let mut ranges = Vec::new();
    for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last) = (first.trim().parse::<u16>().ok()?, last.trim().parse::<u16>().ok()?);
        (first <= last).then(|| ranges.push((u32::from(first), u32::from(last))))?;
    }
    // A list can repeat a long range many times, so each CPU is visited only once.
    ranges.sort_unstable();
    let mut cpus = Vec::new();
    for (first, last) in ranges {
        cpus.extend(cpus.last().map_or(first, |known| first.max(known + 1))..=last);
    }
    Some(cpus)
}

/// A `CpuPlace` says where a CPU is, with the lists of the CPUs that share its socket, die and core. Unknown ids are
/// -1.
#[derive(Clone, Debug, Default)]
pub struct CpuPlace {
    pub core: i32,
    pub die: i32,
    pub socket: i32,
    pub socket_cpus: Option<String>,
    pub die_cpus: Option<String>,
    pub core_cpus: Option<String>,
}

/// A `CpuCache` is one instance of a cache, as sysfs describes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CpuCache {
    pub level: u32,
    /// It lists the CPUs that share it.
    pub cpus: String,
    /// It is `Data`, `Instruction` or `Unified`.
    pub kind: String,
    pub size: String,
    /// It holds line size, sets and ways. Each is 0 if the firmware does not say.
    pub shape: [u32; 3],
}

#[derive(Clone, Debug)]
pub struct MemoryNode {
    pub number: u32,
    pub total_kb: u64,
    pub free_kb: u64,
    pub cpus: String,
}

impl Machine {
    fn cpu_list(&self, name: &str) -> Option<Vec<u32>> {
        parse_cpu_list(&self.text(format!("{CPUS}/{name}"))?)
    }

    pub fn online_cpus(&self) -> Option<Vec<u32>> {
        self.cpu_list("online")
    }

    /// Returns one place for each CPU number up to the highest that is present.
    pub fn cpu_places(&self) -> Vec<CpuPlace> {
        let place = |cpu| {
            let path = |name| format!("{CPUS}/cpu{cpu}/topology/{name}");
            let (id, list) = (|name| self.number(path(name)).unwrap_or(-1), |name| self.text(path(name)));
            CpuPlace {
                core: id("core_id"),
                die: id("die_id"),
                socket: id("physical_package_id"),
                socket_cpus: list("core_siblings_list"),
                die_cpus: list("die_cpus_list"),
                core_cpus: list("thread_siblings_list"),
            }
        };
        self.cpu_numbers().map(place).collect()
    }

    fn cpu_numbers(&self) -> std::ops::Range<u32> {
        0..self.cpu_list("present").and_then(|cpus| Some(cpus.last()? + 1)).unwrap_or(0)
    }

    /// Returns the id of each CPU's cluster, which is -1 where the kernel knows of none.
    pub fn cpu_clusters(&self) -> Vec<i32> {
        let cluster = |cpu| self.number(format!("{CPUS}/cpu{cpu}/topology/cluster_id")).unwrap_or(-1);
        self.cpu_numbers().map(cluster).collect()
    }

    /// Returns each cache once, from the first level to the last.
    pub fn cpu_caches(&self) -> Vec<CpuCache> {
        let cache = |cpu: u32, index: u32| {
            let path = |name| format!("{CPUS}/cpu{cpu}/cache/index{index}/{name}");
            Some(CpuCache {
                level: self.number(path("level"))?,
                cpus: self.text(path("shared_cpu_list"))?,
                kind: self.text(path("type")).unwrap_or_default(),
                size: self.text(path("size")).unwrap_or_default(),
                shape: ["coherency_line_size", "number_of_sets", "ways_of_associativity"]
                    .map(|name| self.number(path(name)).unwrap_or(0)),
            })
        };
        let all = self.cpu_numbers().flat_map(|cpu| (0..).map_while(move |index| cache(cpu, index)));
        std::collections::BTreeSet::from_iter(all).into_iter().collect()
    }

    /// Only the first CPU's block is read: the kernel may wake each CPU to ask for its frequency.
    pub(crate) fn first_cpu_info(&self) -> String {
        let lines = File::open(self.path("proc/cpuinfo"))
            .into_iter()
            .flat_map(|file| BufReader::with_capacity(512, file).lines());
        lines.map_while(Result::ok).take_while(|line| !line.is_empty()).map(|line| line + "\n").collect()
    }

    /// Returns the bytes in a line of the first CPU's first cache.
    pub fn cache_line_size(&self) -> Option<u32> {
        self.text(format!("{CPUS}/cpu0/cache/index0/coherency_line_size"))?.parse().ok()
    }

    /// Returns the CPU's name, and its id in perf's spelling.
    pub fn cpu_model(&self) -> (Option<String>, Option<String>) {
        let info = self.first_cpu_info();
        let x86 = ["vendor_id", "cpu family", "model", "stepping"]
            .map(|key| field(&info, key))
            .into_iter()
            .collect::<Option<Vec<_>>>();
        let arm = || {
            // perf's tables are by the core's type, whatever its variant and revision.
            let midr = self.text(format!("{CPUS}/cpu0/regs/identification/midr_el1"))?;
            Some(format!("{:#018x}", u64::from_str_radix(midr.strip_prefix("0x")?, 16).ok()? & !0x00f0_000f))
        };
        let id = x86.map(|parts| parts.join(",")).or_else(arm);
        (field(&info, "model name").map(str::to_owned), id)
    }

    pub fn memory_kb(&self) -> Option<u64> {
        leading_number(&self.text("proc/meminfo")?, "MemTotal")
    }

    pub fn memory_nodes(&self) -> Vec<MemoryNode> {
        let node = |number| {
            let (info, cpus) = (
                self.text(format!("{NODES}/node{number}/meminfo"))?,
                self.text(format!("{NODES}/node{number}/cpulist"))?,
            );
            Some(MemoryNode {
                number,
                total_kb: leading_number(&info, "MemTotal")?,
                free_kb: leading_number(&info, "MemFree")?,
                cpus,
            })
        };
        self.text(format!("{NODES}/online"))
            .and_then(|list| parse_cpu_list(&list))
            .into_iter()
            .flatten()
            .filter_map(node)
            .collect()
    }
}
