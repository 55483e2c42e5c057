//! What to record, and how.

use std::ffi::OsString;
use std::time::Duration;

use ferf_capture::{Control, Tasks};
use ferf_events::{CallGraph, EventSet, Rate};

use crate::{Destination, StopHandle};

/// What goes into the attrs.
#[derive(Clone, Debug)]
pub struct Sampling {
    pub rate: Rate,
    /// Refuse a frequency above the kernel's limit, and do not lower it.
    pub strict_rate: bool,
    pub call_graph: Option<CallGraph>,
    /// The `branch_sample_type`, or 0 for no branches.
    pub branches: u64,
    /// Masks of the registers to sample: where the event hit, and in user space.
    pub registers: u64,
    pub user_registers: u64,
    /// `ferf_abi::attr::field`s to add to the usual ones, and to leave out.
    pub added_fields: u64,
    pub removed_fields: u64,
    /// `ferf_abi::attr::flag`s for every event, and for the one that carries side-band records.
    pub flags: u64,
    pub sideband_flags: u64,
    /// Have the kernel walk a user stack once, when its thread returns to user space.
    pub defers_call_chains: bool,
    /// Leave out the mappings of data even for copied stacks, which perf may then fail to unwind.
    pub no_data_maps: bool,
    /// Put enabled and running times in each reading.
    pub read_times: bool,
    pub clock: Option<i32>,
    /// Keep only the newest ring's worth of samples.
    pub overwrite: bool,
    /// Wake for every sample.
    pub unbuffered: bool,
}

/// When to finish one file and start the next.
#[derive(Clone, Debug, Default)]
pub struct Switching {
    pub on_signal: bool,
    pub size: Option<u64>,
    pub interval: Option<Duration>,
    /// How many finished files to keep.
    pub keep: Option<usize>,
}

/// How a hardware trace is kept.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tracing {
    /// The size of each AUX ring in bytes is a power of two, and at least a page.
    pub ring_size: Option<usize>,
    pub snapshots: Option<Snapshots>,
}

/// The trace is kept only when that is asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Snapshots {
    /// How much of each ring to keep.
    pub size: Option<usize>,
    pub at_end: bool,
}

pub struct Options {
    pub events: EventSet,
    pub sampling: Sampling,
    /// `None` to watch the command.
    pub tasks: Option<Tasks>,
    pub cpus: Option<Vec<u32>>,
    /// With `tasks`, the command only says how long to record.
    pub command: Vec<OsString>,
    /// The size in bytes is a power of two, and at least a page.
    pub ring_size: Option<usize>,
    /// A ring for each thread, and not for each CPU. New threads are then not watched.
    pub per_thread: bool,
    pub tracing: Tracing,
    /// When to turn sampling on and off in turn, starting from off. `None` samples from the start.
    pub schedule: Option<Vec<Duration>>,
    pub control: Option<Control>,
    /// With this, another thread can end the recording.
    pub stop: Option<StopHandle>,
    pub destination: Destination,
    /// With this, every file's name ends with the time when it was finished.
    pub switching: Option<Switching>,
    pub max_size: Option<u64>,
    pub compression: Option<u32>,
    /// Compress and write on another thread, while this one goes back to the rings.
    pub write_behind: bool,
    /// Whether the recording holds build ids, and its files the names of their functions.
    pub build_ids: bool,
    /// Whether the recorder may choose the monotonic clock if `sampling` names none.
    pub usual_clock: bool,
    /// The destination is a pipe whose reader shows records as they come, and ends the recording by closing it.
    pub live: bool,
    /// Names are also looked for in this build-id cache.
    pub cache: Option<ferf_symbols::Cache>,
    /// What the recording says wrote it.
    pub version: String,
}
