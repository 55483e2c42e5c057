//! Event text to attrs.
//!
//! [`Parser::add`] reads what follows `-e`, in two steps: `syntax` finds the parts, and `resolve` looks their names
//! up on a machine. It sets only what the text says: what to count, and at which privilege levels. How often to
//! sample and what to keep of each sample is the caller's business. sysfs, tracefs and the vendors' tables are read only
//! for the names that need them. A probe or a BPF object is only recognized here, and left to the caller's [`Maker`].

#![forbid(unsafe_code)]

pub mod accesses;
mod arm_tracers;
mod breakpoint;
mod catalog;
mod descriptions;
mod error;
mod instances;
mod made;
mod modifiers;
mod names;
mod pmu;
mod pt;
mod resctrl;
mod resolve;
mod shelf;
mod slots;
mod syntax;
pub mod tables;
mod terms;
mod tracepoint;

use std::ops::Range;

pub use arm_tracers::config_bits;
pub use catalog::{Entry, Kind, catalog, listed_pmus};
pub use error::{SyntaxError, nearest};
use ferf_abi::Attr;
use ferf_abi::attr::pmu::{HARDWARE, SOFTWARE};
use ferf_abi::attr::software;
use ferf_machine::{Reach, Tracer};
pub use made::{Made, Maker, Recipe};
pub use pmu::shares_counters;
pub use resctrl::Quantity;
pub use resolve::{Parser, Purpose};
pub use shelf::Shelf;
pub use syntax::made_length;
pub use terms::{CallGraph, Overrides, Rate};
pub use tracepoint::matches;

/// What ferf measures itself: a time, or the bytes of a monitoring group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Duration,
    User,
    System,
    Resctrl(Quantity),
}

/// What a count is of.
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    /// Empty for a plain number of events.
    pub name: String,
    /// What to multiply a count by.
    pub scale: f64,
}

impl Unit {
    fn of_clocks() -> Unit {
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
    /// As it was typed, or with its PMU if the text stands for an event on each of several.
    pub name: String,
    /// The name that those events have together.
    pub family: Option<String>,
    /// Its name with its PMU, where `name` is one of a PMU's own and does not say whose.
    pub full_name: Option<String>,
    /// Counts the events that the user knows of: those of a family have the same.
    pub number: usize,
    pub attr: Attr,
    /// The type and config of the same event by its other name: its PMU's own for a generic one, which a kernel may
    /// be unable to send to a core type, and the other way round.
    pub twin: Option<(u32, u64)>,
    pub reach: Reach,
    /// `cpu=`: it is counted only on these CPUs.
    pub cpus: Option<Vec<u32>>,
    /// Whether its PMU can run out of counters, and then lets events take turns.
    pub shares_counters: bool,
    /// A bit for each general counter that can take it, if a vendor's table says.
    pub counters: u32,
    /// That table's period, for when no rate is asked for.
    pub usual_period: Option<u64>,
    pub unit: Unit,
    /// Every CPU of a package gives the same count.
    pub per_package: bool,
    /// It is a level, and not a count that grows.
    pub snapshot: bool,
    /// `percore`: the threads of a core are shown as one.
    pub per_core: bool,
    pub tool: Option<Tool>,
    /// It writes a trace, and no samples.
    pub tracer: Option<Tracer>,
    /// Bits of its config that a trace needs if it is made by CPU, and that no term has decided on.
    pub config_by_cpu: u64,
    /// Its system and its name there.
    pub tracepoint: Option<(String, String)>,
    pub filter: Option<String>,
    /// The path of the cgroup that it is limited to.
    pub cgroup: Option<String>,
    /// It is opened on whole CPUs, whichever tasks the other events watch.
    pub cpu_wide: bool,
    pub overrides: Overrides,
    /// It is `context-switches`, and the recorder makes its samples those of time off the CPU.
    pub off_cpu: bool,
    /// `:P`: as precise as this machine allows.
    pub most_precise: bool,
    /// `:S`: samples hold the values of the group's counters.
    pub sample_read: bool,
    /// `:W`: if it does not fit its group, the group is dissolved.
    pub weak: bool,
    /// `:X`: it stays in the group that it was typed in.
    pub stays: bool,
    /// It is one of Intel's top-down shares, or the `slots` that those need. Neither can be sampled.
    pub is_topdown: bool,
    /// The bits of `config2` that make the kernel leave out user space or itself, where the PMU cannot.
    pub software_filter: u64,
    /// Whether `name` ends with modifiers, or with the slash before them.
    pub modified: bool,
}

impl Event {
    /// Its type and config as an event of the kernel's own list, whichever core type it is on.
    pub fn generic(&self) -> Option<(u32, u64)> {
        let (pmu, config) =
            self.twin.filter(|(pmu, _)| *pmu == HARDWARE).unwrap_or((self.attr.pmu, self.attr.config));
        Some((pmu, Attr::new(pmu, config).generic_config()?))
    }

