//! `ferf sched map`.

use std::io::IsTerminal;
use std::process::ExitCode;

use ferf_diagnostic::Diagnostic;

use super::text::map::{Map, Options};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::reading::traced::Naming;
use crate::shared::{reading, values};

flags! {
    struct Flags {
        reading: reading::Flags = super::reading_flags(),
        compact: bool = switch("--compact", "give a CPU its column only when it first switches"),
        cpus: Option<Vec<u32>> = value("--cpus <cpus>", "only these CPUs, such as 0,2-3", values::cpus),
        color_cpus: Option<Vec<u32>> =
            value("--color-cpus <cpus>", "highlight these CPUs, on a terminal", values::cpus),
        color_pids: Option<Vec<i32>> =
            value("--color-pids <pids>", "highlight these threads, on a terminal", values::integers),
        task_name: Option<Vec<String>> =
            value("--task-name <name[,name...]>", "only the switches to and from these tasks", values::names),
        fuzzy_name: bool = switch("--fuzzy-name", "let those be any part of a task's name"),
    }
}

pub const COMMAND: Command = Command {
    name: "sched map",
    summary: "Show what ran on each CPU, switch by switch",
    action: &Run(run),
    ..Command::USUAL
};

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    if flags.fuzzy_name && flags.task_name.is_none() {
        cx.warn(Diagnostic::new("--fuzzy-name has no effect by itself", "name some tasks with --task-name"));
    }
    let color = std::io::stdout().is_terminal();
    let options = Options {
        compact: flags.compact,
        cpus: flags.cpus.clone().unwrap_or_default(),
        colored_cpus: flags.color_cpus.clone().filter(|_| color).unwrap_or_default(),
        colored_tids: flags.color_pids.clone().filter(|_| color).unwrap_or_default(),
        names: flags.task_name.clone().unwrap_or_default(),
        fuzzy: flags.fuzzy_name,
        verbose: flags.reading.verbose,
    };
    let Some(mut trace) = super::open(cx, &flags.reading, Naming::Nothing)? else {
        return Ok(ExitCode::SUCCESS);
    };
    trace.beside_output();
    let map = Map::new(options, trace.cpus().1);
    let mut follower = super::follow(&mut trace, map)?;
    // The map shows no times that a loss could spoil.
    follower.losses.unpaired = 0;
    trace.warn(&follower, "");
    if flags.task_name.is_some() && follower.analysis.watcher.is_empty() {
        cx.warn(Diagnostic::new(
            "no task of --task-name got a CPU",
            "find the names with `ferf sched latency`, or give a part of one with --fuzzy-name",
        ));
    }
    Ok(reading::finish((trace, follower)))
}
