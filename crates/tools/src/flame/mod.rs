//! `ferf flame`.

pub mod analysis;
mod drawing;
mod excerpts;
mod flags;
mod output;
mod recording;
mod source;
mod states;
pub mod text;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use analysis::Builder;
use drawing::Drawing;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_recorder::{End, Notice};
use ferf_recording::{Input, Recording};
use flags::Flags;
use output::{Format, Output};
use source::{Detail, Source};
use text::Flame;

use crate::record;
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Failure, Result};
use crate::shared::flags::Operands;
use crate::shared::reading::selection::Selection;
use crate::shared::reading::{self, Plan};
use crate::shared::recorded_command;

pub const COMMAND: Command = Command {
    name: "flame",
    summary: "Draw a flame graph of a command, running tasks or a recording",
    action: &Run(run),
    operands: Operands::Command("[--] [<command>]"),
    examples: &[
        ("Record a command and write flame.html", "flame -- ./app"),
        ("Colour what has changed since an earlier recording", "flame -i new.data --diff old.data"),
    ],
    ..Command::USUAL
};

fn title(cx: &Context, flags: &Flags, source: &Source, records: bool) -> String {
    let (watch, shared) =
        (&flags.record.watch, |command: &[OsString]| recorded_command::shared(command, flags.show_arguments));
    let stored = || {
        let command = recorded_command::command(cx.commands, source.fleet.resolver().metadata);
        (!command.is_empty()).then(|| shared(&command))
    };
    let target = (watch.pid.as_ref().map(|pids| format!("process {}", pids.text)))
        .or(watch.tid.as_ref().map(|tids| format!("thread {}", tids.text)))
        .or(watch.uid.as_ref().map(|uid| format!("user {}", uid.text)))
        .or(watch.cpu.as_ref().map(|cpus| format!("CPU {}", cpus.text)));
    flags.title.as_ref().map(|title| title.to_string_lossy().into_owned()).unwrap_or_else(|| {
        match (records, flags.reading.input()) {
            (true, _) if flags.record.watch.all_cpus => target.unwrap_or_else(|| "all CPUs".to_owned()),
            (true, _) => target.unwrap_or_else(|| shared(&watch.command)),
            _ if !source.fleet.is_lone() => format!("{} recordings", source.fleet.sessions.len()),
            (false, Input::Path(path)) => stored().unwrap_or_else(|| path.display().to_string()),
            (false, Input::Stdin) => stored().unwrap_or_else(|| "standard input".to_owned()),
        }
    })
}

fn open_base(cx: &Context, path: &Path, flags: &reading::Flags) -> Result<(Recording, Selection, String)> {
    let recording = Recording::open(&Input::Path(path.into()), flags.force).map_err(|error| match error {
        ferf_recording::Error::Open { .. } => {
            Failure::from(error).fix("give --diff a recording, such as one from `ferf flame --keep`")
        }
        _ => error.into(),
    })?;
    Ok((recording, Selection::new(cx, flags)?.of_any_run(), path.display().to_string()))
}

fn conclude(cx: &Context, flame: &Flame, output: &Output, samples: u64) {
    flame.warnings.iter().for_each(|warning| cx.warn(warning));
    if output.path != Path::new("-") {
        let amount = states::summary(&flame.graph).unwrap_or_else(|| format!("{samples} samples"));
        cx.say(format!("Wrote {} ({amount})", output.path.display()));
    }
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    // Whatever can be wrong with the flags is found before the time is spent on recording.
    let records = recording::is_asked_for(flags)?;
    let quiet = flags.record.quiet;
    let for_reading = &flags.for_reading();
    let (selection, walk) = (Selection::new(cx, for_reading)?, for_reading.walk());
    let selection = selection.with_process_names(flags.record.watch.process_names());
    let mut output = Output::new(cx, flags)?;
    let base = flags.diff.clone().map(|path| open_base(cx, &path, for_reading)).transpose()?;
    let is_page = output.format == Format::Page;
    // A function's start differs from build to build, so it would seem to have gone in a comparison.
    let detail =
        Detail { walk, groups_unnamed: is_page && base.is_none(), lines: flags.source, max_slice: u64::MAX };
    let mut missed = None;
    let (source, end) = if records {
        output.keep_clear()?;
        let (recording, end) = recording::make(cx, flags, &mut |notice| {
            if let Notice::Missed(cause) = notice {
                missed = Some(Diagnostic::clone(cause));
            }
        })?;
        let Some(recording) = recording else { return record::exit(cx, end) };
        (Source::read(recording, selection.of_any_task(), detail, quiet)?, end)
    } else if for_reading.has_several_inputs() {
        let plan = Plan {
            ordered: false,
            symbols: true,
            callers: true,
            progress_bar: !quiet,
            counts: None,
            parallelism: false,
            itrace: Some(ferf_itrace::Options::profile()),
        };
        (
            Source::join(reading::fleet::start_several(cx, for_reading, selection, plan)?, detail)?,
            End::Stopped,
        )
    } else {
        (Source::read(reading::open(for_reading)?, selection, detail, quiet)?, End::Stopped)
    };

    let wanted: Vec<&str> = flags.record.watch.named_events().filter(|_| !records).collect();
    let mut shown = source.sampled(&wanted)?;
    let left_out = shown.split_off(if is_page { shown.len() } else { shown.len().min(1) });
    let mut drawing =
        Drawing::new(cx, Builder::new(is_page, flags.source), &source, &shown, flags.record.verbose);
    if let Some((recording, selection, name)) = base {
        let max_slice = if is_page { source.timeline.slicing().width } else { u64::MAX };
        let detail = Detail { lines: false, max_slice, ..detail };
        drawing.compare(cx, &Source::read(recording, selection, detail, quiet)?, name)?;
    }
    let mut flame = drawing.finish(title(cx, flags, &source, records));
    let reading::Flags { time, cpu, pid, tid, .. } = for_reading;
    flame.is_part = time.is_some() || (!records && (cpu.is_some() || pid.is_some() || tid.is_some()));
    flame.warnings.extend(states::warnings(&flame.graph, &source, &shown));
    if let Some(lines) = &flame.graph.lines {
        let (prefix, strip) = (flags.prefix.as_deref(), flags.prefix_strip.unwrap_or(0));
        flame.excerpts = excerpts::read(&source.labels(), lines, prefix, strip);
        flame.warnings.extend(excerpts::warnings(lines, &flame.excerpts, flags.record.verbose));
    }
    if !left_out.is_empty() {
        let names: Vec<&str> = left_out.iter().map(|&event| &*source.events()[event].name).collect();
        flame.warnings.push(
            diagnostic!("only {} is shown, and not {}", flame.events[0].name, names.join(", "))
                .fix("choose with -e, or write a page, which has them all"),
        );
    }
    let samples = flame.graph.samples();
    if samples == 0 {
        flame.warnings.push(match source.fleet.samples() {
            0 => Diagnostic::new(
                "the recording has no samples",
                missed.map_or("record for longer, or at a higher rate with -F".to_owned(), |cause| cause.fix),
            ),
            _ if !records && flags.record.watch.pid.is_some() => Diagnostic::new(
                "no sample passes the filters",
                "see which processes have samples with `ferf report -s pid`",
            ),
            _ => "no sample passes the filters".into(),
        });
    }
    flame.hide_kernel_addresses();
    output.write(&flame)?;
    if !flags.record.quiet {
        conclude(cx, &flame, &output, samples);
    }
    reading::finish((source, flame));
    record::exit(cx, end)
}
