//! The values that follow from counts: those of metrics, and ferf's own rates for energy and memory.

use ferf_events::{Quantity, Tool};
use ferf_metrics::Value;

use crate::Row;

#[derive(Clone, Debug, PartialEq)]
pub struct Derived {
    /// Not finite if there is none.
    pub value: f64,
    /// It follows from a count that had a counter for only a part of its time, or from a table's typical value.
    pub estimated: bool,
    pub decimals: usize,
    /// A metric's name follows its unit.
    pub unit: String,
    /// For a metric, the position of its formula in the plan.
    pub rank: Option<usize>,
    /// The PMU of the core type that a metric is for.
    pub pmu: Option<String>,
    /// Whether a metric is beyond its threshold, if that is known.
    pub is_bad: Option<bool>,
    /// It is a metric that was asked for, and not a default one.
    pub asked: bool,
}

impl Derived {
    pub const WATTS: &str = "Watts";

    pub(crate) fn new(value: Value, decimals: usize, unit: impl Into<String>) -> Derived {
        let Value { amount, estimated } = value;
        Derived {
            value: amount,
            estimated,
            decimals,
            unit: unit.into(),
            rank: None,
            pmu: None,
            is_bad: None,
            asked: false,
        }
    }
}

/// The row's amount for each unit of `time`.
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
