//! Top-down analysis: where a core's slots for issuing operations went.

use ferf_machine::{Machine, Pmu};
use ferf_tables::Definition;

use crate::planner::{Error, Planner};

/// The kernel's events for Intel's cores since Ice Lake: four for the first level, and then a part of each of those.
pub const SHARES: [&str; 8] = [
    "topdown-retiring",
    "topdown-bad-spec",
    "topdown-fe-bound",
    "topdown-be-bound",
    "topdown-heavy-ops",
    "topdown-br-mispredict",
    "topdown-fetch-lat",
    "topdown-mem-bound",
];

/// Its events for earlier cores.
pub const CORE_SLOTS: [&str; 5] = [
    "topdown-total-slots",
    "topdown-slots-retired",
    "topdown-recovery-bubbles",
    "topdown-fetch-bubbles",
    "topdown-slots-issued",
];

/// What the tables of Intel, Arm and AMD call a level, without its number.
const LEVELS: [&str; 3] = ["TopdownL", "Topdown_L", "PipelineL"];

/// Whether the events count both threads of a core, so that they mean nothing for one.
pub fn topdown_is_per_core(machine: &Machine) -> bool {
    let counts_both = machine.alias("cpu", CORE_SLOTS[0]).is_some_and(|alias| alias.terms.contains("any"));
    counts_both
        && machine.has_smt()
        && machine.pmu("cpu").is_some_and(|pmu| has_all(machine, &pmu, &CORE_SLOTS))
}

fn has_all(machine: &Machine, pmu: &Pmu, names: &[&str]) -> bool {
    names.iter().all(|name| machine.pmu_detail(&pmu.name, &format!("events/{name}")).is_some())
}

/// The events of as many levels as a PMU has, up to `most`, and how many those are.
fn events(machine: &Machine, pmu: &Pmu, most: usize) -> Option<(&'static [&'static str], usize)> {
    let choices = [(&SHARES[..], 2), (&SHARES[..4], 1), (&CORE_SLOTS[..], 1)];
    choices.into_iter().find(|&(names, levels)| levels <= most && has_all(machine, pmu, names))
}

/// The first level, from the events of Arm's architecture.
fn arm_metrics(pmu: Option<String>) -> [Definition; 4] {
    // Before r0p3, a Neoverse N2 counts one stalled slot too many in each cycle.
    let share = |event: &str| {
        let excess = "(cpu_cycles if strcmp_cpuid_str(0x410fd490) & !strcmp_cpuid_str(0x410fd493) else 0)";
        format!("({event} - {excess}) / (#slots * cpu_cycles)")
    };
    let used = format!("(1 - {})", share("stall_slot"));
    let all = [
        ("retiring", format!("op_retired / op_spec * {used}")),
        ("bad_speculation", format!("(1 - op_retired / op_spec) * {used}")),
        ("frontend_bound", share("stall_slot_frontend")),
        ("backend_bound", "stall_slot_backend / (#slots * cpu_cycles)".to_owned()),
    ];
    all.map(|(name, expression)| Definition {
        name: name.to_owned(),
        expression,
        pmu: pmu.clone(),
        scale: Some((100.0, "%".to_owned())),
        ..Definition::default()
    })
}

impl Planner<'_, '_> {
    fn core_pmus(&self) -> Vec<Pmu> {
        self.packer.cores.iter().map(|core| core.pmu.clone()).collect()
    }

    /// The events that take no general counter, which are among the default ones.
    pub fn add_free_topdown(&mut self) -> Result<(), Error> {
        let machine = self.shelf.machine;
        for pmu in self.core_pmus().iter().filter(|pmu| has_all(machine, pmu, &["slots", SHARES[0]])) {
            events(machine, pmu, usize::MAX).map_or(Ok(()), |(names, _)| self.add_events(names, pmu))?;
        }
        Ok(())
    }

    /// The tables' group for each level, as far as they go.
    fn table_levels(&self) -> Vec<String> {
        let metrics = self.shelf.tables().map_or(&[][..], |tables| &tables.metrics);
        let group = |level: usize| {
            let mut names = LEVELS.iter().map(|name| format!("{name}{level}"));
            names.find(|name| metrics.iter().any(|metric| metric.is_in(name)))
        };
        (1..).map_while(group).collect()
    }

    /// Down to `level`. `None` takes what the kernel's events give, or else the first level.
    pub fn add_topdown(&mut self, level: Option<usize>) -> Result<(), Error> {
        let (machine, cores) = (self.shelf.machine, self.core_pmus());
        let own = |pmu| Some((pmu, events(machine, pmu, level.unwrap_or(usize::MAX))?));
        let own: Vec<_> = cores.iter().filter_map(own).collect();
        let (deepest, wanted) =
            (own.iter().map(|(_, (_, levels))| *levels).max().unwrap_or(0), level.unwrap_or(1));
        if wanted <= deepest {
            if topdown_is_per_core(machine) && !self.constants.whole_cores() {
                let what = "this CPU's top-down events count both threads of a core";
                let fix = "add -a, or -C with whole cores; or use a table's estimate, `-M TopdownL1`";
                return Err(Error::Asked(format!("{what}\n   fix: {fix}")));
            }
            self.plan.topdown = true;
            return own.into_iter().try_for_each(|(pmu, (names, _))| self.add_events(names, pmu));
        }
        let groups = self.table_levels();
        if let Some(groups) = groups.get(..wanted) {
            return groups.iter().try_for_each(|group| self.add(group));
        }
        let missing = self.shelf.tables().err().map(|missing| missing.cause.clone());
        let arm: Vec<&Pmu> =
            cores.iter().filter(|pmu| has_all(machine, pmu, &["stall_slot", "op_spec"])).collect();
        match deepest.max(groups.len()).max(usize::from(!arm.is_empty())) {
            0 => {
                let cause = machine.facts().explain_no_topdown();
                let tables = missing.filter(|_| !cores.is_empty());
                Err(Error::Machine(
                    tables.map_or(cause.to_string(), |tables| format!("{}, and {tables}", cause.what)),
                ))
            }
            most if wanted > most => {
                let more = missing.map_or(String::new(), |cause| format!(" More take a table, but {cause}"));
                Err(Error::Asked(format!("Invalid top-down metrics level. The max level is {most}.{more}")))
            }
            _ => {
                let metrics =
                    arm.iter().flat_map(|pmu| arm_metrics((cores.len() > 1).then(|| pmu.name.clone())));
                metrics.into_iter().try_for_each(|metric| self.add_metric(&metric))
            }
        }
    }
}
