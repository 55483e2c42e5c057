//! The cycles that branch records give to the code between two branches, and the paths that they show.

use ferf_abi::branch::Branch;
use ferf_process::{PlaceCache, Thread};
use ferf_samples::{Consumer, Filter, ObjectId, Place, Resolver, ThreadSample};
use ferf_symbols::SymbolId;
use foldhash::HashMap;

/// A `Point` is an end of a branch.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Point {
    pub place: Place,
    /// It holds the function, and the distance from its start.
    pub symbol: Option<(SymbolId, u32)>,
}

impl Point {
    pub fn function(&self) -> Option<(ObjectId, SymbolId)> {
        self.place.object.zip(self.symbol.map(|(symbol, _)| symbol))
    }

    /// Returns its `file:line`.
    pub fn line(&self, resolver: &Resolver) -> Option<Vec<u8>> {
        Some(resolver.text(resolver.scopes(self.place, false, true).0[0].line?).to_vec())
    }

    /// Returns `function+distance`, or else its offset.
    pub fn name(&self, resolver: &Resolver) -> Vec<u8> {
        match self.place.object.zip(self.symbol) {
            Some((object, (symbol, distance))) => {
                [&resolver.symbol_name(object, symbol), format!("+{distance}").as_bytes()].concat()
            }
            None => format!("{:#x}", self.place.offset.0).into_bytes(),
        }
    }
}

/// `Cycles` sums up the runs of one block or path.
#[derive(Clone, Debug, Default)]
pub struct Cycles {
    pub runs: u64,
    pub sum: u64,
    pub squares: f64,
    /// It holds the cycles of a few of the runs.
    pub examples: Vec<u64>,
}

impl Cycles {
    const EXAMPLES: usize = 8;

    fn add_run(&mut self, cycles: u64) {
        (self.runs, self.sum) = (self.runs + 1, self.sum + cycles);
        self.squares += (cycles as f64).powi(2);
        self.examples.extend((self.examples.len() < Cycles::EXAMPLES).then_some(cycles));
    }

    pub fn add(&mut self, other: Cycles) {
        (self.runs, self.sum) = (self.runs + other.runs, self.sum + other.sum);
        self.squares += other.squares;
        self.examples.extend(other.examples);
        self.examples.truncate(Cycles::EXAMPLES);
    }

    pub fn mean(&self) -> u64 {
        self.sum / self.runs.max(1)
    }

    /// Returns the standard error of the mean.
    pub fn error(&self) -> f64 {
        let runs = self.runs as f64;
        let variance = (self.squares - (self.sum as f64).powi(2) / runs).max(0.0) / (runs - 1.0).max(1.0);
        (variance / runs).sqrt()
    }
}

/// A `Unit` says what cycles are summed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// A block goes from the target of a branch to the next branch, within one function.
    Block,
    /// A stream is the sources of all of a sample's branches, newest first.
    Stream,
}

/// The keys are an event, and the points of a block or a stream.
pub type Timings = HashMap<(usize, Vec<Point>), Cycles>;

/// A `Timer` is one worker's share of the [`Timings`].
pub struct Timer<'f> {
    filter: &'f Filter,
    unit: Unit,
    points: PlaceCache<Point>,
    timings: Timings,
}

impl<'f> Timer<'f> {
    pub fn new(filter: &'f Filter, unit: Unit) -> Timer<'f> {
        Timer { filter, unit, points: PlaceCache::default(), timings: Timings::default() }
    }

    /// Merges the workers' shares, and keeps what starts in code that the filter allows.
    pub fn finish(timers: Vec<Timer>, resolver: &Resolver) -> Timings {
        let mut all = Timings::default();
        for Timer { filter, timings, .. } in timers {
            for ((event, points), cycles) in timings {
                let Point { place, symbol } = points[0];
                if filter.allows_code(
                    resolver,
                    place.object,
                    symbol.map(|(symbol, _)| symbol).ok_or(place.offset.0),
                ) {
                    all.entry((event, points)).or_default().add(cycles);
                }
            }
        }
        all
    }

    fn point(&mut self, resolver: &Resolver, thread: &Thread, address: u64) -> Point {
        self.points.get(thread, (ferf_abi::CpuMode::of_address(address), address, 0), || {
            let place = resolver.place(thread, resolver.mode_of(thread, address), address);
            Point {
                place,
                symbol: resolver.symbol(place).map(|(symbol, distance)| (symbol, distance as u32)),
            }
        })
    }
}

impl Consumer for Timer<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        if !self.filter.covers_sample(resolver, sample) || !self.filter.allows_thread(resolver, sample) {
            return;
        }
        let branches: Vec<Branch> = resolver.details(sample).branches.iter().collect();
        if self.unit == Unit::Stream && !branches.is_empty() {
            let points =
                branches.iter().map(|branch| self.point(resolver, sample.thread, branch.from)).collect();
            let cycles = branches.iter().map(|branch| u64::from(branch.cycles)).sum();
            return self.timings.entry((sample.event, points)).or_default().add_run(cycles);
        }
        // The oldest branch ends a block whose start is not known.
        for (newer, older) in
            branches.iter().zip(branches.iter().skip(1)).filter(|(newer, _)| newer.cycles > 0)
        {
            let [start, end] =
                [older.to, newer.from].map(|address| self.point(resolver, sample.thread, address));
            if older.to <= newer.from && start.function().is_some() && start.function() == end.function() {
                self.timings
                    .entry((sample.event, vec![start, end]))
                    .or_default()
                    .add_run(newer.cycles.into());
            }
        }
    }
}
