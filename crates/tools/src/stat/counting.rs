//! The flags that say what to count, and when.

use ferf_capture::Tasks;
use ferf_count::{Aggregation, Location, Options};
use ferf_diagnostic::Diagnostic;
use ferf_events::{Event, EventSet, Purpose};
use ferf_machine::{Machine, Reach};
use ferf_metrics::{Plan, Scope};
use regex_lite::Regex;

use super::{Flags, iostat, metrics};
use crate::shared::command::Context;
use crate::shared::failure::{Result, usage};
use crate::shared::values;
use crate::shared::watching::{events, target};

/// Returns the cgroups that a list names or matches.
fn cgroups(machine: &Machine, list: &str) -> Result<Vec<String>, Diagnostic> {
    let mut names = Vec::new();
    for item in values::items(list) {
        if !item.contains(['{', '[', '(', '|', '*', '+', '?', '^', '$']) || machine.open_cgroup(item).is_ok()
        {
            names.push(item.to_owned());
            continue;
        }
        let pattern = Regex::new(item).map_err(|error| error.to_string())?;
        let all = machine.cgroups()?;
        names.extend(
            all.into_iter()
                .filter(|name| pattern.is_match(name) && !names.contains(name))
                .collect::<Vec<_>>(),
        );
    }
    if names.is_empty() { Err("no cgroup matches".into()) } else { Ok(names) }
}

/// `needed` are counted too, unless they are already. It also returns the warnings about known faults and metrics.
fn events(
    cx: &Context,
    flags: &Flags,
    tasks: Option<&Tasks>,
    cpus: Option<&[u32]>,
    needed: &[String],
) -> Result<(EventSet, Plan, Vec<Diagnostic>)> {
    let machine = Machine::this();
    let maker = events::maker(cx, cx);
    let mut parser = ferf_events::Parser::new(&machine, Purpose::Counting).with_maker(&maker);
    if let Some(name) = &flags.cputype {
        name.parse(|name| parser.pmu_filter.keep_core_type(&machine, name))?;
    }
    if let Some(pattern) = &flags.pmu_filter {
        pattern.parse(|pattern| parser.pmu_filter.keep_matching(&machine, pattern))?;
    }
    if flags.iostat.is_some() {
        let warnings = iostat::add_events(&mut parser, flags)?;
        return Ok((events::finish(parser.set, &flags.watch, tasks, cpus)?, Plan::default(), warnings));
    }
    events::add_typed(&mut parser, &flags.watch)?;
    if flags.null {
        parser.set = EventSet::default();
    }
    let scope =
        Scope { whole_cpus: tasks == Some(&Tasks::All), cpus, merges_core_types: flags.show.hybrid_merge };
    let (mut plan, mut warnings) = metrics::add(&mut parser, flags, scope)?;
    for name in needed {
        if !parser.set.events.iter().any(|event| event.goes_by(name)) {
            events::add(&mut parser, name)?;
        }
    }
    warnings.extend(events::avoid_faults(
        &mut parser.set,
        flags.chooses_events() || !flags.fail_above.is_empty(),
        &flags.watch,
    )?);
    let set = events::finish(parser.set, &flags.watch, tasks, cpus)?;
    match flags.for_each_cgroup.as_ref().map(|list| list.parse(|list| cgroups(&machine, list))).transpose()? {
        None => Ok((set, plan, warnings)),
        Some(_) if !flags.watch.cgroup.is_empty() => {
            Err(usage!("-G and --for-each-cgroup exclude each other"))
        }
        Some(names) => {
            plan.repeat(names.len(), set.numbers());
            target::check_cgroups(tasks).map(|()| (set.for_each_cgroup(&names), plan, warnings))
        }
    }
}

