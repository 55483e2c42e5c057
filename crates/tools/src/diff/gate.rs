//! `diff --fail-above`: whether functions have grown by more than their limits.

use std::process::ExitCode;

use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_profile::{Key, Value};

use super::amounts::{Unit, growth};
use super::analysis::{Comparison, Entry, FALSE_ALARMS, Request, Tested, without_arguments};
use crate::shared::failure::{FAILED, Result, usage};
use crate::shared::text::shown;

/// This is the exit status for a function above its limit, as in `stat --compare`.
const EXCEEDED: u8 = 1;

#[derive(Clone)]
pub struct Limit {
    /// It is a function's name, or a pattern with `*`.
    pub function: String,
    pub max: f64,
    /// If it is set, `max` is in percentage points of the share, and otherwise a percentage of the amount.
    pub of_share: bool,
}

impl Limit {
    pub fn parse(text: &str) -> Result<Limit, Diagnostic> {
        // The name of a C++ operator can hold an equals sign too.
        let (function, max) = text.rsplit_once('=').unwrap_or(("*", text));
        let (function, max) = (function.trim().to_owned(), max.trim().to_ascii_lowercase());
        let points = max.strip_suffix("pp");
        match points.unwrap_or(max.trim_end_matches('%')).trim().parse::<f64>() {
            Ok(max) if max.is_finite() && max >= 0.0 && !function.is_empty() => {
                Ok(Limit { function, max, of_share: points.is_some() })
            }
            _ => Err("expected a function and how much it may grow, as in parse=10% or parse=2pp".into()),
        }
    }

    fn text(&self) -> String {
        format!("{}{}", self.max, if self.of_share { " points" } else { "%" })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// The row is above its limit, but that may be sampling noise.
    Noise,
    Failed,
    /// The row's object has symbols in only one of the two recordings.
    Unknown,
}

/// A `Check` is one row that a limit applies to, in one event of one recording.
pub struct Check {
    pub function: String,
    /// It holds the row's other keys, which tell functions of one name apart.
    place: String,
    pub event: String,
    unit: Unit,
    pub periods: [u64; 2],
    pub shares: [f64; 2],
    /// It is the chance of such a difference if nothing changed, and `None` if the rows are not alike.
    chance: Option<f64>,
    /// It is true if the limit names the function, and does not only match it as a pattern.
    is_named: bool,
}

impl Check {
    fn verdict(&self, limit: &Limit, tests: usize) -> Verdict {
        let [old, new] = self.periods;
        let is_above = match limit.of_share {
            true => self.shares[1] - self.shares[0] > limit.max,
            false => growth(old, new).is_none_or(|percent| percent > limit.max),
        };
        match self.chance {
            None => Verdict::Unknown,
            Some(_) if !is_above => Verdict::Passed,
            Some(chance) if chance * tests as f64 <= FALSE_ALARMS => Verdict::Failed,
            Some(_) => Verdict::Noise,
        }
    }

    fn describe(&self, limit: &Limit) -> String {
        let ([old, new], [old_share, new_share]) = (self.periods, self.shares);
        let direction = |change: f64| if change < 0.0 { "lower" } else { "higher" };
        let (change, from, to) = if limit.of_share {
            let points = new_share - old_share;
            let change = format!("{:.2} points {}", points.abs(), direction(points));
            (change, format!("{old_share:.2}%"), format!("{new_share:.2}%"))
        } else {
            let percent = |percent: f64| format!("{:.2}% {}", percent.abs(), direction(percent));
            (growth(old, new).map_or("new".to_owned(), percent), self.unit.amount(old), self.unit.amount(new))
        };
        let (function, event, max) = (shown(&self.function), shown(&self.event), limit.text());
        format!("{function}{} is {change} ({from} to {to} of {event}), and the limit is {max}", self.place)
    }
}

/// An `Outcome` is one limit applied to one recording.
pub struct Outcome<'a> {
    pub limit: &'a Limit,
    pub recording: usize,
    pub checks: Vec<Check>,
    /// It is the name that is most like the limit's, in case that is misspelt.
    nearest: Option<String>,
}

