//! Top-down analysis: where a core's slots for issuing operations went.

use ferf_diagnostic::Diagnostic;
use ferf_events::tables::Definition;
use ferf_machine::{Machine, Pmu, Reach};

use crate::Display;
use crate::planner::{Error, Planner};

/// These are the kernel's events for Intel's cores since Ice Lake: four for the first level, and then a part of each of
/// those.
const SHARES: [&str; 8] = [
    "topdown-retiring",
    "topdown-bad-spec",
    "topdown-fe-bound",
    "topdown-be-bound",
    "topdown-heavy-ops",
    "topdown-br-mispredict",
    "topdown-fetch-lat",
    "topdown-mem-bound",
];

/// These are the kernel's events for earlier cores.
const CORE_SLOTS: [&str; 5] = [
    "topdown-total-slots",
    "topdown-slots-retired",
    "topdown-recovery-bubbles",
    "topdown-fetch-bubbles",
    "topdown-slots-issued",
];

/// These are the events of Arm's architecture.
const ARM: [&str; 6] =
    ["cpu_cycles", "op_retired", "op_spec", "stall_slot", "stall_slot_frontend", "stall_slot_backend"];

/// It lists what the tables of Intel, Arm and AMD call a level, without its number.
const LEVELS: [&str; 3] = ["TopdownL", "Topdown_L", "PipelineL"];

