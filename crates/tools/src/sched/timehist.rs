//! `ferf sched timehist`.

use std::process::ExitCode;

use anyhow::Result;

use super::analysis::history::{self, History};
use super::text::summary;
use super::text::timehist::{Lines, Options};
use crate::flags::{Arguments, Command, Flag, Operands, of, switch, valued};
use crate::shared::failure::usage;
use crate::shared::reading::traced::Naming;
use crate::shared::reading::{self, FILTER_FLAGS};
use crate::shared::{terminal, tracepoint_presets as traced, values};

const FLAGS: &[Flag] = &[
    switch('s', "summary", "show only the sums for each thread"),
    switch('S', "with-summary", "show those after the lines"),
    switch('w', "wakeups", "show wakeups"),
    switch('M', "migrations", "show migrations"),
    switch('n', "next", "show the task that runs next"),
    switch(' ', "state", "show the state that each task leaves in, and sum its waits by state"),
    switch('V', "cpu-visual", "mark each line in a column for its CPU"),
    switch('I', "idle-hist", "show only idle time, and charge it to the task before"),
    switch('g', "call-graph", "show call chains, if they were recorded (the default)"),
    valued(' ', "max-stack", "n", "how many frames of those (default: 5)"),
    of(FILTER_FLAGS, "cpu"),
    valued('p', "pid", "pid[,pid...]", "only these processes"),
    valued('t', "tid", "tid[,tid...]", "only these threads"),
    valued(' ', "time", "start,stop", "only this stretch of time, in seconds"),
    of(reading::SESSION_FLAGS, "vmlinux"),
];

pub const COMMAND: Command = Command {
    name: "sched timehist",
    summary: "Show each turn on a CPU, with the wait before it",
    operands: Operands::None,
    flags: &[reading::INPUT_FLAGS, traced::VERBOSE, traced::DUMP, traced::SYMBOLS, FLAGS],
    absent: "P:pre-migrations prio show-prio",
    run,
};

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (lines, idle) = (!arguments.on("summary"), arguments.on("idle-hist"));
    if let Some(flag) = ["wakeups", "next"].into_iter().find(|&flag| !lines && arguments.on(flag)) {
        return Err(usage!(
            "-s and --{flag} exclude each other\n   fix: use -S for the lines and the summary"
        ));
    }
    let depth = arguments.read("max-stack", values::integer)?.unwrap_or(5);
    let stacks = arguments.choice("call-graph") != Some(false) && (lines || idle);
    let mut picked = history::Options {
        cpus: arguments.read("cpu", values::cpus)?.unwrap_or_default(),
        pids: arguments.read("pid", values::integers)?.unwrap_or_default(),
        tids: arguments.read("tid", values::integers)?.unwrap_or_default(),
        window: 0..=u64::MAX,
        idle,
        stack: None,
    };
    let naming = if stacks { Naming::Stacks } else { Naming::Nothing };
    let Some(mut trace) = super::open(arguments, naming)? else { return Ok(ExitCode::SUCCESS) };
    match &trace.times(arguments)?[..] {
        [] => {}
        [window] => picked.window = window.clone(),
        _ => return Err(usage!("--time takes one stretch of time here")),
    }
    let chains = trace.has_stacks("sched_switch");
    if arguments.on("call-graph") && !chains {
        terminal::warn("the samples have no call chains\n   fix: record with `ferf sched record -g`");
    }
    if arguments.on("migrations") && !trace.has("sched_migrate_task") {
        terminal::warn("the recording has no migrations\n   fix: make it with `ferf sched record`");
    }
    picked.stack = (stacks && chains).then_some(depth);
    let (online, possible) = trace.cpus();
    let view = Lines::new(Options {
        lines,
        wakeups: arguments.on("wakeups"),
        migrations: arguments.on("migrations"),
        next: arguments.on("next"),
        state: arguments.on("state"),
        visual: arguments.on("cpu-visual").then_some(possible),
    });
    let mut text = Vec::new();
    if lines {
        trace.beside_output();
        view.header(&mut text);
        terminal::print(std::mem::take(&mut text))?;
    }
    let mut follower = super::follow(&mut trace, History::new(picked, view))?;
    if !lines || arguments.on("with-summary") {
        let history = &mut follower.analysis.watcher;
        let cpus = if online == 0 { history.cpus.len() } else { online };
        summary::write(&mut text, history, &follower.tasks, cpus, arguments.on("state"));
        terminal::print(text)?;
    }
    super::warn(&trace, &follower);
    Ok(reading::finish((trace, follower)))
}
