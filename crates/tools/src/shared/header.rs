//! `--header`: what a recording says about itself.

use std::time::UNIX_EPOCH;

use ferf_abi::clock_name;
use ferf_recording::feature::{CpuTopology, Pairs, id};
use ferf_recording::{Feature, Metadata, Recording};

use crate::shared::clock::local_time;
use crate::shared::text::{Text, ranges};

/// `Comments` collects `# ` lines, whose text may come from the recording.
struct Comments<'a>(&'a mut Vec<u8>);

impl Comments<'_> {
    fn line(&mut self, text: impl AsRef<str>) {
        self.0.text("# ").name(text.as_ref().as_bytes()).text("\n");
    }
}

/// `full` adds the topology, as `-I` asks.
pub fn write(out: &mut Vec<u8>, recording: &Recording, full: bool) {
    let (out, metadata) = (&mut Comments(out), &recording.metadata);
    let modified =
        recording.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    let layout = recording.layout.unwrap_or_default();
    out.line("========");
    out.line(format!("captured on    : {}", local_time(modified.as_nanos() as i128, "%a %b %e %H:%M:%S %Y")));
    out.line("header version : 1");
    out.line(format!("data offset    : {}", layout.data_offset));
    out.line(format!("data size      : {}", layout.data_size));
    out.line(format!("feat offset    : {}", layout.data_offset.saturating_add(layout.data_size)));
    let features =
        |out: &mut Comments| metadata.features.values().for_each(|each| feature(out, each, metadata, full));
    // The pipe form's features are records, so perf shows them after the header.
    if recording.layout.is_some() {
        features(out);
        let missing = id::NAMES.iter().filter(|(id, _)| !metadata.features.contains_key(id));
        out.line(format!(
            "missing features: {}",
            missing.map(|(_, name)| format!("{name} ")).collect::<String>()
        ));
    }
    out.line("========");
    out.0.text("#\n");
    if recording.layout.is_none() {
        features(out);
    }
}

fn joined(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    items.into_iter().collect::<Vec<_>>().join(separator)
}

