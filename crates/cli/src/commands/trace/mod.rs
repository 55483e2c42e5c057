//! `ferf trace`.

mod choice;
mod copying;
mod events;
mod flags;
mod live;
mod show;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};
use copying::Copying;
use ferf_abi::attr::{pmu, software};
use ferf_analysis::trace::has_syscalls;
use ferf_machine::Machine;
use ferf_recording::Event;
use ferf_recording::feature::id;
use ferf_syscalls::Table;
use show::{Source, Wishes};

use super::record;
use crate::failure::usage;
use crate::flags::{Arguments, Command, Operands};
use crate::{reading, terminal, values, watching};

pub const COMMAND: Command = Command {
    name: "trace",
    summary: "Show syscalls, page faults and tracepoints as they happen",
    operands: Operands::Command("[record [<record's options>]] [--] [<command>]"),
    flags: &[flags::TARGET, flags::FLAGS],
    absent: flags::ABSENT,
    run,
};

fn data_limit(arguments: &Arguments) -> Result<u32> {
    let limit = |text: &str| {
        values::integer(text).ok().filter(|&bytes| bytes <= 4096).ok_or("expected 0 to 4096".to_owned())
    };
    let limit = arguments.read("string-limit", limit)?.unwrap_or(0);
    if limit > 0 && arguments.choice("strings") == Some(false) {
        return Err(usage!("--string-limit and --no-strings exclude each other"));
    }
    Ok(limit)
}

/// Fails for any of these flags, which would have no effect.
fn refuse(arguments: &Arguments, refused: impl Fn(&str) -> bool, why: &str) -> Result<()> {
    match arguments.given.iter().find(|given| refused(given.flag.long)) {
        Some(given) => Err(usage!("--{} {why}", given.flag.long)),
        None => Ok(()),
    }
}

/// `trace record`: `record` with the events that `trace -i` needs.
fn record(arguments: &Arguments) -> Result<ExitCode> {
    let own = ["syscalls", "pf", "strings", "string-limit"];
    let why = "has no effect before `record`\n   fix: put record's flags after it, and give the others to `trace -i`";
    refuse(arguments, |flag| !own.contains(&flag), why)?;
    let (machine, table) = (Machine::this(), Table::native());
    let Some(typed) = crate::flags::parse(&record::COMMAND, &arguments.operands[1..])? else {
        return crate::commands::print_help(&record::COMMAND);
    };
    let (choice, syscalls) =
        (choice::choose(arguments, &table)?, arguments.choice("syscalls") != Some(false));
    let mut words: Vec<OsString> = Vec::new();
    if syscalls {
        words.extend(["-e".into(), events::syscall_events(&machine)?.into(), "--exclude-perf".into()]);
    }
    for (name, _) in
        ["major-faults", "minor-faults"].into_iter().zip(choice.faults).filter(|(_, wanted)| *wanted)
    {
        words.extend(["--data".into(), "-e".into(), name.into()]);
    }
    words.extend((!typed.on("freq")).then(|| "-c1".into()));
    words.extend(arguments.operands[1..].iter().cloned());
    let Some(mut parsed) = crate::flags::parse(&record::COMMAND, &words)? else {
        return Ok(ExitCode::SUCCESS);
    };
    crate::config::apply(record::COMMAND.name, &mut parsed);
    let mut options = record::options(&parsed)?;
    options.ring_size = options.ring_size.or(events::usual_ring(&machine));
    // In these cases the strings of calls that are not recorded would end up in the file.
    let narrowed =
        typed.in_force().map(|given| given.flag.long).find(|flag| ["event", "filter"].contains(flag));
    let safe = machine.has_kernels_pids() && !typed.on("cgroup") && narrowed != Some("filter");
    let copied = table.all().filter(|_| syscalls && safe && arguments.choice("strings") != Some(false));
    let mut copying =
        Copying::start(&mut options, copied, data_limit(arguments)?, &[std::process::id() as i32]);
    record::run_with(&parsed, options, &mut |notice| copying.hear(notice))
}

/// `trace -i`.
fn replay(arguments: &Arguments) -> Result<()> {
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
    let machine = metadata.text(id::ARCH).unwrap_or(std::env::consts::ARCH);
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
        bail!(
            "the recording has nothing that was asked for: no syscalls, page faults or tracepoints\n   fix: make one with `ferf trace record`"
        );
    }
    wishes.find_switches(&metadata.events.iter().map(|event| event.name.as_str()).collect::<Vec<_>>())?;
    let filter = &mut wishes.tracing.filter;
    filter.cpus = arguments.read("cpu", values::cpus)?.unwrap_or_default();
    filter.pids = arguments.read("pid", watching::target::ids)?.unwrap_or_default();
    filter.tids = arguments.read("tid", watching::target::ids)?.unwrap_or_default();
    wishes.tracing.descriptors = filter.cpus.is_empty() && filter.tids.is_empty() && is_whole(metadata);
    wishes.show(session, table, syscalls, Source::default())
}

/// Whether a recording has every syscall of its processes. One of only some CPUs or times has a dummy event.
fn is_whole(metadata: &ferf_recording::Metadata) -> bool {
    let is = |event: &Event, config| (event.attr.pmu, event.attr.config) == (pmu::SOFTWARE, config);
    let copied = metadata.events.iter().any(|event| is(event, software::BPF_OUTPUT));
    let inherited =
        metadata.events.first().is_some_and(|event| event.attr.has(ferf_abi::attr::flag::INHERIT));
    copied && inherited && !metadata.events.iter().any(|event| is(event, software::DUMMY))
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    if arguments.operands.first().is_some_and(|word| word == "record") {
        return record(arguments);
    }
    if arguments.on("input") { replay(arguments) } else { live::run(arguments) }.map(|()| ExitCode::SUCCESS)
}
