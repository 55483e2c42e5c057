//! The terms between slashes that any event takes.

use ferf_diagnostic::Diagnostic;
use ferf_machine::{Machine, Reach, parse_cpu_list};

use crate::error::{Mistake, mistake};
use crate::syntax::{Term, number};
use crate::{Event, Purpose};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// Samples a second. `None` is the default, which yields to the kernel's limit without a word.
    Frequency(Option<u64>),
    /// As many as the kernel allows.
    Highest,
    /// Events for each sample.
    Period(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallGraph {
    /// `depth` 0 is the kernel's limit.
    FramePointers { depth: u16 },
    /// Registers and this many bytes of stack, for a reader to unwind.
    Stack { bytes: u32 },
    /// The same, for the recorder to unwind.
    Unwind { bytes: u32 },
    /// The CPU's record of the calls in user space that have not returned.
    LastBranches,
}

impl CallGraph {
    /// The most stack that the kernel copies.
    pub const MOST_BYTES: u32 = 65528;

    /// `size` is the depth for `fp`, and the bytes of stack for `dwarf` and `unwind`.
    pub fn new(method: &str, size: Option<u64>) -> Result<CallGraph, Diagnostic> {
        match (method.to_ascii_lowercase().as_str(), size) {
            ("fp", None | Some(..=0xffff)) => {
                Ok(CallGraph::FramePointers { depth: size.unwrap_or(0) as u16 })
            }
            ("fp", _) => Err("the depth can be at most 65535".into()),
            ("dwarf", None | Some(1..=65528)) => {
                Ok(CallGraph::Stack { bytes: size.unwrap_or(8192).next_multiple_of(8) as u32 })
            }
            ("unwind", None | Some(1..=65528)) => Ok(CallGraph::Unwind {
                bytes: size.map_or(Self::MOST_BYTES, |size| size.next_multiple_of(8) as u32),
            }),
            ("dwarf" | "unwind", _) => Err("the stack's size must be from 1 to 65528 bytes".into()),
            ("lbr", None) => Ok(CallGraph::LastBranches),
            ("lbr", _) => Err("`lbr` takes no size: the CPU has a fixed number of registers for it".into()),
            _ => Err("expected fp or dwarf, or unwind or lbr".into()),
        }
    }
}

/// How one event is sampled, whatever the flags say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    pub rate: Option<Rate>,
    pub time: Option<bool>,
    /// `Some(None)` for no call chains.
    pub call_graph: Option<Option<CallGraph>>,
    /// The `branch_sample_type`, which is 0 for no branches.
    pub branches: Option<u64>,
    pub stack_size: Option<u32>,
    pub max_stack: Option<u16>,
    pub inherit: Option<bool>,
    pub overwrite: Option<bool>,
}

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
    /// Its value, which is 1 if it has none.
    pub(crate) fn number(&self, least: u64, most: u64) -> Result<u64, Mistake<'a>> {
        let Some(text) = self.value else {
            return if most == 1 { Ok(1) } else { mistake(self.name, "expected `=` and a value after it") };
        };
        match number(text) {
            Some(value) if (least..=most).contains(&value) => Ok(value),
            Some(_) => mistake(text, format!("`{}` takes {least} to {most} ({most:#x})", self.name)),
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

/// Those that are online of a CPU, a range of them or a PMU's.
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