impl Outcome<'_> {
    /// A function that has vanished may only have been renamed or inlined, so it has not passed.
    fn is_absent(&self) -> bool {
        self.checks.iter().all(|check| check.periods[1] == 0)
    }
}

pub struct Gate<'a> {
    pub outcomes: Vec<Outcome<'a>>,
    request: &'a Request,
    /// It is the symbol's index among the request's keys.
    symbol: usize,
}

impl<'a> Gate<'a> {
    pub fn new(limits: &'a [Limit], request: &'a Request, recordings: usize) -> Result<Gate<'a>> {
        let symbol = request.keys.iter().position(|&key| key == Key::Symbol);
        if symbol.is_none() && !limits.is_empty() {
            return Err(usage!("--fail-above needs rows of functions").fix("add symbol to the keys of -s"));
        }
        let of = |limit| {
            (1..recordings).map(move |recording| Outcome {
                limit,
                recording,
                checks: Vec::new(),
                nearest: None,
            })
        };
        Ok(Gate { outcomes: limits.iter().flat_map(of).collect(), request, symbol: symbol.unwrap_or(0) })
    }

    /// Takes the rows that the limits apply to from one event's table.
    pub fn add(&mut self, event: &str, unit: Unit, comparison: &Comparison) {
        if self.outcomes.is_empty() {
            return;
        }
        let (request, symbol) = (self.request, self.symbol);
        let name = |entry: &Entry| match entry.value(symbol) {
            Value::Function { name: Ok(name), .. } => String::from_utf8_lossy(name).into_owned(),
            _ => String::new(),
        };
        let names: Vec<String> = comparison.entries.iter().map(name).collect();
        let row_name = |name: &str| match request.instances {
            true => name.as_bytes().to_vec(),
            false => without_arguments(name.as_bytes(), b"").into_owned(),
        };
        for Outcome { limit, recording, checks, nearest } in &mut self.outcomes {
            let (sides, wanted) = ([0, *recording], row_name(&limit.function));
            if sides.iter().any(|&side| comparison.totals[side].period == 0) {
                continue;
            }
            let is_named = !limit.function.contains('*') || names.iter().any(|name| row_name(name) == wanted);
            // Brackets are part of names, and not sets of characters.
            let pattern = limit.function.replace('[', "[[]");
            let matches = |name: &str| match is_named {
                true => row_name(name) == wanted,
                false => ferf_events::matches(&pattern, name),
            };
            let tested = if limit.of_share { Tested::Share } else { Tested::Amount };
            for (entry, name) in comparison.entries.iter().zip(&names).filter(|(_, name)| matches(name)) {
                let periods = sides.map(|side| entry.cells[side].period());
                checks.extend((periods != [0, 0]).then(|| Check {
                    function: name.clone(),
                    place: place(entry, request),
                    event: event.to_owned(),
                    unit,
                    periods,
                    shares: sides.map(|side| comparison.percent(entry, side)),
                    chance: comparison.chance(entry, *recording, tested),
                    is_named,
                }));
            }
            if checks.is_empty() && nearest.is_none() {
                *nearest = ferf_events::nearest(&limit.function, names.iter().cloned());
            }
        }
    }

    /// Returns each check of an outcome with its verdict. The chance of a false alarm is shared among all checks, and
    /// not among all rows, because the limits were chosen before the table was seen.
    pub fn verdicts<'o>(&self, outcome: &'o Outcome) -> impl Iterator<Item = (&'o Check, Verdict)> + use<'o> {
        let (tests, limit) =
            (self.outcomes.iter().map(|outcome| outcome.checks.len()).sum(), outcome.limit.clone());
        outcome.checks.iter().map(move |check| (check, check.verdict(&limit, tests)))
    }

    pub fn verdict(&self, outcome: &Outcome) -> Verdict {
        let has = |wanted| self.verdicts(outcome).any(|(_, verdict)| verdict == wanted);
        let worst =
            [Verdict::Failed, Verdict::Unknown, Verdict::Noise].into_iter().find(|&verdict| has(verdict));
        if outcome.is_absent() { Verdict::Unknown } else { worst.unwrap_or(Verdict::Passed) }
    }

    /// Says how each limit has fared, and returns the exit status. What fails goes to `sink`, and the rest to
    /// `remarks`.
    pub fn conclude(&self, sink: &dyn Sink, remarks: &dyn Sink, files: &[String]) -> ExitCode {
        for outcome in &self.outcomes {
            let (limit, file) = (outcome.limit, shown(&files[outcome.recording]));
            let which = if files.len() > 2 { format!("{file}: ") } else { String::new() };
            let (function, verdict) = (shown(&limit.function), self.verdict(outcome));
            if let Some(cause) = self.obstacle(outcome, &file) {
                sink.error(cause.prefixed(format!("--fail-above cannot judge '{function}': ")));
            }
            let mut doubtful = 0;
            for (check, verdict) in self.verdicts(outcome).filter(|_| !outcome.is_absent()) {
                match verdict {
                    Verdict::Failed => sink.say(format!("failed: {which}{}", check.describe(limit))),
                    Verdict::Noise if check.is_named => remarks.warn(
                        diagnostic!("{which}{}, but that may be sampling noise", check.describe(limit))
                            .fix("record more work, or at a higher rate with -F"),
                    ),
                    Verdict::Noise => doubtful += 1,
                    Verdict::Passed if check.is_named => {
                        remarks.say(format!("passed: {which}{}", check.describe(limit)))
                    }
                    Verdict::Passed | Verdict::Unknown => {}
                }
            }
            if matches!(verdict, Verdict::Passed | Verdict::Noise)
                && outcome.checks.iter().any(|check| !check.is_named)
            {
                let rows = outcome.checks.len();
                let doubt = match doubtful {
                    0 => String::new(),
                    _ => format!(" ({doubtful} above it, which may be sampling noise)"),
                };
                remarks.say(format!(
                    "passed: {which}'{function}' matches {rows} row{}, and the limit is {}{doubt}",
                    if rows == 1 { "" } else { "s" },
                    limit.text()
                ));
            }
        }
        let has = |wanted| self.outcomes.iter().any(|outcome| self.verdict(outcome) == wanted);
        match (has(Verdict::Failed), has(Verdict::Unknown)) {
            (true, _) => ExitCode::from(EXCEEDED),
            (false, true) => ExitCode::from(FAILED),
            (false, false) => ExitCode::SUCCESS,
        }
    }

    /// Returns why a limit cannot be applied, if so.
    fn obstacle(&self, outcome: &Outcome, file: &str) -> Option<Diagnostic> {
        let hint = match self.request.children {
            true => "",
            false => ", or add --children if it is inlined or only calls others",
        };
        if let Some(check) = outcome.checks.iter().find(|check| check.chance.is_none()) {
            let what = format!("the code{} has symbols in only one of the baseline and {file}", check.place);
            Some(Diagnostic::new(what, "record both builds with their symbols, or choose objects with -d"))
        } else if outcome.checks.is_empty() {
            let fix = match &outcome.nearest {
                Some(name) => format!("did you mean '{}'?", shown(name)),
                None => format!("spell it as the table does, record both with the same -e{hint}"),
            };
            Some(Diagnostic::new(format!("it is in no row that compares the baseline with {file}"), fix))
        } else {
            outcome.is_absent().then(|| {
                diagnostic!("it has samples in the baseline, and none in {file}")
                    .fix(format!("change the limit if the function was renamed or removed{hint}"))
            })
        }
    }
}

/// Returns words such as " in libc.so.6".
fn place(entry: &Entry, request: &Request) -> String {
    let part = |key: usize| match entry.value(key) {
        Value::Text(name) => Some(format!(" in {}", shown(name))),
        Value::Task(id, _) => Some(format!(" in task {id}")),
        Value::Cpu(cpu) => Some(format!(" on CPU {cpu}")),
        _ => None,
    };
    (0..request.keys.len()).filter_map(part).collect()
}
