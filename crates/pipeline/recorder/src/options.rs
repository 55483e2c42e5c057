//! What to record, and how.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use ferf_capture::{Control, Tasks};
use ferf_events::{CallGraph, EventSet, Rate};

use crate::{Affinity, Destination, StopHandle, Threads};

/// `Sampling` holds what goes into the attrs.
#[derive(Clone, Debug)]
pub struct Sampling {
    pub rate: Rate,
    /// If it is set, the recorder refuses a frequency above the kernel's limit, and does not lower it.
    pub strict_rate: bool,
    pub call_graph: Option<CallGraph>,
    /// It is the `branch_sample_type`, or 0 for no branches.
    pub branches: u64,
    /// It holds masks of the registers to sample: where the event hit, and in user space.
    pub registers: u64,
    pub user_registers: u64,
    /// These are the `ferf_abi::attr::field`s to add to the usual ones, and to leave out.
    pub added_fields: u64,
    pub removed_fields: u64,
    /// These are the `ferf_abi::attr::flag`s for every event, and for the one that carries side-band records.
    pub flags: u64,
    pub sideband_flags: u64,
    /// It has the kernel walk a user stack once, when its thread returns to user space.
    pub defers_call_chains: bool,
    /// It leaves out the mappings of data even for copied stacks, which perf may then fail to unwind.
    pub no_data_maps: bool,
    /// It puts enabled and running times in each reading.
    pub read_times: bool,
    pub clock: Option<i32>,
    /// It keeps only the newest ring's worth of samples.
    pub overwrite: bool,
    /// It wakes the recorder for every sample.
    pub unbuffered: bool,
    /// If it is set, events only count, and the recording has only the other records.
    pub without_samples: bool,
    /// Waits off the CPU of fewer nanoseconds than this are summed up by thread and stack.
    pub shortest_wait: u64,
    /// It is the place of an event that is a syscall's entry. Running tasks that are blocked in that syscall at the start get a
    /// sample of it.
    pub ongoing_calls: Option<usize>,
}

/// `Switching` says when to finish one file and start the next.
#[derive(Clone, Debug, Default)]
pub struct Switching {
    pub on_signal: bool,
    pub size: Option<u64>,
    pub interval: Option<Duration>,
    /// It says how many finished files to keep.
    pub keep: Option<usize>,
    /// Each occurrence of one of these ends a file. They are not recorded.
    pub events: EventSet,
}

/// `Tracing` says how a hardware trace is kept.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tracing {
    /// The size of each AUX ring in bytes is a power of two, and at least a page.
    pub ring_size: Option<usize>,
    pub snapshots: Option<Snapshots>,
    /// With this, the trace is kept only in the samples of its group's other events, which get so many bytes of it.
    pub in_samples: Option<u32>,
}

/// The trace is kept only when that is asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Snapshots {
    /// It says how much of each ring to keep.
    pub size: Option<usize>,
    pub at_end: bool,
}

/// `Draining` says which threads empty the rings, and when.
#[derive(Clone, Debug, Default)]
pub struct Draining {
    /// With this, the recording is a directory with a file for each CPU.
    pub threads: Option<Threads>,
    pub affinity: Option<Affinity>,
    /// The rings are left alone until one of them holds so many bytes, or is a quarter full.
    pub min_bytes: u64,
    /// It is the priority of those threads under `SCHED_FIFO`.
    pub priority: Option<i32>,
}

/// `Synthesis` says what a recording tells of the processes that ran before it.
#[derive(Clone, Copy, Debug)]
pub struct Synthesis {
    pub tasks: bool,
    /// Mappings are told only together with tasks.
    pub mappings: bool,
    pub cgroups: bool,
    /// If it is set, `/proc` is read when a file ends, and not when it starts.
    pub at_end: bool,
    /// It says how many threads read `/proc`.
    pub readers: usize,
}

pub struct Options {
    pub events: EventSet,
    pub sampling: Sampling,
    /// It is `None` to watch the command.
    pub tasks: Option<Tasks>,
    pub cpus: Option<Vec<u32>>,
    /// With `tasks`, the command only says how long to record.
    pub command: Vec<OsString>,
    /// The size in bytes is a power of two, and at least a page.
    pub ring_size: Option<usize>,
    /// It asks for a ring for each thread, and not for each CPU. New threads are then not watched.
    pub per_thread: bool,
    pub draining: Draining,
    pub synthesis: Synthesis,
    /// The recording says where the kernels and modules of these virtual machines lie.
    pub guests: Arc<[ferf_symbols::Guest]>,
    pub tracing: Tracing,
    /// It says when to turn sampling on and off in turn, starting from off. `None` samples from the start.
    pub schedule: Option<Vec<Duration>>,
    pub control: Option<Control>,
    /// With this, another thread can end the recording.
    pub stop: Option<StopHandle>,
    pub destination: Destination,
    /// It asks for the directory form even without a file for each CPU.
    pub as_directory: bool,
    /// With this, every file's name ends with the time when it was finished.
    pub switching: Option<Switching>,
    pub max_size: Option<u64>,
    pub compression: Option<u32>,
    /// If it is set, another thread compresses and writes while this one goes back to the rings.
    pub write_behind: bool,
    /// It is true if the recording holds build ids, and its files the names of their functions.
    pub build_ids: bool,
    /// It is true if the recorder may choose the monotonic clock if `sampling` names none.
    pub usual_clock: bool,
    /// The destination is a pipe whose reader shows records as they come, and ends the recording by closing it.
    pub live: bool,
    /// Names are also looked for in this build-id cache.
    pub cache: Option<ferf_symbols::Cache>,
    /// Names that no file has are asked of these servers.
    pub debuginfod_urls: Option<String>,
    /// It is what the recording says wrote it.
    pub version: String,
}
