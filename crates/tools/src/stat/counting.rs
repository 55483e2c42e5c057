//! The flags that say what to count, and when.

use std::time::Duration;

use anyhow::Result;
use ferf_capture::Tasks;
use ferf_count::{Aggregation, Delay, Options};
use ferf_events::{Event, EventSet, Purpose};
use ferf_machine::{Machine, Reach};
use ferf_metrics::{Plan, Scope};
use regex_lite::Regex;

use super::metrics;
use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::values;
use crate::shared::watching::{control, events, probes, target};

/// The cgroups that a list names or matches.
fn cgroups(machine: &Machine, list: &str) -> Result<Vec<String>, String> {
    let mut names = Vec::new();
    for item in values::items(list) {
        if !item.contains(['{', '[', '(', '|', '*', '+', '?', '^', '$']) || machine.open_cgroup(item).is_ok()
        {
            names.push(item.to_owned());
            continue;
        }
        let pattern = Regex::new(item).map_err(|error| error.to_string())?;
        let all = machine.cgroups().map_err(|cause| cause.to_string())?;
        names.extend(
            all.into_iter()
                .filter(|name| pattern.is_match(name) && !names.contains(name))
                .collect::<Vec<_>>(),
        );
    }
    if names.is_empty() { Err("no cgroup matches".to_owned()) } else { Ok(names) }
}

/// Whether the flags say what to count.
pub fn is_chosen(arguments: &Arguments) -> bool {
    arguments.on("event") || arguments.on("metrics") || metrics::wants_topdown(arguments)
}

/// `needed` are counted too, unless they are already. It also returns the warnings about known faults and metrics.
fn events(
    arguments: &Arguments,
    tasks: Option<&Tasks>,
    cpus: Option<&[u32]>,
    needed: &[String],
) -> Result<(EventSet, Plan, Vec<String>)> {
    let machine = Machine::this();
    let mut parser = probes::parser(&machine, Purpose::Counting);
    events::add_typed(&mut parser, arguments)?;
    if arguments.on("null") {
        parser.set = EventSet::default();
    }
    let scope = Scope {
        whole_cpus: tasks == Some(&Tasks::All),
        cpus,
        merges_core_types: arguments.on("hybrid-merge"),
    };
    let (mut plan, mut warnings) = metrics::add(&mut parser, arguments, scope)?;
    for name in needed {
        if !parser.set.events.iter().any(|event| event.goes_by(name)) {
            events::add(&mut parser, name)?;
        }
    }
    warnings.extend(events::avoid_faults(
        &mut parser.set,
        is_chosen(arguments) || arguments.on("fail-above"),
        arguments,
    )?);
    let set = events::finish(parser.set, arguments, tasks, cpus)?;
    match arguments.read("for-each-cgroup", |list| cgroups(&machine, list))? {
        None => Ok((set, plan, warnings)),
        Some(_) if arguments.on("cgroup") => Err(usage!("-G and --for-each-cgroup exclude each other")),
        Some(names) => {
            plan.repeat(names.len(), set.numbers());
            target::check_cgroups(tasks).map(|()| (set.for_each_cgroup(&names), plan, warnings))
        }
    }
}

fn milliseconds(text: &str) -> Result<Option<Duration>, String> {
    values::duration(text, Some(1_000_000)).map(|ns| (ns > 0).then(|| Duration::from_nanos(ns)))
}

pub fn options(
    arguments: &Arguments,
    aggregation: Aggregation,
    needed: &[String],
) -> Result<(Options, Vec<String>)> {
    let (mut tasks, cpus) = target::target(arguments)?;
    if aggregation == Aggregation::Thread {
        tasks = Some(match tasks {
            None => {
                return Err(usage!(
                    "--per-thread is for tasks that run already\n   fix: add -p, -t, -u or -a"
                ));
            }
            Some(Tasks::All) => Tasks::Each,
            Some(tasks) => tasks,
        });
    }
    let (mut events, plan, warnings) = events(arguments, tasks.as_ref(), cpus.as_deref(), needed)?;
    if aggregation == Aggregation::Cpu {
        events.events.iter_mut().for_each(Event::rename_with_pmu);
    }
    let mut counted = events.events.iter().filter(|event| event.tool.is_none()).peekable();
    if counted.peek().is_some() && counted.all(|event| matches!(event.reach, Reach::Uncore(_))) {
        tasks = tasks.or(Some(Tasks::All));
    }
    let by_cpu = aggregation == Aggregation::Cpu || aggregation.groups_cpus();
    if by_cpu && tasks != Some(Tasks::All) && cpus.is_none() {
        return Err(usage!(
            "counts can be told apart by CPU only when CPUs are watched\n   fix: add -a or -C"
        ));
    }
    let delay = |text: &str| {
        if text == "-1" { Ok(Some(Delay::Indefinite)) } else { Ok(milliseconds(text)?.map(Delay::For)) }
    };
    let interval = |text: &str| match milliseconds(text)? {
        Some(interval) if interval < Duration::from_millis(1) => {
            Err("an interval takes at least 1 ms".to_owned())
        }
        interval => Ok(interval),
    };
    let interval = arguments.read("interval-print", interval)?.flatten();
    let most_intervals = arguments.read("interval-count", values::integer)?.filter(|&count| count > 0);
    if interval.is_none() && most_intervals.is_some() {
        return Err(usage!("--interval-count needs -I"));
    }
    let options = Options {
        command: arguments.operands.clone(),
        inherit: !arguments.on("no-inherit"),
        delay: arguments.read("delay", delay)?.flatten(),
        timeout: arguments.read("timeout", milliseconds)?.flatten(),
        control: arguments.read("control", control::control)?,
        output_to_stderr: false,
        locate_cpus: by_cpu,
        name_threads: aggregation == Aggregation::Thread,
        may_add_cpus: true,
        events,
        plan,
        tasks,
        cpus,
        interval,
        most_intervals,
    };
    super::resctrl::check(&options, aggregation).map(|()| (options, warnings))
}

/// What the table's title says was counted.
pub fn subject(arguments: &Arguments, options: &Options) -> String {
    let ids = |ids: &[i32]| ids.iter().map(i32::to_string).collect::<Vec<_>>().join(",");
    match (&options.tasks, arguments.raw("cpu").filter(|_| !arguments.on("all-cpus"))) {
        (Some(Tasks::Processes(pids)), _) => format!("process id '{}'", ids(pids)),
        (Some(Tasks::Threads(tids)), _) => format!("thread id '{}'", ids(tids)),
        (Some(Tasks::User(uid)), _) => format!("user id '{uid}'"),
        (Some(_), Some(cpus)) => format!("'CPU(s) {}'", cpus.display()),
        (Some(_), None) => "'system wide'".to_owned(),
        (None, _) => format!("'{}'", options.command.join(" ".as_ref()).display()),
    }
}
