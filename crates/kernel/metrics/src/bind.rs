//! From a metric's definition to the steps and events that it takes on a machine.

use std::collections::HashMap;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_events::tables::Definition;
use ferf_events::{Event, Parser, Tool};
use ferf_machine::{Pmu, Reach};

use crate::constants::Constants;
use crate::expression::{self, Expression, MAX_LEVELS, Operator, Question};
use crate::formula::{Program, Step};

/// One metric may take this many events. Packing them into groups takes more than linear time.
const MAX_EVENTS: usize = 500;

/// A `Family` is an event as the user knows it: one for each PMU that has it. There is at least one.
pub(crate) type Family = Vec<Event>;

pub(crate) fn are_alike(a: &Family, b: &Family) -> bool {
    a.len() == b.len()
        && a.iter().zip(b).all(|(a, b)| (&a.attr, a.tool, &a.cpus) == (&b.attr, b.tool, &b.cpus))
}

/// A `Finder` looks each text up once.
pub(crate) struct Finder<'a, 'm> {
    pub parser: &'a mut Parser<'m>,
    known: HashMap<String, Result<Family, Diagnostic>>,
}

impl<'a, 'm> Finder<'a, 'm> {
    pub fn new(parser: &'a mut Parser<'m>) -> Finder<'a, 'm> {
        Finder { parser, known: HashMap::new() }
    }

    /// With `core`, other core types are left out.
    pub fn find(&mut self, text: &str, core: Option<&Pmu>) -> Result<Family, Diagnostic> {
        let suffix = text.split_once([':', '/']).map(|_| text.rsplit([':', '/']).next().unwrap_or_default());
        let look = || match suffix {
            // The parser would take it for a tracepoint.
            Some(suffix) if text.contains('.') && suffix.contains(|sign| !"ukhIGHp".contains(sign)) => {
                Err(diagnostic!("`{suffix}` is not a modifier that ferf has"))
            }
            _ => self.parser.find(text).map_err(|error| error.cause),
        };
        let mut found = self.known.entry(text.to_owned()).or_insert_with(look).clone();
        if let (Ok(family), Some(core)) = (&mut found, core) {
            family.retain(|event| !matches!(event.reach, Reach::CoreType(_)) || event.reach == core.reach);
            if family.is_empty() {
                found = Err(diagnostic!("{} has no such event", core.name));
            }
        }
        found.map_err(|why| why.context(format_args!("it needs `{text}`")))
    }

    /// Returns one PMU's event, without a look at the others. Only a core type's PMU stays in its name.
    pub fn find_on(&mut self, pmu: &Pmu, name: &str) -> Result<Family, Diagnostic> {
        let mut family = self.find(&format!("{}/{name}/", pmu.name), None)?;
        for event in family.iter_mut().filter(|event| !matches!(event.reach, Reach::CoreType(_))) {
            (event.name, event.modified) = (name.to_owned(), false);
        }
        Ok(family)
    }
}

pub(crate) struct Bound {
    pub program: Program,
    pub events: Vec<Family>,
    /// It says how many of those the metric takes. The rest are only its threshold's.
    pub needed: usize,
    /// It is an event whose retirement latency the metric takes and the table lacks.
    pub unknown_latency: Option<String>,
}

/// This has a step's number. The error is boxed to keep the frames of the recursion small.
type Bind = Result<usize, Box<Diagnostic>>;

struct Binder<'b, 'a, 'm> {
    finder: &'b mut Finder<'a, 'm>,
    constants: &'b Constants<'b>,
    /// It holds the metrics that can be referred to.
    others: &'b [Definition],
    core: Option<&'b Pmu>,
    /// It holds the metrics that are being bound, and the step of each that has been.
    open: Vec<&'b Definition>,
    done: HashMap<&'b str, usize>,
    timed: bool,
    bound: Bound,
}

/// `core` is the metric's core type, or else any core PMU.
pub(crate) fn bind<'b>(
    definition: &'b Definition,
    others: &'b [Definition],
    core: Option<&'b Pmu>,
    finder: &'b mut Finder,
    constants: &'b Constants<'b>,
) -> Result<Bound, Diagnostic> {
    let bound = Bound { program: Program::default(), events: Vec::new(), needed: 0, unknown_latency: None };
    let mut binder = Binder {
        finder,
        constants,
        others,
        core,
        open: Vec::new(),
        done: HashMap::new(),
        timed: false,
        bound,
    };
    let result = binder.metric(definition, 0).map_err(|cause| *cause)?;
    // A metric needs a row to be shown in.
    if binder.timed || binder.bound.events.is_empty() {
        binder.bound.events.push(binder.finder.find("duration_time", None)?);
    }
    (binder.bound.program.result, binder.bound.needed) = (result, binder.bound.events.len());
    // A threshold is only a hint, so one that cannot be worked out here is left out.
    if let Ok(threshold) = expression::parse(&definition.threshold) {
        binder.open.push(definition);
        binder.bound.program.threshold = binder.expression(&threshold, 0).ok();
    }
    Ok(binder.bound)
}

