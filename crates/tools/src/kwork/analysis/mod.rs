//! What the kernel's interrupts, softirqs and workqueues did.
//!
//! Work is raised, enters its handler, and exits. [`pairing`] joins those events for the tables and for `timehist`, and
//! [`usage`] divides each CPU's time among its tasks and the handlers that interrupt them. Times are in nanoseconds.

pub mod pairing;
pub mod totals;
pub mod usage;
pub mod works;

use std::ops::RangeInclusive;

use ferf_profile::traced::Tracepoint;

use super::classes::Class;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Raise,
    Entry,
    Exit,
}

/// A `Kind` is what a tracepoint reports. A switch is the exit of a task.
#[derive(Clone, Copy)]
pub struct Kind {
    class: Class,
    stage: Stage,
}

const fn tracepoint(
    name: &'static str,
    class: Class,
    stage: Stage,
    fields: &'static [&str],
) -> Tracepoint<Kind> {
    Tracepoint { name, kind: Kind { class, stage }, fields }
}

/// The first field of each is what its work goes by: a number, or the address of a `work_struct`.
const TRACEPOINTS: &[Tracepoint<Kind>] = &[
    tracepoint("irq_handler_entry", Class::Irq, Stage::Entry, &["irq", "name"]),
    tracepoint("irq_handler_exit", Class::Irq, Stage::Exit, &["irq"]),
    tracepoint("softirq_raise", Class::Softirq, Stage::Raise, &["vec"]),
    tracepoint("softirq_entry", Class::Softirq, Stage::Entry, &["vec"]),
    tracepoint("softirq_exit", Class::Softirq, Stage::Exit, &["vec"]),
    tracepoint("workqueue_activate_work", Class::Workqueue, Stage::Raise, &["work"]),
    tracepoint("workqueue_execute_start", Class::Workqueue, Stage::Entry, &["work", "function"]),
    tracepoint("workqueue_execute_end", Class::Workqueue, Stage::Exit, &["work"]),
    tracepoint(
        "sched_switch",
        Class::Sched,
        Stage::Exit,
        &["prev_pid", "prev_comm", "next_pid", "next_comm"],
    ),
];

/// Handlers nest more deeply only where exits are missing.
const MAX_NESTING: usize = 8;

pub struct Filter {
    pub classes: Vec<Class>,
    /// It is sorted, and empty for all CPUs.
    pub cpus: Vec<u32>,
    pub name: Option<String>,
    pub window: RangeInclusive<u64>,
}

impl Filter {
    fn has_cpu(&self, cpu: usize) -> bool {
        self.cpus.is_empty() || self.cpus.binary_search(&(cpu as u32)).is_ok()
    }

    /// Returns whether `-n` lets through something that goes by any of these names.
    fn has_name(&self, names: &[&[u8]]) -> bool {
        let is_among =
            |wanted: &String| names.iter().any(|name| name.eq_ignore_ascii_case(wanted.as_bytes()));
        self.name.as_ref().is_none_or(is_among)
    }
}
