//! Facts about a machine, and the step from facts and a failure to a cause and a fix.
//!
//! A [`Machine`] reads `/sys` and `/proc` under a root that the caller gives, so a tree captured from other
//! hardware is a test input. Each fact is read only when it is asked for. [`Facts`] is what a diagnosis
//! rests on, and its `explain` functions do no I/O.

mod cause;
mod cgroups;
mod cpus;
mod descriptors;
mod diagnosis;
pub mod facts;
mod hotplug;
mod identity;
mod limits;
mod memory;
mod packages;
mod pmu;
mod process_table;
mod resctrl;
mod root_ports;
mod smi;
mod tasks;
mod trace_units;
mod tracefs;
mod tracer;

use std::fs;
use std::path::{Path, PathBuf};

pub use cause::only_in_the_kernel;
pub use cpus::{CpuCache, CpuPlace, MemoryNode, parse_cpu_list};
pub use diagnosis::{Fault, Refusal};
pub use facts::{Facts, kernel_version};
pub use hotplug::{Arrival, Hotplug};
pub use limits::Limits;
pub use memory::MemorySampler;
pub use pmu::{Alias, Pmu, Reach};
pub use process_table::{NAME_LENGTH, Process, ProcessTable};
pub use resctrl::Resctrl;
pub use root_ports::RootPort;
pub use smi::FreezeOnSmi;
pub use tasks::{Activity, Blocked, Region, Status};
pub use trace_units::TraceUnit;
pub use tracefs::{NoTracefs, Tracefs};
pub use tracer::Tracer;

#[derive(Clone, Debug)]
pub struct Machine {
    root: PathBuf,
    /// It stands in for `sys` under the root.
    sysfs: Option<PathBuf>,
    /// It is where debugfs is, if the user has said so. Its `tracing` is then the only tracefs.
    debugfs: Option<PathBuf>,
}

/// This variable names the directory of debugfs.
pub const DEBUGFS_VARIABLE: &str = "PERF_DEBUGFS_DIR";

impl Machine {
    /// As with perf, `SYSFS_PATH` names a directory to take for `/sys`.
    pub fn this() -> Machine {
        let debugfs = std::env::var_os(DEBUGFS_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        Machine { root: "/".into(), sysfs: std::env::var_os("SYSFS_PATH").map(PathBuf::from), debugfs }
    }

    pub fn at(root: impl Into<PathBuf>) -> Machine {
        Machine { root: root.into(), sysfs: None, debugfs: None }
    }

    /// Returns whether the files are the running kernel's own.
    fn is_live(&self) -> bool {
        self.root == Path::new("/") && self.sysfs.is_none()
    }

    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        match (&self.sysfs, path.as_ref().strip_prefix("sys")) {
            (Some(sysfs), Ok(rest)) => sysfs.join(rest),
            _ => self.root.join(path),
        }
    }

    /// Returns a file's text without the space around it.
    fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        Some(String::from_utf8_lossy(&fs::read(self.path(path)).ok()?).trim().to_owned())
    }

    fn number<T: std::str::FromStr>(&self, path: impl AsRef<Path>) -> Option<T> {
        self.text(path)?.parse().ok()
    }

    /// Returns the names in a directory, sorted.
    fn names(&self, path: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.path(path)).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    /// Returns where the first file system is mounted whose type and options are `wanted`.
    fn mounted(&self, wanted: fn(&str, &str) -> bool) -> Option<PathBuf> {
        self.text("proc/mounts")?.lines().find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, path, kind, options, ..] if wanted(kind, options) => {
                Some(self.root.join(path.trim_start_matches('/')))
            }
            _ => None,
        })
    }
}

/// Returns the value of the first line of the form `key: value`.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines()
        .find_map(|line| line.split_once(':').filter(|(name, _)| name.trim_end().ends_with(key)))
        .map(|(_, value)| value.trim())
}

/// Returns the number that starts a field such as `MemTotal: 1024 kB`.
fn leading_number<T: std::str::FromStr>(text: &str, key: &str) -> Option<T> {
    field(text, key)?.split_whitespace().next()?.parse().ok()
}
