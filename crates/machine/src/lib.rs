//! Facts about a machine, and the step from facts and a failure to a cause and a fix.
//!
//! A [`Machine`] reads `/sys` and `/proc` under a root that the caller gives, so a tree captured from other
//! hardware is a test input. Each fact is read only when it is asked for. [`Limits::explain`] does no I/O.

mod cpus;
mod limits;
mod tasks;

use std::fs;
use std::path::{Path, PathBuf};

pub use cpus::{CpuPlace, MemoryNode, parse_cpu_list};
pub use limits::{Cause, Limits, Refusal};
pub use tasks::{Region, Status};

#[derive(Clone, Debug)]
pub struct Machine {
    root: PathBuf,
}

impl Machine {
    pub fn this() -> Machine {
        Machine::at("/")
    }

    pub fn at(root: impl Into<PathBuf>) -> Machine {
        Machine { root: root.into() }
    }

    /// A file's text without the space around it.
    fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        Some(String::from_utf8_lossy(&fs::read(self.root.join(path)).ok()?).trim().to_owned())
    }

    fn number<T: std::str::FromStr>(&self, path: impl AsRef<Path>) -> Option<T> {
        self.text(path)?.parse().ok()
    }

    /// The names in a directory, sorted.
    fn names(&self, path: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(path)).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    /// Each PMU's type and name.
    pub fn pmus(&self) -> Vec<(u32, String)> {
        const DEVICES: &str = "sys/bus/event_source/devices";
        self.names(DEVICES)
            .into_iter()
            .filter_map(|name| Some((self.number(format!("{DEVICES}/{name}/type"))?, name)))
            .collect()
    }

    /// The loaded modules: name, address and size. The address is zero where it is hidden.
    pub fn modules(&self) -> Vec<(String, u64, u64)> {
        let module = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [name, size, _, _, _, address, ..] => Some((
                name.to_owned(),
                u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?,
                size.parse().ok()?,
            )),
            _ => None,
        };
        self.text("proc/modules").unwrap_or_default().lines().filter_map(module).collect()
    }

    /// The directory of the cgroup hierarchy that has the `perf_event` controller.
    pub fn cgroup_root(&self) -> Option<PathBuf> {
        let mounts = self.text("proc/mounts")?;
        let mounted = |wanted: fn(&str, &str) -> bool| {
            mounts.lines().find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
                [_, path, kind, options, ..] if wanted(kind, options) => {
                    Some(self.root.join(path.trim_start_matches('/')))
                }
                _ => None,
            })
        };
        mounted(|kind, options| kind == "cgroup" && options.split(',').any(|option| option == "perf_event"))
            .or_else(|| mounted(|kind, _| kind == "cgroup2"))
    }
}

/// The value of the first line of the form `key: value`.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines()
        .find_map(|line| line.split_once(':').filter(|(name, _)| name.trim_end().ends_with(key)))
        .map(|(_, value)| value.trim())
}

/// The number that starts a field such as `MemTotal: 1024 kB`.
fn leading_number<T: std::str::FromStr>(text: &str, key: &str) -> Option<T> {
    field(text, key)?.split_whitespace().next()?.parse().ok()
}
