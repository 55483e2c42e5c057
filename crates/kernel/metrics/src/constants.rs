//! The names after `#`.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_machine::Machine;

/// A `Scope` says what is watched.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope<'a> {
    /// It is true if all tasks are watched.
    pub whole_cpus: bool,
    /// It is `None` for all.
    pub cpus: Option<&'a [u32]>,
    /// The counts of all core types are added up, and not shown for each.
    pub merges_core_types: bool,
}

pub(crate) struct Constants<'a> {
    machine: &'a Machine,
    pub scope: Scope<'a>,
    /// It holds each online CPU with its socket, die and core.
    places: OnceCell<Vec<(u32, [i32; 3])>>,
    tsc: OnceCell<Option<f64>>,
}

impl<'a> Constants<'a> {
    pub fn new(machine: &'a Machine, scope: Scope<'a>) -> Constants<'a> {
        Constants { machine, scope, places: OnceCell::new(), tsc: OnceCell::new() }
    }

    fn places(&self) -> &[(u32, [i32; 3])] {
        self.places.get_or_init(|| {
            let all = self.machine.cpu_places();
            let place = |cpu| all.get(cpu as usize).map(|place| (cpu, [place.socket, place.die, place.core]));
            self.machine.online_cpus().into_iter().flatten().filter_map(place).collect()
        })
    }

    /// Returns how many sockets, dies or cores there are.
    fn distinct(&self, depth: usize) -> f64 {
        self.places().iter().map(|(_, place)| &place[..depth]).collect::<BTreeSet<_>>().len() as f64
    }

    /// Returns whether all that runs on a core is counted, if any of it is.
    pub fn whole_cores(&self) -> bool {
        let covers = |cpus: &[u32]| {
            let (inside, outside): (Vec<_>, Vec<_>) =
                self.places().iter().partition(|(cpu, _)| cpus.contains(cpu));
            let cores: BTreeSet<[i32; 3]> = inside.into_iter().map(|(_, place): &(u32, _)| *place).collect();
            !outside.iter().any(|(_, place)| cores.contains(place))
        };
        !self.machine.has_smt() || (self.scope.whole_cpus && self.scope.cpus.is_none_or(covers))
    }

    /// `pmu` is that of the cores.
    pub fn get(&self, name: &str, pmu: &str) -> Result<f64, Diagnostic> {
        let slots = || {
            u32::from_str_radix(self.machine.pmu_detail(pmu, "caps/slots")?.trim_start_matches("0x"), 16).ok()
        };
        Ok(match name.to_ascii_lowercase().as_str() {
            "smt_on" => self.machine.has_smt().into(),
            "core_wide" => self.whole_cores().into(),
            "target_cpu" => self.scope.whole_cpus.into(),
            "has_pmem" => self.machine.has_persistent_memory().into(),
            "num_cpus" => self.machine.cpu_places().len() as f64,
            "num_cpus_online" => self.places().len() as f64,
            "num_packages" => self.distinct(1),
            "num_dies" => self.distinct(2),
            "num_cores" => self.distinct(3),
            "slots" => slots()
                .filter(|&slots| slots > 0)
                .ok_or("the PMU does not say how many slots a cycle has")?
                .into(),
            "system_tsc_freq" => self
                .tsc
                .get_or_init(|| self.machine.tsc_frequency())
                .ok_or("this CPU has no time-stamp counter")?,
            "na" => f64::NAN,
            _ => return Err(diagnostic!("`#{name}` is not a constant that ferf has")),
        })
    }
}
