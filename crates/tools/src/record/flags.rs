//! `record`'s flags.

use std::path::PathBuf;

use ferf_abi::registers::{GENERAL, VECTOR};
use ferf_diagnostic::Diagnostic;
use ferf_events::{CallGraph, Rate};
use ferf_recorder::{Affinity, Snapshots, Switching, Threads};

use super::parse::{self, CallChains, RingSizes, Schedule, Synthesized};
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::{values, watching};

flags! {
    pub struct Flags {
        watch: watching::Flags = all(),
        freq: Option<Rate> =
            value("-F, --freq <freq or 'max'>", "samples a second (default: 4000)", parse::frequency),
        strict_freq: bool = switch("--strict-freq", "fail if that is above the kernel's limit"),
        count: Option<u64> = value("-c, --count <n>", "one sample for every n events", parse::positive),
        call_chains: bool = switch("-g", "record call chains"),
        call_graph: Declinable<CallChains> = value(
            "--call-graph <fp[,depth]|dwarf[,bytes]|unwind[,bytes]|lbr>",
            "record call chains by frame pointer, copy the stack for report to unwind,\n\
             or unwind it at once: whole stacks without frame pointers, in a small file;\n\
             or take them from an Intel CPU's record of calls",
            parse::call_graph,
        ),
        /// These two say what `-g` means. They record no call chains by themselves.
        record_mode: Option<Spelled<CallChains>> =
            setting("call-graph.record-mode", spelled(parse::call_graph))
                + setting("record.call-graph", spelled(parse::call_graph)),
        dump_size: Option<CallGraph> =
            setting("call-graph.dump-size", |text| CallGraph::new("dwarf", Some(values::integer(text)?))),
        branch_any: bool = switch("-b, --branch-any", "record the last branches that were taken"),
        branch_filter: Option<u64> = value(
            "-j, --branch-filter <filter[,filter...]>",
            "record those of some kinds: any any_call any_ret call cond ind_call ind_jmp abort_tx in_tx no_tx;\n\
             in some code: u k hv; with more or less: save_type priv hw_index counter no_flags no_cycles",
            ferf_abi::branch::filter,
        ),
        intr_regs: Option<u64> = value(
            "-I, --intr-regs[=<register,...>]",
            "record registers where the event hit; ? lists them",
            |text| parse::registers(text, GENERAL | VECTOR),
        ),
        user_regs: Option<u64> =
            value("--user-regs[=<register,...>]", "record the registers of user space", |text| {
                parse::registers(text, GENERAL)
            }),
        transaction: bool = switch("--transaction", "record why transactions aborted"),
        raw_samples: bool =
            switch("-R, --raw-samples", "record each sample's raw data (the default for tracepoints)"),
        user_callchains: bool = switch("--user-callchains", "keep only the user part of call chains"),
        kernel_callchains: bool = switch("--kernel-callchains", "keep only the kernel part of call chains"),
        data: bool = switch("-d, --data", "record data addresses, with their sources and their mappings"),
        sample_mem_info: bool = switch("--sample-mem-info", "record where each access found its data"),
        data_mmap: Option<bool> = switch("--data-mmap", "record the mappings that are not executable too"),
        timestamp: Option<bool> = switch("-T, --timestamp", "record times (the default)"),
        period: Option<bool> = switch("-P, --period", "record periods (the default with -F)"),
        stat: bool = switch("-s, --stat", "record each thread's counts when it exits"),
        weight: Option<bool> = switch("-W, --weight", "record weights"),
        sample_cpu: bool = switch("--sample-cpu", "record the CPU"),
        sample_identifier: bool = switch("--sample-identifier", "record the event's id first in each sample"),
        phys_data: Option<bool> = switch("--phys-data", "record physical data addresses"),
        data_page_size: bool = switch("--data-page-size", "record the page size of data addresses"),
        code_page_size: bool = switch("--code-page-size", "record the page size of sampled instructions"),
        switch_events: bool = switch("--switch-events", "record context switches"),
        latency: bool = switch("--latency", "record them for `report --latency`, which shows shares of wall-clock time"),
        all_cgroups: bool = switch("--all-cgroups", "record each sample's cgroup"),
        namespaces: bool = switch("--namespaces", "record each thread's namespaces"),
        no_samples: bool = switch("-n, --no-samples", "take no samples, and keep only the other records"),
        running_time: bool = switch("--running-time", "record enabled and running times with :S"),
        off_cpu: bool = switch("--off-cpu", "also record how long threads are blocked, and where"),
        off_cpu_thresh: Option<u64> = value(
            "--off-cpu-thresh <ms>",
            "with that: sum up shorter waits by stack, in place of a sample for each",
            |text| values::duration(text, Some(1_000_000)),
        ),
        wall: bool = switch("--wall", "account for all of each thread's time: running, runnable and blocked"),
        all_waits: bool = switch("--all-waits", "with that: take every wait's stack, however often threads switch"),
        wakers: Option<bool> = switch("--wakers", "with that: record who ends each wait (the default where tracefs is mounted)"),
        no_bpf_event: bool = switch("--no-bpf-event", "do not record the loading of BPF programs"),
        clockid: Declinable<i32> = value(
            "-k, --clockid <clockid>",
            "take times from this clock: monotonic (the default), monotonic_raw, realtime, boottime, tai",
            parse::clock,
        ),
        delay: Option<Schedule> = value(
            "-D, --delay <ms>",
            "start sampling after this long; -1 waits for --control; 10-20,30-40 are spans",
            parse::schedule,
        ),
        mmap_pages: Option<RingSizes> = value(
            "-m, --mmap-pages <pages[,pages]>",
            "the size of each CPU's ring, and of its AUX ring, in pages or with a unit",
            parse::ring_sizes,
        ),
        per_thread: bool =
            switch("--per-thread", "a ring for each thread, and not for each CPU; new threads are not watched"),
        snapshot: Option<Snapshots> = value(
            "-S, --snapshot[=<[e][size]>]",
            "keep a hardware trace only on SIGUSR2 or --control's `snapshot`, and with e at the end",
            parse::snapshots,
        ),
        aux_sample: Option<u32> = value(
            "--aux-sample[=<bytes>]",
            "put the newest trace into each sample of the group that a hardware trace leads (default: 4K)",
            parse::aux_sample_size,
        ),
        no_buffering: bool = switch("--no-buffering", "write each sample at once"),
        overwrite: bool = switch("--overwrite", "keep only the newest ring's worth of samples"),
        output: Option<PathBuf> =
            raw("-o, --output <file>", "where to write, or - for standard output (default: perf.data)"),
        compression_level: Option<u32> = value(
            "-z, --compression-level[=<n>]",
            "compress with zstd, at a level from 1 (the default) to 22",
            |text| parse::level(text, 22),
        ),
        aio: Option<u32> =
            value("--aio[=<n>]", "compress and write on another thread", |text| parse::level(text, 4))
                .setting("record.aio"),
        threads: Option<Threads> = value(
            "--threads[=<spec>]",
            "write a directory, with a thread for each cpu (the default), core, package or numa node;\n\
             or for each RINGS/RUNS_ON in a list such as 0-3/0:4-7/4",
            parse::threads,
        ),
        affinity: Option<Option<Affinity>> =
            value("--affinity <node|cpu>", "empty each ring from its own node or CPU", parse::affinity),
        mmap_flush: Option<u64> = value(
            "--mmap-flush <bytes>",
            "leave the rings alone until one holds this much, or is a quarter full",
            |text| values::integer(text).or_else(|_| values::size(text)),
        ),
        realtime: Option<i32> = value(
            "-r, --realtime <n>",
            "empty the rings at this SCHED_FIFO priority, from 1 to 99",
            parse::priority,
        ),
        synth: Option<Vec<Synthesized>> = value(
            "--synth <no|all|task|mmap|cgroup>",
            "what to record of processes that are running already (default: all)",
            parse::synthesized,
        ),
        tail_synthesize: bool = switch("--tail-synthesize", "look at running processes when a file ends, and not when it starts"),
        num_thread_synthesize: Option<usize> =
            value("--num-thread-synthesize <n>", "look at running processes with this many threads (default: 1)", values::integer),
        proc_map_timeout: Option<u32> =
            value("--proc-map-timeout <ms>", "of no effect: ferf always reads all of a process's mappings", values::integer),
        max_size: Option<u64> =
            value("--max-size <size>", "stop when this much has been written", values::size),
        switch_output: Option<Switching> = value(
            "--switch-output[=<signal,size,time>]",
            "start a new file on SIGUSR2, at a size, or at intervals",
            parse::triggers,
        ),
        switch_output_event: Vec<String> =
            text("--switch-output-event <event>", "start a new file whenever this event happens, and on SIGUSR2"),
        switch_max_files: Option<usize> =
            value("--switch-max-files <n>", "keep only the newest n of those files", values::integer),
        timestamp_filename: bool = switch("--timestamp-filename", "add the time to the file's name"),
        timestamp_boundary: bool =
            switch("--timestamp-boundary", "store the times of the first and last sample (the default)"),
        no_buildid: Option<bool> =
            switch("-B, --no-buildid", "store neither build ids nor the names of functions"),
        no_buildid_cache: Option<bool> =
            switch("-N, --no-buildid-cache", "do not keep the sampled files in ~/.debug"),
        buildid_all: bool = switch("--buildid-all", "keep every mapped file there"),
        buildid_mmap: Option<bool> =
            switch("--buildid-mmap", "put build ids in the mmap records (the default)"),
        build_id_mode: Option<BuildIdMode> = setting("record.build-id", build_id_mode),
        debuginfod: Option<String> = text(
            "--debuginfod[=<urls>]",
            "ask these servers for the names that stripped files lack (default: $DEBUGINFOD_URLS)",
        )
        .setting("record.debuginfod"),
        kcore: bool = switch("--kcore", "write a directory, with a copy of the kernel's code as it ran"),
        vmlinux: Option<PathBuf> = raw("--vmlinux <file>", "the running kernel's ELF file, for the probes of -e"),
        quiet: bool = switch("-q, --quiet", "print only errors"),
        verbose: bool = switch("-v, --verbose", "print each event's attr"),
        dry_run: bool = switch("--dry-run", "check the flags and exit"),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BuildIdMode {
    Cache,
    NoCache,
    Skip,
    Mmap,
    NoMmap,
}

fn build_id_mode(text: &str) -> Result<BuildIdMode, Diagnostic> {
    use BuildIdMode::{Cache, Mmap, NoCache, NoMmap, Skip};
    values::known_word(
        text,
        &[("cache", Cache), ("no-cache", NoCache), ("skip", Skip), ("mmap", Mmap), ("no-mmap", NoMmap)],
    )
}

impl Flags {
    /// Returns how call chains are recorded, if they are. `-g` only turns them on, and leaves the method as it is.
    pub fn chains(&self) -> Option<CallChains> {
        match (self.call_graph, &self.record_mode, self.dump_size) {
            (Declinable::Given(chains), ..) => Some(chains),
            (Declinable::Declined, ..) => None,
            _ if !self.call_chains && self.wall => CallGraph::new("unwind", None).ok().map(CallChains::from),
            _ if !self.call_chains => None,
            (_, Some(mode), Some(sized)) if mode.text.eq_ignore_ascii_case("dwarf") => Some(sized.into()),
            (_, Some(mode), _) => Some(mode.value),
            (_, None, _) => Some(CallGraph::FramePointers { depth: 0 }.into()),
        }
    }

    /// A typed flag that asks for build ids counts for more than the setting that leaves them out.
    pub fn stores_build_ids(&self) -> bool {
        let is_asked = self.buildid_all || self.buildid_mmap == Some(true);
        !self.no_buildid.unwrap_or(self.build_id_mode == Some(BuildIdMode::Skip) && !is_asked)
    }

    pub fn uses_cache(&self) -> bool {
        !self
            .no_buildid_cache
            .unwrap_or(self.build_id_mode == Some(BuildIdMode::NoCache) && !self.buildid_all)
    }

    pub fn has_build_ids_in_mmaps(&self) -> bool {
        self.buildid_mmap.unwrap_or(self.build_id_mode != Some(BuildIdMode::NoMmap))
    }
}

pub const ABSENT: &str = "setup-filter";
