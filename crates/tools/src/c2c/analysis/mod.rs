//! Cache lines that cores take from each other, and the code that makes them do so.
//!
//! Workers only count equal accesses. The few lines that any load found in another core's cache are then picked
//! out, and only their accesses are sorted and added up.

mod counts;
mod gather;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub use counts::{Counts, Fact, HITMS, PEERS};
use ferf_profile::{Collector, Profile, Query, Weight};
use ferf_samples::{ObjectId, Unresolved};
use foldhash::HashSet;
use gather::{Access, Owner, Site, Sums};
pub use gather::{Gatherer, Instruction};
use rayon::prelude::*;

/// A `Rank` says which loads lines are ranked by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    AllHitms,
    LocalHitms,
    RemoteHitms,
    Peers,
}

impl Rank {
    pub fn facts(self) -> &'static [Fact] {
        match self {
            Rank::AllHitms => &HITMS,
            Rank::LocalHitms => &[Fact::LocalHitm],
            Rank::RemoteHitms => &[Fact::RemoteHitm],
            Rank::Peers => &PEERS,
        }
    }

    /// Returns the remote and the local kind of its loads.
    pub fn kinds(self) -> [Fact; 2] {
        if self == Rank::Peers { PEERS } else { HITMS }
    }

    fn key(self, counts: &Counts) -> Reverse<[u64; 2]> {
        Reverse([counts.sum(self.facts()), counts.sum(&self.kinds())])
    }

    fn shows(self, counts: &Counts) -> bool {
        counts.sum(self.facts()) + counts[Fact::Store] > 0
    }
}

/// A `Part` is what tells a line's rows apart, besides the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Process,
    Thread,
    Instruction,
    Object,
}

pub struct Settings<'q> {
    pub rank: Rank,
    pub parts: Vec<Part>,
    /// The size is in bytes, and is a power of two.
    pub line_size: u64,
    /// It includes the lines with under 0.05% of the loads, and those that were only stored to.
    pub all: bool,
    /// It is a query for call trees that sorts by CPU.
    pub call_graphs: Option<&'q Query>,
}

/// Parts that rows are not told apart by are `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowKey {
    pub offset: u64,
    pub pid: Option<i32>,
    pub tid: Option<i32>,
    pub instruction: Option<Instruction>,
    pub object: Option<ObjectId>,
}

#[derive(Default)]
pub struct Usage {
    pub counts: Counts,
    /// It holds the distinct physical addresses.
    pub physical: BTreeSet<u64>,
    pub weight: Weight,
}

#[derive(Default)]
pub struct Row {
    pub usage: Usage,
    /// For each CPU, it counts the loads that are ranked by, and the stores.
    pub cpus: BTreeMap<u32, [u64; 2]>,
    /// It holds the sum of the latencies, and the number, of the remote loads, the local ones, and the uncontended
    /// ones.
    latencies: [(f64, u64); 3],
    stacks: Vec<(u32, Weight)>,
}

impl Row {
    pub fn mean_cycles(&self) -> [f64; 3] {
        self.latencies.map(|(sum, loads)| sum / loads.max(1) as f64)
    }
}

pub struct Line {
    /// It is the lowest address, if processes have the line at several.
    pub address: u64,
    pub usage: Usage,
    /// They are sorted by offset.
    pub rows: Vec<(RowKey, Row)>,
}

pub struct Contention {
    /// These are the counts of all samples.
    pub totals: Counts,
    /// It says how many lines had a contended load, and all their accesses.
    pub shared: (usize, Counts),
    /// The worst line comes first.
    pub lines: Vec<Line>,
    /// It holds the stacks of the lines' rows. A row's number, counted through all lines, stands in for its stacks'
    /// CPU.
    pub stacks: Option<Profile>,
}

/// An `Entry` is an access, with what its worker knows of it.
struct Entry<'a> {
    line: (Owner, u64),
    access: &'a Access,
    sums: &'a Sums,
    site: &'a Site,
    instruction: &'a Instruction,
    /// It is the stack's number in the merged profile.
    stack: Option<u32>,
}

impl Usage {
    fn add(&mut self, entry: &Entry) {
        self.counts.add(entry.site.facts, entry.sums.samples);
        self.physical.extend(Some(entry.access.physical).filter(|&address| address != 0));
        self.weight += entry.weight();
    }
}

impl Entry<'_> {
    fn weight(&self) -> Weight {
        Weight { period: self.sums.period, samples: self.sums.samples }
    }

    fn row_key(&self, settings: &Settings) -> RowKey {
        let by = |part| settings.parts.contains(&part);
        RowKey {
            offset: self.access.address & (settings.line_size - 1),
            pid: by(Part::Process).then_some(self.site.pid),
            tid: by(Part::Thread).then_some(self.site.tid),
            instruction: by(Part::Instruction).then_some(*self.instruction),
            object: self.instruction.object.filter(|_| by(Part::Object) || by(Part::Instruction)),
        }
    }

    fn add_to(&self, row: &mut Row, rank: Rank) {
        let (facts, samples) = (self.site.facts, self.sums.samples);
        row.usage.add(self);
        if let Ok(cpu) = u32::try_from(self.site.cpu) {
            let [loads, stores] = row.cpus.entry(cpu).or_default();
            *loads += if rank.facts().iter().any(|&fact| facts.has(fact)) { samples } else { 0 };
            *stores += if facts.has(Fact::Store) { samples } else { 0 };
        }
        let plain = (facts.has(Fact::Load) && !facts.is_contended()).then_some(2);
        if let Some(kind) = rank.kinds().iter().position(|&fact| facts.has(fact)).or(plain) {
            row.latencies[kind].0 += self.sums.cycles as f64;
            row.latencies[kind].1 += samples;
        }
        row.stacks.extend(self.stack.map(|stack| (stack, self.weight())));
    }
}

