//! One run's readings, added up by event and place.

use std::collections::BTreeMap;
use std::time::Duration;

use ferf_capture::Cell;
use ferf_events::Event;
use ferf_machine::Reach;

use crate::{Location, Round, Setup, Tally};

/// An `Aggregation` says what counts are added up by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aggregation {
    Cpu,
    #[default]
    Global,
    Socket,
    Die,
    Cluster,
    /// It holds the level, or `None` for each CPU's last.
    Cache(Option<u32>),
    Core,
    Thread,
    Node,
}

impl Aggregation {
    /// Returns whether a row covers a number of CPUs.
    pub fn groups_cpus(self) -> bool {
        !matches!(self, Aggregation::Cpu | Aggregation::Global | Aggregation::Thread)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Everywhere,
    Cpu(u32),
    Socket(i32),
    Die { socket: i32, die: i32 },
    Cluster { socket: i32, die: i32, cluster: i32 },
    Cache { socket: i32, die: i32, level: u32, id: i32 },
    Core { socket: i32, die: i32, core: i32 },
    Node(i32),
    Thread(i32),
}

/// A `Shape` says how readings become rows.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub aggregation: Aggregation,
    /// If it is set, a row estimates what a counter missed.
    pub scale: bool,
    /// It asks for a row for each core type, and one for their sum.
    pub core_types: bool,
    pub core_type_sums: bool,
    /// It shows a `percore` event's sum at each of the core's threads.
    pub core_at_threads: bool,
    /// It leaves out the threads that counted nothing.
    pub only_active: bool,
    /// It leaves out the events that counted nothing.
    pub hides_zeros: bool,
    /// Only derived values are shown, so those that have no value keep their places.
    pub only_metrics: bool,
    /// It shows the default metrics whose events the machine lacks.
    pub unsupported_defaults: bool,
}

impl Shape {
    /// This shape has one row for each event that the user knows of.
    pub const MERGED: Shape = Shape {
        aggregation: Aggregation::Global,
        scale: true,
        core_types: false,
        core_type_sums: true,
        core_at_threads: false,
        only_active: false,
        hides_zeros: false,
        only_metrics: false,
        unsupported_defaults: false,
    };
}

/// A `Line` is an event's row, or its family's. Lines are in the order of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Line {
    /// A family goes by its last event.
    pub event: usize,
    pub family: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Sum {
    pub tally: Tally,
    pub cpus: usize,
    /// Any part that is missing spoils a sum.
    pub unsupported: bool,
}

pub struct Sums {
    pub(crate) sums: BTreeMap<(Line, Place), Sum>,
    pub(crate) elapsed: Duration,
}

fn lines(setup: &Setup, shape: &Shape, index: usize) -> Vec<Line> {
    let (events, own) = (&setup.set.events, Line { event: index, family: false });
    let event = &events[index];
    if event.family.is_none() {
        return vec![own];
    }
    let relatives = || (0..events.len()).filter(|&other| events[other].number == event.number);
    let family = Line { event: relatives().next_back().unwrap_or(index), family: true };
    let (parts, sum) = match event.reach {
        // A CPU or a core is of one type, so its sum would only repeat a row.
        Reach::CoreType(_) if shape.core_types => {
            let mixed =
                !matches!(shape.aggregation, Aggregation::Cpu | Aggregation::Core) && relatives().count() > 1;
            (true, shape.core_type_sums && mixed)
        }
        Reach::CoreType(_) => (false, true),
        // As with perf, the instances of an uncore PMU are told apart where CPUs are.
        _ => (shape.aggregation == Aggregation::Cpu, shape.aggregation != Aggregation::Cpu),
    };
    parts.then_some(own).into_iter().chain(sum.then_some(family)).collect()
}

fn places(setup: &Setup, shape: &Shape, event: &Event, cell: &Cell) -> Vec<Place> {
    let locate = |cpu: u32| setup.locations.get(cpu as usize).copied().unwrap_or(Location::UNKNOWN);
    let Location { socket, die, core, node, cluster, cache: (level, id) } =
        cell.cpu.map_or(Location::UNKNOWN, locate);
    vec![match (shape.aggregation, cell.cpu) {
        (Aggregation::Thread, _) => cell.thread.map_or(Place::Everywhere, Place::Thread),
        (Aggregation::Global, _) | (_, None) => Place::Everywhere,
        (Aggregation::Cpu, Some(cpu)) if !event.per_core => Place::Cpu(cpu),
        (Aggregation::Cpu, Some(cpu)) if shape.core_at_threads => {
            return setup
                .cpus
                .iter()
                .copied()
                .filter(|&other| locate(other) == locate(cpu))
                .map(Place::Cpu)
                .collect();
        }
        (Aggregation::Cpu | Aggregation::Core, _) => Place::Core { socket, die, core },
        (Aggregation::Cluster, _) => Place::Cluster { socket, die, cluster },
        (Aggregation::Cache(_), _) => Place::Cache { socket, die, level, id },
        (Aggregation::Die, _) => Place::Die { socket, die },
        (Aggregation::Socket, _) => Place::Socket(socket),
        (Aggregation::Node, _) => Place::Node(node),
    }]
}

/// Returns where an event would have been counted.
fn missing_cells(setup: &Setup, event: usize) -> Vec<Cell> {
    let within = |cpu: &&u32| match &setup.set.events[event].reach {
        Reach::Anywhere => true,
        Reach::CoreType(cpus) | Reach::Uncore(cpus) => cpus.contains(cpu),
    };
    let mut cpus: Vec<_> = setup
        .cpus
        .iter()
        .filter(within)
        .copied()
        .filter(|&cpu| setup.set.events[event].may_be_on(cpu))
        .map(Some)
        .collect();
    let mut threads: Vec<_> = setup.threads.iter().map(|(tid, _)| Some(*tid)).collect();
    cpus.resize(cpus.len().max(1), setup.cpus.first().copied());
    threads.resize(threads.len().max(1), None);
    threads.into_iter().flat_map(|thread| cpus.iter().map(move |&cpu| Cell { event, cpu, thread })).collect()
}

impl Sums {
    pub fn new(setup: &Setup, round: &Round, shape: &Shape) -> Sums {
        let (events, turns) = (&setup.set.events, setup.takes_turns());
        let lines: Vec<_> = (0..events.len()).map(|index| lines(setup, shape, index)).collect();
        let refused = (0..events.len()).filter(|&index| setup.refusals[index].is_some());
        let read = setup.cells.iter().zip(&round.counts).map(|(cell, &counts)| {
            let tally = Tally::of(counts, turns[cell.event]);
            let coverage = setup.coverage.as_ref().filter(|_| setup.follows_task(cell));
            (*cell, Some(coverage.map_or(tally, |coverage| coverage.mark(tally))))
        });
        let (mut sums, mut seen) = (BTreeMap::<(Line, Place), Sum>::new(), std::collections::BTreeSet::new());
        for (cell, tally) in
            read.chain(refused.flat_map(|index| missing_cells(setup, index)).map(|cell| (cell, None)))
        {
            for place in places(setup, shape, &events[cell.event], &cell) {
                for &line in &lines[cell.event] {
                    let sum = sums.entry((line, place)).or_default();
                    sum.tally.add(tally.unwrap_or_default());
                    sum.unsupported |= tally.is_none();
                    sum.cpus += usize::from(seen.insert((line, place, cell.cpu)));
                }
            }
        }
        Sums { sums, elapsed: round.elapsed }
    }
}
