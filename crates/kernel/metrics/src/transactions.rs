//! The metrics of Intel's transactional memory, from the events that the kernel names.

use ferf_diagnostic::Diagnostic;
use ferf_events::tables::Definition;
use ferf_machine::{Machine, Pmu, Reach};

use crate::topdown::{event, has_all};
use crate::{Display, Error, Planner};

fn built_in(machine: &Machine, pmu: &Pmu) -> Vec<Definition> {
    if !has_all(machine, pmu, &["cycles-t", "cycles-ct", "tx-start"]) {
        return Vec::new();
    }
    let [inside, committed, transactions, elisions] =
        ["cycles-t", "cycles-ct", "tx-start", "el-start"].map(|name| event(pmu, name));
    let define = |name: &str, expression: String, scale: f64, unit: &str| Definition {
        name: name.to_owned(),
        expression,
        scale: Some((scale, unit.to_owned())),
        pmu: matches!(pmu.reach, Reach::CoreType(_)).then(|| pmu.name.clone()),
        ..Definition::default()
    };
    let mut metrics = vec![
        define("tsx_transactional_cycles", format!("{inside} / cycles"), 100.0, "%"),
        define("tsx_aborted_cycles", format!("max({inside} - {committed}, 0) / cycles"), 100.0, "%"),
        define(
            "tsx_cycles_per_transaction",
            format!("{inside} / {transactions}"),
            1.0,
            "cycles / transaction",
        ),
    ];
    // Later cores have transactions without lock elision.
    if has_all(machine, pmu, &["el-start"]) {
        metrics.push(define(
            "tsx_cycles_per_elision",
            format!("{inside} / {elisions}"),
            1.0,
            "cycles / elision",
        ));
    }
    metrics
}

impl Planner<'_, '_> {
    /// Adds the metrics of transactions. They need no table.
    pub fn add_transactions(&mut self) -> Result<(), Error> {
        let machine = self.event_cache.machine;
        let metrics: Vec<_> = self.watched_cores().iter().flat_map(|pmu| built_in(machine, pmu)).collect();
        if !metrics.is_empty() {
            return metrics.iter().try_for_each(|metric| self.add_metric(metric, Display::Asked, None));
        }
        let lack = Diagnostic::new(
            "the cores have no events for transactions: the CPU lacks TSX, or that is turned off",
            "look for `rtm` in /proc/cpuinfo, and boot with `tsx=on` if the CPU has it",
        );
        let cause = machine.facts().explain_missing_pmu("cpu").filter(|_| self.packer.cores.is_empty());
        Err(Error::Machine(cause.unwrap_or(lack).context("cannot count transactions")))
    }
}
