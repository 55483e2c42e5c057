//! `sched timehist -s`.

use std::cmp::Reverse;

use ferf_profile::traced::{Task, Tasks};

use super::timehist::Lines;
use super::{chain, label, milliseconds};
use crate::sched::analysis::history::{History, Sums};
use crate::shared::text::{Text, put};

/// `Titles` holds a table's title, and what follows `parent` in the two lines of its header.
type Titles = [&'static str; 3];

const RUN_UNITS: &str = "          (count)       (msec)     (msec)      (msec)      (msec)       %";
const RUNS: Titles =
    ["Runtime", "   sched-in     run-time    min-run     avg-run     max-run  stddev  migrations", RUN_UNITS];
const IDLE: Titles = [
    "Idle-time",
    "  sched-out    idle-time   min-idle    avg-idle    max-idle  stddev  migrations",
    RUN_UNITS,
];
const WAITS: Titles = [
    "Wait-time",
    "   sched-in     run-time      sleep      iowait     preempt       delay",
    "          (count)       (msec)     (msec)      (msec)      (msec)       (msec)",
];

fn row(out: &mut Vec<u8>, task: &Task, sums: &Sums, width: usize, waits: bool) {
    out.right(label(task), width);
    put!(out, "   {:5}  {:9} ", task.parent, sums.turns);
    milliseconds(out, sums.run, 8);
    if waits {
        milliseconds(out, sums.sleep, 6);
        for ns in [sums.iowait, sums.preempted, sums.delay] {
            milliseconds(out, ns, 7);
        }
    } else {
        for (ns, width) in [(sums.shortest, 6), (sums.mean(), 7), (sums.longest, 7)] {
            milliseconds(out, ns, width);
        }
        put!(out, "  {:5.2}   {:5}", sums.relative_error(), sums.migrations);
    }
    out.text("\n");
}

/// With `by_state`, it has the time that tasks were away, and not the lengths of their turns.
pub fn write(out: &mut Vec<u8>, history: &mut History<Lines>, tasks: &Tasks, cpus: usize, by_state: bool) {
    let mut rows: Vec<(&Task, Sums)> = history
        .tasks
        .drain()
        .filter(|(_, sums)| sums.turns > 0)
        .map(|(id, sums)| (&tasks[id], sums))
        .collect();
    rows.sort_by_key(|(task, _)| task.tid);
    let width = rows.iter().map(|(task, _)| label(task).len()).fold(history.show.width, usize::max);
    let waits = by_state && !history.options.idle;
    let [title, columns, units] = match waits {
        true => WAITS,
        false if history.options.idle => IDLE,
        false => RUNS,
    };
    put!(out, "\n{title} summary\n{:>width$}  parent{columns}\n{:width$}  {units}\n", "comm", "");
    out.fill(b'-', 117).text("\n");
    out.text(if rows.is_empty() { "<no still running tasks>\n" } else { "" });
    rows.iter().for_each(|(task, sums)| row(out, task, sums, width, waits));
    // The totals are of the machine.
    if history.options.picks_tasks() {
        return;
    }
    let span = history.span.as_ref().map_or(0, |span| span.end().saturating_sub(*span.start()));
    let idle = || history.cpus.iter().enumerate().filter(|(_, cpu)| cpu.idle.turns > 0);
    out.text("\nIdle stats:\n");
    for (number, cpu) in idle() {
        put!(out, "    CPU {number:2} idle for ");
        milliseconds(out, cpu.idle.run, 6);
        put!(out, " msec  ({:6.2}%)\n", 100.0 * cpu.idle.run as f64 / span.max(1) as f64);
    }
    if history.options.idle && history.options.stack.is_some() {
        idle_stacks(out, history);
    }
    let turns = rows.iter().map(|(_, sums)| sums.turns).chain(idle().map(|(_, cpu)| cpu.idle.turns));
    put!(out, "\n    Total number of unique tasks: {}\n", rows.len());
    put!(out, "Total number of context switches: {}\n", turns.sum::<u64>());
    let run = rows.iter().fold(0, |sum: u64, (_, sums)| sum.saturating_add(sums.run));
    milliseconds(out.text("           Total run time (msec): "), run, 2);
    milliseconds(out.text("\n    Total scheduling time (msec): "), span, 2);
    put!(out, " (x {cpus})\n");
}

fn idle_stacks(out: &mut Vec<u8>, history: &History<Lines>) {
    out.text("\nIdle stats by callchain:\n");
    for (number, cpu) in history.cpus.iter().enumerate().filter(|(_, cpu)| cpu.idle.turns > 0) {
        put!(out, "  CPU {number:2}:");
        milliseconds(out, cpu.idle.run, 6).text(" msec\n  Idle time (msec)     Count  Callchains\n");
        out.text("  ----------------  --------  ").fill(b'-', 50).text("\n");
        let mut stacks: Vec<_> = cpu.idle_by_stack.iter().collect();
        stacks.sort_by_key(|&(stack, sums)| (Reverse(sums.run), stack));
        for (stack, sums) in stacks {
            milliseconds(out, sums.run, 14).decimal(sums.turns, 9).text(" ");
            chain(out, stack.iter().map(|&frame| &history.callers[frame]));
            out.text("\n");
        }
        out.text("\n");
    }
}
