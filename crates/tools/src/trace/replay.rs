//! `trace -i`.

use ferf_abi::attr::{pmu, software};
use ferf_recording::Event;
use ferf_syscalls::Table;

use super::analysis::has_syscalls;
use super::show::{Source, TraceSettings};
use super::{Flags, choice};
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::Mode;
use crate::shared::reading;

pub fn run(cx: &Context, flags: &Flags) -> Result<()> {
    if let Some(flag) = flags.given.find(|given| given.only_for == Some(Mode::Live)) {
        return Err(usage!("--{flag} is for a live trace, and cannot be used with -i"));
    }
    let watch = &flags.record.watch;
    if let Some(word) = watch.command.first() {
        return Err(usage!("-i reads a recording, so `{}` cannot be run", word.display())
            .fix("give only one of them"));
    }
    let (recording, mut settings) =
        (reading::open(&flags.reading.of_kind("trace record"))?, TraceSettings::read(cx, flags)?);
    let session = settings.start(cx, recording)?;
    let metadata = &session.recording().metadata;
    settings.check(metadata)?;
    let machine = metadata.arch();
    let table = Table::of(machine);
    if table.arch.is_empty() {
        cx.warn(format!("syscalls are shown by number: ferf has no table for {machine}"));
    }
    let choice = choice::choose(flags, &table)?;
    let globs: Vec<&String> = choice.events.iter().flat_map(|events| &events.items).collect();
    let matches = |glob: &str, event: &Event| glob == event.name || ferf_events::matches(glob, &event.name);
    if let Some(glob) = globs.iter().find(|glob| !metadata.events.iter().any(|event| matches(glob, event))) {
        return Err(choice::no_such(glob, &table, ", or an event of the recording"));
    }
    let is_fault_wanted = |event: &Event| match (event.attr.pmu, event.attr.config) {
        (pmu::SOFTWARE, software::MAJOR_FAULTS) => Some(choice.faults.major),
        (pmu::SOFTWARE, software::MINOR_FAULTS) => Some(choice.faults.minor),
        _ => None,
    };
    let everything = flags.events.is_empty() && flags.pf.is_empty();
    let shown = |event: &Event| match (
        event.format.as_ref().map(|format| format.name.as_str()),
        is_fault_wanted(event),
    ) {
        _ if globs.iter().any(|glob| matches(glob, event)) => true,
        (_, Some(is_wanted)) => everything || is_wanted,
        (Some("sched_stat_runtime"), _) => everything && !flags.sched,
        (Some("sys_enter" | "sys_exit") | None, _) => false,
        (Some(_), _) => everything,
    };
    settings.tracing.shown = metadata.events.iter().map(shown).collect();
    let syscalls = choice.syscalls.clone().filter(|_| has_syscalls(metadata));
    if syscalls.is_none() && !settings.tracing.shown.contains(&true) {
        reading::traced::check_formats(session.recording(), "trace record")?;
        return Err(failure!(
            "the recording has nothing that was asked for: no syscalls, page faults or tracepoints"
        )
        .fix("make one with `ferf trace record`"));
    }
    settings.find_switches(&metadata.events.iter().map(|event| event.name.as_str()).collect::<Vec<_>>())?;
    let filter = &mut settings.tracing.filter;
    filter.cpus = watch.cpus().unwrap_or_default();
    filter.pids = watch.pids().unwrap_or_default();
    filter.process_names = watch.process_names();
    filter.tids = watch.tids().unwrap_or_default();
    settings.tracing.descriptors = filter.cpus.is_empty() && is_whole(metadata);
    settings.show(cx, session, table, syscalls, Source::default())
}

/// Returns whether a recording has every syscall of its processes. One of only some CPUs or times has a dummy event.
fn is_whole(metadata: &ferf_recording::Metadata) -> bool {
    let inherited =
        metadata.events.first().is_some_and(|event| event.attr.has(ferf_abi::attr::flag::INHERIT));
    metadata.arguments.is_some() && inherited && !metadata.events.iter().any(|event| event.attr.is_dummy())
}
