//! `-e`, and the flags that change its events.

use std::path::PathBuf;

use ferf_abi::attr::{flag, pmu};
use ferf_capture::{FaultPolicy, Tasks};
use ferf_diagnostic::{Diagnostic, Sink};
use ferf_events::{Event, EventSet, Made, Parser, Purpose, Recipe};
use ferf_machine::{Machine, Reach, Tracer};
use ferf_symbols::Search;

use super::{EventFlag, Flags};
use crate::shared::command::Context;
use crate::shared::failure::{Failure, Result, usage};

pub fn add(parser: &mut Parser, text: &str) -> Result<()> {
    parser.add(text).map_err(|error| {
        let error = Diagnostic::from(error);
        Failure::usage(Diagnostic { what: format!("cannot read -e\n{}", error.what), ..error })
    })
}

fn narrow(parser: &mut Parser, first: usize, flag: &str, filter: &str) -> Result<()> {
    let (events, are_sampled) = (&mut parser.set.events[first..], parser.purpose == Purpose::Sampling);
    if events.is_empty() {
        return Err(usage!("--{flag} needs a -e before it"));
    }
    for event in events {
        if (event.tracer, flag) == (Some(Tracer::ProcessorTrace), "filter") {
            let ranges = super::address_filter::translate(filter)
                .map_err(|why| Failure::usage(why.context(format!("--filter '{filter}'"))))?;
            event.filter =
                Some(event.filter.take().map(|earlier| earlier + ",").unwrap_or_default() + &ranges);
            continue;
        }
        if event.attr.pmu != pmu::TRACEPOINT && event.tracer.is_none() && are_sampled && flag == "filter" {
            event
                .sample_filter
                .add(filter, &Machine::this())
                .map_err(|why| Failure::usage(why.context(format!("--filter '{filter}'"))))?;
            continue;
        }
        if event.attr.pmu != pmu::TRACEPOINT {
            return Err(usage!("--{flag} is for tracepoints, and `{}` is not one", event.name)
                .fix(format!("give it a -e of its own, after --{flag}")));
        }
        event.filter = Some(
            event.filter.take().map_or(filter.to_owned(), |earlier| format!("({earlier}) && ({filter})")),
        );
    }
    Ok(())
}

/// Refuses a dangerous event that was `chosen` by the user, drops a default one, and returns the warnings.
pub fn avoid_faults(set: &mut EventSet, chosen: bool, flags: &Flags) -> Result<Vec<Diagnostic>> {
    let unforced = if chosen { FaultPolicy::Refuse } else { FaultPolicy::LeaveOut };
    Ok(ferf_capture::avoid_faults(set, if flags.force { FaultPolicy::OnlyWarn } else { unforced })?)
}

/// Returns what makes the probes and BPF programs of `-e`. It first clears the probes that a killed run has left.
pub fn maker<'a>(
    cx: &'a Context,
    sink: &'a dyn Sink,
) -> impl Fn(Recipe, &str) -> Result<Vec<Made>, Diagnostic> + 'a {
    maker_with(cx, sink, None)
}

/// Does the same, with the kernel's ELF file.
pub fn maker_with<'a>(
    cx: &'a Context,
    sink: &'a dyn Sink,
    vmlinux: Option<PathBuf>,
) -> impl Fn(Recipe, &str) -> Result<Vec<Made>, Diagnostic> + use<'a> {
    ferf_probe::clear_leftovers();
    move |recipe, text| cx.probes.make(recipe, text, Search { vmlinux: vmlinux.clone(), ..cx.search() }, sink)
}

/// Adds each `-e` with the filters that follow it.
pub fn add_typed(parser: &mut Parser, flags: &Flags) -> Result<()> {
    let mut start = 0;
    for flag in &flags.events {
        match flag {
            EventFlag::Event(text) => {
                start = parser.set.events.len();
                add(parser, text)?;
            }
            EventFlag::Filter(filter) => narrow(parser, start, "filter", filter)?,
            EventFlag::ExcludeOwn => {
                narrow(parser, start, "exclude-perf", &format!("common_pid != {}", std::process::id()))?
            }
        }
    }
    Ok(())
}

/// Applies the flags that concern every event.
pub fn finish(
    mut set: EventSet,
    flags: &Flags,
    tasks: Option<&Tasks>,
    cpus: Option<&[u32]>,
) -> Result<EventSet> {
    let excluded = match (flags.all_user, flags.all_kernel) {
        (true, true) => return Err(usage!("--all-user and --all-kernel exclude each other")),
        (true, false) => Some(flag::EXCLUDE_KERNEL),
        (false, kernel) => kernel.then_some(flag::EXCLUDE_USER),
    };
    let cgroups = super::target::cgroups(flags, set.numbers(), tasks)?;
    for event in &mut set.events {
        if let Some(excluded) = excluded {
            event.attr.flags = event.attr.flags & !(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER) | excluded;
        }
        // An uncore PMU cannot tell a guest from its host.
        if !event.attr.has(flag::EXCLUDE_HOST | flag::EXCLUDE_GUEST)
            && !matches!(event.reach, Reach::Uncore(_))
        {
            event.attr.set(flag::EXCLUDE_HOST, flags.sides == Some(ferf_samples::Sides::Guest));
            event.attr.set(flag::EXCLUDE_GUEST, flags.sides == Some(ferf_samples::Sides::Host));
        }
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
        return Err(usage!("`{}` cannot be counted on any of these CPUs", event.name).fix(fix));
    }
    set.retain(|event| !elsewhere(event));
    set.group_under_slots(&Machine::this());
    Ok(set)
}
