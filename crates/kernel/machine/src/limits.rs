//! The kernel's settings for `perf_event_open`.

use serde::{Deserialize, Serialize};

use crate::Machine;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// It is `None` on a kernel without perf events.
    pub paranoid: Option<i32>,
    pub max_sample_rate: u64,
    pub max_stack: u64,
    /// It is what a user may lock for each CPU's ring, beyond `ulimit -l`.
    pub mlock_kb: u64,
}

impl Default for Limits {
    /// Returns the kernel's own defaults.
    fn default() -> Limits {
        Limits { paranoid: Some(2), max_sample_rate: 100_000, max_stack: 127, mlock_kb: 516 }
    }
}

impl Machine {
    pub fn limits(&self) -> Limits {
        let (path, usual) = (|name| format!("proc/sys/kernel/perf_event_{name}"), Limits::default());
        Limits {
            paranoid: self.number(path("paranoid")),
            max_sample_rate: self.number(path("max_sample_rate")).unwrap_or(usual.max_sample_rate),
            max_stack: self.number(path("max_stack")).unwrap_or(usual.max_stack),
            mlock_kb: self.number(path("mlock_kb")).unwrap_or(usual.mlock_kb),
        }
    }
}
