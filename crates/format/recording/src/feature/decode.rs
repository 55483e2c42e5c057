//! Bytes to features.

use ferf_abi::{Attr, Cursor, Record, Short, until_nul};

use super::list::{list, repeat};
use super::{
    BpfProgram, Cache, CpuDomains, CpuTopology, Domain, EventDescription, Feature, Group, NumaNode, Pairs,
    TracingData, UNNAMED_GROUP, id,
};
use crate::BuildIdEntry;

fn string(c: &mut Cursor) -> Result<String, Short> {
    let len = c.u32()?;
    Ok(String::from_utf8_lossy(until_nul(c.bytes(len.into())?)).into_owned())
}

fn pairs(c: &mut Cursor) -> Result<Pairs, Short> {
    list(c, |c| Ok((string(c)?, string(c)?)))
}

impl Feature {
    /// `cpus` is the number of available CPUs, which the topology's layout depends on.
    pub(crate) fn decode(feature: u32, mut c: Cursor, cpus: u32) -> Result<Feature, Short> {
        let c = &mut c;
        Ok(match feature {
            id::HOSTNAME | id::OSRELEASE | id::VERSION | id::ARCH | id::CPUDESC | id::CPUID => {
                // A writer that could not learn the text leaves the section empty.
                Feature::Text(feature, if c.rest().is_empty() { String::new() } else { string(c)? })
            }
            // The samples are of use without it, and their events are then seen to lack formats.
            id::TRACING_DATA => {
                TracingData::decode(*c).map_or(Feature::Opaque(feature, Vec::new()), Feature::Tracing)
            }
            id::BUILD_ID => {
                let entries = Record::all(c.rest(), c.endian()).map(|record| BuildIdEntry::parse(&record));
                Feature::BuildIds(entries.filter_map(Result::transpose).collect::<Result<_, _>>()?)
            }
            id::NRCPUS => Feature::Cpus { available: c.u32()?, online: c.u32()? },
            id::TOTAL_MEM => Feature::TotalMemoryKb(c.u64()?),
            id::CMDLINE => Feature::CommandLine(list(c, string)?),
            id::EVENT_DESC => {
                let (count, attr_size) = (c.u32()?, c.u32()?);
                Feature::Events(repeat(c, count.into(), |c| {
                    let attr = Attr::decode(&mut Cursor::new(c.bytes(attr_size.into())?, c.endian()))?;
                    let (ids, name) = (c.u32()?, string(c)?);
                    Ok(EventDescription { name, attr, ids: c.words(ids.into())?.iter().collect() })
                })?)
            }
            id::CPU_TOPOLOGY => Feature::CpuTopology(cpu_topology(c, cpus.into())?),
            id::NUMA_TOPOLOGY => Feature::NumaNodes(list(c, |c| {
                Ok(NumaNode { number: c.u32()?, total_kb: c.u64()?, free_kb: c.u64()?, cpus: string(c)? })
            })?),
            id::PMU_MAPPINGS => Feature::Pmus(list(c, |c| Ok((c.u32()?, string(c)?)))?),
            id::GROUP_DESC => Feature::Groups(list(c, |c| {
                let name = Some(string(c)?).filter(|name| name != UNNAMED_GROUP);
                Ok(Group { name, leader: c.u32()?, len: c.u32()? })
            })?),
            id::CACHE => {
                let _version = c.u32()?;
                Feature::Caches(list(c, |c| {
                    let (level, shape) = (c.u32()?, [c.u32()?, c.u32()?, c.u32()?]);
                    Ok(Cache { level, shape, kind: string(c)?, size: string(c)?, cpus: string(c)? })
                })?)
            }
            id::SAMPLE_TIME => Feature::SampleTime { first: c.u64()?, last: c.u64()? },
            id::MEM_TOPOLOGY => {
                let (_version, block_size, count) = (c.u64()?, c.u64()?, c.u64()?);
                Feature::MemoryNodes { block_size, nodes: repeat(c, count, memory_node)? }
            }
            id::CLOCKID => Feature::ClockResolutionNs(c.u64()?),
            id::DIR_FORMAT => Feature::DirectoryVersion(c.u64()?),
            id::BPF_PROG_INFO => Feature::BpfPrograms(list(c, bpf_program)?),
            id::BPF_BTF => Feature::BtfIds(list(c, |c| {
                let (id, size) = (c.u32()?, c.u32()?);
                c.bytes(size.into()).map(|_| id)
            })?),
            id::COMPRESSED => {
                let _version = c.u32()?;
                Feature::Compression { kind: c.u32()?, level: c.u32()?, ratio: c.u32()?, largest: c.u32()? }
            }
            id::CPU_PMU_CAPS => Feature::CpuCapabilities(pairs(c)?),
            id::CLOCK_DATA => {
                let _version = c.u32()?;
                Feature::ClockReference { clockid: c.u32()?, wall_ns: c.u64()?, clock_ns: c.u64()? }
            }
            id::HYBRID_TOPOLOGY => Feature::HybridCpus(pairs(c)?),
            id::PMU_CAPS => Feature::PmuCapabilities(list(c, |c| {
                let capabilities = pairs(c)?;
                Ok((string(c)?, capabilities))
            })?),
            // perf puts it into every recording, and only `sched stats` needs it.
            id::CPU_DOMAIN_INFO => cpu_domains(*c)
                .map_or_else(|Short| Feature::Opaque(feature, c.rest().to_vec()), Feature::CpuDomains),
            id::E_MACHINE => Feature::ElfMachine { machine: c.u32()?, flags: c.u32()? },
            id::CLN_SIZE => Feature::CacheLineSize(c.u32()?),
            _ => Feature::Opaque(feature, c.rest().to_vec()),
        })
    }
}

