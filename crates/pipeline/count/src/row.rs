//! One event in one place, with its count and the values that follow from that.

use ferf_events::Event;
use ferf_metrics::Value;

use crate::sums::Line;
use crate::{Count, Derived, Place, Spread, Tally};

#[derive(Clone, Debug)]
pub struct Row<'a> {
    /// For the row of a family, this is one of its events.
    pub event: &'a Event,
    pub(crate) line: Line,
    /// The rows of default metrics have sections from 1 up, which follow those of events.
    pub(crate) section: usize,
    /// It is the name of a group of default metrics, which is shown in place of a count.
    pub heading: Option<&'a str>,
    pub name: &'a str,
    pub place: Place,
    /// It says how many CPUs the place has readings from.
    pub cpus: usize,
    pub count: Count,
    pub tally: Tally,
    /// It is in the event's unit, over the runs.
    pub amount: Spread,
    /// It holds the amount in each run.
    pub(crate) amounts: Vec<f64>,
    pub derived: Vec<Derived>,
}

impl Row<'_> {
    /// Returns the number of events, whatever their unit is. A core type that the task never ran on adds none.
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

    /// Returns whether all that it shows is 0. A counter that never had a turn has an unknown count, which is not 0.
    pub(crate) fn is_zero(&self) -> bool {
        let has_value = |derived: &Derived| derived.value.is_finite() && derived.value != 0.0;
        (self.count == Count::Idle || self.count.value() == Some(0)) && !self.derived.iter().any(has_value)
    }

    /// Returns a key that is the same for an event's rows in all places, and ascends from event to event.
    pub fn order(&self) -> impl Ord + Copy + use<> {
        (self.section, self.line)
    }

    /// Returns the derived values to show. A metric is shown even if it has no value.
    pub fn values(&self) -> Vec<&Derived> {
        self.derived.iter().filter(|derived| derived.rank.is_some() || derived.value.is_finite()).collect()
    }

    /// Returns whether a derived value needs a mark as an estimate. A default one makes do with its count's.
    pub fn marks(&self, derived: &Derived) -> bool {
        let count_is_marked = self.heading.is_none() && matches!(self.count, Count::Estimated { .. });
        derived.estimated && derived.value.is_finite() && (derived.asked || !count_is_marked)
    }
}
