//! The flags of every subcommand that opens events: which events, on what, and when.

mod address_filter;
pub mod control;
pub mod events;
pub mod probes;
pub mod target;

use crate::flags::{Flag, switch, valued};

pub const FLAGS: &[Flag] = &[
    switch('a', "all-cpus", "watch everything on every CPU (the default without a command)"),
    valued('C', "cpu", "cpu", "watch these CPUs, such as 0,2-3"),
    valued('p', "pid", "pid[,pid...]", "watch these running processes"),
    valued('t', "tid", "tid[,tid...]", "watch these running threads"),
    valued('u', "uid", "user", "watch this user's processes"),
    valued('G', "cgroup", "name[,name...]", "with -a or -C: one cgroup for all events, or one for each"),
    switch('i', "no-inherit", "do not follow new threads and children"),
    valued(
        ' ',
        "filter",
        "filter",
        "keep only the matching hits of the tracepoints of the -e before it;\n\
         for intel_pt, trace only some code, as in `filter main @ ./app`",
    ),
    switch(' ', "force", "open events that are known to hang this machine"),
    switch(' ', "all-user", "watch only user space"),
    switch(' ', "all-kernel", "watch only the kernel"),
    valued(
        ' ',
        "control",
        "fd:ctl[,ack] or fifo:ctl[,ack]",
        "take the commands enable, disable, evlist, ping and stop",
    ),
];