fn cpu_domains(mut c: Cursor) -> Result<CpuDomains, Short> {
    let (version, _depth) = (c.u32()?, c.u32()?);
    let domain = |c: &mut Cursor| {
        let number = c.u32()?;
        let name = (version >= CpuDomains::FIRST_WITH_NAMES).then(|| string(c)).transpose()?;
        Ok(Domain { number, name, mask: string(c)?, list: string(c)? })
    };
    let mut cpus = Vec::new();
    // In the pipe form up to seven bytes of padding follow.
    while c.rest().len() >= 8 {
        cpus.push((c.u32()?, list(&mut c, domain)?));
    }
    Ok(CpuDomains { version, cpus })
}

fn cpu_topology(c: &mut Cursor, cpus: u64) -> Result<CpuTopology, Short> {
    let mut topology =
        CpuTopology { sockets: list(c, string)?, threads: list(c, string)?, ..Default::default() };
    // In the pipe form up to seven bytes of padding follow whichever part is the last.
    if c.rest().len() >= 8 {
        topology.places = repeat(c, cpus, |c| Ok((c.i32()?, c.i32()?)))?;
    }
    if c.rest().len() >= 8 {
        topology.dies = list(c, string)?;
        topology.die_ids = repeat(c, cpus, Cursor::i32)?;
    }
    Ok(topology)
}

fn memory_node(c: &mut Cursor) -> Result<(u64, Vec<u32>), Short> {
    let (number, _size, bits) = (c.u64()?, c.u64()?, c.u64()?);
    let words = c.words(bits.div_ceil(64))?;
    let present =
        |&block: &u32| words.get(block as usize / 64).is_some_and(|word| word >> (block % 64) & 1 != 0);
    Ok((number, (0..u32::try_from(bits).map_err(|_| Short)?).filter(present).collect()))
}

/// Reads a `struct bpf_prog_info` whose pointers are offsets into the data after it.
fn bpf_program(c: &mut Cursor) -> Result<BpfProgram, Short> {
    let (info_len, data_len, _arrays) = (c.u32()?, c.u32()?, c.u64()?);
    let (info, data, endian) = (c.bytes(info_len.into())?, c.bytes(data_len.into())?, c.endian());
    let at = |bytes, offset: u64| {
        let mut cursor = Cursor::new(bytes, endian);
        cursor.bytes(offset).map(|_| cursor)
    };
    let tag = u64::from_be_bytes(*at(info, 8)?.rest().first_chunk().ok_or(Short)?);
    let name = String::from_utf8_lossy(until_nul(at(info, 64)?.bytes(16)?));
    let separator = if name.is_empty() { "" } else { "_" };
    // Kernels before 4.18 do not list the functions, and without privilege the pointers are not filled in.
    let functions = || {
        let (mut addresses, mut sizes) = (at(data, at(info, 112)?.u64()?)?, at(data, at(info, 120)?.u64()?)?);
        repeat(&mut addresses, at(info, 104)?.u32()?.into(), |c| Ok((c.u64()?, sizes.u32()?)))
    };
    Ok(BpfProgram {
        id: at(info, 4)?.u32()?,
        name: format!("bpf_prog_{tag:016x}{separator}{name}"),
        functions: functions().unwrap_or_default(),
    })
}
