//! The values that follow from two counts, such as instructions per cycle.

use std::borrow::Cow;

use ferf_abi::Attr;
use ferf_abi::attr::{flag, pmu};
use ferf_events::{Quantity, Tool};
use ferf_machine::Reach;
use ferf_metrics::Value;
use foldhash::HashMap;

use crate::{Count, Place, Row};

/// How perf writes a derived value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Ratio,
    FineRatio,
    Percent,
    FinePercent,
    /// A percentage of a core's slots.
    Share,
    /// A percentage whose unit says so.
    Tenths,
    /// With this many decimals, or as many as it takes to show two digits.
    Metric(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Derived {
    /// Not finite if there is none.
    pub value: f64,
    /// It follows from a count that had a counter for only a part of its time.
    pub estimated: bool,
    pub notation: Notation,
    pub unit: Cow<'static, str>,
    /// For a metric that was asked for, its place among those.
    pub rank: Option<usize>,
}

impl Derived {
    pub const WATTS: &str = "Watts";

    pub(crate) fn new(value: Value, notation: Notation, unit: impl Into<Cow<'static, str>>) -> Derived {
        Derived { value: value.amount, estimated: value.estimated, notation, unit: unit.into(), rank: None }
    }
}

/// What a metric is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Role {
    /// Nanoseconds of `task-clock` or `cpu-clock`.
    Clock,
    /// Nanoseconds from the start to the end.
    Elapsed,
    /// A generic event's type and config.
    Generic(u32, u64),
    /// The larger of the front end's and the back end's stalled cycles.
    Stalled,
}

pub struct Metric {
    /// As later perfs have it.
    pub name: &'static str,
    pub unit: &'static str,
    notation: Notation,
    /// The row that shows it.
    at: Role,
    ratio: [Role; 2],
}

const fn hardware(config: u64) -> Role {
    Role::Generic(pmu::HARDWARE, config)
}

const CYCLES: Role = hardware(0);
const INSTRUCTIONS: Role = hardware(1);
const STALLS: [Role; 2] = [hardware(7), hardware(8)];

const fn metric(name: &'static str, at: Role, per: Role, notation: Notation, unit: &'static str) -> Metric {
    Metric { name, unit, notation, at, ratio: [at, per] }
}

const fn miss_rate(name: &'static str, cache: u64, unit: &'static str) -> Metric {
    let [misses, loads] =
        [Role::Generic(pmu::HW_CACHE, cache | 1 << 16), Role::Generic(pmu::HW_CACHE, cache)];
    metric(name, misses, loads, Notation::Percent, unit)
}

pub const METRICS: &[Metric] = &[
    metric("CPUs_utilized", Role::Clock, Role::Elapsed, Notation::FineRatio, "CPUs utilized"),
    metric("cycles_frequency", CYCLES, Role::Clock, Notation::FineRatio, "GHz"),
    metric("insn_per_cycle", INSTRUCTIONS, CYCLES, Notation::Ratio, "insn per cycle"),
    Metric {
        at: INSTRUCTIONS,
        ..metric(
            "stalled_cycles_per_instruction",
            Role::Stalled,
            INSTRUCTIONS,
            Notation::Ratio,
            "stalled cycles per insn",
        )
    },
    metric("frontend_cycles_idle", STALLS[0], CYCLES, Notation::Percent, "frontend cycles idle"),
    metric("backend_cycles_idle", STALLS[1], CYCLES, Notation::Percent, "backend cycles idle"),
    metric("branch_miss_rate", hardware(5), hardware(4), Notation::Percent, "of all branches"),
    metric("cache_miss_rate", hardware(3), hardware(2), Notation::FinePercent, "of all cache refs"),
    miss_rate("l1d_miss_rate", 0, "of all L1-dcache accesses"),
    miss_rate("l1i_miss_rate", 1, "of all L1-icache accesses"),
    miss_rate("llc_miss_rate", 2, "of all LL-cache accesses"),
    miss_rate("dtlb_miss_rate", 3, "of all dTLB cache accesses"),
    miss_rate("itlb_miss_rate", 4, "of all iTLB cache accesses"),
];

impl Metric {
    /// The names of the events to count for it.
    pub fn events(&self) -> Vec<String> {
        let name = |role: &Role| match if *role == Role::Stalled { STALLS[0] } else { *role } {
            Role::Generic(pmu, config) => {
                Some(Attr { flags: flag::EXCLUDE_GUEST, ..Attr::new(pmu, config) }.generic_name())
            }
            Role::Clock => Some("task-clock".to_owned()),
            _ => None,
        };
        self.ratio.iter().filter_map(name).collect()
    }
}

/// What two counts must share to be divided: the place and the cgroup, and for hardware events also the
/// privilege levels and the core type.
pub(crate) type Circumstances<'a> = (Place, Option<&'a str>, u64, Option<u32>);

