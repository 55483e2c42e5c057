//! What `list` says of the events that have the same names on every machine.

use ferf_abi::CacheEvent;
use ferf_abi::attr::pmu;

use crate::{Quantity, Tool};

/// It is indexed by their config.
const HARDWARE: [&str; 10] = [
    "Cycles of the core's clock, whose rate can change",
    "Instructions that retired",
    "Accesses to a cache, which on most CPUs is the last one",
    "Those of cache-references that missed",
    "Branches that retired",
    "Branches that were mispredicted",
    "Cycles of the bus's clock",
    "Cycles in which the front end delivered no operation",
    "Cycles in which the back end took no operation",
    "Cycles at a fixed rate, while the core was not halted",
];
const SOFTWARE: [&str; 12] = [
    "Nanoseconds by each CPU's timer",
    "Nanoseconds for which a task ran",
    "Page faults of any kind",
    "Switches from one task to another",
    "Moves of a task to another CPU",
    "Page faults that needed no I/O",
    "Page faults that waited for I/O",
    "Unaligned accesses that the kernel carried out",
    "Instructions that the kernel emulated",
    "Counts nothing, and only carries other records",
    "Carries what a BPF program writes",
    "Switches to a task of another cgroup",
];

/// These are the three parts of a cache event's config.
const CACHES: [&str; 7] = [
    "the first level's data cache",
    "the first level's instruction cache",
    "the last cache",
    "the data TLB",
    "the instruction TLB",
    "the branch predictor",
    "the local node's memory",
];
const OPERATIONS: [&str; 3] = ["Reads", "Writes", "Prefetches"];
const RESULTS: [&str; 2] = ["went to", "missed"];

pub(crate) fn generic(kind: u32, config: u64) -> String {
    let text = |texts: &[&'static str], index: usize| texts.get(index).copied().unwrap_or_default();
    match kind {
        pmu::HARDWARE => text(&HARDWARE, config as usize).to_owned(),
        pmu::SOFTWARE => text(&SOFTWARE, config as usize).to_owned(),
        _ => {
            let CacheEvent { cache, operation, result } = CacheEvent::of_config(config);
            format!(
                "{} that {} {}",
                text(&OPERATIONS, operation),
                text(&RESULTS, result),
                text(&CACHES, cache)
            )
        }
    }
}

pub(crate) fn tool(tool: Tool) -> &'static str {
    match tool {
        Tool::Duration => "Nanoseconds by the clock on the wall",
        Tool::User => "Nanoseconds that the command spent in user space",
        Tool::System => "Nanoseconds that the command spent in the kernel",
        Tool::Resctrl(Quantity::Occupancy) => "Bytes of the last cache that the tasks hold",
        Tool::Resctrl(_) => "Bytes that the tasks moved to and from memory",
    }
}
