//! The records of `perf stat record`, from perf's `libperf/include/perf/event.h`.

use crate::{Cursor, Encoder, Kind, OwnRecord, Record, Short, until_nul};

/// `Counts` holds a counter's value, with the nanoseconds for which it was on and for which it really counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub value: u64,
    pub enabled: u64,
    pub running: u64,
}

/// An `Update` holds what an `EVENT_UPDATE` says of an event.
#[derive(Clone, Debug, PartialEq)]
pub enum Update<'a> {
    Unit(&'a [u8]),
    Scale(f64),
    Name(&'a [u8]),
    Cpus(Vec<i32>),
    /// This and the rest are ferf's own. perf passes over them.
    Cgroup(&'a [u8]),
    Snapshot,
    /// It holds the cluster of each of the machine's CPUs, for which perf's topology has no place.
    Clusters(Vec<i32>),
}

/// A `Config` says how the counts were shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    pub aggregation: u64,
    pub interval_ms: u64,
    pub scale: bool,
    /// perf stores it from 6.5 on, whatever the aggregation is.
    pub cache_level: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stat<'a> {
    Update {
        id: u64,
        update: Update<'a>,
    },
    /// It holds ids with names. The id is -1 where whole CPUs are watched.
    Threads(Vec<(i32, &'a [u8])>),
    /// The CPU is -1 where threads are followed to any.
    Cpus(Vec<i32>),
    Config(Config),
    /// These count from the start. `thread` is a position in [`Stat::Threads`].
    Counts {
        id: u64,
        cpu: i32,
        thread: u32,
        counts: Counts,
    },
    /// It ends the counts of an interval, or the last ones.
    Round {
        last: bool,
        time: u64,
    },
}

const CGROUP: u64 = OwnRecord::Cgroup as u64;
const SNAPSHOT: u64 = OwnRecord::Snapshot as u64;
const CLUSTERS: u64 = OwnRecord::Clusters as u64;
const NAME_SIZE: usize = 16;

/// Reads a list, a mask, or a range.
fn cpus(c: &mut Cursor) -> Result<Vec<i32>, Short> {
    Ok(match (c.u16()?, c.u16()?) {
        (0, count) => (0..count)
            .map(|_| c.u16().map(|cpu| if cpu == u16::MAX { -1 } else { cpu.into() }))
            .collect::<Result<_, _>>()?,
        (1, count) => {
            let bits = 8 * i32::from(c.u16()?.clamp(4, 8));
            c.bytes(if bits == 64 { 4 } else { 0 })?;
            let mut all = Vec::new();
            for word in 0..i32::from(count) {
                let mask = if bits == 64 { c.u64()? } else { c.u32()?.into() };
                all.extend((0..bits).filter(|bit| mask >> bit & 1 != 0).map(|bit| word * bits + bit));
            }
            all
        }
        _ => (c.u16()?.into()..=c.u16()?.into()).collect(),
    })
}

fn encode_cpus(e: &mut Encoder, cpus: &[i32]) {
    e.u16(0).u16(cpus.len() as u16);
    cpus.iter().for_each(|&cpu| _ = e.u16(cpu as u16));
    e.bytes(&[0; 8][..(4 + 2 * cpus.len()).next_multiple_of(8) - (4 + 2 * cpus.len())]);
}

impl<'a> Stat<'a> {
    /// It says how many threads a record has room for.
    pub const MAX_THREADS: usize = (Encoder::LARGEST_BODY - 8) / (8 + NAME_SIZE);

    /// Returns `None` for a record of another type, or an update of an unknown kind.
    pub fn parse(record: &Record<'a>) -> Result<Option<Stat<'a>>, Short> {
        let c = &mut record.body();
        Ok(Some(match record.kind {
            Kind::EVENT_UPDATE => {
                let (kind, id) = (c.u64()?, c.u64()?);
                let update = match kind {
                    0 => Update::Unit(until_nul(c.rest())),
                    1 => Update::Scale(f64::from_bits(c.u64()?)),
                    2 => Update::Name(until_nul(c.rest())),
                    3 => Update::Cpus(cpus(c)?),
                    CGROUP => Update::Cgroup(until_nul(c.rest())),
                    SNAPSHOT => Update::Snapshot,
                    CLUSTERS => Update::Clusters((0..c.u64()?).map(|_| c.i32()).collect::<Result<_, _>>()?),
                    _ => return Ok(None),
                };
                Stat::Update { id, update }
            }
            Kind::THREAD_MAP => {
                let threads =
                    (0..c.u64()?).map(|_| Ok((c.u64()? as i32, until_nul(c.bytes(NAME_SIZE as u64)?))));
                Stat::Threads(threads.collect::<Result<_, _>>()?)
            }
            Kind::CPU_MAP => Stat::Cpus(cpus(c)?),
            Kind::STAT_CONFIG => {
                let mut config = Config { aggregation: 1, interval_ms: 0, scale: true, cache_level: None };
                for _ in 0..c.u64()? {
                    match (c.u64()?, c.u64()?) {
                        (0, mode) => config.aggregation = mode,
                        (1, interval) => config.interval_ms = interval,
                        (2, scale) => config.scale = scale != 0,
                        (3, level) => config.cache_level = Some(level),
                        _ => {}
                    }
                }
                Stat::Config(config)
            }
            Kind::STAT => Stat::Counts {
                id: c.u64()?,
                cpu: c.i32()?,
                thread: c.u32()?,
                counts: Counts { value: c.u64()?, enabled: c.u64()?, running: c.u64()? },
            },
            Kind::STAT_ROUND => Stat::Round { last: c.u64()? == 1, time: c.u64()? },
            _ => return Ok(None),
        }))
    }

    /// Texts are cut to 4 KiB.
    pub fn encode(&self, e: &mut Encoder) {
        let text = |e: &mut Encoder, kind, id, text: &[u8]| {
            _ = e.u64(kind).u64(id).padded(&text[..text.len().min(4096)], 8)
        };
        match *self {
            Stat::Update { id, ref update } => e.record(Kind::EVENT_UPDATE, 0, |e| match update {
                Update::Unit(unit) => text(e, 0, id, unit),
                Update::Scale(scale) => _ = e.words([1, id, scale.to_bits()]),
                Update::Name(name) => text(e, 2, id, name),
                Update::Cpus(cpus) => encode_cpus(e.u64(3).u64(id), cpus),
                Update::Cgroup(path) => text(e, CGROUP, id, path),
                Update::Snapshot => _ = e.words([SNAPSHOT, id]),
                Update::Clusters(all) => {
                    // A record has room for twice as many CPUs as Linux allows.
                    let clusters = &all[..all.len().min((Encoder::LARGEST_BODY - 32) / 4)];
                    e.words([CLUSTERS, id, clusters.len() as u64]);
                    clusters.iter().for_each(|&cluster| _ = e.i32(cluster));
                    e.bytes(&[0; 4][..clusters.len() % 2 * 4]);
                }
            }),
            Stat::Threads(ref threads) => e.record(Kind::THREAD_MAP, 0, |e| {
                e.u64(threads.len() as u64);
                for (tid, name) in threads {
                    e.u64(*tid as u64).padded(&name[..name.len().min(NAME_SIZE - 1)], NAME_SIZE);
                }
            }),
            Stat::Cpus(ref cpus) => e.record(Kind::CPU_MAP, 0, |e| encode_cpus(e, cpus)),
            Stat::Config(Config { aggregation, interval_ms, scale, cache_level }) => {
                e.record(Kind::STAT_CONFIG, 0, |e| {
                    e.words([
                        3 + u64::from(cache_level.is_some()),
                        0,
                        aggregation,
                        1,
                        interval_ms,
                        2,
                        scale.into(),
                    ]);
                    cache_level.into_iter().for_each(|level| _ = e.words([3, level]));
                })
            }
            Stat::Counts { id, cpu, thread, counts } => e.record(Kind::STAT, 0, |e| {
                e.u64(id).i32(cpu).u32(thread).words([counts.value, counts.enabled, counts.running]);
            }),
            Stat::Round { last, time } => e.record(Kind::STAT_ROUND, 0, |e| _ = e.words([last.into(), time])),
        };
    }
}
