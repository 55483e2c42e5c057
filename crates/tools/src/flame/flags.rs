//! `flame`'s flags: its own, and those that it shares with `record` and `report`.

use crate::flags::{Flag, Takes, flag, long, of, switch, valued};
use crate::record::flags::FLAGS as RECORD;
use crate::shared::reading::{FILTER_FLAGS, SESSION_FLAGS};
use crate::shared::recorded_command::SHOW_ARGUMENTS;
use crate::shared::watching::FLAGS as WATCHING;

pub const OWN: &[Flag] = &[
    flag(
        'i',
        "input",
        Takes::Several("file"),
        "read these recordings, or - for standard input (default without a target: perf.data)",
    ),
    valued('o', "output", "file", "where to write, or - for standard output (default: flame.html)"),
    switch(' ', "svg", "write a picture (default name: flame.svg)"),
    switch(' ', "folded", "write a line for each stack (default name: flame.folded)"),
    valued(' ', "diff", "base", "colour what has changed since this recording"),
    valued(' ', "keep", "file", "keep what is recorded in this file, for -i, --diff or `ferf report`"),
    valued(' ', "title", "text", "the heading (default: the program)"),
    SHOW_ARGUMENTS,
];

/// These go to `record` too, if there is something to record.
pub const SHARED: &[Flag] = &[
    valued(
        'e',
        "event",
        "event",
        "what to sample (default: cycles, or else cpu-clock), or which recorded event to show",
    ),
    valued('C', "cpu", "cpu", "record or show only these CPUs, such as 0,2-3"),
    valued('p', "pid", "pid[,pid...]", "record or show only these processes"),
    valued('t', "tid", "tid[,tid...]", "record or show only these threads"),
    switch(
        'f',
        "force",
        "read another user's recording, and open events that are known to hang this machine",
    ),
    switch('q', "quiet", "print only errors"),
    switch('v', "verbose", "print each event's attr, and which objects have symbols"),
];

pub const RECORDING: &[Flag] = &[
    Flag { help: "record everything on every CPU", ..of(WATCHING, "all-cpus") },
    of(WATCHING, "uid"),
    of(WATCHING, "cgroup"),
    long(of(WATCHING, "no-inherit")),
    of(WATCHING, "filter"),
    of(WATCHING, "all-user"),
    of(WATCHING, "all-kernel"),
    of(WATCHING, "control"),
    of(RECORD, "freq"),
    Flag { help: "fail if -F is above the kernel's limit", ..of(RECORD, "strict-freq") },
    of(RECORD, "count"),
    switch('g', "", "record call chains (the default)"),
    Flag { help: "how to find callers, as in `record` (default: unwind)", ..of(RECORD, "call-graph") },
    of(RECORD, "user-callchains"),
    of(RECORD, "kernel-callchains"),
    of(RECORD, "off-cpu"),
    of(RECORD, "clockid"),
    of(RECORD, "delay"),
    of(RECORD, "mmap-pages"),
    of(RECORD, "compression-level"),
    of(RECORD, "max-size"),
    of(RECORD, "no-buildid-cache"),
];

pub const READING: &[Flag] = &[
    long(of(FILTER_FLAGS, "comms")),
    valued('d', "dsos", "dso[,dso...]", "only the samples in these objects"),
    Flag { help: "only the samples in these symbols", ..of(FILTER_FLAGS, "symbols") },
    of(FILTER_FLAGS, "time"),
    long(of(SESSION_FLAGS, "vmlinux")),
    of(SESSION_FLAGS, "ignore-vmlinux"),
    of(SESSION_FLAGS, "kallsyms"),
    of(SESSION_FLAGS, "symfs"),
    of(SESSION_FLAGS, "demangle"),
    of(SESSION_FLAGS, "max-stack"),
    of(SESSION_FLAGS, "inline"),
];
