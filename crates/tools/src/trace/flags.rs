//! `trace`'s flags.

use crate::flags::{Flag, Takes, flag, switch, valued};

/// Those that mean what they mean to `record`.
pub const TARGET: &[Flag] = &[
    switch('a', "all-cpus", "trace everything on every CPU (the default without a command)"),
    valued('C', "cpu", "cpu", "trace these CPUs, such as 0,2-3"),
    valued('p', "pid", "pid[,pid...]", "trace these running processes"),
    valued('t', "tid", "tid[,tid...]", "trace these running threads"),
    valued('u', "uid", "user", "trace this user's processes"),
    valued('G', "cgroup", "name", "with -a or -C: trace only this cgroup"),
    switch(' ', "no-inherit", "do not follow new threads and children"),
    valued('D', "delay", "ms", "start tracing after this long"),
    valued('m', "mmap-pages", "pages", "the size of each CPU's ring, in pages or with a unit"),
    valued(' ', "call-graph", "fp[,depth]|dwarf[,bytes]|unwind[,bytes]", "show each line's call chain"),
];

pub const FLAGS: &[Flag] = &[
    valued(
        'e',
        "event",
        "event",
        "syscalls, by name or glob, and tracepoints; `!` leaves out the syscalls after it",
    ),
    valued(' ', "expr", "event", "the same as -e"),
    valued(' ', "filter", "filter", "keep only the matching hits of the tracepoints of the -e before it"),
    valued(' ', "filter-pids", "pid[,pid...]", "leave out these processes"),
    switch(' ', "syscalls", "trace syscalls (the default, unless -e or -F names something else)"),
    flag('F', "pf", Takes::Maybe("all|maj|min"), "trace page faults (default: maj)"),
    valued(' ', "duration", "ms", "show only syscalls that took longer than this"),
    switch(' ', "failure", "show only syscalls that failed"),
    valued(' ', "max-events", "n", "stop after this many lines"),
    valued(' ', "switch-on", "event", "start at this event of -e"),
    valued(' ', "switch-off", "event", "stop at this event of -e"),
    switch(' ', "show-on-off-events", "show those two events too"),
    switch('s', "summary", "show only a table of each thread's syscalls"),
    switch('S', "with-summary", "show that table after the lines"),
    switch(' ', "errno-summary", "count each errno in the table"),
    switch(' ', "sched", "add each thread's time on a CPU to the table"),
    switch(' ', "strings", "copy the strings and addresses that arguments point at (the default)"),
    valued(' ', "string-limit", "bytes", "also show this much of the data that is read and written"),
    switch(' ', "kernel-syscall-graph", "keep the kernel's frames in a syscall's call chain"),
    valued(' ', "max-stack", "n", "show only the innermost n frames; implies --call-graph dwarf"),
    valued(' ', "min-stack", "n", "show only what has n frames or more; implies --call-graph dwarf"),
    switch('T', "time", "show the clock's times, and not those since the first event"),
    switch(' ', "comm", "show each thread's name (the default)"),
    switch(' ', "libtraceevent_print", "print tracepoints as `script` does"),
    switch(' ', "sort-events", "put events in the order of their times (always so)"),
    switch(' ', "json", "print a JSON object for each event"),
    valued('o', "output", "file", "where to print, or - for standard output (default: standard error)"),
    valued('i', "input", "file", "read this recording, or - for standard input"),
    switch('f', "force", "read a recording that belongs to another user"),
    switch('v', "verbose", "print each event's attr, and say which processes are left out"),
];

pub const ABSENT: &str = "bitmask-list bpf-summary force-btf max-summary print-sample proc-map-timeout \
        show-cpu summary-mode tool_stats";
