//! The vendors' tables of events and metrics.
//!
//! [`Tables::load`] finds the tables for a machine's CPUs in the data directories, in the layout of Intel's perfmon
//! repository or of the kernel's `pmu-events`, and gives both in one form: events as terms of the machine's PMUs, and
//! metrics as expressions in the kernel's dialect. That reads megabytes, so callers ask only once a name has turned
//! out not to be the kernel's. [`install`] puts a machine's tables into those directories.

mod definition;
mod event;
mod install;
mod json;
mod load;
mod mapfile;
mod metric;
mod perfmon;
mod places;
mod units;

use std::path::PathBuf;

pub use definition::{Definition, Grouping};
pub use event::Named;
use ferf_diagnostic::Diagnostic;
pub use install::{InstallError, Source, architecture, cpu_ids, install, publisher};
pub use mapfile::{cpu_id, is_cpu};

#[derive(Debug, Default)]
pub struct Tables {
    /// It is the directory of the mapfile.
    pub source: PathBuf,
    /// They are sorted by name. A name has an entry for each kind of PMU that has it.
    pub events: Vec<Named>,
    pub metrics: Vec<Definition>,
    /// It holds the names and descriptions of those metric groups that have one.
    pub groups: Vec<(String, String)>,
    /// It holds events of the cores, with the mean of the cycles that their instructions take to retire.
    latencies: Vec<(String, f64)>,
}

/// A `Missing` says why there are no tables.
#[derive(Debug)]
pub struct Missing {
    pub cause: Diagnostic,
    /// They are installed, and cannot be read.
    pub broken: bool,
}

impl Tables {
    pub fn mean_latency(&self, event: &str) -> Option<f64> {
        self.latencies.iter().find(|(name, _)| name.eq_ignore_ascii_case(event)).map(|(_, mean)| *mean)
    }

    /// The case of `name` carries no meaning.
    pub fn named(&self, name: &str) -> &[Named] {
        let name = name.to_ascii_lowercase();
        let rest = &self.events[self.events.partition_point(|event| event.name < name)..];
        &rest[..rest.partition_point(|event| event.name == name)]
    }
}
