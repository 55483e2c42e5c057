//! The names that a machine has: the kernel's, and the vendor's for those who ask.

use std::cell::OnceCell;

use ferf_diagnostic::Diagnostic;
use ferf_machine::Machine;

use crate::tables::{Missing, Named, Tables};

/// Each part is read when it is first needed.
pub struct EventCache<'m> {
    pub machine: &'m Machine,
    aliases: OnceCell<Vec<(String, Vec<String>)>>,
    tables: OnceCell<Result<Tables, Missing>>,
}

impl<'m> EventCache<'m> {
    pub fn new(machine: &'m Machine) -> EventCache<'m> {
        EventCache { machine, aliases: OnceCell::new(), tables: OnceCell::new() }
    }

    pub fn tables(&self) -> Result<&Tables, &Missing> {
        self.tables.get_or_init(|| Tables::load(self.machine)).as_ref()
    }

    /// Returns why there are no tables, unless it matters more that there is no PMU to use them on.
    pub fn tables_or_cause(&self) -> Result<&Tables, Diagnostic> {
        self.tables().map_err(|missing| {
            self.machine.facts().explain_missing_pmu("cpu").unwrap_or_else(|| missing.cause.clone())
        })
    }

    fn entries(&self, name: &str) -> &[Named] {
        self.tables().map_or(&[], |tables| tables.named(name))
    }

    pub(crate) fn entry(&self, pmu: &str, name: &str) -> Option<&Named> {
        self.entries(name).iter().find(|entry| entry.pmus.iter().any(|own| own == pmu))
    }

    /// Returns the PMUs that have an event of this name in sysfs, or else in the tables.
    pub(crate) fn having(&self, name: &str) -> Vec<&str> {
        let with_aliases = |pmu: String| {
            let aliases = self.machine.alias_names(&pmu);
            (pmu, aliases)
        };
        let all =
            self.aliases.get_or_init(|| self.machine.pmu_names().into_iter().map(with_aliases).collect());
        let own =
            all.iter().filter(|(_, aliases)| aliases.iter().any(|alias| alias.eq_ignore_ascii_case(name)));
        match own.map(|(pmu, _)| pmu.as_str()).collect::<Vec<_>>() {
            pmus if !pmus.is_empty() => pmus,
            _ => self.entries(name).iter().flat_map(|entry| entry.pmus.iter().map(String::as_str)).collect(),
        }
    }

    /// Returns the tables' names for one PMU's events, or for any's.
    pub(crate) fn names(&self, pmu: Option<&str>) -> impl Iterator<Item = String> {
        let all = self.tables().into_iter().flat_map(|tables| &tables.events);
        let here = all.filter(move |entry| entry.pmus.iter().any(|own| pmu.is_none_or(|pmu| pmu == own)));
        here.map(|entry| entry.name.clone())
    }

    /// Returns why no PMU has an event that is known elsewhere.
    pub(crate) fn explain_absence(&self, name: &str) -> Option<Diagnostic> {
        let (name, facts) = (name.to_ascii_lowercase(), || self.machine.facts());
        match self.entries(&name).first() {
            Some(entry) if name.starts_with("unc_") => {
                Some(facts().explain_missing_unit(&format!("uncore_{}", entry.unit)))
            }
            Some(entry) => Some(facts().explain_missing_unit(&entry.unit)),
            None if name.starts_with("energy-") => facts().explain_no_energy(),
            None if name == "slots" || name.starts_with("topdown-") => {
                self.having("topdown-retiring").is_empty().then(|| facts().explain_no_topdown())
            }
            None => None,
        }
    }

    /// Returns what to do about a name that is like none that is known.
    pub(crate) fn advice(&self, name: &str, otherwise: &str) -> Diagnostic {
        // The vendors' names have parts.
        match name.contains(['.', '_']).then(|| self.tables_or_cause()) {
            Some(Err(cause)) => cause,
            _ => otherwise.into(),
        }
    }
}