/// `Shares` holds names with the expressions of their fractions.
type Shares = Vec<(&'static str, String)>;

fn counts_both_threads(machine: &Machine) -> bool {
    machine.alias("cpu", CORE_SLOTS[0]).is_some_and(|alias| alias.terms.contains("any"))
        && machine.has_smt()
        && machine.pmu("cpu").is_some_and(|pmu| has_all(machine, &pmu, &CORE_SLOTS))
}

/// Returns whether top-down comes from events that count both threads of a core, so that they mean nothing for one. A
/// table's formulas allow for threads.
pub fn topdown_is_per_core(machine: &Machine) -> bool {
    counts_both_threads(machine) && !ferf_events::tables::Tables::is_installed(machine)
}

pub(crate) fn has_all(machine: &Machine, pmu: &Pmu, names: &[&str]) -> bool {
    names.iter().all(|name| machine.pmu_detail(&pmu.name, &format!("events/{name}")).is_some())
}

/// Returns one PMU's event in an expression, which takes no look at other PMUs. Only a core type's PMU stays in its
/// name.
pub(crate) fn event(pmu: &Pmu, name: &str) -> String {
    let renamed =
        if matches!(pmu.reach, Reach::CoreType(_)) { String::new() } else { format!(r"\,name\={name}") };
    format!("{}@{name}{renamed}@", pmu.name).replace('-', r"\-")
}

fn intel_shares(pmu: &Pmu, level: usize) -> Shares {
    let all = SHARES[..4].iter().map(|name| event(pmu, name)).collect::<Vec<_>>().join(" + ");
    let share = |index: usize| format!("{} / ({all})", event(pmu, SHARES[index]));
    // The register has eight bits for each share, so a part can come out larger than its whole.
    let rest = |index: usize| format!("max({} - {}, 0)", share(index), share(index + 4));
    match level {
        1 => vec![
            ("tma_bad_speculation", share(1)),
            ("tma_frontend_bound", share(2)),
            ("tma_backend_bound", share(3)),
            ("tma_retiring", share(0)),
        ],
        _ => vec![
            ("tma_core_bound", rest(3)),
            ("tma_memory_bound", share(7)),
            ("tma_heavy_operations", share(4)),
            ("tma_light_operations", rest(0)),
            ("tma_branch_mispredicts", share(5)),
            ("tma_machine_clears", rest(1)),
            ("tma_fetch_bandwidth", rest(2)),
            ("tma_fetch_latency", share(6)),
        ],
    }
}

fn early_intel_shares(machine: &Machine, pmu: &Pmu) -> Shares {
    // Some of the events count cycles, and their scale in sysfs makes slots of those.
    let [all, retired, recovering, unfed, issued] = CORE_SLOTS.map(|name| {
        let scale = machine.alias(&pmu.name, name).and_then(|alias| alias.scale).unwrap_or(1.0);
        format!("({} * {scale})", event(pmu, name))
    });
    vec![
        ("tma_bad_speculation", format!("({issued} - {retired} + {recovering}) / {all}")),
        ("tma_frontend_bound", format!("{unfed} / {all}")),
        ("tma_backend_bound", format!("1 - ({unfed} + {issued} + {recovering}) / {all}")),
        ("tma_retiring", format!("{retired} / {all}")),
    ]
}

/// Arm's cores count the slots that a misprediction empties as stalls. This gives the cycles that each of the front end
/// and the back end is charged too many, by Arm's telemetry specification for the core.
fn arm_flushes(pmu: &Pmu, is: impl Fn(&str) -> bool) -> [String; 2] {
    const NEOVERSE_V1: &str = "0x410fd400";
    const NEOVERSE_N2_AND_V2: [&str; 2] = ["0x410fd490", "0x410fd4f0"];
    const NEOVERSE_N3_AND_V3: [&str; 2] = ["0x410fd8e0", "0x410fd830"];
    let raw = |code: u16, name: &str| format!(r"{}@event\={code:#x}\,name\={name}@", pmu.name);
    let mispredictions = |cycles: u8| format!("{cycles} * {}", raw(0x10, "br_mis_pred"));
    match () {
        _ if is(NEOVERSE_V1) => [mispredictions(4), "0".to_owned()],
        _ if NEOVERSE_N2_AND_V2.into_iter().any(&is) => [mispredictions(1), mispredictions(3)],
        _ if NEOVERSE_N3_AND_V3.into_iter().any(&is) => [raw(0x8162, "stall_frontend_flush"), "0".to_owned()],
        _ => ["0".to_owned(), "0".to_owned()],
    }
}

fn arm_shares(machine: &Machine, pmu: &Pmu) -> Shares {
    let id = ferf_events::tables::cpu_id(machine, &pmu.name).unwrap_or_default();
    let is = |pattern: &str| ferf_events::tables::is_cpu(pattern, &id);
    let [cycles, retired, issued, stalled, frontend, backend] = ARM.map(|name| event(pmu, name));
    // Before r0p3, a Neoverse N2 counts one stalled slot too many in each cycle.
    let excess = if is("0x410fd490") && !is("0x410fd493") { &cycles } else { "0" };
    let (slots, [in_front, behind]) = (format!("(#slots * {cycles})"), arm_flushes(pmu, is));
    let used = format!("(1 - ({stalled} - {excess}) / {slots})");
    vec![
        (
            "bad_speculation",
            format!("(1 - {retired} / {issued}) * {used} + ({in_front} + {behind}) / {cycles}"),
        ),
        ("frontend_bound", format!("({frontend} - {excess}) / {slots} - {in_front} / {cycles}")),
        ("backend_bound", format!("{backend} / {slots} - {behind} / {cycles}")),
        ("retiring", format!("{retired} / {issued} * {used}")),
    ]
}

/// Returns the condition under which Intel's method takes a share for worth a look. A part's whole must be so too.
fn intel_threshold(machine: &Machine, pmu: &Pmu, name: &str) -> String {
    let share = |level: usize, wanted: &str| {
        let found = intel_shares(pmu, level).into_iter().find(|(name, _)| *name == wanted);
        found.map_or(String::new(), |(_, expression)| expression)
    };
    let within = |whole: &str, limit: f64| format!("{name} > 0.1 & ({}) > {limit}", share(1, whole));
    match name {
        "tma_retiring" if has_all(machine, pmu, &SHARES) => {
            format!("{name} > 0.7 | ({}) > 0.1", share(2, "tma_heavy_operations"))
        }
        "tma_retiring" => format!("{name} > 0.7"),
        "tma_bad_speculation" | "tma_frontend_bound" => format!("{name} > 0.15"),
        "tma_backend_bound" | "tma_fetch_bandwidth" => format!("{name} > 0.2"),
        "tma_heavy_operations" => format!("{name} > 0.1"),
        "tma_light_operations" => format!("{name} > 0.6"),
        "tma_memory_bound" => format!("{name} > 0.2 & ({}) > 0.2", share(1, "tma_backend_bound")),
        "tma_core_bound" => within("tma_backend_bound", 0.2),
        "tma_fetch_latency" => within("tma_frontend_bound", 0.15),
        "tma_branch_mispredicts" | "tma_machine_clears" => within("tma_bad_speculation", 0.15),
        _ => String::new(),
    }
}

/// Returns the metrics of a level that follow from the events which the kernel names. It is empty if the PMU lacks
/// those.
fn built_in(machine: &Machine, pmu: &Pmu, level: usize) -> Vec<Definition> {
    let has = |names| has_all(machine, pmu, names);
    let shares = match level {
        1 if has(&SHARES[..4]) => intel_shares(pmu, level),
        2 if has(&SHARES) => intel_shares(pmu, level),
        1 if has(&CORE_SLOTS) => early_intel_shares(machine, pmu),
        1 if has(&ARM) => arm_shares(machine, pmu),
        _ => Vec::new(),
    };
    let define = |(name, expression): (&str, String)| Definition {
        name: name.to_owned(),
        expression,
        // Intel's small cores have other limits, which only their tables know.
        threshold: if pmu.name == "cpu_atom" { String::new() } else { intel_threshold(machine, pmu, name) },
        pmu: matches!(pmu.reach, Reach::CoreType(_)).then(|| pmu.name.clone()),
        scale: Some((100.0, "%".to_owned())),
        groups: vec![format!("TopdownL{level}")],
        brief: format!("A share of the slots, at level {level} of the top-down method"),
        ..Definition::default()
    };
    shares.into_iter().map(define).collect()
}

impl Planner<'_, '_> {
    fn built_in_level(&self, level: usize) -> Vec<Definition> {
        self.watched_cores().iter().flat_map(|pmu| built_in(self.event_cache.machine, pmu, level)).collect()
    }

    /// Returns the top-down metrics that need no table.
    pub fn built_in_topdown(&self) -> Vec<Definition> {
        [1, 2].into_iter().flat_map(|level| self.built_in_level(level)).collect()
    }

    /// Adds the levels that plain `stat` shows. It reads no table for them.
    pub(crate) fn add_default_topdown(&mut self) {
        let (machine, cores) = (self.event_cache.machine, self.watched_cores());
        let has_types = cores.iter().any(|pmu| matches!(pmu.reach, Reach::CoreType(_)));
        for pmu in cores.iter().filter(|pmu| !has_all(machine, pmu, &CORE_SLOTS)) {
            let core_type = if has_types { format!(" ({})", pmu.name) } else { String::new() };
            for level in 1..=if has_types { 1 } else { 2 } {
                for metric in built_in(machine, pmu, level) {
                    // An Arm core need not say how many slots it has, and then goes without.
                    let display = Display::Group(format!("TopdownL{level}{core_type}"));
                    let _ = self.add_metric(&metric, display, None);
                }
            }
        }
    }

    /// Returns the tables' group for each level, as far as they go.
    fn table_levels(&self) -> Vec<String> {
        let metrics = self.event_cache.tables().map_or(&[][..], |tables| &tables.metrics);
        let group = |level: usize| {
            let mut names = LEVELS.iter().map(|name| format!("{name}{level}"));
            names.find(|name| metrics.iter().any(|metric| metric.is_in(name)))
        };
        (1..).map_while(group).collect()
    }

    /// Refuses the kernel's events where they would count a thread that is not watched.
    pub(crate) fn check_whole_cores(&self) -> Result<(), Error> {
        if counts_both_threads(self.event_cache.machine) && !self.constants.whole_cores() {
            let what = "this CPU's top-down events count both threads of a core";
            let fix =
                "add -a, or -C with whole cores; or run `ferf tables install` for an estimate for one thread";
            return Err(Error::Asked(Diagnostic::new(what, fix)));
        }
        Ok(())
    }

    /// Adds the metrics of one level, from 1 up. A table's come first, because they have the corrections for their CPU.
    pub fn add_topdown(&mut self, level: usize) -> Result<(), Error> {
        let groups = self.table_levels();
        if let Some(group) = groups.get(level - 1) {
            return self.add(group);
        }
        let metrics = self.built_in_level(level);
        if !metrics.is_empty() {
            self.check_whole_cores()?;
            return metrics.iter().try_for_each(|metric| self.add_metric(metric, Display::Asked, None));
        }
        let missing = self.event_cache.tables().err().map(|missing| missing.cause.clone());
        match (1..).take_while(|&level| !self.built_in_level(level).is_empty()).count().max(groups.len()) {
            0 => {
                let cause = self.event_cache.machine.facts().explain_no_topdown();
                let tables = missing.filter(|_| !self.packer.cores.is_empty());
                Err(Error::Machine(match tables {
                    Some(tables) => tables.prefixed(format_args!("{}, and ", cause.what)),
                    None => cause,
                }))
            }
            max => {
                let more =
                    missing.map(|cause| cause.prefixed(" More take a table, but ")).unwrap_or_default();
                Err(Error::Asked(
                    more.prefixed(format_args!("Invalid top-down metrics level. The max level is {max}.")),
                ))
            }
        }
    }
}
