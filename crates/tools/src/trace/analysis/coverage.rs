//! Whether a recording has all that a thread did between an entry and an exit.
//!
//! If it does not, the thread can have left its syscall and entered another of the same name unseen.

use ferf_abi::attr::flag;
use ferf_diagnostic::Diagnostic;
use ferf_recording::feature::id;
use ferf_recording::{Event, Feature, Metadata};
use foldhash::HashSet;

use super::roles::Role;

/// In less time, in nanoseconds, no thread gets to another CPU and back.
const ROUND_TRIP: u64 = 3_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Whole,
    /// Only some CPUs were recorded.
    SomeCpus(Switches),
    /// Only every so many syscalls were recorded.
    Sampled,
}

/// This says where a recording has context switches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switches {
    Nowhere,
    OnRecordedCpus,
    Everywhere,
}

/// This says where a thread has been since its entry.
#[derive(Default)]
pub(super) struct CpuHistory {
    was_switched: bool,
    cpus: Vec<i32>,
}

impl CpuHistory {
    pub fn start(&mut self) {
        self.was_switched = false;
        self.cpus.clear();
    }

    pub fn switch(&mut self, cpu: i32) {
        self.was_switched = true;
        if !self.cpus.contains(&cpu) && self.cpus.len() <= ferf_samples::MAX_CPUS {
            self.cpus.push(cpu);
        }
    }
}

impl Coverage {
    /// A recording does not list its CPUs, but an event has an id for each CPU that it was opened on.
    pub fn of(metadata: &Metadata) -> Coverage {
        let is_of_syscalls =
            |event: &&Event| matches!(Role::of(event), Role::Entry { .. } | Role::Exit { .. });
        let mut syscalls = metadata.events.iter().filter(is_of_syscalls);
        if syscalls.clone().any(|event| event.attr.has(flag::FREQ) || event.attr.sample_period > 1) {
            return Coverage::Sampled;
        }
        let Some(event) = syscalls.next().filter(|event| !event.ids.is_empty()) else {
            return Coverage::Whole;
        };
        let online = match metadata.features.get(&id::NRCPUS) {
            Some(&Feature::Cpus { online, .. }) => online as usize,
            _ => 0,
        };
        let names_cpus =
            metadata.command_line().iter().any(|word| word.starts_with("-C") || word.starts_with("--cpu"));
        // An event that follows one thread everywhere has few ids too, but is not inherited.
        let has_few_ids = event.ids.len() < online && (event.attr.has(flag::INHERIT) || names_cpus);
        let is_wider = |other: &Event| other.attr.is_dummy() && other.ids.len() > event.ids.len();
        // perf 7.3 does not inherit the events of `-C`, and may store no more of its command line than its own name.
        let may_name_cpus = names_cpus || metadata.command_line().len() <= 1;
        let has_wider_dummy = may_name_cpus && metadata.events.iter().any(is_wider);
        if !has_few_ids && !has_wider_dummy {
            return Coverage::Whole;
        }
        Coverage::SomeCpus(match metadata.events.iter().find(|event| event.attr.has(flag::CONTEXT_SWITCH)) {
            None => Switches::Nowhere,
            Some(tracker) if is_wider(tracker) && tracker.ids.len() >= online => Switches::Everywhere,
            Some(_) => Switches::OnRecordedCpus,
        })
    }

    /// Returns whether an exit is sure to be that of the entry `duration` before it. `recorded` are the CPUs from which
    /// syscalls have come.
    pub(super) fn joins(self, duration: u64, cpu_history: &CpuHistory, recorded: &HashSet<i32>) -> bool {
        match self {
            Coverage::Whole => true,
            Coverage::Sampled => false,
            Coverage::SomeCpus(Switches::Nowhere) => duration < ROUND_TRIP,
            Coverage::SomeCpus(Switches::OnRecordedCpus) => !cpu_history.was_switched,
            Coverage::SomeCpus(Switches::Everywhere) => {
                cpu_history.cpus.iter().all(|cpu| recorded.contains(cpu))
            }
        }
    }

    /// Returns what to tell the user if `count` calls were not joined for lack of coverage.
    pub fn warning(self, count: u64) -> Option<Diagnostic> {
        let (why, fix) = match self {
            _ if count == 0 => return None,
            Coverage::Whole => return None,
            Coverage::Sampled => ("only some syscalls were recorded", "record with -c 1, and without -F"),
            Coverage::SomeCpus(Switches::Everywhere) => {
                ("their threads ran on CPUs that were not recorded", "record without -C")
            }
            Coverage::SomeCpus(_) => (
                "their threads can have run on CPUs that were not recorded",
                "record with `ferf trace record`, which notes where each thread runs, or without -C",
            ),
        };
        Some(Diagnostic::new(format!("{count} exits are not joined to an entry, because {why}"), fix))
    }
}
