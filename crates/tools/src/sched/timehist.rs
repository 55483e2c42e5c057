//! `ferf sched timehist`.

use std::ops::RangeInclusive;
use std::process::ExitCode;

use ferf_abi::attr::{field, flag};
use ferf_diagnostic::{Diagnostic, diagnostic};

use super::analysis::history::{self, History};
use super::text::summary;
use super::text::timehist::{Lines, Options};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::prelude::*;
use crate::shared::reading::traced::{Naming, Trace};
use crate::shared::{reading, values};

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
        pre_migrations: bool =
            switch("-P, --pre-migrations", "show how much of each delay passed before the task changed CPUs"),
        show_prio: bool = switch("--show-prio", "show each task's priority"),
        prio: Option<Vec<RangeInclusive<i32>>> =
            value("--prio <prio>", "only tasks of these priorities, such as 0,120-129", priorities),
        call_graph: Option<bool> =
            switch("-g, --call-graph", "show call chains, if they were recorded (the default)"),
    }
}

pub const COMMAND: Command = Command {
    name: "sched timehist",
    summary: "Show each turn on a CPU, with the wait before it",
    action: &Run(run),
    ..Command::USUAL
};

fn priorities(text: &str) -> Result<Vec<RangeInclusive<i32>>, Diagnostic> {
    const LOWEST: u64 = 139;
    let range = |item: &String| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        match (values::count(first.trim()), values::count(last.trim())) {
            (Ok(first), Ok(last)) if first <= last && last <= LOWEST => Ok(first as i32..=last as i32),
            _ => Err(diagnostic!("'{item}' is not a priority or a rising range of them, from 0 to {LOWEST}")),
        }
    };
    values::names(text)?.iter().map(range).collect()
}

/// Checks that the records of `--switch-events` can give what was asked for. Returns whether they have CPUs.
fn check_switch_records(trace: &Trace, flags: &Flags) -> Result<bool> {
    let mut events = trace.metadata().events.iter();
    let Some(attr) = events.find(|event| event.attr.has(flag::CONTEXT_SWITCH)).map(|event| &event.attr)
    else {
        return trace.need(&["sched_switch"], "sched_switch", "sched record").map(|()| true);
    };
    if !attr.has(flag::SAMPLE_ID_ALL) || !attr.samples(field::TIME) || !attr.samples(field::TID) {
        return Err(failure!("the recording's context switches lack their times or their threads")
            .fix("record with -T"));
    }
    if flags.show_prio || flags.prio.is_some() {
        return Err(failure!("the recording has no priorities: only sched_switch events have them")
            .fix("make it with `ferf sched record`"));
    }
    let has_cpus = attr.samples(field::CPU);
    if !has_cpus && (flags.cpu_visual || flags.reading.cpu.is_some()) {
        return Err(failure!("the recording's context switches lack their CPUs, which -C and -V need")
            .fix("record with --sample-cpu"));
    }
    Ok(has_cpus)
}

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
        priorities: flags.prio.clone().unwrap_or_default(),
        shows_priorities: flags.show_prio,
        window: 0..=u64::MAX,
        idle,
        stack: None,
    };
    let naming = if stacks { Naming::Stacks } else { Naming::Nothing };
    let Some(mut trace) = reading::traced::open(cx, &flags.reading, naming, "sched record")? else {
        return Ok(ExitCode::SUCCESS);
    };
    let has_cpus = trace.has("sched_switch") || check_switch_records(&trace, flags)?;
    match &trace.times()?[..] {
        [] => {}
        [window] => picked.window = window.clone(),
        _ => return Err(usage!("--time takes one stretch of time here")),
    }
    let chains = trace.has_stacks("sched_switch");
    if flags.call_graph == Some(true) && !chains {
        cx.warn(Diagnostic::new("the samples have no call chains", "record with `ferf sched record -g`"));
    }
    if (flags.migrations || flags.pre_migrations) && !trace.has("sched_migrate_task") {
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
        priorities: flags.show_prio,
        pre_migrations: flags.pre_migrations,
        lacks_cpus: !has_cpus,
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
    if follower.analysis.lacks_next_tasks() && (flags.next || idle) {
        cx.warn(Diagnostic::new(
            "the recording has the switches of only some tasks, so the next task and idle time are unknown",
            "record with -a",
        ));
    }
    if flags.state && !trace.has("sched_switch") {
        cx.warn(Diagnostic::new(
            "the recording does not tell kinds of sleep apart, so each is `?`, and waits for I/O count as sleep",
            "make it with `ferf sched record`",
        ));
    }
    Ok(reading::finish((trace, follower)))
}
