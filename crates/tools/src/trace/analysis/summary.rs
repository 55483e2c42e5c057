//! Each thread's syscalls, counted and timed.

use std::collections::BTreeMap;

use ferf_process::NameId;
use foldhash::HashMap;

/// Times are in nanoseconds, and are of the calls whose entry and exit were both seen.
#[derive(Clone, Debug, Default)]
pub struct CallStatistics {
    /// It is `None` for a number that the table lacks.
    pub name: Option<&'static str>,
    pub number: i64,
    pub calls: u64,
    /// It counts the failures by errno.
    pub errors: BTreeMap<u32, u64>,
    pub total: u64,
    pub shortest: u64,
    pub longest: u64,
    pub mean: f64,
    timed: u64,
    /// It is the sum of the squared distances from the mean.
    squares: f64,
}

impl CallStatistics {
    pub(super) fn add(&mut self, errno: Option<u32>, duration: Option<u64>) {
        self.calls += 1;
        if let Some(errno) = errno {
            *self.errors.entry(errno).or_default() += 1;
        }
        let Some(duration) = duration else { return };
        self.shortest = if self.timed == 0 { duration } else { self.shortest.min(duration) };
        (self.timed, self.total) = (self.timed + 1, self.total.saturating_add(duration));
        self.longest = self.longest.max(duration);
        let distance = duration as f64 - self.mean;
        self.mean += distance / self.timed as f64;
        self.squares += distance * (duration as f64 - self.mean);
    }

    /// Returns the standard error of the mean in percent of it, which perf calls `stddev`.
    pub fn spread(&self) -> f64 {
        let count = self.timed as f64;
        if self.timed < 2 || self.mean == 0.0 {
            0.0
        } else {
            100.0 * (self.squares / (count - 1.0) / count).sqrt() / self.mean
        }
    }
}

/// A `SummaryMode` says whose calls are counted together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SummaryMode {
    Thread,
    Total,
    Cgroup,
}

/// It is one thread's, or that of all the threads that the [`SummaryMode`] puts together.
#[derive(Clone, Debug, Default)]
pub struct ThreadSummary {
    /// It is the id of the thread or of the cgroup.
    pub key: u64,
    pub tid: i32,
    pub name: Option<NameId>,
    pub events: u64,
    pub major_faults: u64,
    pub minor_faults: u64,
    /// It counts nanoseconds on a CPU.
    pub runtime: u64,
    /// The key is whether the program is a 32-bit one, and the call's number.
    pub(super) calls: HashMap<(bool, i64), CallStatistics>,
}

impl ThreadSummary {
    /// Returns the calls, with the longest total time first.
    pub fn calls(&self) -> Vec<&CallStatistics> {
        let mut calls: Vec<_> = self.calls.values().collect();
        calls.sort_by_key(|call| (std::cmp::Reverse(call.total), call.number, call.name));
        calls
    }
}

#[derive(Default)]
pub struct Summary {
    pub events: u64,
    pub(super) threads: HashMap<u64, ThreadSummary>,
}

impl Summary {
    /// Returns the threads with the busiest last.
    pub fn threads(&self) -> Vec<&ThreadSummary> {
        let mut threads: Vec<_> = self.threads.values().collect();
        threads.sort_by_key(|thread| (thread.events, thread.key));
        threads
    }
}
