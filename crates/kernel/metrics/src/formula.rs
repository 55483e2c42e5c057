//! A metric that has been bound to a machine, and its value.

use std::collections::BTreeSet;

use crate::expression::Operator;

/// It refers to earlier steps only.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Number(f64),
    /// It is what a table says is usual, in place of a measurement.
    Typical(f64),
    /// It is the count of one of the formula's events.
    Count(usize),
    Seconds,
    Binary(Operator, usize, usize),
    Choice(usize, usize, usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    /// It is NaN if there is none: an event was not counted, or a divisor was 0.
    pub amount: f64,
    /// It follows from a count that had a counter for only a part of its time, or from a table's typical value.
    pub estimated: bool,
}

impl Value {
    pub const NONE: Value = Value::exact(f64::NAN);

    pub const fn exact(amount: f64) -> Value {
        Value { amount, estimated: false }
    }
}

/// A `Display` says where a metric is shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Display {
    /// It is shown in the row of one of its events, all of which have a row.
    Asked,
    /// It is shown in a row of its own, with the count of one of its events.
    Row,
    /// It is shown under this heading, without a count.
    Group(String),
}

#[derive(Clone, Debug)]
pub struct Formula {
    pub name: String,
    /// It is the core type's PMU, on a machine with several.
    pub pmu: Option<String>,
    /// It holds what the value is multiplied by, and its unit then.
    pub scale: Option<(f64, String)>,
    pub display: Display,
    /// It holds the `Event::number` of each event. Only the threshold can take one that is not counted.
    pub(crate) events: Vec<Option<usize>>,
    /// It is the position of the event that it is shown with.
    pub(crate) shown: usize,
    pub(crate) program: Program,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub steps: Vec<Step>,
    /// It holds the positions of the steps that give the metric's value, and the truth of its threshold.
    pub result: usize,
    pub threshold: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    pub value: Value,
    /// It is `None` without a threshold, or if an event that only the threshold takes was not counted.
    pub is_bad: Option<bool>,
}

impl Formula {
    /// Returns the number of the event that it is shown with.
    pub fn shown_event(&self) -> usize {
        self.events[self.shown].unwrap_or_default()
    }

    /// `count` takes an event's number. It gives the number of events, whatever their unit is.
    pub fn evaluate(&self, count: impl Fn(usize) -> Value, seconds: f64) -> Outcome {
        let values = self.program.run(|event| self.events[event].map_or(Value::NONE, &count), seconds);
        let (value, scale) =
            (values[self.program.result], self.scale.as_ref().map_or(1.0, |(scale, _)| *scale));
        let truth = self.program.threshold.map(|step| values[step].amount).filter(|truth| !truth.is_nan());
        Outcome {
            value: Value { amount: Operator::Multiply.apply(value.amount, scale), ..value },
            is_bad: truth.map(|truth| truth != 0.0),
        }
    }
}

impl Program {
    /// Returns the value of each step. `count` takes an event's position.
    pub fn run(&self, count: impl Fn(usize) -> Value, seconds: f64) -> Vec<Value> {
        let mut values: Vec<Value> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let from = |amount, [a, b]: [usize; 2]| Value {
                amount,
                estimated: values[a].estimated || values[b].estimated,
            };
            values.push(match *step {
                Step::Number(number) => Value::exact(number),
                Step::Typical(amount) => Value { amount, estimated: true },
                Step::Count(event) => count(event),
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
        values
    }
}

/// A `Plan` says what is to be made of a run's counts.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub formulas: Vec<Formula>,
    /// It holds the numbers of the events that only default metrics take, which get no rows of their own.
    pub hidden: BTreeSet<usize>,
}

impl Plan {
    /// Repeats the plan for a set that has been repeated, and had this many `numbers` before.
    pub fn repeat(&mut self, times: usize, numbers: usize) {
        let copy = |copy: usize| {
            let shifted = move |formula: &Formula| Formula {
                events: formula.events.iter().map(|number| Some(copy * numbers + (*number)?)).collect(),
                ..formula.clone()
            };
            self.formulas.iter().map(shifted)
        };
        self.formulas = (0..times).flat_map(copy).collect();
        let hidden =
            (0..times).flat_map(|copy| self.hidden.iter().map(move |number| copy * numbers + number));
        self.hidden = hidden.collect();
    }
}
