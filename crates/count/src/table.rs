//! The rows to show for one run, or for the mean of several.

use std::collections::BTreeMap;
use std::time::Duration;

use ferf_events::Event;
use ferf_metrics::Value;

use crate::sums::{Line, Sum};
use crate::{
    Aggregation, Count, Derived, Place, Setup, Shape, Spread, Sums, Tally, derived, formulas, topdown,
};

#[derive(Clone, Debug)]
pub struct Row<'a> {
    /// For the row of a family, one of its events.
    pub event: &'a Event,
    pub(crate) line: Line,
    pub name: &'a str,
    pub place: Place,
    /// How many CPUs the place has readings from.
    pub cpus: usize,
    pub count: Count,
    pub tally: Tally,
    /// In the event's unit, over the runs.
    pub amount: Spread,
    /// The same in each run.
    pub(crate) amounts: Vec<f64>,
    pub derived: Vec<Derived>,
}

impl Row<'_> {
    /// The number of events, whatever their unit is. A core type that the task never ran on adds none.
    pub(crate) fn value(&self) -> Value {
        match self.count {
            Count::NeverScheduled | Count::Unsupported => Value::NONE,
            Count::Idle if self.event.family.is_none() || self.line.family => Value::NONE,
            count => Value {
                amount: self.amount.mean / self.event.unit.scale,
                estimated: matches!(count, Count::Estimated { .. }),
            },
        }
    }

    /// The same for an event's rows in all places, and ascending from event to event.
    pub fn order(&self) -> impl Ord + Copy + use<> {
        self.line
    }

    /// The derived values that there are.
    pub fn values(&self) -> Vec<&Derived> {
        self.derived.iter().filter(|derived| derived.value.is_finite()).collect()
    }

    /// Whether a derived value needs a mark as an estimate. Those that perf always shows make do with the row's.
    pub fn marks(&self, derived: &Derived) -> bool {
        derived.estimated && (derived.rank.is_some() || !matches!(self.count, Count::Estimated { .. }))
    }
}

pub struct Table<'a> {
    pub setup: &'a Setup,
    pub shape: Shape,
    pub rows: Vec<Row<'a>>,
    /// Of each run.
    pub elapsed: Vec<Duration>,
}

impl<'a> Table<'a> {
    /// `setup` is that of any of the runs.
    pub fn new(setup: &'a Setup, runs: &[Sums], shape: Shape) -> Table<'a> {
        let mut all = BTreeMap::<(Line, Place), Vec<Sum>>::new();
        runs.iter().flat_map(|run| &run.sums).for_each(|(key, sum)| all.entry(*key).or_default().push(*sum));
        let row = |((line, place), sums): ((Line, Place), Vec<Sum>)| {
            let (event, tallies) = (&setup.set.events[line.event], sums.iter().map(|sum| sum.tally));
            let amounts: Vec<f64> = tallies
                .clone()
                .map(|tally| tally.count(shape.scale).value().unwrap_or(0) as f64 * event.unit.scale)
                .collect();
            let unsupported = sums.iter().any(|sum| sum.unsupported);
            let tally =
                if unsupported { Tally::default() } else { Tally::mean(&tallies.collect::<Vec<_>>()) };
            Row {
                name: event.family.as_ref().filter(|_| line.family).unwrap_or(&event.name),
                count: if unsupported { Count::Unsupported } else { tally.count(shape.scale) },
                amount: if unsupported { Spread::default() } else { Spread::of(amounts.iter().copied()) },
                cpus: sums[0].cpus,
                derived: Vec::new(),
                event,
                line,
                place,
                tally,
                amounts,
            }
        };
        let rows = all.into_iter().map(row).collect();
        let mut table = Table { setup, shape, rows, elapsed: runs.iter().map(|run| run.elapsed).collect() };
        let seconds = table.seconds().mean;
        derived::fill(&mut table.rows, seconds, shape.only_metrics);
        topdown::fill(&mut table.rows, &setup.plan);
        formulas::fill(&mut table.rows, &setup.plan.formulas, seconds);
        if shape.aggregation == Aggregation::Thread {
            table.rows.retain(|row| !shape.only_active || row.count.value().is_some_and(|value| value > 0));
            table.rows.sort_by_key(|row| (row.line, std::cmp::Reverse(row.count.value())));
        } else if shape.aggregation.groups_cpus() {
            table.rows.sort_by_key(|row| row.place);
        }
        table
    }

    pub fn seconds(&self) -> Spread {
        Spread::of(self.elapsed.iter().map(Duration::as_secs_f64))
    }
}