/// Returns a warning if the kernel does not know the caches or clusters that the counts are to be added up by.
fn check_topology(aggregation: Aggregation) -> Option<Diagnostic> {
    let (what, is_known): (String, fn(&Location) -> bool) = match aggregation {
        Aggregation::Cluster => ("clusters".to_owned(), |location| location.cluster >= 0),
        Aggregation::Cache(level) => {
            let what = level.map_or("caches".to_owned(), |level| format!("caches of level {level}"));
            (what, |location| location.cache.1 >= 0)
        }
        _ => return None,
    };
    (!Location::of_machine(&Machine::this(), aggregation).iter().any(is_known)).then(|| {
        Diagnostic::new(
            format!("the kernel knows of no {what} here, so each die has one row with the id -1"),
            "see what the CPUs share with `lscpu --extended`",
        )
    })
}

pub fn options(
    cx: &Context,
    flags: &Flags,
    aggregation: Aggregation,
    needed: &[String],
) -> Result<(Options, Vec<Diagnostic>)> {
    let (mut tasks, cpus) = target::target(cx.unless(flags.show.quiet), &flags.watch)?;
    if aggregation == Aggregation::Thread {
        tasks = Some(match tasks {
            None => {
                return Err(usage!("--per-thread is for tasks that run already").fix("add -p, -t, -u or -a"));
            }
            Some(Tasks::All) => Tasks::Each,
            Some(tasks) => tasks,
        });
    }
    let (mut events, plan, mut warnings) = events(cx, flags, tasks.as_ref(), cpus.as_deref(), needed)?;
    warnings.extend(check_topology(aggregation));
    if aggregation == Aggregation::Cpu {
        events.events.iter_mut().for_each(Event::rename_with_pmu);
    }
    let mut counted = events.events.iter().filter(|event| event.tool.is_none()).peekable();
    if counted.peek().is_some() && counted.all(|event| matches!(event.reach, Reach::Uncore(_))) {
        tasks = tasks.or(Some(Tasks::All));
    }
    let by_cpu = aggregation == Aggregation::Cpu || aggregation.groups_cpus();
    if by_cpu && tasks != Some(Tasks::All) && cpus.is_none() {
        return Err(usage!("counts can be told apart by CPU only when CPUs are watched").fix("add -a or -C"));
    }
    let interval = flags.interval_print.flatten();
    let max_intervals = flags.interval_count.filter(|&count| count > 0);
    if interval.is_none() && max_intervals.is_some() {
        return Err(usage!("--interval-count needs -I"));
    }
    let options = Options {
        command: flags.watch.command.clone(),
        inherit: flags.watch.no_inherit != Some(true),
        delay: flags.delay.flatten(),
        timeout: flags.timeout.flatten(),
        control: flags.watch.open_control()?,
        output_to_stderr: false,
        locate_cpus_for: by_cpu.then_some(aggregation),
        visits_cpus: flags.affinity,
        name_threads: aggregation == Aggregation::Thread,
        may_add_cpus: true,
        events,
        plan,
        tasks,
        cpus,
        interval,
        max_intervals,
    };
    super::resctrl::check(&options, aggregation).map(|()| (options, warnings))
}

/// Returns what the table's title says was counted.
pub fn subject(flags: &Flags, options: &Options) -> String {
    let ids = |ids: &[i32]| ids.iter().map(i32::to_string).collect::<Vec<_>>().join(",");
    match (&options.tasks, flags.watch.cpu.as_ref().filter(|_| !flags.watch.all_cpus)) {
        (Some(Tasks::Processes(pids)), _) => format!("process id '{}'", ids(pids)),
        (Some(Tasks::Set(set)), _) => {
            format!(
                "process id '{}'{}",
                ids(&set.roots()),
                if set.descendants { " and descendants" } else { "" }
            )
        }
        (Some(Tasks::Threads(tids)), _) => format!("thread id '{}'", ids(tids)),
        (Some(Tasks::User(uid)), _) => format!("user id '{uid}'"),
        (Some(_), Some(cpus)) => format!("'CPU(s) {}'", cpus.text),
        (Some(_), None) => "'system wide'".to_owned(),
        (None, _) => format!("'{}'", options.command.join(" ".as_ref()).display()),
    }
}
