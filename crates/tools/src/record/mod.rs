//! `ferf record`.

pub mod flags;
mod hardware;
mod notices;
pub mod output;
mod sampling;
mod tracing;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use anyhow::Result;
use ferf_recorder::{End, Notice, Options, Outcome, Totals};
pub use notices::tell;

use crate::flags::{Arguments, Command, Operands};
use crate::shared::caching;
use crate::shared::failure::FAILED;
use crate::shared::terminal::warn;
use crate::shared::watching::{self, control, target};

pub const COMMAND: Command = Command {
    name: "record",
    summary: "Sample a command or running tasks into perf.data",
    operands: Operands::Command("[--] [<command>]"),
    flags: &[watching::FLAGS, flags::FLAGS],
    absent: flags::ABSENT,
    run,
};

pub fn options(arguments: &Arguments) -> Result<Options> {
    let (tasks, cpus) = target::target(arguments)?;
    let events =
        watching::events::finish(sampling::events(arguments)?, arguments, tasks.as_ref(), cpus.as_deref())?;
    let destination = output::destination(arguments)?;
    let sampling = sampling::sampling(arguments, tasks.as_ref())?;
    let [ring_size, aux_size] = tracing::ring_sizes(arguments)?;
    Ok(Options {
        sampling,
        command: arguments.operands.clone(),
        ring_size,
        per_thread: arguments.on("per-thread"),
        tracing: tracing::tracing(arguments, aux_size)?,
        schedule: arguments.read("delay", sampling::schedule)?.flatten(),
        control: arguments.read("control", control::control)?,
        switching: output::switching(arguments, &destination)?,
        max_size: arguments.read("max-size", crate::shared::values::size)?,
        compression: arguments
            .read("compression-level", |text| output::level(text, 22))?
            .filter(|&level| level > 0),
        write_behind: arguments.read("aio", |text| output::level(text, 4))?.is_some_and(|blocks| blocks > 0),
        build_ids: !arguments.on("no-buildid"),
        usual_clock: arguments.choice("clockid") != Some(false),
        live: false,
        stop: None,
        version: crate::version::as_perf(),
        events,
        tasks,
        cpus,
        destination,
    })
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    run_with(arguments, options(arguments)?, &mut |_| {})
}

/// For a subcommand that has added to the options, and follows the recorder with `hear`.
pub fn run_with(arguments: &Arguments, options: Options, hear: &mut dyn FnMut(&Notice)) -> Result<ExitCode> {
    if arguments.on("dry-run") {
        return Ok(ExitCode::SUCCESS);
    }
    let (destination, compressed, dated) =
        (options.destination.clone(), options.compression.is_some(), options.switching.is_some());
    let (totals, end) = record(arguments, options, hear)?;
    if end != End::Failed && !arguments.on("quiet") {
        let suffix = if dated && destination.is_file() { ".<timestamp>" } else { "" };
        tracing::summarize(&totals, arguments.on("snapshot"));
        notices::summarize(&totals, &format!("{}{suffix}", destination.path().display()), compressed);
    }
    exit(end)
}

/// Records, and keeps the sampled files in the cache.
pub fn record(
    arguments: &Arguments,
    options: Options,
    hear: &mut dyn FnMut(&Notice),
) -> Result<(Totals, End)> {
    let (quiet, verbose) = (arguments.on("quiet"), arguments.on("verbose"));
    let (destination, dated) = (options.destination.clone(), options.switching.is_some());
    let cached = options.build_ids && !arguments.on("no-buildid-cache") && destination.is_file() && !dated;
    let Outcome { totals, end, objects } = ferf_recorder::record(options, &mut |notice| {
        hear(&notice);
        tell(notice, quiet, verbose)
    })?;
    if end != End::Failed {
        let stored = if cached && (totals.samples > 0 || totals.traced > Some(0)) {
            let wanted = if arguments.on("buildid-all") || objects.are_all_needed {
                &objects.mapped
            } else {
                &objects.hit
            };
            caching::store(
                wanted.iter().map(|object| &**object),
                destination.path(),
                objects.kallsyms.clone(),
            )
        } else {
            Ok(())
        };
        if let (Err(error), false) = (stored, quiet) {
            warn(format!("{error:#}\n   fix: make the cache writable, or leave it alone with -N"));
        }
    }
    Ok((totals, end))
}

/// Ends as the recording did.
pub fn exit(end: End) -> Result<ExitCode> {
    match end {
        End::Signal(signal) => crate::shared::watching::probes::die_by(signal),
        End::Workload(status) => {
            status.signal().map_or(Ok(ExitCode::from(status.code().unwrap_or(0) as u8)), |signal| {
                crate::shared::watching::probes::die_by(signal)
            })
        }
        End::Stopped => Ok(ExitCode::SUCCESS),
        End::Failed => Ok(ExitCode::from(FAILED)),
    }
}
