//! `ferf record`.

mod flags;
pub mod parse;
pub mod tracepoints;

mod notices;
pub mod output;
mod sampling;
mod tracing;
mod wall;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use ferf_capture::Tasks;
use ferf_diagnostic::{Silent, Sink};
use ferf_recorder::{Draining, End, Notice, Options, Outcome, Synthesis, Totals};
pub use flags::Flags;
pub use notices::tell;
use parse::Synthesized;

use crate::shared::caching;
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{FAILED, Result, usage};
use crate::shared::flags::Operands;
use crate::shared::watching::{self, UnwatchedChildren, target};

pub const COMMAND: Command = Command {
    name: "record",
    summary: "Sample a command or running tasks into perf.data",
    action: &Run(run),
    operands: Operands::Command("[--] [<command>]"),
    examples: &[
        ("Sample a command with its call stacks", "record --call-graph unwind -- ./app"),
        ("Sample all CPUs 99 times a second, for ten seconds", "record -F 99 -a -g sleep 10"),
        ("Account for all of each thread's time, running or waiting", "record --wall -- ./app"),
        ("Record branches for an optimizer", "record -e cycles:u -j any,u -- ./app"),
        ("Trace every branch of a command with Intel PT", "record -e intel_pt//u -- ./app"),
    ],
    absent: flags::ABSENT,
    ..Command::USUAL
};

/// The warnings go to `sink`.
pub fn options(cx: &Context, sink: &dyn Sink, flags: &Flags) -> Result<Options> {
    let sink = if flags.quiet { &Silent } else { sink };
    let (tasks, cpus) = target::target(sink, &flags.watch)?;
    wall::check(flags, cpus.is_some())?;
    let events = watching::events::finish(
        sampling::events(cx, sink, flags)?,
        &flags.watch,
        tasks.as_ref(),
        cpus.as_deref(),
    )?;
    let destination = output::destination(flags.output.clone())?;
    let sampling = sampling::sampling(flags, tasks.as_ref())?;
    let rings = flags.mmap_pages.unwrap_or_default();
    let synthesizes = |wanted: &[Synthesized]| {
        flags
            .synth
            .as_ref()
            .is_none_or(|typed| typed.iter().any(|word| *word == Synthesized::All || wanted.contains(word)))
    };
    if flags.latency && (tasks == Some(Tasks::All) || cpus.is_some()) {
        return Err(usage!("--latency is about one program's threads, and not about whole CPUs")
            .fix("give a command or -p, without -a and -C"));
    } else if flags.off_cpu_thresh.is_some() && !flags.off_cpu {
        return Err(usage!("--off-cpu-thresh needs --off-cpu"));
    }
    Ok(Options {
        sampling,
        command: flags.watch.command.clone(),
        ring_size: rings.data,
        per_thread: flags.per_thread,
        draining: Draining {
            threads: flags.threads.clone(),
            affinity: flags.affinity.flatten(),
            min_bytes: flags.mmap_flush.unwrap_or(0),
            priority: flags.realtime.filter(|&priority| priority > 0),
        },
        synthesis: Synthesis {
            tasks: synthesizes(&[Synthesized::Tasks, Synthesized::Mappings]),
            mappings: synthesizes(&[Synthesized::Mappings]),
            cgroups: synthesizes(&[Synthesized::Cgroups]),
            at_end: flags.tail_synthesize,
            readers: flags.num_thread_synthesize.unwrap_or(1),
        },
        guests: Default::default(),
        tracing: ferf_recorder::Tracing {
            ring_size: rings.aux,
            snapshots: flags.snapshot,
            in_samples: flags.aux_sample,
        },
        schedule: flags.delay.clone().flatten(),
        control: flags.watch.open_control()?,
        switching: output::switching(flags, &destination, sampling::triggers(cx, sink, flags)?)?,
        max_size: flags.max_size,
        compression: flags.compression_level.filter(|&level| level > 0),
        write_behind: flags.aio.is_some_and(|blocks| blocks > 0),
        build_ids: flags.stores_build_ids(),
        usual_clock: !flags.clockid.is_declined(),
        live: false,
        cache: cx.cache.clone(),
        as_directory: flags.kcore,
        debuginfod_urls: output::debuginfod_urls(sink, flags),
        stop: None,
        version: crate::version::as_perf(),
        events,
        tasks,
        cpus,
        destination,
    })
}

pub fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    run_with(cx, flags, options(cx, cx, flags)?, &mut |_| {})
}

/// Runs the recorder for a subcommand that has added to the options, and follows the recorder with `hear`.
pub fn run_with(
    cx: &Context,
    flags: &Flags,
    options: Options,
    hear: &mut dyn FnMut(&Notice),
) -> Result<ExitCode> {
    if flags.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    let (destination, compressed, dated) =
        (options.destination.clone(), options.compression.is_some(), options.switching.is_some());
    if flags.kcore {
        output::check_kcore(&options)?;
    }
    let (totals, end) = record(cx, flags, options, hear)?;
    if flags.kcore && end != End::Failed {
        output::copy_kcore(destination.path())?;
    }
    if end != End::Failed && !flags.quiet {
        let suffix = if dated && destination.is_file() { ".<timestamp>" } else { "" };
        tracing::summarize(cx, &totals, flags.snapshot.is_some());
        notices::summarize(cx, &totals, &format!("{}{suffix}", destination.path().display()), compressed);
    }
    exit(cx, end)
}

/// Records, and keeps the sampled files in the cache.
pub fn record(
    cx: &Context,
    flags: &Flags,
    options: Options,
    hear: &mut dyn FnMut(&Notice),
) -> Result<(Totals, End), ferf_recorder::Error> {
    let cap = caching::cap(cx);
    let (quiet, verbose) = (flags.quiet, flags.verbose);
    let (destination, dated) = (options.destination.clone(), options.switching.is_some());
    let cached = options.build_ids && flags.uses_cache() && destination.is_file() && !dated;
    let unwatched = UnwatchedChildren::of(options.tasks.as_ref());
    let mut notify = |notice: Notice| {
        hear(&notice);
        tell(cx, notice, quiet, verbose)
    };
    let Outcome { totals, end, objects } = ferf_recorder::record(options, &mut notify)?;
    if let Some(warning) = unwatched.and_then(UnwatchedChildren::warning) {
        notify(Notice::Missed(&warning));
    }
    objects.problems.iter().for_each(|problem| cx.unless(quiet).warn(problem.clone()));
    if end != End::Failed {
        let stored = if cached && (totals.samples > 0 || totals.traced > Some(0)) {
            let wanted =
                if flags.buildid_all || objects.are_all_needed { &objects.mapped } else { &objects.hit };
            caching::store(
                cx.cache.clone(),
                cap,
                cx.unless(quiet),
                wanted.iter().map(|object| &**object),
                destination.path(),
                objects.kallsyms.clone(),
            )
        } else {
            Ok(())
        };
        if let Err(failure) = stored {
            cx.unless(quiet)
                .warn(failure.diagnostic.fix("make the cache writable, or leave it alone with -N"));
        }
    }
    Ok((totals, end))
}

/// Ends as the recording did.
pub fn exit(cx: &Context, end: End) -> Result<ExitCode> {
    match end {
        End::Signal(signal) => cx.die_by(signal),
        End::Workload(status) => status
            .signal()
            .map_or(Ok(ExitCode::from(status.code().unwrap_or(0) as u8)), |signal| cx.die_by(signal)),
        End::Stopped => Ok(ExitCode::SUCCESS),
        End::Failed => Ok(ExitCode::from(FAILED)),
    }
}
