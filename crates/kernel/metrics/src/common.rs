//! The metrics that need no table, because they take only the kernel's generic events.

use ferf_events::tables::{Definition, Grouping};

/// These are the groups that plain `stat` shows, and that each `-d` adds.
pub const DEFAULT_GROUPS: [&str; 4] = ["Default", "Default2", "Default3", "Default4"];

/// This is the CPU time of what is watched, in nanoseconds.
const CLOCK: &str = r"(cpu\-clock if #target_cpu else task\-clock)";

pub(crate) struct Common {
    pub definition: Definition,
    /// It is the position of its group in [`DEFAULT_GROUPS`].
    pub detail: usize,
    /// It is the event whose row shows it.
    pub row: &'static str,
    /// It is true if it takes the cores' counters.
    pub hardware: bool,
}

fn metric(name: &str, row: &'static str, expression: &str, brief: &str) -> Common {
    let definition = Definition {
        name: name.to_owned(),
        expression: expression.replace('-', r"\-").replace("CLOCK", CLOCK),
        brief: brief.to_owned(),
        ..Definition::default()
    };
    Common { definition, detail: 0, row, hardware: true }
}

impl Common {
    fn unit(mut self, scale: f64, unit: &str) -> Common {
        self.definition.scale = Some((scale, unit.to_owned()));
        self
    }

    fn bad_if(mut self, comparison: &str) -> Common {
        self.definition.threshold = format!("{} {comparison}", self.definition.name);
        self
    }
}

fn per_second(name: &str, event: &'static str, unit: &str, what: &str) -> Common {
    let brief = format!("{what} for each second of CPU time");
    let rate = metric(name, event, &format!("{event} * 1e9 / CLOCK"), &brief);
    Common { hardware: false, ..rate.unit(1.0, unit) }
}

fn miss_rate(name: &str, detail: usize, row: &'static str, ratio: &str, what: &str) -> Common {
    Common {
        detail,
        ..metric(name, row, ratio, &format!("The share of {what}")).unit(100.0, "%").bad_if("> 0.05")
    }
}

/// Returns the metrics in the order of perf's rows. `whole_cpus` says which clock is counted.
pub(crate) fn all(whole_cpus: bool) -> Vec<Common> {
    let clock = if whole_cpus { "cpu-clock" } else { "task-clock" };
    let busy =
        metric("CPUs_utilized", clock, "CLOCK / (duration_time * 1e9)", "How many CPUs were busy on average");
    let mut all = vec![
        Common { hardware: false, ..busy.unit(1.0, "CPUs") },
        per_second("cs_per_second", "context-switches", "cs/sec", "Context switches"),
        per_second("migrations_per_second", "cpu-migrations", "migrations/sec", "Moves to another CPU"),
        per_second("page_faults_per_second", "page-faults", "faults/sec", "Page faults"),
    ];
    all.sort_by_key(|common| common.row);
    all.extend([
        miss_rate(
            "l1d_miss_rate",
            1,
            "L1-dcache-load-misses",
            "L1-dcache-load-misses / L1-dcache-loads",
            "loads that missed the first level's data cache",
        ),
        miss_rate(
            "l1_prefetch_miss_rate",
            3,
            "L1-dcache-prefetches",
            "L1-dcache-prefetch-misses / L1-dcache-prefetches",
            "prefetches that missed the first level's data cache",
        ),
        miss_rate(
            "l1i_miss_rate",
            2,
            "L1-icache-load-misses",
            "L1-icache-load-misses / L1-icache-loads",
            "fetches that missed the first level's instruction cache",
        ),
        miss_rate(
            "llc_miss_rate",
            1,
            "LLC-loads",
            "LLC-load-misses / LLC-loads",
            "loads from the last cache that missed it",
        ),
        miss_rate(
            "branch_miss_rate",
            0,
            "branch-misses",
            "branch-misses / branches",
            "branches that were mispredicted",
        ),
        metric("branch_frequency", "branches", "branches / CLOCK", "Branches for each second of CPU time")
            .unit(1e3, "M/sec"),
        metric("cycles_frequency", "cpu-cycles", "cpu-cycles / CLOCK", "The mean clock rate")
            .unit(1.0, "GHz"),
        metric(
            "insn_per_cycle",
            "instructions",
            "instructions / cpu-cycles",
            "Instructions that retired in a cycle",
        )
        .unit(1.0, "instructions")
        .bad_if("< 1"),
        metric(
            "frontend_cycles_idle",
            "stalled-cycles-frontend",
            "stalled-cycles-frontend / cpu-cycles",
            "The fraction of cycles in which the front end stalled",
        )
        .bad_if("> 0.1"),
        metric(
            "backend_cycles_idle",
            "stalled-cycles-backend",
            "stalled-cycles-backend / cpu-cycles",
            "The fraction of cycles in which the back end stalled",
        )
        .bad_if("> 0.2"),
        miss_rate(
            "dtlb_miss_rate",
            2,
            "dTLB-loads",
            "dTLB-load-misses / dTLB-loads",
            "loads that missed the data TLB",
        ),
        miss_rate(
            "itlb_miss_rate",
            2,
            "iTLB-loads",
            "iTLB-load-misses / iTLB-loads",
            "fetches that missed the instruction TLB",
        ),
        metric(
            "stalled_cycles_per_instruction",
            "stalled-cycles-backend",
            "fmax(stalled-cycles-backend, stalled-cycles-frontend) / instructions",
            "Stalled cycles for each instruction, at the end that stalled more",
        ),
    ]);
    for Common { definition, detail, .. } in &mut all {
        definition.groups.push(DEFAULT_GROUPS[*detail].to_owned());
        // A rate is of one event, so a group would only make it harder to schedule.
        if definition.expression.contains(CLOCK) {
            definition.grouping = Grouping::Never;
        }
    }
    all
}

/// Returns the common metrics, each with an event that it cannot do without.
pub fn common_metrics() -> Vec<(Definition, &'static str)> {
    all(false).into_iter().map(|common| (common.definition, common.row)).collect()
}