impl<'b> Binder<'b, '_, '_> {
    fn push(&mut self, step: Step) -> usize {
        self.bound.program.steps.push(step);
        self.bound.program.steps.len() - 1
    }

    fn number(&self, step: usize) -> Option<f64> {
        if let Step::Number(number) = self.bound.program.steps[step] { Some(number) } else { None }
    }

    fn find(&mut self, text: &str) -> Result<Family, Diagnostic> {
        self.finder.find(text, self.core.filter(|_| self.open[0].pmu.is_some()))
    }

    fn metric(&mut self, definition: &'b Definition, level: usize) -> Bind {
        if let Some(&step) = self.done.get(definition.name.as_str()) {
            return Ok(step);
        }
        let expression = expression::parse(&definition.expression).map_err(|why| {
            why.context(format_args!("the expression of `{}` cannot be read", definition.name))
        })?;
        self.open.push(definition);
        let step = self.expression(&expression, level)?;
        self.open.pop();
        self.done.insert(&definition.name, step);
        Ok(step)
    }

    /// Returns the cycles that an event's instructions take to retire, as the vendor has measured them.
    fn latency(&mut self, event: &str) -> usize {
        let mean = self.finder.parser.event_cache.tables().ok().and_then(|tables| tables.mean_latency(event));
        // `needed` is set before the threshold is bound, which can do without.
        if mean.is_none() && self.bound.needed == 0 {
            self.bound.unknown_latency = Some(event.to_owned());
        }
        self.push(Step::Typical(mean.unwrap_or(f64::NAN)))
    }

    fn name(&mut self, name: &str, level: usize) -> Bind {
        if let Some(event) =
            [":R", "/R", ":retire_latency"].iter().find_map(|ending| name.strip_suffix(ending))
        {
            return Ok(self.latency(event.rsplit('/').next().unwrap_or(event)));
        }
        // A threshold names its own metric.
        if let Some(&step) = self.done.get(name) {
            return Ok(step);
        }
        let (outermost, refers) =
            (self.open[0], self.open.last().is_some_and(|definition| definition.refers));
        let fits = |other: &&Definition| {
            refers && other.goes_by(name) && (other.pmu.is_none() || other.pmu == outermost.pmu)
        };
        let family = match self.others.iter().find(fits) {
            // A metric can be named after its event.
            Some(other) if self.open.iter().any(|open| std::ptr::eq(*open, other)) => {
                self.find(name).map_err(|_| diagnostic!("`{name}` is defined by itself"))?
            }
            Some(other) => return self.metric(other, level + 1),
            None => self.find(name)?,
        };
        let tool = family[0].tool;
        if tool == Some(Tool::Duration) {
            self.timed = true;
            return Ok(self.push(Step::Seconds));
        }
        let events = &mut self.bound.events;
        let index = events.iter().position(|known| are_alike(known, &family)).unwrap_or(events.len());
        if index == MAX_EVENTS {
            return Err(diagnostic!("it takes more than {MAX_EVENTS} events").into());
        }
        events.extend((index == events.len()).then_some(family));
        let count = self.push(Step::Count(index));
        if tool.is_none() {
            return Ok(count);
        }
        let second = self.push(Step::Number(1e9));
        Ok(self.push(Step::Binary(Operator::Divide, count, second)))
    }

