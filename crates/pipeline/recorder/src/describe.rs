//! What a recording says about the machine and the events.

use ferf_abi::Endian;
use ferf_abi::attr::{branch, field};
use ferf_capture::Capture;
use ferf_diagnostic::Diagnostic;
use ferf_events::{Event, EventSet};
use ferf_machine::{CpuPlace, Machine};
use ferf_recording::feature::{CpuTopology, EventDescription, Group, NumaNode, id};
use ferf_recording::{Description, Feature};
use rustix::time::Timespec;

use crate::Options;

/// It is known for the architectures that have no `e_flags`.
const ELF_MACHINE: Option<u16> = if cfg!(target_arch = "x86_64") {
    Some(libc::EM_X86_64)
} else if cfg!(target_arch = "aarch64") {
    Some(libc::EM_AARCH64)
} else {
    None
};

pub(crate) fn describe(
    options: &Options,
    capture: &Capture,
    machine: &Machine,
) -> Result<Description, Diagnostic> {
    let mut features = features(&capture.set, options.version.clone(), machine)?;
    features.extend(options.sampling.clock.and_then(clock).into_iter().flatten());
    features.extend(capabilities(&capture.set, machine));
    let events = events(&capture.set, |event| capture.ids(event));
    Ok(Description { endian: Endian::Native, events, features, compression: options.compression })
}

pub(crate) fn events(set: &EventSet, ids: impl Fn(usize) -> Vec<u64>) -> Vec<EventDescription> {
    let describe = |(index, event): (usize, &Event)| EventDescription {
        name: event.stored_name().to_owned(),
        attr: event.attr.clone(),
        ids: ids(index),
    };
    set.events.iter().enumerate().map(describe).collect()
}

pub(crate) fn features(
    set: &EventSet,
    version: String,
    machine: &Machine,
) -> Result<Vec<Feature>, Diagnostic> {
    let (system, (model, cpu_id), places) =
        (rustix::system::uname(), machine.cpu_model(), machine.cpu_places());
    let text = |text: &std::ffi::CStr| Some(text.to_string_lossy().into_owned());
    let texts = [
        (id::HOSTNAME, text(system.nodename())),
        (id::OSRELEASE, text(system.release())),
        (id::VERSION, Some(version)),
        (id::ARCH, text(system.machine())),
        (id::CPUDESC, model),
        (id::CPUID, cpu_id),
    ];
    let mut features: Vec<Feature> =
        texts.into_iter().filter_map(|(id, text)| Some(Feature::Text(id, text?))).collect();
    let nodes = machine.memory_nodes().into_iter();
    let nodes: Vec<_> = nodes
        .map(|node| NumaNode {
            number: node.number,
            total_kb: node.total_kb,
            free_kb: node.free_kb,
            cpus: node.cpus,
        })
        .collect();
    let groups = set.groups.iter().filter(|group| group.events.len() > 1);
    let groups: Vec<_> = groups
        .map(|group| Group {
            name: group.name.clone(),
            leader: group.events.start as u32,
            len: group.events.len() as u32,
        })
        .collect();
    features.extend([
        Feature::Cpus {
            available: places.len() as u32,
            online: machine.online_cpus().map_or(0, |cpus| cpus.len() as u32),
        },
        Feature::CommandLine(std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect()),
        Feature::CpuTopology(topology(&places)),
        Feature::Pmus(machine.pmus()),
    ]);
    features.extend(machine.memory_kb().map(Feature::TotalMemoryKb));
    features.extend((!nodes.is_empty()).then_some(Feature::NumaNodes(nodes)));
    let physical = set.events.iter().any(|event| event.attr.samples(ferf_abi::attr::field::PHYS_ADDR));
    let blocks = physical.then(|| machine.memory_blocks()).flatten();
    features.extend(blocks.map(|(block_size, nodes)| Feature::MemoryNodes { block_size, nodes }));
    features.extend((!groups.is_empty()).then_some(Feature::Groups(groups)));
    // perf reads no recording that has a tracepoint without its format, even one of counts.
    features.extend(crate::formats::read(set, machine)?.map(Feature::Tracing));
    Ok(features)
}

/// Returns the features that only a finished file gets, because an older perf gives up on a pipe that has them.
pub(crate) fn newest_features(machine: &Machine) -> impl Iterator<Item = Feature> {
    let elf = ELF_MACHINE.map(|machine| Feature::ElfMachine { machine: machine.into(), flags: 0 });
    elf.into_iter().chain(machine.cache_line_size().map(Feature::CacheLineSize))
}

/// Returns what readers of branch records go by: perf shows a recording by branch only if it is marked.
fn capabilities(set: &EventSet, machine: &Machine) -> Vec<Feature> {
    let attrs =
        || set.events.iter().map(|event| &event.attr).filter(|attr| attr.samples(field::BRANCH_STACK));
    if attrs().next().is_none() {
        return Vec::new();
    }
    let pmus = machine.pmu_names().into_iter().map(|name| (name.clone(), machine.capabilities(&name)));
    let (cpu, others): (Vec<_>, Vec<_>) =
        pmus.filter(|(_, pairs)| !pairs.is_empty()).partition(|(name, _)| name == "cpu");
    let mut features: Vec<_> = cpu.into_iter().map(|(_, pairs)| Feature::CpuCapabilities(pairs)).collect();
    features.extend((!others.is_empty()).then_some(Feature::PmuCapabilities(others)));
    let branches = attrs().any(|attr| attr.branch_sample_type & branch::CALL_STACK == 0);
    features.extend(branches.then(|| Feature::Opaque(id::BRANCH_STACK, Vec::new())));
    features
}

fn topology(places: &[CpuPlace]) -> CpuTopology {
    let distinct = |list: fn(&CpuPlace) -> &Option<String>| {
        let mut seen = foldhash::HashSet::default();
        places
            .iter()
            .filter_map(|place| list(place).clone())
            .filter(|list| seen.insert(list.clone()))
            .collect()
    };
    CpuTopology {
        sockets: distinct(|place| &place.socket_cpus),
        threads: distinct(|place| &place.core_cpus),
        places: places.iter().map(|place| (place.core, place.socket)).collect(),
        dies: distinct(|place| &place.die_cpus),
        die_ids: places.iter().map(|place| place.die).collect(),
    }
}

fn ns(time: Timespec) -> u64 {
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn now(clockid: i32) -> Option<u64> {
    Some(ns(rustix::time::clock_gettime(clockid.try_into().ok()?)))
}

/// Returns the clock's resolution, and one instant on both it and the wall clock.
fn clock(clockid: i32) -> Option<[Feature; 2]> {
    let (wall_ns, clock_ns) = (now(libc::CLOCK_REALTIME)?, now(clockid)?);
    Some([
        Feature::ClockResolutionNs(ns(rustix::time::clock_getres(clockid.try_into().ok()?))),
        Feature::ClockReference { clockid: clockid as u32, wall_ns, clock_ns },
    ])
}
