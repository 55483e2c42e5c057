//! The values of the metrics that were asked for by name.

use ferf_metrics::{Formula, Value};
use foldhash::HashMap;

use crate::{Derived, Notation, Place, Row};

/// A metric from a vendor's table has its name after its unit, as perf has.
fn derived(formula: &Formula, value: Value, rank: usize, row: &Row) -> Derived {
    // The row's name has the core type, unless the types are merged.
    let pmu = formula.pmu.as_ref().filter(|_| row.line.family);
    let name = pmu.map_or(formula.name.clone(), |pmu| format!("{} [{pmu}]", formula.name));
    let (notation, unit) = match &formula.scale {
        None => (Notation::Metric(2), name),
        Some((_, unit)) if unit.is_empty() => (Notation::Metric(2), name),
        Some((_, unit)) if unit.starts_with('%') || unit.starts_with("percent") => {
            (Notation::Tenths, format!("{unit}  {name}"))
        }
        Some((_, unit)) => (Notation::Metric(1), format!("{unit}  {name}")),
    };
    Derived { rank: Some(rank), ..Derived::new(value, notation, unit) }
}

pub(crate) fn fill(rows: &mut [Row], formulas: &[Formula], seconds: f64) {
    if formulas.is_empty() {
        return;
    }
    // An event's count is that of its family's row, or else the sum of its parts'. The same row shows its metrics.
    let mut known = HashMap::<usize, HashMap<Place, (usize, Value)>>::default();
    for (index, row) in rows.iter().enumerate() {
        let (first, sum) =
            known.entry(row.event.number).or_default().entry(row.place).or_insert((index, Value::exact(0.0)));
        let value = row.value();
        if row.line.family {
            (*first, *sum) = (index, value);
        } else {
            *sum = Value { amount: sum.amount + value.amount, estimated: sum.estimated || value.estimated };
        }
    }
    for (rank, formula) in formulas.iter().enumerate() {
        for (place, &(index, _)) in known.get(&formula.events[0]).into_iter().flatten() {
            let count = |number| {
                known
                    .get(&number)
                    .and_then(|places| places.get(place))
                    .map_or(Value::NONE, |(_, value)| *value)
            };
            let derived = derived(formula, formula.value(count, seconds), rank, &rows[index]);
            rows[index].derived.push(derived);
        }
    }
}