fn counts_of(entries: &[Entry]) -> Counts {
    let mut counts = Counts::default();
    entries.iter().for_each(|entry| counts.add(entry.site.facts, entry.sums.samples));
    counts
}

impl Line {
    fn new(entries: &[Entry], settings: &Settings) -> Line {
        let (mut usage, mut rows, rank) = (Usage::default(), BTreeMap::<RowKey, Row>::new(), settings.rank);
        for entry in entries {
            usage.add(entry);
            entry.add_to(rows.entry(entry.row_key(settings)).or_default(), rank);
        }
        let mut rows: Vec<_> = rows.into_iter().filter(|(_, row)| rank.shows(&row.usage.counts)).collect();
        rows.sort_by_key(|(key, row)| (key.offset, rank.key(&row.usage.counts)));
        let lowest = entries.iter().map(|entry| entry.access.address).min().unwrap_or(0);
        Line { address: lowest & !(settings.line_size - 1), usage, rows }
    }
}

/// Returns the accesses to the lines that may be shown, sorted by line.
fn entries<'a>(workers: &'a [Gatherer], moved: &[Vec<u32>], settings: &Settings) -> Vec<Entry<'a>> {
    let mask = !(settings.line_size - 1);
    let of = |worker: &'a Gatherer| {
        worker.accesses.iter().map(move |(access, sums)| {
            let site = &worker.sites.values[access.site as usize];
            ((site.owner, access.address.wrapping_add(site.shift) & mask), access, sums, site)
        })
    };
    let matters = |site: &Site| site.facts.is_contended() || (settings.all && site.facts.has(Fact::Store));
    let marked: Vec<HashSet<_>> = (workers.par_iter())
        .map(|worker| of(worker).filter(|(.., site)| matters(site)).map(|(line, ..)| line).collect())
        .collect();
    let marked: HashSet<_> = marked.into_iter().flatten().collect();
    let mut entries: Vec<Entry> = (workers.par_iter().zip(moved))
        .flat_map_iter(|(worker, moved)| {
            of(worker).filter(|(line, ..)| marked.contains(line)).map(|(line, access, sums, site)| Entry {
                instruction: &worker.instructions.values[site.instruction as usize],
                stack: site.stack.map(|stack| moved[stack as usize]),
                line,
                access,
                sums,
                site,
            })
        })
        .collect();
    entries.par_sort_unstable_by_key(|entry| entry.line);
    entries
}

impl Contention {
    /// Merges the workers' shares.
    pub fn new(mut workers: Vec<Gatherer>, settings: &Settings) -> Contention {
        const LEAST_SHARE: f64 = 0.0005;
        let rank = settings.rank;
        let collectors = workers.iter_mut().filter_map(|worker| worker.stacks.take()).collect();
        let (stacks, moved) = Collector::merge(collectors).unzip();
        let moved = moved.unwrap_or_else(|| vec![Vec::new(); workers.len()]);
        let (mut totals, mut shared) = (Counts::default(), (0, Counts::default()));
        workers.iter().for_each(|worker| totals += &worker.totals);
        let (entries, mut shown) = (entries(&workers, &moved, settings), Vec::new());
        for entries in entries.chunk_by(|a, b| a.line == b.line) {
            let counts = counts_of(entries);
            if counts.sum(&HITMS) + counts.sum(&PEERS) > 0 {
                shared.0 += 1;
                shared.1 += &counts;
            }
            let share = counts.sum(rank.facts()) as f64 / totals.sum(rank.facts()).max(1) as f64;
            shown.extend((share >= LEAST_SHARE || (settings.all && rank.shows(&counts))).then_some(entries));
        }
        let mut lines: Vec<Line> =
            shown.into_par_iter().map(|entries| Line::new(entries, settings)).collect();
        lines.sort_by_key(|line| (rank.key(&line.usage.counts), line.address));
        let by_row = lines.iter().flat_map(|line| &line.rows).map(|(_, row)| &row.stacks[..]);
        Contention { stacks: stacks.map(|all| all.regrouped(by_row)), totals, shared, lines }
    }

    /// Returns the samples of the rows whose instruction `is_named` denies.
    pub fn unresolved(&self, is_named: impl Fn(&Instruction) -> bool) -> Unresolved {
        let mut unresolved = Unresolved::default();
        for (key, row) in self.lines.iter().flat_map(|line| &line.rows) {
            let unnamed_in = key.instruction.filter(|code| !is_named(code)).and_then(|code| code.object);
            // Loads and stores are counted together, as in the rows.
            unresolved.add(0, row.usage.weight.samples, unnamed_in);
        }
        unresolved
    }
}