pub(crate) fn circumstances<'a>(row: &Row<'a>) -> Circumstances<'a> {
    const LEVELS: u64 = flag::EXCLUDE_USER
        | flag::EXCLUDE_KERNEL
        | flag::EXCLUDE_HV
        | flag::EXCLUDE_HOST
        | flag::EXCLUDE_IDLE;
    let core_type = match &row.event.reach {
        Reach::CoreType(cpus) if !row.line.family => cpus.first().copied(),
        _ => None,
    };
    (row.place, row.event.cgroup.as_deref(), row.event.attr.flags & LEVELS, core_type)
}

fn key<'a>(row: &Row<'a>, role: Role) -> (Role, Circumstances<'a>) {
    let all @ (place, cgroup, ..) = circumstances(row);
    (role, if role == Role::Clock { (place, cgroup, 0, None) } else { all })
}

fn role(row: &Row) -> Option<Role> {
    let generic = row.event.generic().map(|(pmu, config)| Role::Generic(pmu, config));
    if row.event.attr.is_clock() { Some(Role::Clock) } else { generic }
}

/// NaN if the divisor is 0.
fn quotient(part: Value, whole: Value, factor: f64) -> Value {
    let amount = if whole.amount > 0.0 { factor * (part.amount / whole.amount) } else { f64::NAN };
    Value { amount, estimated: part.estimated || whole.estimated }
}

/// By the time on the wall for which it was on.
fn bandwidth(row: &Row) -> Option<Derived> {
    let value = quotient(row.value(), Value::exact(row.tally.enabled as f64), 1e3 * row.event.unit.scale);
    let flows = row.event.tool != Some(Tool::Resctrl(Quantity::Occupancy));
    flows.then(|| Derived::new(value, Notation::FineRatio, "MB/sec"))
}

/// Events a second, in perf's steps of a thousand.
fn rate(row: &Row, clock: Value) -> Derived {
    let per_second = 1e9 * row.amount.mean / clock.amount;
    let steps = [("G/sec", 1e9), ("M/sec", 1e6), ("K/sec", 1e3)];
    let (unit, step) = steps.into_iter().find(|&(_, step)| per_second > step).unwrap_or(("/sec", 1.0));
    let value = Value { amount: per_second / step, estimated: row.value().estimated || clock.estimated };
    Derived::new(value, Notation::FineRatio, unit)
}

/// Over the time for which the counters were on, which `--control` can make shorter than the run.
fn power(row: &Row, seconds: f64) -> Derived {
    let seconds =
        if row.line.family { seconds } else { row.tally.enabled as f64 / 1e9 / row.cpus.max(1) as f64 };
    Derived::new(
        quotient(row.value(), Value::exact(seconds), row.event.unit.scale),
        Notation::FineRatio,
        Derived::WATTS,
    )
}

/// For `columns`, what has no value now is kept, and rates are left out because their units change.
pub(crate) fn fill(rows: &mut [Row], seconds: f64, columns: bool) {
    let has_part = |row: &Row| row.count.value().is_some() || (columns && row.count != Count::Unsupported);
    let mut known = HashMap::default();
    for row in rows.iter().filter(|row| has_part(row)) {
        role(row).map(|role| known.entry(key(row, role)).or_insert(row.value()));
    }
    for row in rows.iter_mut().filter(|row| has_part(row)) {
        let (own, other) = (role(row), |role| known.get(&key(row, role)).copied());
        let amount = |role| match role {
            _ if Some(role) == own => Some(row.value()),
            Role::Elapsed => Some(Value::exact(seconds * 1e9)),
            Role::Stalled => {
                let most = STALLS.into_iter().filter_map(other).max_by(|a, b| a.amount.total_cmp(&b.amount));
                most.filter(|stalled| columns || stalled.amount > 0.0)
            }
            _ => other(role),
        };
        let derive = |metric: &Metric| {
            let percent = matches!(metric.notation, Notation::Percent | Notation::FinePercent);
            let value = quotient(
                amount(metric.ratio[0])?,
                amount(metric.ratio[1])?,
                if percent { 100.0 } else { 1.0 },
            );
            Some(Derived::new(value, metric.notation, metric.unit))
        };
        let mut metrics = METRICS.iter().filter(|metric| Some(metric.at) == own).peekable();
        let derived = match (metrics.peek(), other(Role::Clock)) {
            _ if matches!(row.event.tool, Some(Tool::Resctrl(_))) => bandwidth(row).into_iter().collect(),
            _ if row.event.unit.name == "Joules" => vec![power(row, seconds)],
            (None, Some(clock)) if clock.amount > 0.0 && !columns => vec![rate(row, clock)],
            _ => metrics.filter_map(derive).collect(),
        };
        row.derived = derived;
    }
}
