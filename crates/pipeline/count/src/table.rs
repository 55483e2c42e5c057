//! The rows to show for one run, or for the mean of several.

use std::collections::BTreeMap;
use std::time::Duration;

use ferf_events::Event;
use ferf_metrics::Value;

use crate::sums::{Line, Sum};
use crate::{Count, Derived, Place, Setup, Shape, Spread, Sums, Tally, defaults, derived, formulas};

#[derive(Clone, Debug)]
pub struct Row<'a> {
    /// For the row of a family, one of its events.
    pub event: &'a Event,
    pub(crate) line: Line,
    /// The rows of default metrics have sections from 1 up, which follow those of events.
    pub(crate) section: usize,
    /// The name of a group of default metrics, which is shown in place of a count.
    pub heading: Option<&'a str>,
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
        (self.section, self.line)
    }

    /// The derived values to show. A metric is shown even if it has no value.
    pub fn values(&self) -> Vec<&Derived> {
        self.derived.iter().filter(|derived| derived.rank.is_some() || derived.value.is_finite()).collect()
    }

    /// Whether a derived value needs a mark as an estimate. A default one makes do with its count's.
    pub fn marks(&self, derived: &Derived) -> bool {
        let count_is_marked = self.heading.is_none() && matches!(self.count, Count::Estimated { .. });
        derived.estimated && derived.value.is_finite() && (derived.asked || !count_is_marked)
    }
}

pub struct Table<'a> {
    pub setup: &'a Setup,
    pub shape: Shape,
    pub rows: Vec<Row<'a>>,
    /// The rows of the events that only default metrics asked for.
    pub(crate) hidden: Vec<Row<'a>>,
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
                section: 0,
                heading: None,
                event,
                line,
                place,
                tally,
                amounts,
            }
        };
        let rows = all.into_iter().map(row).collect();
        let mut table = Table {
            setup,
            shape,
            rows,
            hidden: Vec::new(),
            elapsed: runs.iter().map(|run| run.elapsed).collect(),
        };
        let seconds = table.seconds().mean;
        derived::fill(&mut table.rows, seconds);
        formulas::fill(&mut table.rows, &setup.plan.formulas, seconds, shape);
        defaults::arrange(&mut table);
        if shape.only_active {
            table.rows.retain(|row| row.count.value().is_some_and(|value| value > 0));
        } else if shape.aggregation.groups_cpus() {
            table.rows.sort_by_key(|row| row.place);
        }
        table
    }

    /// A row for each event and place, whether it is shown as such or by a default metric.
    pub fn event_rows(&self) -> impl Iterator<Item = &Row<'a>> {
        self.rows.iter().filter(|row| row.section == 0).chain(&self.hidden)
    }

    pub fn seconds(&self) -> Spread {
        Spread::of(self.elapsed.iter().map(Duration::as_secs_f64))
    }
}
