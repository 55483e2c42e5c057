//! One event, with all that its text and its PMU say of it.

use ferf_abi::Attr;
use ferf_abi::attr::pmu::{HARDWARE, SOFTWARE};
use ferf_abi::attr::software;
use ferf_machine::{Reach, Tracer};

use crate::{Overrides, Quantity};

/// This is what perf calls the source of the times.
pub(crate) const TOOL_PMU: &str = "tool";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Counting,
    Sampling,
}

/// A `Tool` is what ferf measures itself: a time, or the bytes of a monitoring group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Duration,
    User,
    System,
    Resctrl(Quantity),
}

/// A `WallRole` says what an event adds to a wall-clock profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WallRole {
    /// It samples running threads, and is the one event that the recording lists.
    Clock,
    /// It samples each thread that leaves its CPU.
    EverySwitch,
    /// These two replace those above while threads switch often.
    SlowClock,
    SomeSwitches,
    /// It says who wakes a thread, and when. If it is `optional`, the recorder goes on without it.
    Wakeups {
        optional: bool,
    },
}

impl WallRole {
    /// Returns whether the event is on while sampling `is_thinned`, or while it is not.
    pub fn is_on(self, is_thinned: bool) -> bool {
        match self {
            WallRole::Clock | WallRole::EverySwitch => !is_thinned,
            WallRole::SlowClock | WallRole::SomeSwitches => is_thinned,
            WallRole::Wakeups { .. } => true,
        }
    }
}

/// A `Unit` says what a count is of.
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    /// It is empty for a plain number of events.
    pub name: String,
    /// It is what to multiply a count by.
    pub scale: f64,
}

impl Unit {
    pub(crate) fn of_clocks() -> Unit {
        Unit { name: "msec".to_owned(), scale: 1e-6 }
    }
}

impl Default for Unit {
    fn default() -> Unit {
        Unit { name: String::new(), scale: 1.0 }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    /// It is as it was typed, or with its PMU if the text stands for an event on each of several.
    pub name: String,
    /// It is the name that those events have together.
    pub family: Option<String>,
    /// This is its name with its PMU, where `name` is one of a PMU's own and does not say whose.
    pub full_name: Option<String>,
    /// It counts the events that the user knows of: those of a family have the same number.
    pub number: usize,
    pub attr: Attr,
    /// It holds the type and config of the same event by its other name: its PMU's own for a generic one, which a
    /// kernel may be unable to send to a core type, and the other way round.
    pub twin: Option<(u32, u64)>,
    pub reach: Reach,
    /// With `cpu=`, it is counted only on these CPUs.
    pub cpus: Option<Vec<u32>>,
    /// It is true if its PMU can run out of counters, and then lets events take turns.
    pub shares_counters: bool,
    /// It has a bit for each general counter that can take it, if a vendor's table says.
    pub counters: u32,
    /// This is that table's period, for when no rate is asked for.
    pub usual_period: Option<u64>,
    pub unit: Unit,
    /// Every CPU of a package gives the same count.
    pub per_package: bool,
    /// It is a level, and not a count that grows.
    pub snapshot: bool,
    /// With `percore`, the threads of a core are shown as one.
    pub per_core: bool,
    pub tool: Option<Tool>,
    /// It writes a trace, and no samples.
    pub tracer: Option<Tracer>,
    /// It holds bits of its config that a trace needs if it is made by CPU, and that no term has decided on.
    pub config_by_cpu: u64,
    /// It holds its system and its name there.
    pub tracepoint: Option<(String, String)>,
    pub filter: Option<String>,
    /// The recorder drops the samples that fail this.
    pub sample_filter: crate::SampleFilter,
    /// It is the path of the cgroup that it is limited to.
    pub cgroup: Option<String>,
    /// It is opened on whole CPUs, whichever tasks the other events watch.
    pub cpu_wide: bool,
    /// It writes to a second, smaller ring of each CPU, so that other events' large samples cannot crowd its records out.
    pub has_side_ring: bool,
    pub overrides: Overrides,
    /// It is `context-switches`, and the recorder makes its samples those of time off the CPU.
    pub off_cpu: bool,
    /// The recorder makes one event of wall-clock time from those that have a role.
    pub wall_role: Option<WallRole>,
    /// With `:P`, it is as precise as this machine allows.
    pub max_precise: bool,
    /// With `:S`, samples hold the values of the group's counters.
    pub sample_read: bool,
    /// With `:W`, its group is dissolved if it does not fit.
    pub weak: bool,
    /// With `:X`, it stays in the group that it was typed in.
    pub stays: bool,
    /// It is one of Intel's top-down shares, or the `slots` that those need. Neither can be sampled.
    pub is_topdown: bool,
    /// It holds the bits of `config2` that make the kernel leave out user space or itself, where the PMU cannot.
    pub software_filter: u64,
    /// It is true if `name` ends with modifiers, or with the slash before them.
    pub modified: bool,
}

impl Event {
    /// Returns its type and config as an event of the kernel's own list, whichever core type it is on.
    pub fn generic(&self) -> Option<(u32, u64)> {
        let (pmu, config) =
            self.twin.filter(|(pmu, _)| *pmu == HARDWARE).unwrap_or((self.attr.pmu, self.attr.config));
        Some((pmu, Attr::new(pmu, config).generic_config()?))
    }

    /// Returns whether it never happens in user space.
    pub fn happens_in_the_kernel(&self) -> bool {
        const SCHEDULER: [u64; 3] =
            [software::CONTEXT_SWITCHES, software::CPU_MIGRATIONS, software::CGROUP_SWITCHES];
        // These fire with the registers of user space. ferf's own probes go by the name that they were asked for by.
        let of_user_space = |system: &str| {
            ["syscalls", "uprobes", "user_events"].contains(&system)
                || ["probe_", "sdt_"].iter().any(|prefix| system.starts_with(prefix))
                || (system.starts_with("ferf_")
                    && !self.name.starts_with("kprobe:")
                    && !self.name.starts_with("kretprobe:"))
        };
        (self.attr.pmu == SOFTWARE && SCHEDULER.contains(&self.attr.config))
            || self.tracepoint.as_ref().is_some_and(|(system, _)| !of_user_space(system))
    }

    /// Returns whether its `cpu=` term, if it has one, lets it be on a CPU.
    pub fn may_be_on(&self, cpu: u32) -> bool {
        self.cpus.as_ref().is_none_or(|cpus| cpus.contains(&cpu))
    }

    pub fn goes_by(&self, name: &str) -> bool {
        self.name == name || self.family.as_deref() == Some(name)
    }

    /// Marks the names of an event that has been limited to user space.
    pub fn rename_as_user(&mut self) {
        let suffix = if std::mem::replace(&mut self.modified, true) { "u" } else { ":u" };
        match &mut self.family {
            Some(family) => {
                *family += suffix;
                self.name.push('u');
            }
            None => self.name += suffix,
        }
    }

    /// Makes its name say which PMU counts it.
    pub fn rename_with_pmu(&mut self) {
        if let Some(name) = self.full_name.take() {
            self.family = Some(std::mem::replace(&mut self.name, name));
        }
    }

    /// Returns the name that perf stores for it: only a core type's event has one of its own.
    pub fn stored_name(&self) -> &str {
        self.family.as_ref().filter(|_| !matches!(self.reach, Reach::CoreType(_))).unwrap_or(&self.name)
    }
}
