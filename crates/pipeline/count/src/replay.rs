//! The counts of a `stat record` file.

use std::time::Duration;

use ferf_abi::attr::pmu;
use ferf_abi::stat::{Config, Counts, Stat, Update};
use ferf_capture::Cell;
use ferf_diagnostic::Diagnostic;
use ferf_events::{Event, EventSet, Group, shares_counters};
use ferf_machine::Reach;
use ferf_recording::feature::id;
use ferf_recording::{Feature, Metadata, Recording, Scanned};
use foldhash::HashMap;

use crate::{Coverage, Error, Round, Setup, Stored};

pub struct Replayed<'a> {
    pub metadata: &'a Metadata,
    pub stored: Stored,
    /// It has no locations, because those depend on what the counts are added up by.
    pub setup: &'a Setup,
    /// It holds each CPU's cluster. Only ferf stores those.
    pub clusters: &'a [i32],
    pub round: &'a Round,
    /// It is true if it holds the totals, and does not end an interval.
    pub last: bool,
}

#[derive(Default)]
struct Reader {
    config: Option<Config>,
    setup: Setup,
    /// They are in the recording's order.
    tids: Vec<i32>,
    clusters: Vec<i32>,
    positions: HashMap<Cell, usize>,
    counts: Vec<Counts>,
    rounds: Vec<(Round, bool)>,
}

/// Shows each round to `visit` as it arrives, and returns how many there were.
pub fn replay<E: From<Error>>(
    recording: &mut Recording,
    visit: &mut dyn FnMut(Replayed) -> Result<(), E>,
) -> Result<usize, E> {
    let (mut reader, mut rounds) = (Reader::default(), 0);
    loop {
        let scanned = recording.scan(&mut |metadata, entry| {
            let stat = Stat::parse(&entry.record)
                .map_err(|short| entry.buffer.short(entry.index, entry.record.kind, short))?;
            stat.into_iter().for_each(|stat| reader.take(metadata, stat));
            Ok(())
        });
        let scanned = scanned.map_err(Error::from)?;
        let metadata = &recording.metadata;
        for (mut round, last) in std::mem::take(&mut reader.rounds) {
            let stored = reader.stored(metadata, last);
            if rounds == 0 {
                reader.complete(metadata);
            }
            if !metadata.text(id::VERSION).is_some_and(|version| version.contains("ferf")) {
                share_out_core_types(&reader.setup, &mut round);
            } else if round.counts.iter().any(|counts| counts.enabled.checked_sub(counts.running) == Some(1))
            {
                // See `Setup::storable_counts`. No counter is ever off its PMU for just one nanosecond.
                reader.setup.coverage = Some(Coverage { unwatched: Default::default(), share: None });
            }
            visit(Replayed {
                metadata,
                stored,
                setup: &reader.setup,
                clusters: &reader.clusters,
                round: &round,
                last,
            })?;
            rounds += 1;
        }
        if scanned == Scanned::End {
            return Ok(rounds);
        }
    }
}

