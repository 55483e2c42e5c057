//! `ferf sched`.

pub mod analysis;
mod latency;
mod map;
mod replay;
mod stats;
pub mod text;
mod timehist;

use std::process::ExitCode;

use analysis::{Scheduler, Watch};
use ferf_diagnostic::Diagnostic;
use ferf_profile::traced::Follower;

use crate::record::parse::RingSizes;
use crate::record::tracepoints::{self, Tracepoints};
use crate::shared::command::{Command, Context, Parent, Run};
use crate::shared::failure::Result;
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading;
use crate::shared::reading::traced::{Naming, Trace};

pub const COMMAND: Command = Command {
    name: "sched",
    summary: "Record and show what the scheduler did",
    action: &Parent::<Flags>::ACTION,
    operands: Operands::Words("{record|latency|timehist|map|script|replay|stats} [<options>]"),
    children: &[
        &RECORD,
        &latency::COMMAND,
        &timehist::COMMAND,
        &map::COMMAND,
        &SCRIPT,
        &replay::COMMAND,
        &stats::COMMAND,
    ],
    examples: &[
        ("Record the scheduler for five seconds", "sched record sleep 5"),
        ("Show who waited longest for a CPU", "sched latency -s max"),
    ],
    paged: true,
    ..Command::USUAL
};

flags! {
    struct Flags {
        reading: reading::Flags = reading_flags(),
    }
}

/// Declares the flags that can stand before a subcommand's name, and after it.
fn reading_flags() -> Table<reading::Flags> {
    reading::traced::flags() + reading::traced::dump_flag()
}

const SCRIPT: Command = Command { name: "sched script", ..Command::based_on(&crate::script::COMMAND) };

const RECORD: Command = Command {
    name: "sched record",
    summary: "Record the scheduler's tracepoints on every CPU",
    action: &Run(record),
    inherits: tracepoints::inherits,
    ..Command::based_on(&crate::record::COMMAND)
};

flags! {
    struct RecordFlags {
        record: crate::record::Flags = all()
            .preset(tracepoints::every_hit)
            .preset(|flags| (flags.watch.all_cpus, flags.mmap_pages) = (true, Some(RingSizes::of_pages(1024)))),
    }
}

fn record(cx: &Context, flags: &RecordFlags) -> Result<ExitCode> {
    let names = "sched_switch sched_stat_runtime sched_process_fork sched_wakeup_new sched_migrate_task \
        sched_waking|sched_wakeup sched_stat_wait? sched_stat_sleep? sched_stat_iowait?";
    Tracepoints { system: "sched", names, needs: "a kernel built with CONFIG_EVENT_TRACING" }
        .record(cx, flags.record.clone())
}

fn open<'a>(cx: &'a Context, flags: &reading::Flags, naming: Naming) -> Result<Option<Trace<'a>>> {
    let trace = reading::traced::open(cx, flags, naming, "sched record")?;
    trace.iter().try_for_each(|trace| trace.need(&["sched_switch"], "sched_switch", "sched record"))?;
    Ok(trace)
}

fn follow<W: Watch>(trace: &mut Trace, watcher: W) -> Result<Follower<Scheduler<W>>> {
    trace.follow(Scheduler::new(watcher, trace.metadata()))
}

/// Gives the warnings for a result that has delays.
fn warn<W: Watch>(cx: &Context, trace: &Trace, follower: &Follower<Scheduler<W>>) {
    trace.warn(follower, "delays and run times are unknown");
    if !trace.has("sched_waking") && !trace.has("sched_wakeup") {
        cx.warn(Diagnostic::new(
            "the recording has no wakeups, so the delay after a sleep is unknown",
            "make it with `ferf sched record`",
        ));
    }
}
