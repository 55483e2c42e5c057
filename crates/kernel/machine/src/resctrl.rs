//! The resctrl file system. See the kernel's `Documentation/filesystems/resctrl.rst`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Machine, field};

/// The kernel makes this directory if it has resctrl and the CPU has a use for it.
const MOUNT: &str = "sys/fs/resctrl";

/// A `Resctrl` says how far a machine is from monitoring its cache.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resctrl {
    /// It says whether the CPU's flags offer monitoring.
    Absent {
        offered: bool,
    },
    Unmounted,
    /// `events` is empty if it only shares the cache out.
    Mounted {
        events: Vec<String>,
        writable: bool,
    },
}

impl Machine {
    /// Returns where it is mounted, if it is.
    pub fn resctrl_root(&self) -> Option<PathBuf> {
        let usual = self.path(MOUNT);
        if usual.join("info").exists() {
            return Some(usual);
        }
        (self.is_live() && usual.exists()).then(|| self.mounted(|kind, _| kind == "resctrl")).flatten()
    }

    pub fn resctrl(&self) -> Resctrl {
        match self.resctrl_root() {
            Some(root) => Resctrl::Mounted {
                events: (Machine::at(&root).text("info/L3_MON/mon_features").unwrap_or_default())
                    .split_whitespace()
                    .map(str::to_owned)
                    .collect(),
                writable: rustix::fs::accessat(
                    rustix::fs::CWD,
                    root.join("mon_groups"),
                    rustix::fs::Access::WRITE_OK,
                    rustix::fs::AtFlags::EACCESS,
                )
                .is_ok(),
            },
            None if self.path(MOUNT).exists() => Resctrl::Unmounted,
            None => Resctrl::Absent {
                offered: field(&self.first_cpu_info(), "flags")
                    .is_some_and(|flags| flags.contains("cqm_llc")),
            },
        }
    }
}
