//! ferf's own rates for energy and memory.

use ferf_events::{Quantity, Tool};
use ferf_metrics::Value;

use crate::{Derived, Row};

/// Returns the row's amount for each unit of `time`.
fn rate(row: &Row, time: f64, unit: &str) -> Derived {
    let value = row.value();
    Derived::new(Value { amount: row.event.unit.scale * (value.amount / time), ..value }, 3, unit)
}

/// Gives joules their watts, and a monitoring group's bytes their bandwidth.
pub(crate) fn fill(rows: &mut [Row], seconds: f64) {
    for row in rows.iter_mut().filter(|row| row.count != crate::Count::Unsupported) {
        // The time for which the counters were on, which `--control` can make shorter than the run.
        let enabled = row.tally.enabled as f64;
        let derived = match row.event.tool {
            Some(Tool::Resctrl(Quantity::Occupancy)) => continue,
            Some(Tool::Resctrl(_)) => rate(row, enabled / 1e3, "MB/sec"),
            _ if row.event.unit.name != "Joules" => continue,
            _ if row.line.family => rate(row, seconds, Derived::WATTS),
            _ => rate(row, enabled / 1e9 / row.cpus.max(1) as f64, Derived::WATTS),
        };
        row.derived.push(derived);
    }
}