    /// Whether it never happens in user space.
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

    /// Whether its `cpu=` term, if it has one, lets it be on a CPU.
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

    /// The name that perf stores for it: only a core type's event has one of its own.
    pub fn stored_name(&self) -> &str {
        self.family.as_ref().filter(|_| !matches!(self.reach, Reach::CoreType(_))).unwrap_or(&self.name)
    }
}

/// Events that are scheduled together. The first leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: Option<String>,
    pub events: Range<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EventSet {
    pub events: Vec<Event>,
    pub groups: Vec<Group>,
}

impl EventSet {
    /// The event's group, if it is in one with other events.
    pub fn group_of(&self, event: usize) -> Option<&Group> {
        self.groups.iter().find(|group| group.events.contains(&event) && group.events.len() > 1)
    }

    /// The event that leads `event`, unless that leads itself.
    pub fn leader_of(&self, event: usize) -> Option<usize> {
        self.group_of(event).map(|group| group.events.start).filter(|&leader| leader != event)
    }

    /// The events that are scheduled with `event`, itself among them.
    pub fn mates_of(&self, event: usize) -> Range<usize> {
        self.group_of(event).map_or(event..event + 1, |group| group.events.clone())
    }

    /// The event that takes the samples of `event`'s group under `:S`: the first that can.
    pub fn sampler_of(&self, event: usize) -> Option<usize> {
        self.mates_of(event).find(|&index| !self.events[index].is_topdown)
    }

    /// The one of some events that decides where they can be together. There must be one.
    pub fn pickiest(&self, members: impl Iterator<Item = usize>) -> &Event {
        let events = members.map(|index| &self.events[index]);
        events.min_by_key(|event| event.reach == Reach::Anywhere).expect("a group has a leader")
    }

    pub fn retain(&mut self, keep: impl Fn(&Event) -> bool) {
        let kept_before = |index: usize| self.events[..index].iter().filter(|event| keep(event)).count();
        for group in &mut self.groups {
            group.events = kept_before(group.events.start)..kept_before(group.events.end);
        }
        self.events.retain(keep);
    }

    /// Lets the events of `event`'s group go their own ways.
    pub fn dissolve(&mut self, event: usize) {
        self.groups.retain(|group| !group.events.contains(&event));
    }

    /// How many events the user knows of.
    pub fn numbers(&self) -> usize {
        self.events.iter().map(|event| event.number + 1).max().unwrap_or(0)
    }

    /// All the events, once for each cgroup.
    pub fn for_each_cgroup(&self, cgroups: &[String]) -> EventSet {
        let (mut all, numbers) = (EventSet::default(), self.numbers());
        for (copy, cgroup) in cgroups.iter().enumerate() {
            let start = all.events.len();
            all.groups.extend(self.groups.iter().map(|group| Group {
                name: group.name.clone(),
                events: start + group.events.start..start + group.events.end,
            }));
            all.events.extend(self.events.iter().map(|event| Event {
                cgroup: Some(cgroup.clone()),
                number: copy * numbers + event.number,
                ..event.clone()
            }));
        }
        all
    }
}
