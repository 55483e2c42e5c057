//! The classes of work, and the tracepoints of each.

use ferf_diagnostic::Diagnostic;

use crate::record::tracepoints::Tracepoints;
use crate::shared::failure::Result;
use crate::shared::values;
use crate::shared::watching::EventFlag;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    Irq,
    Softirq,
    Workqueue,
    Sched,
}

impl Class {
    pub const ALL: [Class; 4] = [Class::Irq, Class::Softirq, Class::Workqueue, Class::Sched];
    /// These have handlers with an entry and an exit. `sched` only says which task was running.
    pub const WORK: [Class; 3] = [Class::Irq, Class::Softirq, Class::Workqueue];

    pub fn name(self) -> &'static str {
        match self {
            Class::Irq => "irq",
            Class::Softirq => "softirq",
            Class::Workqueue => "workqueue",
            Class::Sched => "sched",
        }
    }

    pub fn tracepoints(self) -> Tracepoints<'static> {
        let (system, names) = match self {
            Class::Irq => ("irq", "irq_handler_entry irq_handler_exit"),
            Class::Softirq => ("irq", "softirq_raise softirq_entry softirq_exit"),
            Class::Workqueue => {
                ("workqueue", "workqueue_activate_work workqueue_execute_start workqueue_execute_end")
            }
            Class::Sched => ("sched", "sched_switch"),
        };
        Tracepoints { system, names, needs: "a kernel built with CONFIG_EVENT_TRACING" }
    }
}

/// Parses a list of classes. One that is named twice is recorded once.
pub fn parse(text: &str) -> Result<Vec<Class>, Diagnostic> {
    let mut classes = Vec::new();
    for class in values::words(text, &Class::ALL.map(|class| (class.name(), class)))? {
        if !classes.contains(&class) {
            classes.push(class);
        }
    }
    Ok(classes)
}

/// Returns the classes as `-k` takes them.
pub fn list(classes: &[Class]) -> String {
    classes.iter().map(|class| class.name()).collect::<Vec<_>>().join(",")
}

/// Returns the running kernel's events for these classes.
pub fn events(classes: &[Class]) -> Result<Vec<EventFlag>> {
    let mut events = Vec::new();
    for class in classes {
        events.extend(class.tracepoints().events()?);
    }
    Ok(events)
}
