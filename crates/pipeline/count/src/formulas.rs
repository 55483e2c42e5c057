//! The values of a plan's metrics.

use ferf_metrics::{Display, Formula, Outcome, Value};
use foldhash::HashMap;

use crate::{Derived, Place, Row, Shape};

fn derived(formula: &Formula, outcome: Outcome, rank: usize, row: &Row, shape: Shape) -> Derived {
    let asked = formula.display == Display::Asked;
    // The row's name has the core type, unless the types are merged.
    let pmu = formula.pmu.as_ref().filter(|_| row.line.family && asked && !shape.only_metrics);
    let name = pmu.map_or(formula.name.clone(), |pmu| format!("{} [{pmu}]", formula.name));
    let (decimals, unit) = match &formula.scale {
        Some((_, unit)) if !unit.is_empty() => (1, format!("{unit}  {name}")),
        _ => (2, name),
    };
    Derived {
        rank: Some(rank),
        pmu: formula.pmu.clone(),
        is_bad: outcome.is_bad,
        asked,
        ..Derived::new(outcome.value, decimals, unit)
    }
}

pub(crate) fn fill(rows: &mut [Row], formulas: &[Formula], seconds: f64, shape: Shape) {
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
        for (place, &(shown, _)) in known.get(&formula.shown_event()).into_iter().flatten() {
            let count = |number| {
                let Some(&(index, value)) = known.get(&number).and_then(|places| places.get(place)) else {
                    return Value::NONE;
                };
                // A clock runs on every core type, and a type's metric takes only the part that ran on that.
                let is_shared_clock = formula.pmu.is_some() && rows[index].event.attr.is_clock();
                let part = rows[shown].tally.enabled as f64 / rows[index].tally.enabled as f64;
                Value { amount: value.amount * if is_shared_clock { part.min(1.0) } else { 1.0 }, ..value }
            };
            let derived = derived(formula, formula.evaluate(count, seconds), rank, &rows[shown], shape);
            rows[shown].derived.push(derived);
        }
    }
}
