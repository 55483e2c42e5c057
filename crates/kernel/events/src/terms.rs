//! The terms between slashes that any event takes.

use ferf_machine::{Machine, Reach, parse_cpu_list};

use crate::error::{Mistake, mistake};
use crate::syntax::{Term, number};
use crate::{CallGraph, Event, Purpose, Rate};

const ANYWHERE: &[&str] =
    &["config", "config1", "config2", "config3", "config4", "name", "period", "metric-id"];
const SAMPLING: &[&str] = &[
    "freq",
    "time",
    "call-graph",
    "branch_type",
    "stack-size",
    "max-stack",
    "inherit",
    "no-inherit",
    "overwrite",
    "no-overwrite",
];
const COUNTING: &[&str] = &["percore", "cpu"];
const ABSENT: &[&str] = &["nr", "aux-output", "aux-sample-size", "aux-action", "ratio-to-prev"];

pub(crate) fn names(purpose: Purpose) -> impl Iterator<Item = String> {
    let own = if purpose == Purpose::Counting { COUNTING } else { SAMPLING };
    ANYWHERE.iter().chain(own).map(|&name| name.to_owned())
}

impl<'a> Term<'a> {
    /// Returns its value, which is 1 if it has none.
    pub(crate) fn number(&self, min: u64, max: u64) -> Result<u64, Mistake<'a>> {
        let Some(text) = self.value else {
            return if max == 1 { Ok(1) } else { mistake(self.name, "expected `=` and a value after it") };
        };
        match number(text) {
            Some(value) if (min..=max).contains(&value) => Ok(value),
            Some(_) => mistake(text, format!("`{}` takes {min} to {max} ({max:#x})", self.name)),
            None => mistake(text, "expected a number of up to 64 bits, such as 12 or 0xc"),
        }
    }

    fn text(&self) -> Result<&'a str, Mistake<'a>> {
        self.value.map_or_else(|| mistake(self.name, "expected `=` and a value after it"), Ok)
    }

    pub(crate) fn is_general(&self) -> bool {
        [ANYWHERE, SAMPLING, COUNTING, ABSENT]
            .concat()
            .iter()
            .any(|name| name.eq_ignore_ascii_case(self.name))
    }
}

/// Returns the online CPUs among a CPU, a range of them or a PMU's.
fn cpus<'a>(machine: &Machine, text: &'a str) -> Result<Vec<u32>, Mistake<'a>> {
    let online = machine.online_cpus().unwrap_or_default();
    let named = match machine.pmu(text).map(|pmu| pmu.reach) {
        Some(Reach::Anywhere) => Some(online.clone()),
        Some(Reach::CoreType(cpus) | Reach::Uncore(cpus)) => Some(cpus),
        None => parse_cpu_list(text),
    };
    let Some(named) = named else {
        return mistake(text, "expected a CPU, a range such as 0-3, or a PMU such as cpu_core");
    };
    Ok(online.into_iter().filter(|cpu| named.contains(cpu)).collect())
}

/// Applies a term that [`Term::is_general`].
pub(crate) fn apply<'a>(
    machine: &Machine,
    event: &mut Event,
    term: &Term<'a>,
    purpose: Purpose,
) -> Result<(), Mistake<'a>> {
    const LARGEST: u64 = i64::MAX as u64;
    let (name, overrides) = (term.name.to_ascii_lowercase(), &mut event.overrides);
    let (any, on) = (|| term.number(0, u64::MAX), || term.number(0, 1).map(|on| on == 1));
    let graph = |method, size| CallGraph::new(method, size).or_else(|what| mistake(term.text()?, what));
    match name.as_str() {
        name if SAMPLING.contains(&name) && purpose == Purpose::Counting => {
            return mistake(term.name, format!("`{name}` is about samples, which `stat` does not take"));
        }
        name if COUNTING.contains(&name) && purpose == Purpose::Sampling => {
            return mistake(term.name, format!("`{name}` is only for `stat`"));
        }
        "config" => event.attr.config = any()?,
        "config1" => event.attr.config1 = any()?,
        "config2" => event.attr.config2 = any()?,
        "config3" => event.attr.config3 = any()?,
        "config4" => event.attr.config4 = any()?,
        "cpu" => event.cpus.get_or_insert_default().extend(cpus(machine, term.text()?)?),
        "name" => (event.name, event.modified) = (term.text()?.to_owned(), false),
        // It only labels an event for perf's metrics.
        "metric-id" => _ = term.text()?,
        "percore" => event.per_core = on()?,
        "period" => overrides.rate = Some(Rate::Period(term.number(1, LARGEST)?)),
        "freq" => overrides.rate = Some(Rate::Frequency(Some(term.number(1, LARGEST)?))),
        "time" => overrides.time = Some(on()?),
        "call-graph" if term.text()?.eq_ignore_ascii_case("no") => overrides.call_graph = Some(None),
        "call-graph" => overrides.call_graph = Some(Some(graph(term.text()?, None)?)),
        "branch_type" if term.text()?.eq_ignore_ascii_case("no") => overrides.branches = Some(0),
        "branch_type" => {
            let text = term.text()?;
            overrides.branches = Some(ferf_abi::branch::filter(text).or_else(|what| mistake(text, what))?)
        }
        "stack-size" => overrides.stack_size = Some(term.number(1, 65528)?.next_multiple_of(8) as u32),
        "max-stack" => overrides.max_stack = Some(term.number(1, 0xffff)? as u16),
        "inherit" | "no-inherit" => overrides.inherit = Some(on()? == (name == "inherit")),
        "overwrite" | "no-overwrite" => overrides.overwrite = Some(on()? == (name == "overwrite")),
        _ => return mistake(term.name, format!("`{name}` is a term of perf's that ferf does not have yet")),
    }
    Ok(())
}
