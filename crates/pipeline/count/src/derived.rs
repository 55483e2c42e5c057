//! A value that follows from counts: a metric, or a rate.

use ferf_metrics::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Derived {
    /// It is not finite if there is none.
    pub value: f64,
    /// It follows from a count that had a counter for only a part of its time, or from a table's typical value.
    pub estimated: bool,
    pub decimals: usize,
    /// A metric's name follows its unit.
    pub unit: String,
    /// For a metric, this is the position of its formula in the plan.
    pub rank: Option<usize>,
    /// It is the PMU of the core type that a metric is for.
    pub pmu: Option<String>,
    /// It says whether a metric is beyond its threshold, if that is known.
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
