//! `stat record`: counts to a recording.

use ferf_abi::stat::{Stat, Update};
use ferf_abi::{Attr, Encoder, Endian};
use ferf_count::{Round, Setup, Stored};
use ferf_machine::{CpuCache, Machine};
use ferf_output::Naming;
use ferf_recording::feature::{Cache, id};
use ferf_recording::{Description, Feature};

use crate::files::Files;

use crate::shards::Shards;
use crate::{Destination, Error, describe, refused, round};

pub struct CountFile(Files);

/// Any number will do that tells the events apart, because the kernel writes none of the records.
fn id_of(event: usize) -> u64 {
    event as u64 + 1
}

/// -1 stands for any CPU, or for all threads.
fn or_any<T>(list: Vec<T>, any: T) -> Vec<T> {
    if list.is_empty() { vec![any] } else { list }
}

fn preface(setup: &Setup, stored: Stored, interval_ms: u64) -> Vec<Stat<'_>> {
    let mut records = Vec::new();
    for (index, event) in setup.set.events.iter().enumerate() {
        let own_cpus = || {
            let mut cpus: Vec<i32> = setup
                .cells
                .iter()
                .filter(|cell| cell.event == index)
                .filter_map(|cell| Some(cell.cpu? as i32))
                .collect();
            cpus.sort_unstable();
            cpus.dedup();
            Some(cpus).filter(|cpus| !cpus.is_empty()).map(Update::Cpus)
        };
        let updates = [
            (!event.unit.name.is_empty()).then_some(Update::Unit(event.unit.name.as_bytes())),
            (event.unit.scale != 1.0).then_some(Update::Scale(event.unit.scale)),
            // Without this, perf takes an event for one of all CPUs, and shows a sum over fewer as not counted.
            own_cpus(),
            event.cgroup.as_ref().map(|path| Update::Cgroup(path.as_bytes())),
            event.snapshot.then_some(Update::Snapshot),
        ];
        records.extend(updates.into_iter().flatten().map(|update| Stat::Update { id: id_of(index), update }));
    }
    records.extend([
        Stat::Threads(or_any(setup.threads.iter().map(|(tid, name)| (*tid, &name[..])).collect(), (-1, b""))),
        Stat::Cpus(or_any(setup.cpus.iter().map(|&cpu| cpu as i32).collect(), -1)),
        Stat::Config(stored.config(interval_ms)),
    ]);
    records
}

/// Any recording can be shown by cache later, whatever its own counts are added up by.
fn caches(machine: &Machine) -> Feature {
    let cache = |CpuCache { level, cpus, kind, size, shape }| Cache { level, shape, kind, size, cpus };
    Feature::Caches(machine.cpu_caches().into_iter().map(cache).collect())
}

impl CountFile {
    /// `version` is what the recording says wrote it.
    pub fn start(
        destination: Destination,
        setup: &Setup,
        stored: Stored,
        interval_ms: u64,
        version: String,
    ) -> Result<CountFile, Error> {
        if setup.threads.len() > Stat::MAX_THREADS {
            let what = format!("a recording of counts has room for {} threads", Stat::MAX_THREADS);
            return Err(refused(what, "watch fewer threads or a cgroup, or save the output of -x"));
        }
        let (machine, mut events) =
            (Machine::this(), describe::events(&setup.set, |event| vec![id_of(event)]));
        Attr::share_size(events.iter_mut().map(|event| &mut event.attr));
        // perf reads no recording whose events differ in this.
        events.iter_mut().for_each(|event| event.attr.sample_type = ferf_abi::attr::field::IDENTIFIER);
        let mut features = describe::features(&setup.set, version, &machine).map_err(Error::Refused)?;
        features.extend([Feature::Opaque(id::STAT, Vec::new()), caches(&machine)]);
        let mut file = CountFile(Files::new(destination, Naming::Fixed, false));
        file.0.start(Description { endian: Endian::Native, events, features, compression: None })?;
        let clusters = Stat::Update { id: id_of(0), update: Update::Clusters(machine.cpu_clusters()) };
        file.write([clusters].into_iter().chain(preface(setup, stored, interval_ms)).collect())?;
        Ok(file)
    }

    fn write(&mut self, records: Vec<Stat>) -> Result<(), Error> {
        let mut encoder = Encoder::default();
        records.iter().for_each(|record| record.encode(&mut encoder));
        let mut round = round::Round { preface: encoder.out, incomplete: true, ..Default::default() };
        self.0.write(&mut round, &mut Shards::default())
    }

    /// The first round gives the file its name, so a command that cannot start replaces no earlier recording.
    pub fn add(&mut self, setup: &Setup, round: &Round, last: bool) -> Result<(), Error> {
        let counts =
            setup.cells.iter().zip(setup.storable_counts(round)).map(|(cell, counts)| Stat::Counts {
                id: id_of(cell.event),
                cpu: cell.cpu.map_or(-1, |cpu| cpu as i32),
                thread: cell.thread.and_then(|tid| setup.thread_position(tid)).unwrap_or(0) as u32,
                counts,
            });
        self.write(counts.chain([Stat::Round { last, time: round.elapsed.as_nanos() as u64 }]).collect())?;
        self.0.place()
    }

    pub fn finish(mut self) -> Result<(), Error> {
        self.0.finish(Vec::new())
    }
}