fn feature(out: &mut Comments, feature: &Feature, metadata: &Metadata, full: bool) {
    let name = id::name(feature.id());
    match feature {
        Feature::CpuTopology(_)
        | Feature::NumaNodes(_)
        | Feature::Caches(_)
        | Feature::MemoryNodes { .. }
        | Feature::HybridCpus(_)
        | Feature::CpuDomains(_)
            if !full =>
        {
            out.line(format!("{name} info available, use -I to display"));
        }
        Feature::Text(feature, text) => {
            let label = match *feature {
                id::OSRELEASE => "os release".to_owned(),
                id::VERSION => "perf version".to_owned(),
                _ => name.to_lowercase(),
            };
            out.line(format!("{label} : {text}"));
        }
        Feature::Cpus { available, online } => {
            out.line(format!("nrcpus online : {online}"));
            out.line(format!("nrcpus avail : {available}"));
        }
        Feature::TotalMemoryKb(kb) => out.line(format!("total memory : {kb} kB")),
        Feature::CommandLine(words) => {
            out.line(format!(
                "cmdline : {}",
                joined(words.iter().map(|word| word.replace('\'', "\\'") + " "), "")
            ));
        }
        Feature::Events(events) => {
            for event in events {
                let ids = joined(event.ids.iter().map(u64::to_string), ", ");
                let ids = if ids.is_empty() { ids } else { format!(", id = {{ {ids} }}") };
                let fields = joined(
                    crate::shared::event_list::attr_fields(&event.attr, metadata)
                        .iter()
                        .map(|(name, value)| format!(", {name} = {value}")),
                    "",
                );
                out.line(format!("event : name = {}, {ids}{fields}", event.name));
            }
        }
        Feature::CpuTopology(topology) => cpu_topology(out, topology),
        Feature::NumaNodes(nodes) => {
            for node in nodes {
                out.line(format!(
                    "node{} meminfo  : total = {} kB, free = {} kB",
                    node.number, node.total_kb, node.free_kb
                ));
                out.line(format!("node{} cpu list : {}", node.number, node.cpus));
            }
        }
        Feature::Pmus(pmus) if pmus.is_empty() => out.line("pmu mappings: not available"),
        Feature::Pmus(pmus) => {
            out.line(format!(
                "pmu mappings: {}",
                joined(pmus.iter().map(|(pmu, name)| format!("{name} = {pmu}")), ", ")
            ));
        }
        Feature::Groups(_) => {
            for (group, events) in
                metadata.groups().into_iter().filter_map(|(group, events)| Some((group?, events)))
            {
                let names = joined(metadata.events[events].iter().map(|event| event.name.clone()), ",");
                out.line(format!("group: {}{{{names}}}", group.name.as_deref().unwrap_or("")));
            }
        }
        Feature::Caches(caches) => {
            out.line("CPU cache info:");
            for cache in caches {
                out.line(format!(" L{} {:<15} {:>8} [{}]", cache.level, cache.kind, cache.size, cache.cpus));
            }
        }
        &Feature::SampleTime { first, last } => {
            out.0.text("# time of first sample : ").seconds(first, 0, false).text("\n");
            out.0.text("# time of last sample : ").seconds(last, 0, false).text("\n");
            out.line(format!("sample duration : {:10.3} ms", last.saturating_sub(first) as f64 / 1e6));
        }
        Feature::MemoryNodes { block_size, nodes } => {
            out.line(format!("memory nodes (nr {}, block size {block_size:#x}):", nodes.len()));
            for (number, blocks) in nodes {
                let size =
                    crate::shared::sample_fields::binary_size(block_size.saturating_mul(blocks.len() as u64));
                out.line(format!(" {number:3} [{size}]: {}", ranges(blocks)));
            }
        }
        Feature::ClockResolutionNs(ns) => {
            out.line(format!("clockid frequency: {} MHz", ns.saturating_mul(1000)))
        }
        Feature::DirectoryVersion(version) => out.line(format!("directory data version : {version}")),
        Feature::BpfPrograms(programs) if programs.is_empty() => out.line("bpf_prog_info empty"),
        Feature::BtfIds(ids) if ids.is_empty() => out.line("btf info empty"),
        Feature::ElfMachine { machine, flags } => {
            out.line(format!("e_machine : {machine}"));
            out.line(format!("  e_flags : {flags}"));
        }
        Feature::CacheLineSize(size) => out.line(format!("cacheline size: {size}")),
        Feature::BpfPrograms(programs) => {
            for (program, (address, size)) in
                programs.iter().flat_map(|program| program.functions.iter().map(move |f| (program, f)))
            {
                out.line(format!(
                    "bpf_prog_info {}: {} addr {address:#x} size {size}",
                    program.id, program.name
                ));
            }
        }
        Feature::BtfIds(ids) => ids.iter().for_each(|id| out.line(format!("btf info of id {id}"))),
        Feature::Compression { kind, level, ratio, .. } => {
            out.line(format!(
                "compressed : {}, level = {level}, ratio = {ratio}",
                if *kind == 1 { "Zstd" } else { "Unknown" }
            ));
        }
        Feature::CpuCapabilities(pairs) => capabilities(out, "cpu", pairs),
        Feature::PmuCapabilities(pmus) => pmus.iter().for_each(|(pmu, pairs)| capabilities(out, pmu, pairs)),
        &Feature::ClockReference { clockid, wall_ns, clock_ns } => {
            let (clock, date) = (
                clock_name(clockid as i32).unwrap_or("(not found)"),
                local_time(wall_ns.into(), "%F %T%.6f"),
            );
            out.line(format!("clockid: {clock} ({clockid})"));
            out.0.text(format!("# reference time: {date} = ")).seconds(wall_ns, 0, false).text(" (TOD) = ");
            out.0.seconds(clock_ns, 0, true).text(format!(" ({clock})\n"));
        }
        Feature::HybridCpus(kinds) => {
            out.line("hybrid cpu system:");
            kinds.iter().for_each(|(pmu, cpus)| out.line(format!("{pmu} cpu list : {cpus}")));
        }
        Feature::CpuDomains(all) => {
            out.0.text(format!("# schedstat version\t: {}\n", all.version));
            out.0.text(format!("# Maximum sched domains\t: {}\n", all.depth()));
            for (cpu, domains) in &all.cpus {
                out.0.text(format!("# cpu\t\t: {cpu}\n# nr_domains\t: {}\n", domains.len()));
                for domain in domains {
                    out.0.text(format!("# Domain\t\t: {}\n", domain.number));
                    if let Some(name) = &domain.name {
                        out.line(format!("Domain name      : {name}"));
                    }
                    out.line(format!("Domain cpu map   : {}", domain.mask));
                    out.line(format!("Domain cpu list  : {}", domain.list));
                }
            }
        }
        Feature::Opaque(id::BRANCH_STACK, _) => out.line("contains samples with branch stack"),
        Feature::Opaque(id::AUXTRACE, _) => out.line("contains AUX area data (e.g. instruction trace)"),
        Feature::Opaque(id::CPU_DOMAIN_INFO, _) => out.line("the scheduler's domains are damaged"),
        Feature::Opaque(id::STAT, _) => out.line("contains stat data"),
        Feature::Tracing(_) | Feature::Opaque(id::TRACING_DATA, _) | Feature::BuildIds(_) => {}
        Feature::Opaque(id, bytes) => {
            out.line(format!("feature {id} : {} bytes, from a later perf", bytes.len()))
        }
    }
}

fn capabilities(out: &mut Comments, pmu: &str, pairs: &Pairs) {
    let list = joined(pairs.iter().map(|(name, value)| format!("{name}={value}")), ", ");
    out.line(format!("{pmu} pmu capabilities: {}", if list.is_empty() { "not available" } else { &list }));
}

fn cpu_topology(out: &mut Comments, topology: &CpuTopology) {
    for (label, lists) in
        [("sockets", &topology.sockets), ("dies   ", &topology.dies), ("threads", &topology.threads)]
    {
        lists.iter().for_each(|list| out.line(format!("sibling {label} : {list}")));
    }
    if topology.places.is_empty() {
        out.line("Core ID and Socket ID information is not available");
    }
    for (cpu, (core, socket)) in topology.places.iter().enumerate() {
        let die = topology.die_ids.get(cpu).map_or(String::new(), |die| format!("Die ID {die}, "));
        out.line(format!("CPU {cpu}: Core ID {core}, {die}Socket ID {socket}"));
    }
}
