//! `--wall`: the events that a wall-clock profile is made from.

use ferf_abi::span::EVENT;
use ferf_diagnostic::{Diagnostic, Sink};
use ferf_events::{Parser, WallRole};
use ferf_machine::Machine;

use super::Flags;
use crate::shared::failure::{Failure, Result, usage};
use crate::shared::reading::waits::WITHOUT_WAKERS;
use crate::shared::watching::events;

const CLOCK_HZ: u32 = 999;
/// At this rate, the timer is seldom the next one of its CPU, so a switch need not set the hardware's anew.
const SLOW_CLOCK_HZ: u32 = 49;
/// It is a prime, so that it does not keep step with a loop of several waits.
const SWITCHES_PER_STACK: u32 = 61;

/// Refuses the flags that do not go with `--wall`, or with its absence.
pub fn check(flags: &Flags, has_cpus: bool) -> Result<()> {
    let needing = [(flags.all_waits, "--all-waits"), (flags.wakers == Some(true), "--wakers")];
    let excluded = [
        (flags.off_cpu, "--off-cpu", "--wall has the time off the CPU too"),
        (flags.overwrite, "--overwrite", "a span is made of several records"),
        (flags.no_samples, "--no-samples", "the spans are samples"),
        (flags.branch_any || flags.branch_filter.is_some(), "-b or -j", "a clock has no branches"),
        (has_cpus, "-C", "a thread on another CPU would seem to wait"),
        (!flags.watch.cgroup.is_empty(), "-G", "a thread that leaves its cgroup would seem to wait"),
    ];
    match (needing.iter().find(|flag| flag.0), excluded.iter().find(|flag| flag.0)) {
        (Some((_, flag)), _) if !flags.wall => Err(usage!("{flag} needs --wall")),
        (_, Some((_, flag, why))) if flags.wall => Err(usage!("--wall and {flag} exclude each other: {why}")),
        _ => Ok(()),
    }
}

/// Returns why wakeups are not to be traced. ferf mounts tracefs by itself only if they are asked for.
fn why_no_wakers(machine: &Machine, are_asked_for: bool) -> Option<Diagnostic> {
    if !machine.has_global_pids() {
        let what = "in a pid namespace, the kernel's tracepoints have other ids for threads";
        return Some(Diagnostic::new(what, "record from the host"));
    }
    let is_readable = machine
        .mounted_tracefs()
        .is_some_and(|tracefs| matches!(tracefs.id("sched", "sched_waking"), Ok(Some(_))));
    (!is_readable && !are_asked_for).then(|| {
        Diagnostic::new("tracefs is not mounted, or this user may not read it", "as root, add --wakers")
    })
}

pub fn add_events(parser: &mut Parser, sink: &dyn Sink, flags: &Flags) -> Result<()> {
    let has_rate = flags.freq.is_some() || flags.count.is_some();
    let clock = if has_rate { "cpu-clock/".to_owned() } else { format!("cpu-clock/freq={CLOCK_HZ},") };
    let mut wanted =
        vec![(WallRole::Clock, clock), (WallRole::EverySwitch, "context-switches/period=1,".to_owned())];
    if !flags.all_waits {
        wanted.push((WallRole::SomeSwitches, format!("context-switches/period={SWITCHES_PER_STACK},")));
        wanted.extend((!has_rate).then(|| (WallRole::SlowClock, format!("cpu-clock/freq={SLOW_CLOCK_HZ},"))));
    }
    if flags.wakers != Some(false) {
        let optional = flags.wakers.is_none();
        let per_thread = || Diagnostic::new("they are traced on whole CPUs", "leave out --per-thread");
        match flags.per_thread.then(per_thread).or_else(|| why_no_wakers(&Machine::this(), !optional)) {
            None => wanted.push((WallRole::Wakeups { optional }, "sched:sched_waking/period=1,".to_owned())),
            Some(why) if optional => {
                sink.note(why.context(format!("wakers are not recorded, and {WITHOUT_WAKERS}")))
            }
            Some(why) => return Err(Failure::from(why.context("cannot record wakers"))),
        }
    }
    for (role, text) in wanted {
        events::add(parser, &format!("{text}name={EVENT}/"))?;
        if let Some(event) = parser.set.events.last_mut() {
            // A thread's own events do not see the wakeups that interrupts and unwatched threads give it.
            (event.wall_role, event.cpu_wide) = (Some(role), matches!(role, WallRole::Wakeups { .. }));
        }
    }
    Ok(())
}
