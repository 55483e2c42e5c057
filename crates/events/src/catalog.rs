//! The events that a machine has names for.

use ferf_abi::attr::pmu as fixed;
use ferf_machine::Cause;
use ferf_tables::{Named, Tables};

use crate::{Shelf, Unit, names};

/// In the order of `list`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Hardware,
    Software,
    Tool,
    Cache,
    Pmu,
    /// From a vendor's table.
    Vendor,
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
    /// Its entry in a vendor's table.
    pub named: Option<Named>,
}

/// The events of the tables that the machine has a PMU for, by topic and then by name.
fn vendor_catalog(tables: &Tables) -> Vec<Entry> {
    let entry = |named: &Named| {
        let (first, terms) = (named.pmus.first()?, named.terms.as_ref().ok()?);
        let pmu = if named.pmus.len() > 1 {
            first.trim_end_matches(|sign: char| sign.is_ascii_digit() || sign == '_')
        } else {
            first
        };
        Some(Entry {
            kind: Kind::Vendor,
            name: named.name.clone(),
            alias: None,
            pmu: Some(pmu.to_owned()),
            encoding: Some(format!("{pmu}/{terms}/")),
            unit: named.scale.clone().map_or_else(Unit::default, |(scale, name)| Unit { name, scale }),
            named: Some(named.clone()),
        })
    };
    let mut all: Vec<&Named> = tables.events.iter().collect();
    all.sort_by_key(|named| &named.topic);
    all.into_iter().filter_map(entry).collect()
}

/// Sorted by name, within each topic. Whether the kernel opens them is for the caller to try.
pub fn catalog(shelf: &Shelf, kind: Kind) -> Result<Vec<Entry>, Cause> {
    let machine = shelf.machine;
    let entry = |name: String| Entry {
        kind,
        name,
        alias: None,
        pmu: None,
        encoding: None,
        unit: Unit::default(),
        named: None,
    };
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
        Kind::Vendor => return Ok(shelf.tables().map(vendor_catalog).unwrap_or_default()),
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
