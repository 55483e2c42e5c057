//! `trace -i`.

use anyhow::{Result, bail};
use ferf_abi::attr::{pmu, software};
use ferf_recording::Event;
use ferf_syscalls::Table;

use super::analysis::has_syscalls;
use super::show::{Source, Wishes};
use super::{choice, refuse};
use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::{reading, terminal, values, watching};

pub fn run(arguments: &Arguments) -> Result<()> {
    let live =
        "uid cgroup no-inherit delay mmap-pages call-graph filter strings string-limit kernel-syscall-graph";
    refuse(
        arguments,
        |flag| live.split(' ').any(|live| live == flag),
        "is for a live trace, and cannot be used with -i",
    )?;
    if let Some(word) = arguments.operands.first() {
        return Err(usage!(
            "-i reads a recording, so `{}` cannot be run\n   fix: give only one of them",
            word.display()
        ));
    }
    let (recording, mut wishes) = (reading::open(arguments)?, Wishes::read(arguments)?);
    let session = wishes.start(recording)?;
    let metadata = &session.recording().metadata;
    let machine = metadata.arch();
    let table = Table::of(machine);
    if table.arch.is_empty() {
        terminal::warn(format!("syscalls are shown by number: ferf has no table for {machine}"));
    }
    let choice = choice::choose(arguments, &table)?;
    let globs: Vec<&String> = choice.events.iter().flat_map(|events| &events.items).collect();
    let matches = |glob: &str, event: &Event| glob == event.name || ferf_events::matches(glob, &event.name);
    if let Some(glob) = globs.iter().find(|glob| !metadata.events.iter().any(|event| matches(glob, event))) {
        return Err(choice::no_such(glob, &table, ", or an event of the recording"));
    }
    let kinds = [software::MAJOR_FAULTS, software::MINOR_FAULTS];
    let fault = |event: &Event| {
        kinds.iter().position(|&kind| (event.attr.pmu, event.attr.config) == (pmu::SOFTWARE, kind))
    };
    let everything = !["event", "expr", "pf"].into_iter().any(|flag| arguments.on(flag));
    let shown = |event: &Event| match (event.format.as_ref().map(|format| format.name.as_str()), fault(event))
    {
        _ if globs.iter().any(|glob| matches(glob, event)) => true,
        (_, Some(kind)) => everything || choice.faults[kind],
        (Some("sched_stat_runtime"), _) => everything && !arguments.on("sched"),
        (Some("sys_enter" | "sys_exit") | None, _) => false,
        (Some(_), _) => everything,
    };
    wishes.tracing.shown = metadata.events.iter().map(shown).collect();
    let syscalls = choice.syscalls.clone().filter(|_| has_syscalls(metadata));
    if syscalls.is_none() && !wishes.tracing.shown.contains(&true) {
        reading::traced::check_formats(session.recording(), "trace record")?;
        bail!(
            "the recording has nothing that was asked for: no syscalls, page faults or tracepoints\n   fix: make one with `ferf trace record`"
        );
    }
    wishes.find_switches(&metadata.events.iter().map(|event| event.name.as_str()).collect::<Vec<_>>())?;
    let filter = &mut wishes.tracing.filter;
    filter.cpus = arguments.read("cpu", values::cpus)?.unwrap_or_default();
    filter.pids = arguments.read("pid", watching::target::ids)?.unwrap_or_default();
    filter.tids = arguments.read("tid", watching::target::ids)?.unwrap_or_default();
    wishes.tracing.descriptors = filter.cpus.is_empty() && is_whole(metadata);
    wishes.show(session, table, syscalls, Source::default())
}

/// Whether a recording has every syscall of its processes. One of only some CPUs or times has a dummy event.
fn is_whole(metadata: &ferf_recording::Metadata) -> bool {
    let inherited =
        metadata.events.first().is_some_and(|event| event.attr.has(ferf_abi::attr::flag::INHERIT));
    metadata.arguments.is_some() && inherited && !metadata.events.iter().any(|event| event.attr.is_dummy())
}
