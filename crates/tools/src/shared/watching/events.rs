//! `-e`, and the flags that change its events.

use anyhow::Result;
use ferf_abi::attr::{flag, pmu};
use ferf_capture::{Caution, Tasks};
use ferf_events::{Event, EventSet, Parser};
use ferf_machine::{Machine, Reach, Tracer};

use crate::flags::Arguments;
use crate::shared::failure::usage;

pub fn add(parser: &mut Parser, text: &str) -> Result<()> {
    parser.add(text).map_err(|error| usage!("cannot read -e\n{error}"))
}

fn narrow(events: &mut [Event], flag: &str, filter: &str) -> Result<()> {
    if events.is_empty() {
        return Err(usage!("--{flag} needs a -e with tracepoints before it"));
    }
    for event in events {
        if (event.tracer, flag) == (Some(Tracer::ProcessorTrace), "filter") {
            let ranges = super::address_filter::translate(filter)
                .map_err(|why| usage!("--filter '{filter}': {why}"))?;
            event.filter =
                Some(event.filter.take().map(|earlier| earlier + ",").unwrap_or_default() + &ranges);
            continue;
        }
        if event.attr.pmu != pmu::TRACEPOINT {
            return Err(usage!(
                "--{flag} is for tracepoints, and `{}` is not one\n   fix: give it a -e of its own, after --{flag}",
                event.name
            ));
        }
        event.filter = Some(
            event.filter.take().map_or(filter.to_owned(), |earlier| format!("({earlier}) && ({filter})")),
        );
    }
    Ok(())
}

/// Refuses a dangerous event that was `chosen` by the user, drops a default one, and returns the warnings.
pub fn avoid_faults(set: &mut EventSet, chosen: bool, arguments: &Arguments) -> Result<Vec<String>> {
    let unforced = if chosen { Caution::Refuse } else { Caution::LeaveOut };
    let warnings =
        ferf_capture::avoid_faults(set, if arguments.on("force") { Caution::OnlyWarn } else { unforced })?;
    Ok(warnings.iter().map(ToString::to_string).collect())
}

/// Adds each `-e` with the filters that follow it.
pub fn add_typed(parser: &mut Parser, arguments: &Arguments) -> Result<()> {
    let mut start = 0;
    for given in arguments.in_force() {
        let text = given.value.as_deref().unwrap_or_default().to_string_lossy();
        match given.flag.long {
            "event" => {
                start = parser.set.events.len();
                add(parser, &text)?;
            }
            flag @ "filter" => narrow(&mut parser.set.events[start..], flag, text.trim())?,
            flag @ "exclude-perf" => narrow(
                &mut parser.set.events[start..],
                flag,
                &format!("common_pid != {}", std::process::id()),
            )?,
            _ => {}
        }
    }
    Ok(())
}

/// Applies the flags that concern every event.
pub fn finish(
    mut set: EventSet,
    arguments: &Arguments,
    tasks: Option<&Tasks>,
    cpus: Option<&[u32]>,
) -> Result<EventSet> {
    let excluded = match (arguments.on("all-user"), arguments.on("all-kernel")) {
        (true, true) => return Err(usage!("--all-user and --all-kernel exclude each other")),
        (true, false) => Some(flag::EXCLUDE_KERNEL),
        (false, kernel) => kernel.then_some(flag::EXCLUDE_USER),
    };
    let cgroups = super::target::cgroups(arguments, set.numbers(), tasks)?;
    for event in &mut set.events {
        excluded.inspect(|excluded| {
            event.attr.flags = event.attr.flags & !(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER) | excluded
        });
        event.cgroup = cgroups.get(event.number).cloned().flatten();
    }
    let elsewhere = |event: &Event| {
        let is_chosen = |cpu: &u32| event.may_be_on(*cpu) && cpus.is_none_or(|cpus| cpus.contains(cpu));
        match (&event.reach, &event.cpus) {
            (Reach::Uncore(own), _) if own.is_empty() => true,
            (Reach::CoreType(own), _) | (_, Some(own)) => !own.iter().any(is_chosen),
            _ => false,
        }
    };
    let lost = |event: &&Event| set.events.iter().filter(|other| other.number == event.number).all(elsewhere);
    if let Some(event) = set.events.iter().filter(|event| elsewhere(event)).find(lost) {
        let fix = match event.cpus {
            Some(_) => "give `cpu=` one that is online, watched and of its PMU",
            None => "use -C with those in its PMU's `cpus` file in sysfs",
        };
        return Err(usage!("`{}` cannot be counted on any of these CPUs\n   fix: {fix}", event.name));
    }
    set.retain(|event| !elsewhere(event));
    set.group_under_slots(&Machine::this());
    Ok(set)
}
