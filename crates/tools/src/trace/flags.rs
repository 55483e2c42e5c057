//! `trace`'s flags.

use std::path::PathBuf;

use ferf_diagnostic::Diagnostic;
use ferf_syscalls::DataLimits;

use super::analysis::SummaryMode;
use crate::record;
use crate::shared::failure::{Result, usage};
use crate::shared::flags::prelude::*;
use crate::shared::{reading, values, watching};

/// A filter belongs to the `-e` before it, so these are kept in the order that they were typed.
#[derive(Clone)]
pub enum EventFlag {
    Events(String),
    Filter(String),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Faults {
    pub major: bool,
    pub minor: bool,
}

flags! {
    /// These are the keys of the config files that no flag stands for.
    pub struct Settings {
        add_events: Option<String> = setting("trace.add_events", |text| Ok(text.to_owned())),
        args_alignment: Option<u16> = setting("trace.args_alignment", values::integer),
        show_arg_names: Option<bool> = setting("trace.show_arg_names", values::boolean),
        show_duration: Option<bool> = setting("trace.show_duration", values::boolean),
        show_prefix: Option<bool> = setting("trace.show_prefix", values::boolean),
        show_timestamp: Option<bool> = setting("trace.show_timestamp", values::boolean),
        show_zeros: Option<bool> = setting("trace.show_zeros", values::boolean),
        print_formats: Option<bool> = setting("trace.tracepoint_beautifiers", |text| {
            values::known_word(text, &[("libbeauty", false), ("libtraceevent", true)])
        }),
    }
}

flags! {
    pub struct Flags {
        record: record::Flags = pick("no-inherit").without_letters().only_for(Mode::Live).setting("trace.no_inherit")
            + pick_as("-a, --all-cpus", "trace everything on every CPU (the default without a command)")
            + pick_as("-C, --cpu <cpu>", "trace these CPUs, such as 0,2-3")
            + pick_as("-p, --pid <pid[,pid...]>", "trace these running processes, by id or name")
            + pick("descendants").only_for(Mode::Live)
            + pick_as("-t, --tid <tid[,tid...]>", "trace these running threads")
            + pick_as("-u, --uid <user>", "trace this user's processes").only_for(Mode::Live)
            + pick_as("-G, --cgroup <name>", "with -a or -C: trace only this cgroup").only_for(Mode::Live)
            + pick_as("-D, --delay <ms>", "start tracing after this long").only_for(Mode::Live)
            + pick("proc-map-timeout").only_for(Mode::Live)
            + pick_as("-m, --mmap-pages <pages>", "the size of each CPU's ring, in pages or with a unit")
                .only_for(Mode::Live)
            + pick_as("--call-graph <fp[,depth]|dwarf[,bytes]|unwind[,bytes]>", "show each line's call chain")
                .only_for(Mode::Live),
        reading: reading::Flags = pick("force")
            + pick_as("-i, --input <file>", "read this recording, or - for standard input")
            + pick_as("-v, --verbose", "print each attr, the processes left out, and probes' addresses")
            + pick_as("--max-stack <n>", "show only the innermost n frames; implies --call-graph dwarf"),
        events: Vec<EventFlag> = value(
            "-e, --event <event>",
            "syscalls, by name or glob, and tracepoints; `!` leaves out the syscalls after it",
            |text| Ok(EventFlag::Events(text.to_owned())),
        ) + value("--expr <event>", "the same as -e", |text| {
            Ok(EventFlag::Events(text.to_owned()))
        }) + value(
            "--filter <filter>",
            "keep only the matching hits of the tracepoints of the -e before it",
            |text| Ok(EventFlag::Filter(text.to_owned())),
        ).only_for(Mode::Live),
        filter_pids: Option<Vec<i32>> =
            value("--filter-pids <pid[,pid...]>", "leave out these processes", watching::ids),
        syscalls: Option<bool> =
            switch("--syscalls", "trace syscalls (the default, unless -e or -F names something else)"),
        pf: Vec<Faults> = value("-F, --pf [<all|maj|min>]", "trace page faults (default: maj)", faults),
        duration: Option<u64> =
            value("--duration <ms>", "show only syscalls that took longer than this", |text| {
                values::duration(text, Some(1_000_000))
            }),
        failure: bool = switch("--failure", "show only syscalls that failed"),
        max_events: Option<u64> = value("--max-events <n>", "stop after this many lines", positive),
        switch_on: Option<String> = text("--switch-on <event>", "start at this event of -e"),
        switch_off: Option<String> = text("--switch-off <event>", "stop at this event of -e"),
        show_on_off_events: bool = switch("--show-on-off-events", "show those two events too"),
        summary: bool = switch("-s, --summary", "show only a table of each thread's syscalls"),
        with_summary: bool = switch("-S, --with-summary", "show that table after the lines"),
        errno_summary: bool = switch("--errno-summary", "count each errno in the table"),
        summary_mode: Option<SummaryMode> = value(
            "--summary-mode <thread|total|cgroup>",
            "a table for each thread (the default), one for all, or one for each cgroup",
            |text| values::one_of(text, &SUMMARY_MODES),
        ),
        max_summary: Option<usize> =
            value("--max-summary <n>", "only the first n syscalls of each table; 0 is all", values::integer),
        bpf_summary: bool =
            switch("--bpf-summary", "has nothing to pick: the tables are the same without BPF").only_for(Mode::Live),
        tool_stats: bool = switch("--tool_stats", "end by counting the descriptors' paths, by their source"),
        sched: bool = switch("--sched", "add each thread's time on a CPU to the table"),
        strings: Option<bool> =
            switch("--strings", "copy the strings and addresses that arguments point at (the default)")
                .only_for(Mode::Live),
        string_limit: Option<u32> =
            value("--string-limit <bytes>", "show this much of what is read and written (live: 32 written)", |text| {
                values::integer(text).ok().filter(|&bytes| bytes <= 4096).ok_or("expected 0 to 4096".into())
            }).only_for(Mode::Live),
        kernel_syscall_graph: bool =
            switch("--kernel-syscall-graph", "keep the kernel's frames in a syscall's call chain")
                .only_for(Mode::Live),
        min_stack: Option<usize> = value(
            "--min-stack <n>",
            "show only what has n frames or more; implies --call-graph dwarf",
            values::integer,
        ),
        time: bool = switch("-T, --time", "show the clock's times, and not those since the first event"),
        comm: Option<bool> = switch("--comm", "show each thread's name (the default)"),
        show_cpu: bool = switch("--show-cpu", "show each line's CPU"),
        print_sample: bool = switch("--print-sample", "add a line for each sample of a syscall's entry or exit"),
        bitmask_list: bool = switch("--bitmask-list", "print a mask of CPUs as a list, such as 0,2-5"),
        force_btf: bool = switch("--force-btf", "print a timespec as C, with the kernel's names and types"),
        libtraceevent_print: Option<bool> = switch("--libtraceevent_print", "print tracepoints as `script` does"),
        settings: Settings = all(),
        sort_events: bool = switch("--sort-events", "put events in the order of their times (always so)"),
        json: bool = switch("--json", "print a JSON object for each event"),
        output: Option<PathBuf> =
            raw("-o, --output <file>", "where to print, or - for standard output (default: standard error)"),
        given: GivenFlags = given(),
    }
}

const SUMMARY_MODES: [(&str, SummaryMode); 3] =
    [("thread", SummaryMode::Thread), ("total", SummaryMode::Total), ("cgroup", SummaryMode::Cgroup)];

fn faults(text: &str) -> Result<Faults, Diagnostic> {
    let (major, minor) = (Faults { major: true, minor: false }, Faults { major: false, minor: true });
    let kinds =
        [("", major), ("major", major), ("minor", minor), ("all", Faults { major: true, minor: true })];
    values::word(text, &kinds).ok_or("expected all, maj or min, and `--` before a command".into())
}

fn positive(text: &str) -> Result<u64, Diagnostic> {
    values::count(text)
        .and_then(|count| if count > 0 { Ok(count) } else { Err("it must be 1 or more".into()) })
}

impl Flags {
    /// Returns how many bytes to copy of what is read and written, if `--string-limit` says.
    pub fn data_limits(&self) -> Result<Option<DataLimits>> {
        match self.string_limit {
            Some(1..) if self.strings == Some(false) => {
                Err(usage!("--string-limit and --no-strings exclude each other"))
            }
            limit => Ok(limit.map(|bytes| DataLimits { written: bytes, read: bytes })),
        }
    }
}
