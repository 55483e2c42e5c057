//! The events that a machine has names for.

use ferf_abi::attr::pmu as fixed;
use ferf_machine::{Cause, Machine};

use crate::{Unit, names};

/// In the order of `list`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Hardware,
    Software,
    Tool,
    Cache,
    Pmu,
    Tracepoint,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: Kind,
    /// What `-e` takes.
    pub name: String,
    pub alias: Option<String>,
    pub pmu: Option<String>,
    /// The same event in terms of its PMU.
    pub encoding: Option<String>,
    pub unit: Unit,
}

/// Sorted by name. Whether the kernel opens them is for the caller to try.
pub fn catalog(machine: &Machine, kind: Kind) -> Result<Vec<Entry>, Cause> {
    let entry =
        |name: String| Entry { kind, name, alias: None, pmu: None, encoding: None, unit: Unit::default() };
    let generic = |wanted| {
        names::all().filter(move |(_, kind, _)| *kind == wanted).map(move |(mut names, kind, config)| {
            // perf lists an event under its longer name.
            names.sort_by_key(|name| std::cmp::Reverse(name.len()));
            let (alias, encoding) = (names.get(1).cloned(), Some(format!("type={kind},config={config:#x}")));
            Entry { alias, encoding, ..entry(names.swap_remove(0)) }
        })
    };
    let mut entries: Vec<Entry> = match kind {
        Kind::Hardware => generic(fixed::HARDWARE).collect(),
        Kind::Software => generic(fixed::SOFTWARE).collect(),
        Kind::Cache => generic(fixed::HW_CACHE).collect(),
        Kind::Tool => {
            let times = names::TOOLS.map(|(name, _)| entry(name.to_owned()));
            return Ok(times.into_iter().chain(crate::resctrl::entries(machine)).collect());
        }
        Kind::Pmu => {
            let of = |pmu: String| {
                let aliases =
                    machine.alias_names(&pmu).into_iter().filter_map(|name| machine.alias(&pmu, &name));
                let entries = aliases.map(|alias| {
                    let asked: String = alias
                        .terms
                        .split(',')
                        .filter(|term| term.ends_with('?'))
                        .flat_map(|term| [",", term])
                        .collect();
                    let (short, whole) = (alias.name.clone(), format!("{pmu}/{}{asked}/", alias.name));
                    let (name, other) =
                        if machine.is_core_pmu(&pmu) { (short, Some(whole)) } else { (whole, None) };
                    Entry {
                        alias: other,
                        pmu: Some(pmu.clone()),
                        encoding: Some(format!("{pmu}/{}/", alias.terms)),
                        unit: Unit {
                            name: alias.unit.unwrap_or_default(),
                            scale: alias.scale.unwrap_or(1.0),
                        },
                        ..entry(name)
                    }
                });
                entries.collect::<Vec<_>>()
            };
            machine.pmu_names().into_iter().flat_map(of).collect()
        }
        Kind::Tracepoint => {
            let (tracefs, mut entries) = (machine.tracefs()?, Vec::new());
            for system in tracefs.systems() {
                for name in tracefs.events(&system) {
                    entries.extend(tracefs.id(&system, &name)?.map(|id| Entry {
                        encoding: Some(format!("tracepoint/config={id:#x}/")),
                        ..entry(format!("{system}:{name}"))
                    }));
                }
            }
            entries
        }
    };
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}