/// perf stores a thread's whole time as the enabled time of each core type. Which part of it was spent on which
/// type can only be told from the running times.
fn share_out_core_types(setup: &Setup, round: &mut Round) {
    let family = |cell: &Cell| {
        let event = &setup.set.events[cell.event];
        (cell.cpu.is_none() && matches!(event.reach, Reach::CoreType(_)))
            .then_some((event.number, cell.thread))
    };
    let mut running = HashMap::<_, (u128, usize)>::default();
    for (family, counts) in
        setup.cells.iter().zip(&round.counts).filter_map(|(cell, counts)| Some((family(cell)?, counts)))
    {
        let sum = running.entry(family).or_default();
        *sum = (sum.0 + u128::from(counts.running), sum.1 + 1);
    }
    for (cell, counts) in setup.cells.iter().zip(&mut round.counts) {
        if let Some(&(all @ 1.., 2..)) = family(cell).and_then(|family| running.get(&family)) {
            counts.enabled = (u128::from(counts.enabled) * u128::from(counts.running) / all) as u64;
        }
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Returns the name that an event on a core type has on all types: `cycles:u` for `cpu_core/cycles/u`.
fn family_name(name: &str) -> Option<String> {
    let (inner, modifiers) = name.split_once('/')?.1.rsplit_once('/')?;
    Some(if modifiers.is_empty() { inner.to_owned() } else { format!("{inner}:{modifiers}") })
}

impl Reader {
    fn stored(&self, metadata: &Metadata, last: bool) -> Stored {
        let topology = metadata.features.get(&id::CPU_TOPOLOGY);
        let has_dies =
            matches!(topology, Some(Feature::CpuTopology(topology)) if !topology.die_ids.is_empty());
        let usual = Stored { aggregation: Default::default(), intervals: !last, scale: true };
        self.config.map_or(usual, |config| Stored::read(config, metadata.text(id::VERSION), has_dies))
    }

    fn event(&mut self, metadata: &Metadata, id: u64) -> Option<usize> {
        let events = &mut self.setup.set.events;
        events.resize_with(metadata.events.len(), Event::default);
        self.setup.refusals.resize(events.len(), None);
        metadata.event_with_id(id)
    }

    fn take(&mut self, metadata: &Metadata, stat: Stat) {
        match stat {
            Stat::Update { id, update } => {
                let Some(index) = self.event(metadata, id) else { return };
                let event = &mut self.setup.set.events[index];
                match update {
                    Update::Unit(name) => event.unit.name = text(name),
                    Update::Scale(scale) if scale.is_normal() && scale > 0.0 => event.unit.scale = scale,
                    Update::Cgroup(path) => event.cgroup = Some(text(path)),
                    Update::Snapshot => event.snapshot = true,
                    Update::Clusters(clusters) => self.clusters = clusters,
                    _ => {}
                }
            }
            Stat::Threads(threads) => {
                self.tids = threads.iter().map(|(tid, _)| *tid).collect();
                self.setup.threads = threads
                    .iter()
                    .filter(|(tid, _)| *tid >= 0)
                    .map(|(tid, name)| (*tid, name.to_vec()))
                    .collect();
                self.setup.threads.sort_unstable();
            }
            Stat::Cpus(cpus) => {
                self.setup.cpus = cpus.into_iter().filter_map(|cpu| cpu.try_into().ok()).collect()
            }
            Stat::Config(config) => self.config = Some(config),
            Stat::Counts { id, cpu, thread, counts } => {
                let Some(event) = self.event(metadata, id) else { return };
                let thread = self.tids.get(thread as usize).copied().filter(|&tid| tid >= 0);
                let cell = Cell { event, cpu: cpu.try_into().ok(), thread };
                let position = *self.positions.entry(cell).or_insert(self.counts.len());
                if position == self.counts.len() {
                    self.setup.cells.push(cell);
                    self.counts.push(counts);
                }
                self.counts[position] = counts;
            }
            Stat::Round { last, time } => {
                self.rounds
                    .push((Round { counts: self.counts.clone(), elapsed: Duration::from_nanos(time) }, last));
            }
        }
    }

    /// Fills in what the header says, once the first counts have shown which events were supported.
    fn complete(&mut self, metadata: &Metadata) {
        self.event(metadata, 0);
        let Setup { set: EventSet { events, groups }, refusals, cells, .. } = &mut self.setup;
        let pmus = if let Some(Feature::Pmus(pmus)) = metadata.features.get(&id::PMU_MAPPINGS) {
            &pmus[..]
        } else {
            &[]
        };
        refusals.fill(Some(Diagnostic::new(
            "the recording has no counts for it",
            "run `stat` on that machine to learn why",
        )));
        cells.iter().for_each(|cell| refusals[cell.event] = None);
        // Copies of one event for several PMUs have the same name, apart from a core type's PMU in front.
        let mut families = HashMap::<(String, Option<String>), Vec<(u32, usize)>>::default();
        for (index, stored) in metadata.events.iter().enumerate() {
            let (attr, core_type) =
                (&stored.attr, stored.attr.generic_config().map_or(0, |_| (stored.attr.config >> 32) as u32));
            let own = pmus.iter().find(|(id, _)| *id == attr.pmu).map_or("", |(_, name)| name.as_str());
            let on_core_type = core_type != 0
                || own.starts_with("cpu_")
                || stored.name.starts_with("cpu_") && stored.name.contains('/');
            let family =
                family_name(&stored.name).filter(|_| on_core_type).unwrap_or_else(|| stored.name.clone());
            let home = if core_type != 0 { core_type } else { attr.pmu };
            let relatives = families.entry((family.clone(), events[index].cgroup.clone())).or_default();
            if relatives.iter().any(|(other, _)| *other == home) {
                relatives.clear();
            }
            relatives.push((home, index));
            let event = &mut events[index];
            (event.name, event.attr, event.number) = (stored.name.clone(), attr.clone(), relatives[0].1);
            event.shares_counters = !matches!(attr.pmu, pmu::SOFTWARE | pmu::TRACEPOINT | pmu::BREAKPOINT)
                && shares_counters(own);
            // Its CPUs are not stored. Only telling the types apart matters here.
            event.reach = if on_core_type { Reach::CoreType(vec![home]) } else { Reach::Anywhere };
            for &(_, relative) in relatives.iter().filter(|_| relatives.len() > 1) {
                events[relative].family = Some(family.clone());
            }
        }
        *groups = metadata.groups().into_iter().map(|(_, events)| Group { name: None, events }).collect();
        groups.retain(|group| group.events.len() > 1);
    }
}
