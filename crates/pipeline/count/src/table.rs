//! The rows to show for one run, or for the mean of several.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::sums::{Line, Sum};
use crate::{Count, Place, Row, Setup, Shape, Spread, Sums, Tally, defaults, formulas, rates};

pub struct Table<'a> {
    pub setup: &'a Setup,
    pub shape: Shape,
    pub rows: Vec<Row<'a>>,
    /// It holds the rows of the events that only default metrics asked for, and of those that are left out as 0.
    pub(crate) hidden: Vec<Row<'a>>,
    /// This has the time of each run.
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
        rates::fill(&mut table.rows, seconds);
        formulas::fill(&mut table.rows, &setup.plan.formulas, seconds, shape);
        table.hidden = defaults::arrange(&mut table.rows, &setup.plan, shape);
        if shape.hides_zeros && !shape.only_metrics {
            let zeros = table.rows.extract_if(.., |row| row.is_zero());
            table.hidden.extend(zeros.filter(|row| row.section == 0));
        }
        if shape.only_active {
            table.rows.retain(|row| row.count.value().is_some_and(|value| value > 0));
        } else if shape.aggregation.groups_cpus() {
            table.rows.sort_by_key(|row| row.place);
        }
        table
    }

    /// Returns a row for each event and place, whether it is shown as such or by a default metric.
    pub fn event_rows(&self) -> impl Iterator<Item = &Row<'a>> {
        self.rows.iter().filter(|row| row.section == 0).chain(&self.hidden)
    }

    pub fn seconds(&self) -> Spread {
        Spread::of(self.elapsed.iter().map(Duration::as_secs_f64))
    }
}
