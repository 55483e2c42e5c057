//! A metric that has been bound to a machine, and its value.

use crate::expression::Operator;

/// It refers to earlier steps only.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Number(f64),
    /// The count of one of the formula's events.
    Count(usize),
    Seconds,
    Binary(Operator, usize, usize),
    Choice(usize, usize, usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    /// NaN if there is none: an event was not counted, or a divisor was 0.
    pub amount: f64,
    /// It follows from a count that had a counter for only a part of its time.
    pub estimated: bool,
}

impl Value {
    pub const NONE: Value = Value::exact(f64::NAN);

    pub const fn exact(amount: f64) -> Value {
        Value { amount, estimated: false }
    }
}

#[derive(Clone, Debug)]
pub struct Formula {
    pub name: String,
    /// The core type's PMU, on a machine with several.
    pub pmu: Option<String>,
    /// What the value is multiplied by, and its unit then.
    pub scale: Option<(f64, String)>,
    /// The `Event::number` of each event. There is at least one, and the first one's row shows the metric.
    pub events: Vec<usize>,
    /// The last one is the result.
    pub(crate) steps: Vec<Step>,
}

impl Formula {
    /// `count` takes an event's number. It gives the number of events, whatever their unit is.
    pub fn value(&self, count: impl Fn(usize) -> Value, seconds: f64) -> Value {
        let mut values: Vec<Value> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let from = |amount, [a, b]: [usize; 2]| Value {
                amount,
                estimated: values[a].estimated || values[b].estimated,
            };
            values.push(match *step {
                Step::Number(number) => Value::exact(number),
                Step::Count(event) => count(self.events[event]),
                Step::Seconds => Value::exact(seconds),
                Step::Binary(operator, a, b) => {
                    from(operator.apply(values[a].amount, values[b].amount), [a, b])
                }
                Step::Choice(condition, ..) if values[condition].amount.is_nan() => Value::NONE,
                Step::Choice(condition, a, b) => {
                    let chosen = if values[condition].amount != 0.0 { a } else { b };
                    from(values[chosen].amount, [condition, chosen])
                }
            });
        }
        let (value, scale) =
            (values.pop().unwrap_or(Value::NONE), self.scale.as_ref().map_or(1.0, |(scale, _)| *scale));
        Value { amount: Operator::Multiply.apply(value.amount, scale), ..value }
    }
}

/// What is to be made of a run's counts.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub formulas: Vec<Formula>,
    /// The kernel's top-down events were asked for as such, and not only by formulas.
    pub topdown: bool,
}

impl Plan {
    /// For a set that has been repeated, and had this many `numbers` before.
    pub fn repeat(&mut self, times: usize, numbers: usize) {
        let copy = |copy: usize| {
            let shifted = move |formula: &Formula| Formula {
                events: formula.events.iter().map(|number| copy * numbers + number).collect(),
                ..formula.clone()
            };
            self.formulas.iter().map(shifted)
        };
        self.formulas = (0..times).flat_map(copy).collect();
    }
}
