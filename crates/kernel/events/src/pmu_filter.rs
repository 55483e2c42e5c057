//! Limiting an event that several PMUs have to some of them.

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_machine::{Machine, Pmu};

use crate::instances;

/// A `PmuFilter` applies wherever a text does not name one PMU in full. Software events and tracepoints pass it.
#[derive(Clone, Debug, Default)]
pub struct PmuFilter {
    /// It holds the PMUs that are left out, each with the words that asked for that.
    excluded: Vec<(String, String)>,
}

impl PmuFilter {
    /// Leaves out the cores' PMUs but one, whose name may lack its `cpu_`.
    pub fn keep_core_type(&mut self, machine: &Machine, name: &str) -> Result<(), Diagnostic> {
        let is_meant = |pmu: &String| pmu == name || pmu.strip_prefix("cpu_") == Some(name);
        let (kept, others): (Vec<_>, Vec<_>) = machine.core_pmu_names().into_iter().partition(is_meant);
        match (kept.is_empty(), others.is_empty()) {
            (true, true) => Err(diagnostic!("this machine's cores have no PMU").fix("see `ferf doctor`")),
            (true, false) => {
                Err(diagnostic!("no core type has that name")
                    .fix(format!("use one of {}", others.join(", "))))
            }
            (false, _) => {
                self.excluded.extend(others.into_iter().map(|pmu| (pmu, format!("--cputype {name}"))));
                Ok(())
            }
        }
    }

    /// Leaves out all PMUs but those that `pattern` would stand for in an event.
    pub fn keep_matching(&mut self, machine: &Machine, pattern: &str) -> Result<(), Diagnostic> {
        let (kept, mut others) = (instances::named(machine, pattern), machine.pmu_names());
        if kept.is_empty() {
            return Err(diagnostic!("no PMU has that name").fix(format!("use one of {}", others.join(", "))));
        }
        others.retain(|name| kept.iter().all(|pmu| pmu.name != *name));
        self.excluded.extend(others.into_iter().map(|pmu| (pmu, format!("--pmu-filter {pattern}"))));
        Ok(())
    }

    /// Returns why a PMU is left out, if it is.
    pub fn objection(&self, pmu: &str) -> Option<Diagnostic> {
        let (_, words) = self.excluded.iter().find(|(name, _)| name == pmu)?;
        Some(diagnostic!("it is for {pmu}, which {words} leaves out").fix("drop one or the other"))
    }

    /// Returns those that pass. It fails if there were some, and none does.
    pub(crate) fn narrow(&self, mut pmus: Vec<Pmu>) -> Result<Vec<Pmu>, Diagnostic> {
        let objection = pmus.first().and_then(|pmu| self.objection(&pmu.name));
        pmus.retain(|pmu| self.objection(&pmu.name).is_none());
        objection.filter(|_| pmus.is_empty()).map_or(Ok(pmus), Err)
    }
}