    fn expression(&mut self, expression: &Expression, level: usize) -> Bind {
        if level > MAX_LEVELS {
            return Err(diagnostic!(
                "with the metrics that it refers to, it is more than {MAX_LEVELS} levels deep"
            )
            .into());
        }
        let pmu = self.core.map_or("cpu", |pmu| &pmu.name);
        let step = match expression {
            Expression::Name(name) => return self.name(name, level),
            Expression::Number(number) => Step::Number(*number),
            Expression::Constant(name) => Step::Number(self.constants.get(name, pmu)?),
            Expression::Question(Question::Sources, event) => Step::Number(self.find(event)?.len() as f64),
            Expression::Question(Question::HasEvent, event) => Step::Number(self.find(event).is_ok().into()),
            Expression::Question(Question::IsCpu, pattern) => {
                let id = ferf_events::tables::cpu_id(self.finder.parser.event_cache.machine, pmu);
                Step::Number(id.is_some_and(|id| ferf_events::tables::is_cpu(pattern, &id)).into())
            }
            Expression::Binary(operator, sides) => {
                let (a, b) = (self.expression(&sides[0], level + 1)?, self.expression(&sides[1], level + 1)?);
                let known = self.number(a).zip(self.number(b));
                known.map_or(Step::Binary(*operator, a, b), |(a, b)| Step::Number(operator.apply(a, b)))
            }
            Expression::Choice(parts) => {
                let condition = self.expression(&parts[0], level + 1)?;
                match self.number(condition).filter(|truth| !truth.is_nan()) {
                    // The other side's events are not counted, and need not exist.
                    Some(truth) => {
                        return self.expression(&parts[if truth != 0.0 { 1 } else { 2 }], level + 1);
                    }
                    None => Step::Choice(
                        condition,
                        self.expression(&parts[1], level + 1)?,
                        self.expression(&parts[2], level + 1)?,
                    ),
                }
            }
        };
        Ok(self.push(step))
    }
}

#[cfg(test)]
mod tests {
    use ferf_events::Purpose;
    use ferf_machine::Machine;

    use super::*;
    use crate::{Scope, Value};

    /// Returns the value of the first of some metrics, which are called `m0` and so on. A raw event counts as much as
    /// its code, and `r9` is an estimate. It also gives the number of events.
    fn value(expressions: &[&str]) -> Result<(Value, usize), Diagnostic> {
        let define = |(index, text): (usize, &&str)| Definition {
            name: format!("m{index}"),
            expression: text.to_string(),
            refers: true,
            ..Definition::default()
        };
        let (machine, all) =
            (Machine::at("/nonexistent"), expressions.iter().enumerate().map(define).collect::<Vec<_>>());
        let (mut parser, constants) =
            (Parser::new(&machine, Purpose::Counting), Constants::new(&machine, Scope::default()));
        let Bound { program, events, .. } =
            bind(&all[0], &all, None, &mut Finder::new(&mut parser), &constants)?;
        let count = |event: usize| {
            let code = events[event][0].attr.config;
            Value { amount: code as f64, estimated: code == 9 }
        };
        Ok((program.run(count, 0.5)[program.result], events.len()))
    }

    #[test]
    fn operators_bind_as_in_python_and_c() {
        for (text, expected) in [
            ("r8 - r2 - 1", 5.0),
            ("1 + r8 / r2 * 3", 13.0),
            ("-r2 * -(1 + 2)", 6.0),
            ("1e3 + 25e-1 + .5 + 100.", 1103.0),
            ("r8 % 3", 2.0),
            ("min(r8, 3) + max( r2 , 1 )", 5.0),
            ("d_ratio(r8, r0) + d_ratio(r8, r2)", 4.0),
            ("1 + 1 if r2 > r8 else 3 if r2 < 1 + 2 else 4", 3.0),
            ("1 | 1 ^ 1", 1.0),
            ("1 ^ 1 & 0", 1.0),
            ("(r2 > = 2) + (r2 <= 1) + (r2 == 2 and not r0) + (r0 or r2 != 2)", 2.0),
            ("r8 / r0 if r0 else 7", 7.0),
            ("r8 / duration_time", 16.0),
        ] {
            assert_eq!(value(&[text]).unwrap().0, Value::exact(expected), "{text}");
        }
    }

    #[test]
    fn a_division_by_zero_leaves_no_value() {
        for text in ["r8 / r0", "max(r8 / r0, 1)", "1 if r0 / r0 > 1 else 2", "r8 % r0", "#NA"] {
            assert!(value(&[text]).unwrap().0.amount.is_nan(), "{text}");
        }
    }

    #[test]
    fn only_the_side_that_is_chosen_counts() {
        assert_eq!(value(&["nonesuch if has_event(nonesuch) else r2 + r2"]), Ok((Value::exact(4.0), 1)));
        assert_eq!(value(&["r9 if r0 else r2"]), Ok((Value::exact(2.0), 3)));
        assert!(value(&["r9 if r2 else r2"]).unwrap().0.estimated);
    }

    #[test]
    fn a_metric_that_is_referred_to_is_worked_out_once() {
        let mut doubling: Vec<String> = (1..=60).map(|next| format!("m{next} + M{next}")).collect();
        doubling.push("r1".to_owned());
        let doubling: Vec<&str> = doubling.iter().map(String::as_str).collect();
        assert_eq!(value(&doubling), Ok((Value::exact((1u64 << 60) as f64), 1)));
        assert_eq!(value(&["m1", "1 + m0"]), Err("`m0` is defined by itself".into()));
    }
}
