//! `ferf sched`.

pub mod analysis;
mod latency;
mod map;
mod replay;
pub mod text;
mod timehist;

use std::process::ExitCode;

use analysis::{Scheduler, Watch};
use anyhow::Result;
use ferf_profile::traced::Follower;

use crate::flags::{Arguments, Command, Operands};
use crate::nested::{self, Action};
use crate::shared::reading;
use crate::shared::reading::traced::{Naming, Trace};
use crate::shared::tracepoint_presets::{self as traced, Preset};

pub const COMMAND: Command = Command {
    name: "sched",
    summary: "Record and show what the scheduler did",
    operands: Operands::Words("{record|latency|timehist|map|script|replay} [<options>]"),
    flags: &[reading::INPUT_FLAGS, traced::VERBOSE, traced::DUMP],
    absent: "",
    run,
};

pub const NESTED: &[&Command] = &[&latency::COMMAND, &timehist::COMMAND, &map::COMMAND, &replay::COMMAND];

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let actions = [
        ("record", Action::Call(record)),
        ("latency", Action::Run(&latency::COMMAND)),
        ("timehist", Action::Run(&timehist::COMMAND)),
        ("map", Action::Run(&map::COMMAND)),
        ("script", Action::Run(&crate::script::COMMAND)),
        ("replay", Action::Run(&replay::COMMAND)),
    ];
    nested::dispatch("sched", arguments, &actions)
}

fn record(arguments: &Arguments) -> Result<ExitCode> {
    let tracepoints = "sched_switch sched_stat_runtime sched_process_fork sched_wakeup_new sched_migrate_task \
        sched_waking|sched_wakeup sched_stat_wait? sched_stat_sleep? sched_stat_iowait?";
    let preset = Preset {
        flags: "-a -R -m 1024 -c 1",
        system: "sched",
        tracepoints: tracepoints.split(' ').collect(),
        needs: "a kernel built with CONFIG_EVENT_TRACING",
        used: &[],
    };
    traced::record(&preset, arguments, &arguments.operands[1..])
}

fn open(arguments: &Arguments, naming: Naming) -> Result<Option<Trace>> {
    let trace = reading::traced::open(arguments, naming)?;
    trace.iter().try_for_each(|trace| trace.need(&["sched_switch"], "sched_switch", "sched record"))?;
    Ok(trace)
}

fn follow<W: Watch>(trace: &mut Trace, watcher: W) -> Result<Follower<Scheduler<W>>> {
    trace.follow(Scheduler::new(watcher, trace.metadata()))
}

/// For a result that has delays.
fn warn<W: Watch>(trace: &Trace, follower: &Follower<Scheduler<W>>) {
    trace.warn(follower, "delays and run times are unknown");
    if !trace.has("sched_waking") && !trace.has("sched_wakeup") {
        crate::shared::terminal::warn(
            "the recording has no wakeups, so the delay after a sleep is unknown\n   fix: make it with `ferf sched record`",
        );
    }
}
