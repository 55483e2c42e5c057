//! `ferf sched timehist`.

use std::process::ExitCode;

use ferf_diagnostic::Diagnostic;

use super::analysis::history::{self, History};
use super::text::summary;
use super::text::timehist::{Lines, Options};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::prelude::*;
use crate::shared::reading;
use crate::shared::reading::traced::Naming;

flags! {
    struct Flags {
        reading: reading::Flags = super::reading_flags()
            + pick("kallsyms symfs vmlinux cpu")
            + pick_as("--max-stack <n>", "how many frames of those (default: 5)")
            + pick_as("-p, --pid <pid[,pid...]>", "only these processes")
            + pick_as("-t, --tid <tid[,tid...]>", "only these threads")
            + pick_as("--time <start,stop>", "only this stretch of time, in seconds"),
        summary: bool = switch("-s, --summary", "show only the sums for each thread"),
        with_summary: bool = switch("-S, --with-summary", "show those after the lines"),
        wakeups: bool = switch("-w, --wakeups", "show wakeups"),
        migrations: bool = switch("-M, --migrations", "show migrations"),
        next: bool = switch("-n, --next", "show the task that runs next"),
        state: bool =
            switch("--state", "show the state that each task leaves in, and sum its waits by state"),
        cpu_visual: bool = switch("-V, --cpu-visual", "mark each line in a column for its CPU"),
        idle_hist: bool = switch("-I, --idle-hist", "show only idle time, and charge it to the task before"),
        call_graph: Option<bool> =
            switch("-g, --call-graph", "show call chains, if they were recorded (the default)"),
    }
}

pub const COMMAND: Command = Command {
    name: "sched timehist",
    summary: "Show each turn on a CPU, with the wait before it",
    action: &Run(run),
    absent: "P:pre-migrations prio show-prio",
    ..Command::USUAL
};

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let (lines, idle) = (!flags.summary, flags.idle_hist);
    if let Some(flag) = flags.wakeups.then_some("wakeups").or(flags.next.then_some("next")).filter(|_| !lines)
    {
        return Err(usage!("-s and --{flag} exclude each other").fix("use -S for the lines and the summary"));
    }
    let depth = flags.reading.max_stack.unwrap_or(5);
    let stacks = flags.call_graph != Some(false) && (lines || idle);
    let mut picked = history::Options {
        cpus: flags.reading.cpu.clone().unwrap_or_default(),
        pids: flags.reading.pid.clone().unwrap_or_default(),
        tids: flags.reading.tid.clone().unwrap_or_default(),
        window: 0..=u64::MAX,
        idle,
        stack: None,
    };
    let naming = if stacks { Naming::Stacks } else { Naming::Nothing };
    let Some(mut trace) = super::open(cx, &flags.reading, naming)? else { return Ok(ExitCode::SUCCESS) };
    match &trace.times()?[..] {
        [] => {}
        [window] => picked.window = window.clone(),
        _ => return Err(usage!("--time takes one stretch of time here")),
    }
    let chains = trace.has_stacks("sched_switch");
    if flags.call_graph == Some(true) && !chains {
        cx.warn(Diagnostic::new("the samples have no call chains", "record with `ferf sched record -g`"));
    }
    if flags.migrations && !trace.has("sched_migrate_task") {
        cx.warn(Diagnostic::new("the recording has no migrations", "make it with `ferf sched record`"));
    }
    picked.stack = (stacks && chains).then_some(depth);
    let (online, possible) = trace.cpus();
    let view = Lines::new(Options {
        lines,
        wakeups: flags.wakeups,
        migrations: flags.migrations,
        next: flags.next,
        state: flags.state,
        visual: flags.cpu_visual.then_some(possible),
    });
    let mut text = Vec::new();
    if lines {
        trace.beside_output();
        view.header(&mut text);
        cx.print(std::mem::take(&mut text))?;
    }
    let mut follower = super::follow(&mut trace, History::new(picked, view))?;
    if !lines || flags.with_summary {
        let history = &mut follower.analysis.watcher;
        let cpus = if online == 0 { history.cpus.len() } else { online };
        summary::write(&mut text, history, &follower.tasks, cpus, flags.state);
        cx.print(text)?;
    }
    super::warn(cx, &trace, &follower);
    Ok(reading::finish((trace, follower)))
}
