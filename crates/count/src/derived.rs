//! The values that follow from two counts, such as instructions per cycle.

use ferf_abi::Attr;
use ferf_abi::attr::{flag, pmu};
use ferf_events::{Quantity, Tool};
use ferf_machine::Reach;
use foldhash::HashMap;

use crate::{Place, Row};

/// How perf writes a derived value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Ratio,
    FineRatio,
    Percent,
    FinePercent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Derived {
    pub value: f64,
    pub notation: Notation,
    pub unit: &'static str,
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
type Key<'a> = (Role, Place, Option<&'a str>, u64, Option<u32>);

fn key<'a>(row: &Row<'a>, role: Role) -> Key<'a> {
    const LEVELS: u64 = flag::EXCLUDE_USER
        | flag::EXCLUDE_KERNEL
        | flag::EXCLUDE_HV
        | flag::EXCLUDE_HOST
        | flag::EXCLUDE_IDLE;
    let (levels, core_type) = match &row.event.reach {
        _ if role == Role::Clock => (0, None),
        Reach::CoreType(cpus) if !row.line.family => (row.event.attr.flags & LEVELS, cpus.first().copied()),
        _ => (row.event.attr.flags & LEVELS, None),
    };
    (role, row.place, row.event.cgroup.as_deref(), levels, core_type)
}

fn role(row: &Row) -> Option<Role> {
    let generic = row.event.generic().map(|(pmu, config)| Role::Generic(pmu, config));
    if row.event.attr.is_clock() { Some(Role::Clock) } else { generic }
}

/// Events a second, in perf's steps of a thousand.
fn rate(per_second: f64) -> Derived {
    let steps = [("G/sec", 1e9), ("M/sec", 1e6), ("K/sec", 1e3)];
    let (unit, step) = steps.into_iter().find(|&(_, step)| per_second > step).unwrap_or(("/sec", 1.0));
    Derived { value: per_second / step, notation: Notation::FineRatio, unit }
}

/// By the time on the wall for which it was on.
fn bandwidth(row: &Row) -> Option<Derived> {
    let value = 1e3 * row.amount.mean / row.tally.enabled as f64;
    (row.event.tool != Some(Tool::Resctrl(Quantity::Occupancy))).then_some(Derived {
        value,
        notation: Notation::FineRatio,
        unit: "MB/sec",
    })
}

pub(crate) fn fill(rows: &mut [Row], seconds: f64) {
    let mut known = HashMap::<Key, f64>::default();
    for row in rows.iter().filter(|row| row.count.value().is_some()) {
        role(row).map(|role| known.entry(key(row, role)).or_insert(row.amount.mean / row.event.unit.scale));
    }
    for row in rows.iter_mut().filter(|row| row.count.value().is_some()) {
        let (own, other) = (role(row), |role| known.get(&key(row, role)).copied());
        let amount = |role| match role {
            _ if Some(role) == own => Some(row.amount.mean / row.event.unit.scale),
            Role::Elapsed => Some(seconds * 1e9),
            Role::Stalled => {
                STALLS.into_iter().filter_map(other).reduce(f64::max).filter(|&stalled| stalled > 0.0)
            }
            _ => other(role),
        };
        let derive = |metric: &Metric| {
            let ratio = amount(metric.ratio[0])? / amount(metric.ratio[1]).filter(|&whole| whole > 0.0)?;
            let percent = matches!(metric.notation, Notation::Percent | Notation::FinePercent);
            Some(Derived {
                value: if percent { 100.0 * ratio } else { ratio },
                notation: metric.notation,
                unit: metric.unit,
            })
        };
        let mut metrics = METRICS.iter().filter(|metric| Some(metric.at) == own).peekable();
        let derived = match (metrics.peek(), other(Role::Clock)) {
            _ if matches!(row.event.tool, Some(Tool::Resctrl(_))) => bandwidth(row).into_iter().collect(),
            (None, Some(clock)) if clock > 0.0 => vec![rate(1e9 * row.amount.mean / clock)],
            _ => metrics.filter_map(derive).collect(),
        };
        row.derived = derived;
    }
}
