//! The events that have the same names on every machine.

use ferf_abi::attr::pmu;
use ferf_abi::{CACHE_NAMES, CACHE_OPERATIONS, CacheEvent, HARDWARE_NAMES, SOFTWARE_NAMES};

use crate::Tool;

pub(crate) const TOOLS: [(&str, Tool); 3] =
    [("duration_time", Tool::Duration), ("user_time", Tool::User), ("system_time", Tool::System)];

/// These are perf's other events of its own, which give a metric's constants as counts.
pub(crate) const ABSENT_TOOLS: [&str; 10] = [
    "core_wide",
    "has_pmem",
    "num_cores",
    "num_cpus",
    "num_cpus_online",
    "num_dies",
    "num_packages",
    "smt_on",
    "system_tsc_freq",
    "target_cpu",
];

/// It lists the spellings of the three parts of a cache event's name, by the value of each.
const CACHES: &[&[&str]] = &[
    &["l1-dcache", "l1-d", "l1d", "l1-data"],
    &["l1-icache", "l1-i", "l1i", "l1-instruction"],
    &["llc", "l2"],
    &["dtlb", "d-tlb", "data-tlb"],
    &["itlb", "i-tlb", "instruction-tlb"],
    &["branch", "branches", "bpu", "btb", "bpc"],
    &["node"],
];
const OPERATIONS: &[&[&str]] = &[
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &["prefetch", "prefetches", "speculative-read", "speculative-load"],
];
const RESULTS: &[&[&str]] = &[&["refs", "reference", "ops", "access"], &["misses", "miss"]];

/// Returns each generic event's names, the usual one first, with its PMU and config.
pub(crate) fn all() -> impl Iterator<Item = (Vec<String>, u32, u64)> {
    let listed = |pmu, names: &'static [&'static [&'static str]]| {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        names.iter().zip(0..).map(move |(names, config)| (owned(names), pmu, config))
    };
    let caches = CACHE_NAMES.iter().zip(0..).flat_map(|(cache, id)| {
        let operations = CACHE_OPERATIONS.as_flattened().iter().zip(0..);
        operations.map(move |(operation, index)| {
            (
                vec![format!("{cache}-{operation}")],
                pmu::HW_CACHE,
                CacheEvent { cache: id, operation: index / 2, result: index % 2 }.config(),
            )
        })
    });
    listed(pmu::HARDWARE, HARDWARE_NAMES).chain(listed(pmu::SOFTWARE, SOFTWARE_NAMES)).chain(caches)
}

/// Takes the word of `table` that `rest` starts with, and returns its value.
fn take(rest: &mut &str, table: &[&[&str]]) -> Option<usize> {
    let after =
        |word: &&str| rest.strip_prefix(word).filter(|after| after.is_empty() || after.starts_with('-'));
    let (value, after) =
        table.iter().zip(0..).find_map(|(words, value)| Some((value, words.iter().find_map(after)?)))?;
    *rest = after.strip_prefix('-').filter(|after| !after.is_empty()).unwrap_or(after);
    Some(value)
}

/// Reads a cache, and then an operation and a result in either order. Those default to reads and accesses.
fn cache(mut rest: &str) -> Option<u64> {
    let (cache, early) = (take(&mut rest, CACHES)?, take(&mut rest, RESULTS));
    let operation = take(&mut rest, OPERATIONS).unwrap_or(0);
    let result = early.or_else(|| take(&mut rest, RESULTS)).unwrap_or(0);
    rest.is_empty().then_some(CacheEvent { cache, operation, result }.config())
}

/// Returns the config after an `r`, in hex.
pub(crate) fn raw(name: &str) -> Option<u64> {
    let digits = name.strip_prefix(['r', 'R'])?.trim_start_matches("0x");
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// Returns the PMU and config of a generic event.
pub(crate) fn find(name: &str) -> Option<(u32, u64)> {
    let name = name.to_ascii_lowercase();
    let listed =
        |pmu, names: &[&[&str]]| Some((pmu, names.iter().position(|names| names.contains(&&*name))? as u64));
    listed(pmu::HARDWARE, HARDWARE_NAMES)
        .or_else(|| listed(pmu::SOFTWARE, SOFTWARE_NAMES))
        .or_else(|| Some((pmu::HW_CACHE, cache(&name)?)))
}

/// Returns what x86's and Arm's PMUs call a `perf_hw_id` in sysfs.
pub(crate) fn native_names(config: u64) -> impl Iterator<Item = &'static str> {
    const ARM: [&str; 9] = [
        "cpu_cycles",
        "inst_retired",
        "l1d_cache",
        "l1d_cache_refill",
        "br_retired",
        "br_mis_pred",
        "bus_cycles",
        "stall_frontend",
        "stall_backend",
    ];
    let x86 = HARDWARE_NAMES.get(config as usize).copied().unwrap_or_default();
    x86.iter().chain(ARM.get(config as usize)).copied()
}
