//! Recordings side by side. The first is the baseline.
//!
//! Fold each with [`ferf_profile::Collector::for_comparison`] and a query that sorts by [`Request::collected`]. Rows are
//! matched by their names, because nothing else outlives a rebuild.

mod events;
mod generics;
mod join;
mod noise;
mod renames;

use std::cmp::{Ordering, Reverse};
use std::ops::AddAssign;

pub use events::counterparts;
use ferf_profile::{Column, Histogram, Key, Value};
pub use generics::without_arguments;
pub use noise::{FALSE_ALARMS, Tested};
use rayon::prelude::*;
pub use renames::{Rename, renames};

/// This says what a row's periods in two recordings are turned into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compute {
    /// It gives the difference of the shares.
    Delta,
    /// It gives the difference of the shares, ordered without its sign.
    DeltaAbs,
    Ratio,
    /// It gives the difference of the periods, each times its weight.
    Weighted {
        baseline: i64,
        other: i64,
    },
}

pub struct Request {
    pub keys: Vec<Key>,
    pub compute: Compute,
    /// It is the recording whose column orders the rows.
    pub order: usize,
    /// It keeps only the rows that the baseline shares with another recording.
    pub only_matched: bool,
    /// It keeps the instances of a generic function apart, where their names differ.
    pub instances: bool,
    /// If it is set, a sample counts for its callers' rows too.
    pub children: bool,
    /// If it is set, a mark says that a row's amount changed, whatever its share did.
    pub marks_amounts: bool,
    /// If it is set, the rows are ordered by how much their amounts changed.
    pub orders_by_amount: bool,
}

impl Request {
    /// Matching either objects or functions takes both.
    pub fn collected(&self) -> Vec<Column> {
        let code = [Key::Object, Key::Symbol];
        let wanted = code.iter().any(|key| self.keys.contains(key));
        let added = code.into_iter().filter(|key| wanted && !self.keys.contains(key));
        self.keys.iter().copied().chain(added).map(Column::Key).collect()
    }
}

/// A `Side` is one event of one recording.
pub struct Side<'a> {
    pub histogram: Histogram<'a>,
    pub renames: &'a [Rename],
}

/// An `Amount` is what some samples add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub period: u64,
    /// It holds the sum of each sample's period squared.
    squares: f64,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Amount) {
        self.period = self.period.saturating_add(other.period);
        self.squares += other.squares;
    }
}

/// A `Cell` is a row's part of one recording.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    /// It is `None` if no sample fell there.
    pub amount: Option<Amount>,
    /// It is true if the cell differs from the baseline by more than sampling noise.
    pub beyond_noise: bool,
    /// Its object has symbols in only one of this recording and the baseline, so their rows are not alike.
    incomparable: bool,
}

impl Cell {
    pub fn period(&self) -> u64 {
        self.amount.map_or(0, |amount| amount.period)
    }
}

pub struct Entry<'a> {
    /// Each key has a value, as the first recording that has the row calls it.
    values: Vec<Value<'a>>,
    /// It is the function's name without generic arguments, once instances with different names are summed.
    generic: Option<Box<[u8]>>,
    /// Each recording has a cell.
    pub cells: Vec<Cell>,
}

impl Entry<'_> {
    /// Returns the value for one of the request's keys.
    pub fn value(&self, key: usize) -> Value<'_> {
        match (&self.values[key], &self.generic) {
            (&Value::Function { mode, inlined, .. }, Some(name)) => {
                Value::Function { name: Ok(name), mode, inlined }
            }
            (value, _) => value.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Change {
    /// It needs a period in the baseline, and there is none.
    Undefined,
    /// The difference is in percentage points.
    Delta(f64),
    Ratio(f64),
    Weighted(i128),
}

/// A `Comparison` holds one event's rows in all recordings.
pub struct Comparison<'a> {
    pub compute: Compute,
    /// Each recording's shares are of its total here.
    pub totals: Vec<Amount>,
    pub entries: Vec<Entry<'a>>,
    /// It is true if any row stands for code without a symbol.
    pub has_unresolved: bool,
    /// It counts the differences that were tested against noise.
    pub tested: usize,
}

impl<'a> Comparison<'a> {
    /// A side is `None` if its recording lacks the event.
    pub fn new(sides: &mut [Option<Side<'a>>], request: &Request) -> Comparison<'a> {
        let mut comparison = join::join(sides, request);
        if request.only_matched {
            comparison.entries.retain(|Entry { cells, .. }| {
                cells[0].amount.is_some() && cells[1..].iter().any(|cell| cell.amount.is_some())
            });
        }
        noise::mark(&mut comparison, request.marks_amounts);
        let mut entries = std::mem::take(&mut comparison.entries);
        entries.par_sort_unstable_by(|a, b| comparison.order(a, b, request));
        Comparison { entries, ..comparison }
    }

    pub fn percent(&self, entry: &Entry, recording: usize) -> f64 {
        match self.totals[recording].period {
            0 => 0.0,
            total => entry.cells[recording].period() as f64 * 100.0 / total as f64,
        }
    }

    /// Returns the change from the baseline to another recording. As in perf, there is none for a row that this
    /// recording lacks.
    pub fn change(&self, entry: &Entry, recording: usize) -> Option<Change> {
        let (old, new) = (entry.cells[0].period(), entry.cells[recording].amount?.period);
        Some(match self.compute {
            Compute::Delta | Compute::DeltaAbs => {
                Change::Delta(self.percent(entry, recording) - self.percent(entry, 0))
            }
            _ if old == 0 => Change::Undefined,
            Compute::Ratio => Change::Ratio(new as f64 / old as f64),
            Compute::Weighted { baseline, other } => Change::Weighted(
                (i128::from(new) * i128::from(other)).saturating_sub(i128::from(old) * i128::from(baseline)),
            ),
        })
    }

    /// Returns whether a row's part of a recording can be compared with the baseline's.
    pub fn is_comparable(&self, entry: &Entry, recording: usize) -> bool {
        !entry.cells[recording].incomparable
            && [0, recording].iter().all(|&side| self.totals[side].period > 0)
    }

    /// Returns the chance of so large a difference from the baseline if nothing changed, unless there is nothing to
    /// test.
    pub fn chance(&self, entry: &Entry, recording: usize, tested: Tested) -> Option<f64> {
        let parts = [0, recording].map(|side| entry.cells[side].amount.unwrap_or_default());
        let totals = [self.totals[0], self.totals[recording]];
        self.is_comparable(entry, recording).then(|| noise::p_value(tested, parts, totals))?
    }

    pub fn beyond_noise(&self) -> usize {
        self.entries.iter().flat_map(|entry| &entry.cells).filter(|cell| cell.beyond_noise).count()
    }

    /// Puts the largest change first, then the largest period in each recording in turn, then by name.
    fn order(&self, a: &Entry, b: &Entry, request: &Request) -> Ordering {
        let recording = request.order;
        let change = |entry: &Entry| match self.change(entry, recording).filter(|_| recording > 0) {
            _ if request.orders_by_amount => Some(Change::Weighted(
                entry.cells[recording].period().abs_diff(entry.cells[0].period()).into(),
            )),
            Some(Change::Delta(points)) if self.compute == Compute::DeltaAbs => {
                Some(Change::Delta(points.abs()))
            }
            change => change,
        };
        let period = |cell: &Cell| Reverse(cell.amount.map(|amount| amount.period));
        (change(b).partial_cmp(&change(a)).unwrap_or(Ordering::Equal))
            .then_with(|| a.cells.iter().map(period).cmp(b.cells.iter().map(period)))
            .then_with(|| a.values.cmp(&b.values))
    }
}
