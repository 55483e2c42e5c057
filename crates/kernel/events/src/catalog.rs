//! The events that a machine has names for.

use ferf_abi::attr::pmu as fixed;
use ferf_diagnostic::Diagnostic;
use ferf_machine::{Alias, Machine};

use crate::event::TOOL_PMU;
use crate::tables::{Named, Tables};
use crate::{EventCache, Quantity, Tool, Unit, descriptions, names, resctrl};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Hardware,
    Software,
    Tool,
    Cache,
    Pmu,
    /// It comes from a vendor's table.
    Vendor,
    Tracepoint,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: Kind,
    /// It is what `-e` takes.
    pub name: String,
    pub alias: Option<String>,
    pub pmu: String,
    /// It is the same event in terms of its PMU.
    pub encoding: Option<String>,
    pub unit: Unit,
    /// It is empty for an event that only the kernel names, as the descriptions are.
    pub topic: String,
    pub brief: String,
    pub long: String,
    /// Its vendor advises against it.
    pub deprecated: bool,
}

impl Entry {
    pub(crate) fn new(kind: Kind, name: String, pmu: &str) -> Entry {
        let [topic, brief, long] = Default::default();
        let (pmu, unit) = (pmu.to_owned(), Unit::default());
        Entry { kind, name, alias: None, pmu, encoding: None, unit, topic, brief, long, deprecated: false }
    }
}

/// Returns the name of a PMU without the number of its instance.
fn unnumbered(pmu: &str) -> &str {
    pmu.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(pmu, |(name, _)| name)
}

/// Returns the PMUs, each with the name to list it by. Without `instances`, the first instance stands for all.
pub fn listed_pmus(machine: &Machine, instances: bool) -> Vec<(String, String)> {
    let short =
        |pmu: &str| if instances || machine.is_core_pmu(pmu) { pmu } else { unnumbered(pmu) }.to_owned();
    let mut all: Vec<(String, String)> =
        machine.pmu_names().into_iter().map(|pmu| (pmu.clone(), short(&pmu))).collect();
    all.sort_by(|a, b| a.1.cmp(&b.1));
    all.dedup_by(|a, b| a.1 == b.1);
    all
}

/// Returns the events of the tables that the machine has a PMU for.
fn of_vendor(tables: &Tables) -> Vec<Entry> {
    let entry = |named: &Named| {
        let (first, terms) = (named.pmus.first()?, named.terms.as_ref().ok()?);
        let pmu = if named.pmus.len() > 1 { unnumbered(first) } else { first };
        Some(Entry {
            encoding: Some(format!("{pmu}/{terms}/")),
            unit: named.scale.clone().map_or_else(Unit::default, |(scale, name)| Unit { name, scale }),
            topic: named.topic.to_string(),
            brief: named.brief.clone(),
            long: named.long.clone(),
            deprecated: named.deprecated,
            ..Entry::new(Kind::Vendor, named.name.clone(), pmu)
        })
    };
    tables.events.iter().filter_map(entry).collect()
}

/// Returns each name of the generic events of one type, on each of `pmus`.
fn generic(machine: &Machine, kind: Kind, pmus: &[String], wanted: u32, topic: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (names, _, config) in names::all().filter(|(_, own, _)| *own == wanted) {
        for (name, pmu) in names.iter().flat_map(|name| pmus.iter().map(move |pmu| (name, pmu))) {
            let others = names.iter().filter(|other| *other != name);
            let others: String = others.map(|other| format!(". It is also called {other}")).collect();
            let own =
                machine.pmu_detail(pmu, &format!("events/{name}")).map(|terms| format!("{pmu}/{terms}/"));
            entries.push(Entry {
                encoding: own.or_else(|| Some(format!("type={wanted},config={config:#x}"))),
                topic: topic.to_owned(),
                brief: descriptions::generic(wanted, config) + &others,
                ..Entry::new(kind, name.to_ascii_lowercase(), pmu)
            });
        }
    }
    entries
}

/// Returns the events that sysfs names for a PMU, apart from a core's generic ones.
fn of_sysfs(machine: &Machine, pmu: &str, listed: &str) -> Vec<Entry> {
    let is_core = machine.is_core_pmu(pmu);
    let entry = |alias: Alias| {
        let asked: String =
            alias.terms.split(',').filter(|term| term.ends_with('?')).flat_map(|term| [",", term]).collect();
        let whole = format!("{listed}/{}{asked}/", alias.name);
        let (name, other) = if is_core { (alias.name, Some(whole)) } else { (whole, None) };
        Entry {
            alias: other,
            encoding: Some(format!("{listed}/{}/", alias.terms)),
            unit: Unit { name: alias.unit.unwrap_or_default(), scale: alias.scale.unwrap_or(1.0) },
            ..Entry::new(Kind::Pmu, name, listed)
        }
    };
    let own = machine.alias_names(pmu).into_iter().filter(|name| !is_core || names::find(name).is_none());
    own.filter_map(|name| machine.alias(pmu, &name)).map(entry).collect()
}

fn of_resctrl(machine: &Machine) -> impl Iterator<Item = Entry> {
    let state = machine.resctrl();
    Quantity::ALL.into_iter().filter(move |quantity| quantity.is_among(&state)).map(|quantity| Entry {
        unit: resctrl::bytes(),
        topic: resctrl::PMU.to_owned(),
        brief: descriptions::tool(Tool::Resctrl(quantity)).to_owned(),
        ..Entry::new(Kind::Tool, format!("{}/{}/", resctrl::PMU, quantity.name()), resctrl::PMU)
    })
}

/// Returns the events of one kind, in no order. Whether the kernel opens them is for the caller to try. See
/// [`listed_pmus`] for `instances`.
pub fn catalog(event_cache: &EventCache, kind: Kind, instances: bool) -> Result<Vec<Entry>, Diagnostic> {
    let machine = event_cache.machine;
    Ok(match kind {
        Kind::Hardware => {
            generic(machine, kind, &machine.core_pmu_names(), fixed::HARDWARE, "legacy hardware")
        }
        Kind::Cache => generic(machine, kind, &machine.core_pmu_names(), fixed::HW_CACHE, "legacy cache"),
        Kind::Software => generic(machine, kind, &["software".to_owned()], fixed::SOFTWARE, "software"),
        Kind::Tool => {
            let times = names::TOOLS.map(|(name, tool)| Entry {
                topic: TOOL_PMU.to_owned(),
                brief: descriptions::tool(tool).to_owned(),
                ..Entry::new(kind, name.to_owned(), TOOL_PMU)
            });
            times.into_iter().chain(of_resctrl(machine)).collect()
        }
        Kind::Pmu => listed_pmus(machine, instances)
            .iter()
            .flat_map(|(pmu, listed)| of_sysfs(machine, pmu, listed))
            .collect(),
        Kind::Vendor => event_cache.tables().map(of_vendor).unwrap_or_default(),
        Kind::Tracepoint => {
            let (tracefs, mut entries) = (machine.tracefs()?, Vec::new());
            for system in tracefs.systems() {
                for name in tracefs.events(&system) {
                    entries.extend(tracefs.id(&system, &name)?.map(|id| Entry {
                        encoding: Some(format!("tracepoint/config={id:#x}/")),
                        ..Entry::new(kind, format!("{system}:{name}"), "tracepoint")
                    }));
                }
            }
            entries
        }
    })
}
