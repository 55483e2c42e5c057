//! The running kernel: its version, its build and its settings.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};

use serde::{Deserialize, Serialize};

use crate::{Machine, NoTracefs};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Kernel {
    pub release: String,
    pub architecture: String,
    /// It holds the options that ferf needs, without `CONFIG_`: `y`, `m` or `n`. It is empty if they are not known.
    pub config: BTreeMap<String, String>,
    /// It holds the lines about counters, unless the log cannot be read.
    pub log: Option<Vec<String>>,
    /// It is `integrity` or `confidentiality`.
    pub lockdown: Option<String>,
    pub kptr_restrict: u32,
    pub nmi_watchdog: bool,
    /// It is true if it has the `bpf` system call.
    pub bpf: Option<bool>,
    /// It says why tracefs cannot be read, if it cannot.
    pub tracefs: Option<NoTracefs>,
    pub symbols: Option<Symbols>,
}

/// `Symbols` says what `/proc/kallsyms` shows this user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symbols {
    Visible,
    Hidden,
    Absent,
}

const OPTIONS: [&str; 11] = [
    "PERF_EVENTS",
    "HW_PERF_EVENTS",
    "ARM_PMU",
    "ARM_PMUV3",
    "EVENT_TRACING",
    "KPROBE_EVENTS",
    "UPROBE_EVENTS",
    "BPF_EVENTS",
    "PERF_EVENTS_INTEL_RAPL",
    "HARDLOCKUP_DETECTOR_PERF",
    "KALLSYMS",
];

/// Returns the first three numbers of a kernel's release, such as `6.1.0-40-amd64`.
pub fn kernel_version(release: &str) -> [u32; 3] {
    let upstream =
        release.split(|sign: char| !sign.is_ascii_digit() && sign != '.').next().unwrap_or_default();
    let mut numbers = upstream.split('.').map(|number| number.parse().unwrap_or(0));
    std::array::from_fn(|_| numbers.next().unwrap_or(0))
}

impl Kernel {
    pub fn version(&self) -> [u32; 3] {
        kernel_version(&self.release)
    }
}

impl Machine {
    pub(crate) fn kernel_identity(&self) -> Kernel {
        Kernel {
            release: self.text("proc/sys/kernel/osrelease").unwrap_or_default(),
            architecture: rustix::system::uname().machine().to_string_lossy().into_owned(),
            ..Kernel::default()
        }
    }

    pub(super) fn kernel_facts(&self) -> Kernel {
        // The file lists the modes, with the current one in brackets.
        let modes = self.text("sys/kernel/security/lockdown").unwrap_or_default();
        Kernel {
            lockdown: modes.split(['[', ']']).nth(1).filter(|mode| *mode != "none").map(str::to_owned),
            kptr_restrict: self.number("proc/sys/kernel/kptr_restrict").unwrap_or(0),
            nmi_watchdog: self.has_nmi_watchdog(),
            bpf: Some(self.path("proc/sys/kernel/unprivileged_bpf_disabled").exists()),
            ..self.kernel_identity()
        }
    }

    pub(super) fn kernel_config(&self, release: &str) -> BTreeMap<String, String> {
        let packed = File::open(self.path("proc/config.gz"))
            .and_then(|file| io::read_to_string(flate2::read::GzDecoder::new(file)));
        let Some(text) = packed.ok().or_else(|| self.text(format!("boot/config-{release}"))) else {
            return BTreeMap::new();
        };
        let set: BTreeMap<&str, &str> =
            text.lines().filter_map(|line| line.strip_prefix("CONFIG_")?.split_once('=')).collect();
        OPTIONS
            .iter()
            .map(|&option| (option.to_owned(), set.get(option).unwrap_or(&"n").to_string()))
            .collect()
    }

    pub fn kernel_symbols(&self) -> Option<Symbols> {
        let file = match File::open(self.path("proc/kallsyms")) {
            Err(error) => {
                return Some(if error.kind() == io::ErrorKind::NotFound {
                    Symbols::Absent
                } else {
                    Symbols::Hidden
                });
            }
            Ok(file) => file,
        };
        // Per-CPU variables come first, and the first of those is at 0 for everyone.
        let code = BufReader::new(file).lines().map_while(Result::ok).find(|line| line.contains(" T "))?;
        Some(if code.trim_start_matches('0').starts_with(' ') { Symbols::Hidden } else { Symbols::Visible })
    }
}
