//! What this process may do.

use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};

use crate::{Machine, field};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    pub root: bool,
    /// It holds those of [`CAPABILITIES`] that are in effect, such as `CAP_PERFMON`.
    pub capabilities: Vec<String>,
    /// In a user namespace, no capability counts for perf events.
    pub user_namespace: bool,
    pub seccomp: bool,
    /// These are the hard limit, and the soft one of `ulimit -l`. It is `None` for no limit.
    pub open_files: Option<u64>,
    pub locked_kb: Option<u64>,
}

const CAPABILITIES: [(u32, &str); 6] = [
    (14, "CAP_IPC_LOCK"),
    (19, "CAP_SYS_PTRACE"),
    (21, "CAP_SYS_ADMIN"),
    (34, "CAP_SYSLOG"),
    (38, "CAP_PERFMON"),
    (39, "CAP_BPF"),
];

impl User {
    pub fn has(&self, capability: &str) -> bool {
        !self.user_namespace && self.capabilities.iter().any(|name| name == capability)
    }

    /// Returns whether `perf_event_paranoid` up to 2 does not apply.
    pub fn may_monitor(&self) -> bool {
        self.has("CAP_PERFMON") || self.has("CAP_SYS_ADMIN")
    }
}

impl Machine {
    pub(super) fn user_facts(&self) -> User {
        let status = self.text("proc/self/status").unwrap_or_default();
        let effective =
            field(&status, "CapEff").and_then(|bits| u64::from_str_radix(bits, 16).ok()).unwrap_or(0);
        let held = CAPABILITIES.iter().filter(|(bit, _)| effective >> bit & 1 != 0);
        User {
            root: rustix::process::geteuid().is_root(),
            capabilities: held.map(|(_, name)| name.to_string()).collect(),
            user_namespace: self
                .text("proc/self/uid_map")
                .is_some_and(|map| !map.ends_with(&u32::MAX.to_string())),
            seccomp: field(&status, "Seccomp") == Some("2"),
            open_files: getrlimit(Resource::Nofile).maximum,
            locked_kb: getrlimit(Resource::Memlock).current.map(|bytes| bytes >> 10),
        }
    }

    /// Returns as many as this user can see, and find in a fraction of a second.
    pub(super) fn holders(&self) -> Vec<String> {
        const PATIENCE: Duration = Duration::from_millis(300);
        let started = Instant::now();
        let holds = |&pid: &i32| {
            let files =
                std::fs::read_dir(self.path(format!("proc/{pid}/fd"))).into_iter().flatten().flatten();
            let mut targets = files
                .take_while(|_| started.elapsed() < PATIENCE)
                .filter_map(|file| std::fs::read_link(file.path()).ok());
            pid != std::process::id() as i32
                && targets.any(|target| target.as_os_str() == "anon_inode:[perf_event]")
        };
        let named = |pid| Some(format!("{} ({pid})", String::from_utf8_lossy(&self.status(pid)?.name)));
        self.processes()
            .into_iter()
            .take_while(|_| started.elapsed() < PATIENCE)
            .filter(holds)
            .filter_map(named)
            .collect()
    }
}
