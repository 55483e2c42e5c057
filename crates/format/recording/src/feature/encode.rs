//! Features to bytes.

use ferf_abi::{Attr, Encoder, Endian};

use super::{Feature, UNNAMED_GROUP};

fn list<T>(
    e: &mut Encoder,
    items: &[T],
    mut item: impl for<'e> FnMut(&'e mut Encoder, &T) -> &'e mut Encoder,
) {
    e.u32(items.len() as u32);
    for each in items {
        item(e, each);
    }
}

fn string<'e>(e: &'e mut Encoder, text: &str) -> &'e mut Encoder {
    const ALIGN: usize = 64;
    e.u32((text.len() + 1).next_multiple_of(ALIGN) as u32).padded(text.as_bytes(), ALIGN)
}

fn strings(e: &mut Encoder, texts: &[String]) {
    list(e, texts, |e, text| string(e, text));
}

fn pairs(e: &mut Encoder, pairs: &[(String, String)]) {
    list(e, pairs, |e, (name, value)| string(string(e, name), value));
}

impl Feature {
    /// Returns `None` for the features that ferf reads but never writes.
    pub(crate) fn encode(&self, endian: Endian) -> Option<Vec<u8>> {
        let mut encoder = Encoder::new(endian);
        let e = &mut encoder;
        match self {
            Feature::Tracing(data) => data.encode(e),
            Feature::BuildIds(entries) => entries.iter().for_each(|entry| entry.encode(e)),
            Feature::Text(_, text) => _ = string(e, text),
            Feature::Cpus { available, online } => _ = e.u32(*available).u32(*online),
            Feature::TotalMemoryKb(value) | Feature::ClockResolutionNs(value) => _ = e.u64(*value),
            Feature::CommandLine(words) => strings(e, words),
            Feature::Events(events) => {
                e.u32(events.len() as u32).u32(events.first().map_or(Attr::SIZE, |event| event.attr.size));
                for event in events {
                    event.attr.encode(e);
                    string(e.u32(event.ids.len() as u32), &event.name).words(event.ids.iter().copied());
                }
            }
            Feature::CpuTopology(topology) => {
                strings(e, &topology.sockets);
                strings(e, &topology.threads);
                topology.places.iter().for_each(|&(core, socket)| _ = e.i32(core).i32(socket));
                if !topology.dies.is_empty() {
                    strings(e, &topology.dies);
                    topology.die_ids.iter().for_each(|&die| _ = e.i32(die));
                }
            }
            Feature::NumaNodes(nodes) => {
                list(e, nodes, |e, node| {
                    string(e.u32(node.number).u64(node.total_kb).u64(node.free_kb), &node.cpus)
                });
            }
            Feature::Pmus(pmus) => list(e, pmus, |e, (pmu, name)| string(e.u32(*pmu), name)),
            Feature::Groups(groups) => list(e, groups, |e, group| {
                string(e, group.name.as_deref().unwrap_or(UNNAMED_GROUP)).u32(group.leader).u32(group.len)
            }),
            Feature::Caches(caches) => list(e.u32(1), caches, |e, cache| {
                let [line, sets, ways] = cache.shape;
                string(e.u32(cache.level).u32(line).u32(sets).u32(ways), &cache.kind);
                string(string(e, &cache.size), &cache.cpus)
            }),
            Feature::SampleTime { first, last } => _ = e.u64(*first).u64(*last),
            Feature::MemoryNodes { block_size, nodes } => {
                e.u64(1).u64(*block_size).u64(nodes.len() as u64);
                for (number, blocks) in nodes {
                    let bits = blocks.iter().max().map_or(0, |&last| u64::from(last) + 1);
                    let mut words = vec![0; bits.div_ceil(64) as usize];
                    blocks.iter().for_each(|&block| words[block as usize / 64] |= 1 << (block % 64));
                    e.u64(*number).u64(bits).u64(bits).words(words);
                }
            }
            Feature::Compression { kind, level, ratio, largest } => {
                e.u32(0).u32(*kind).u32(*level).u32(*ratio).u32(*largest);
            }
            Feature::ClockReference { clockid, wall_ns, clock_ns } => {
                e.u32(1).u32(*clockid).u64(*wall_ns).u64(*clock_ns);
            }
            Feature::CpuCapabilities(capabilities) => pairs(e, capabilities),
            Feature::PmuCapabilities(pmus) => list(e, pmus, |e, (pmu, capabilities)| {
                pairs(e, capabilities);
                string(e, pmu)
            }),
            Feature::CpuDomains(all) => {
                e.u32(all.version).u32(all.depth() as u32);
                for (cpu, domains) in &all.cpus {
                    list(e.u32(*cpu), domains, |e, domain| {
                        e.u32(domain.number);
                        if let Some(name) = &domain.name {
                            string(e, name);
                        }
                        string(string(e, &domain.mask), &domain.list)
                    });
                }
            }
            Feature::ElfMachine { machine, flags } => _ = e.u32(*machine).u32(*flags),
            Feature::CacheLineSize(size) => _ = e.u32(*size),
            Feature::Opaque(_, bytes) => _ = e.bytes(bytes),
            Feature::DirectoryVersion(version) => _ = e.u64(*version),
            _ => return None,
        }
        Some(encoder.out)
    }
}
