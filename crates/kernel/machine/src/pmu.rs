//! PMUs, as sysfs describes them. See the kernel's `Documentation/ABI/testing/sysfs-bus-event_source-devices-*`.

use crate::{Machine, parse_cpu_list};

pub(crate) const DEVICES: &str = "sys/bus/event_source/devices";

/// A `Reach` says which CPUs a PMU's events can be opened on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Anywhere,
    /// It is part of these CPUs, and the machine has others.
    CoreType(Vec<u32>),
    /// It is outside the cores, and knows nothing of tasks. Each of these CPUs stands for one instance of it.
    Uncore(Vec<u32>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pmu {
    pub name: String,
    /// It is the attr's `type`.
    pub id: u32,
    pub reach: Reach,
}

/// An `Alias` is an event that a PMU has a name for.
#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    pub name: String,
    /// It is a text such as `event=0x3c,umask=?`.
    pub terms: String,
    pub unit: Option<String>,
    /// It is what turns a count into the unit.
    pub scale: Option<f64>,
    /// Every CPU of a package gives the same count.
    pub per_package: bool,
    /// It is a level, and not a count that grows.
    pub snapshot: bool,
}

impl Pmu {
    /// Returns false for a type of core whose CPUs are all offline, or not among the `chosen` ones.
    pub fn has_cpus_among(&self, chosen: Option<&[u32]>) -> bool {
        let is_chosen = |cpu: &u32| chosen.is_none_or(|chosen| chosen.contains(cpu));
        !matches!(&self.reach, Reach::CoreType(cpus) if !cpus.iter().any(is_chosen))
    }
}

impl Machine {
    /// The names are sorted.
    pub fn pmu_names(&self) -> Vec<String> {
        self.names(DEVICES)
    }

    /// Returns each PMU's type and name.
    pub fn pmus(&self) -> Vec<(u32, String)> {
        let numbered = |name| Some((self.number(format!("{DEVICES}/{name}/type"))?, name));
        self.pmu_names().into_iter().filter_map(numbered).collect()
    }

    /// Returns a file of a PMU, such as `identifier` or `caps/slots`.
    pub fn pmu_detail(&self, pmu: &str, file: &str) -> Option<String> {
        self.text(format!("{DEVICES}/{pmu}/{file}"))
    }

    pub fn pmu(&self, name: &str) -> Option<Pmu> {
        let cpus = |file| parse_cpu_list(&self.pmu_detail(name, file)?);
        let id = self.number(format!("{DEVICES}/{name}/type"))?;
        let partial = |cpus: &Vec<u32>| self.online_cpus().iter().flatten().any(|cpu| !cpus.contains(cpu));
        // SPE is part of each core, though it lists its CPUs as an uncore PMU does.
        let own = if crate::Tracer::named(name) == Some(crate::Tracer::Spe) { "cpumask" } else { "cpus" };
        let reach = match (cpus(own), cpus("cpumask")) {
            (Some(cpus), _) => Some(cpus).filter(partial).map_or(Reach::Anywhere, Reach::CoreType),
            (None, cpus) => cpus.map_or(Reach::Anywhere, Reach::Uncore),
        };
        Some(Pmu { name: name.to_owned(), id, reach })
    }

    /// Returns whether it is the counters of the CPUs themselves.
    pub fn is_core_pmu(&self, name: &str) -> bool {
        name == "cpu"
            || (!name.starts_with("uncore_") && self.path(format!("{DEVICES}/{name}/cpus")).exists())
    }

    /// The names are sorted.
    pub fn core_pmu_names(&self) -> Vec<String> {
        self.pmu_names().into_iter().filter(|name| self.is_core_pmu(name)).collect()
    }

    /// Returns the PMU of each kind of core that is online, in the order of their CPUs. The result is empty unless
    /// there are several.
    pub fn core_types(&self) -> Vec<Pmu> {
        let mut types: Vec<(u32, Pmu)> = (self.core_pmu_names().into_iter())
            .filter_map(|name| self.pmu(&name))
            .filter_map(|pmu| match &pmu.reach {
                Reach::CoreType(cpus) => Some((*cpus.first()?, pmu)),
                _ => None,
            })
            .collect();
        types.sort_by_key(|(first, _)| *first);
        types.into_iter().map(|(_, pmu)| pmu).collect()
    }

    /// Returns the files of a PMU's `caps`, with their values.
    pub fn capabilities(&self, pmu: &str) -> Vec<(String, String)> {
        let read = |name| Some((self.text(format!("{DEVICES}/{pmu}/caps/{name}"))?, name));
        let names = self.names(format!("{DEVICES}/{pmu}/caps")).into_iter();
        names.filter_map(read).map(|(value, name)| (name, value)).collect()
    }

    /// Returns the names of the terms that a PMU takes.
    pub fn term_names(&self, pmu: &Pmu) -> Vec<String> {
        self.names(format!("{DEVICES}/{}/format", pmu.name))
    }

    /// Returns where a term's value goes, such as `config:0-7,32-35`.
    pub fn term_format(&self, pmu: &Pmu, term: &str) -> Option<String> {
        self.text(format!("{DEVICES}/{}/format/{term}", pmu.name))
    }

    pub fn alias_names(&self, pmu: &str) -> Vec<String> {
        let mut names = self.names(format!("{DEVICES}/{pmu}/events"));
        let details = [".unit", ".scale", ".per-pkg", ".snapshot"];
        names.retain(|name| !details.iter().any(|ending| name.ends_with(ending)));
        names
    }

    /// The case of `name` carries no meaning.
    pub fn alias(&self, pmu: &str, name: &str) -> Option<Alias> {
        let name = self.alias_names(pmu).into_iter().find(|known| known.eq_ignore_ascii_case(name))?;
        let file = |ending| self.text(format!("{DEVICES}/{pmu}/events/{name}{ending}"));
        Some(Alias {
            terms: file("")?,
            unit: file(".unit"),
            scale: file(".scale").and_then(|scale| scale.parse().ok()),
            per_package: file(".per-pkg").is_some(),
            snapshot: file(".snapshot").is_some(),
            name,
        })
    }
}
