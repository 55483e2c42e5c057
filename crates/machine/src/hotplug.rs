//! CPUs that go offline or come online during a measurement.

use std::os::unix::fs::MetadataExt;

use crate::cpus::CPUS;
use crate::{Cause, Machine};

/// The CPUs as they were when events were opened on them.
#[derive(Clone, Debug, Default)]
pub struct Hotplug {
    /// Those that are watched as a whole, with their marks. The kernel ends such events for good with their CPU.
    whole: Vec<(u32, Option<u64>)>,
    /// Those that were online, if the measurement means all there are.
    all: Option<Vec<u32>>,
}

fn named(cpus: &[u32]) -> String {
    let numbers: Vec<_> = cpus.iter().map(u32::to_string).collect();
    format!("CPU{} {}", if cpus.len() > 1 { "s" } else { "" }, numbers.join(","))
}

impl Machine {
    /// The kernel makes this directory anew whenever the CPU comes online.
    fn cpu_mark(&self, cpu: u32) -> Option<u64> {
        Some(self.path(format!("{CPUS}/cpu{cpu}/topology")).metadata().ok()?.ino())
    }
}

impl Hotplug {
    /// `chosen` is `None` for all CPUs. `whole` says whether the events watch the CPUs, and not tasks on them.
    pub fn watch(machine: &Machine, chosen: Option<&[u32]>, whole: bool) -> Hotplug {
        let all = chosen.is_none().then(|| machine.online_cpus()).flatten();
        let cpus = chosen.or(all.as_deref()).filter(|_| whole).unwrap_or_default();
        Hotplug { whole: cpus.iter().map(|&cpu| (cpu, machine.cpu_mark(cpu))).collect(), all }
    }

    /// What the measurement has missed since.
    pub fn missed(&self, machine: &Machine) -> Option<Cause> {
        let went = self.whole.iter().filter(|&&(cpu, mark)| machine.cpu_mark(cpu) != mark);
        let went: Vec<u32> = went.map(|&(cpu, _)| cpu).collect();
        let newcomers = |before: &Vec<u32>| {
            machine.online_cpus().into_iter().flatten().filter(|cpu| !before.contains(cpu)).collect()
        };
        let came: Vec<u32> = self.all.as_ref().map(newcomers).unwrap_or_default();
        let changes = [(went, "went offline"), (came, "came online")];
        let changes: Vec<_> = changes
            .iter()
            .filter(|(cpus, _)| !cpus.is_empty())
            .map(|(cpus, change)| format!("{} {change}", named(cpus)))
            .collect();
        let what =
            format!("{} during the run, and what ran there from then on is missing", changes.join(" and "));
        (!changes.is_empty()).then(|| Cause::new(what, "measure again while the set of CPUs stays the same"))
    }
}
