//! `ferf ftrace`.

mod flags;
mod histogram;
mod latency;
mod profile;
mod run;
mod trace;

use crate::shared::command::{Command, Run};
use crate::shared::flags::Operands;

const COMMAND_LINE: Operands = Operands::Command("[--] [<command>]");

pub const COMMAND: Command = Command {
    name: "ftrace",
    summary: "Trace and time the kernel's functions",
    action: &Run(trace::run),
    operands: Operands::Command("[trace|latency|profile] [<options>] [--] [<command>]"),
    children: &[&TRACE, &LATENCY, &PROFILE],
    examples: &[
        ("Find the functions that can be traced", "ftrace -F 'vfs_*'"),
        ("Show all that vfs_read calls for a command", "ftrace -G vfs_read -- cat /etc/hostname"),
    ],
    ..Command::USUAL
};

/// Any other word in a child's place is a command to run, such as `tr` or `prof`, so a child's name must be whole.
const CHILD: Command = Command { operands: COMMAND_LINE, min_letters: usize::MAX, ..Command::USUAL };

const TRACE: Command = Command {
    name: "ftrace trace",
    summary: "Print the kernel's function calls as they happen",
    action: &Run(trace::run),
    examples: &[
        ("Show the calls of a command, three levels deep", "ftrace trace --graph-opts depth=3 -- ls"),
        ("Show who calls a function", "ftrace trace -T kfree_skb_reason --func-opts call-graph -a sleep 5"),
    ],
    ..CHILD
};

const LATENCY: Command = Command {
    name: "ftrace latency",
    summary: "Show a histogram of how long a kernel function takes",
    action: &Run(latency::run),
    examples: &[
        ("Time every read on the machine for five seconds", "ftrace latency -T vfs_read -a sleep 5"),
        (
            "Time what lies between two tracepoints",
            "ftrace latency -e sys_enter_fsync,sys_exit_fsync -- ./app",
        ),
    ],
    ..CHILD
};

const PROFILE: Command = Command {
    name: "ftrace profile",
    summary: "Show the calls and the time of each kernel function",
    action: &Run(profile::run),
    examples: &[
        ("See where a command's writes spend their time", "ftrace profile -G vfs_write -- ./app"),
        ("Count the calls of ext4's functions", "ftrace profile -T 'ext4_*' -s count -a sleep 5"),
    ],
    ..CHILD
};
