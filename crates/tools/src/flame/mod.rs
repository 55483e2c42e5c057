//! `ferf flame`.

pub mod analysis;
mod drawing;
mod flags;
mod output;
mod recording;
mod source;
pub mod text;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use drawing::Drawing;
use ferf_recorder::End;
use ferf_recording::{Input, Recording};
use output::{Format, Output};
use source::Source;
use text::Flame;

use crate::flags::{Arguments, Command, Operands};
use crate::record;
use crate::shared::reading::selection::Selection;
use crate::shared::reading::{self, Plan};
use crate::shared::{recorded_command as recorded, terminal};

pub const COMMAND: Command = Command {
    name: "flame",
    summary: "Draw a flame graph of a command, running tasks or a recording",
    operands: Operands::Command("[--] [<command>]"),
    flags: &[flags::OWN, flags::SHARED, flags::RECORDING, flags::READING],
    absent: "",
    run,
};

fn title(arguments: &Arguments, source: &Source, records: bool) -> String {
    let typed = |flag| arguments.raw(flag).map(|text| text.to_string_lossy().into_owned());
    let stored = || {
        let command = recorded::command(source.fleet.scene().metadata);
        (!command.is_empty()).then(|| recorded::shared(arguments, &command))
    };
    let targets = [("pid", "process"), ("tid", "thread"), ("uid", "user"), ("cpu", "CPU")];
    let target = targets.into_iter().find_map(|(flag, what)| Some(format!("{what} {}", typed(flag)?)));
    typed("title").unwrap_or_else(|| match (records, reading::input(arguments)) {
        (true, _) if arguments.on("all-cpus") => target.unwrap_or_else(|| "all CPUs".to_owned()),
        (true, _) => target.unwrap_or_else(|| recorded::shared(arguments, &arguments.operands)),
        _ if !source.fleet.is_lone() => format!("{} recordings", source.fleet.sessions.len()),
        (false, Input::Path(path)) => stored().unwrap_or_else(|| path.display().to_string()),
        (false, Input::Stdin) => stored().unwrap_or_else(|| "standard input".to_owned()),
    })
}

fn open_base(path: &Path, arguments: &Arguments) -> Result<(Recording, Selection, String)> {
    let recording =
        Recording::open(&Input::Path(path.into()), arguments.on("force")).map_err(|error| match error {
            ferf_recording::Error::Open { .. } => {
                anyhow::anyhow!(
                    "{error}\n   fix: give --diff a recording, such as one from `ferf flame --keep`"
                )
            }
            _ => error.into(),
        })?;
    Ok((recording, Selection::new(arguments)?.of_any_run(), path.display().to_string()))
}

/// The names that `-e` gives to choose recorded events. One can hold commas, as between a PMU's terms.
fn wanted_events(arguments: &Arguments, source: &Source) -> Result<Vec<String>> {
    let mut wanted = Vec::new();
    for given in arguments.all("event") {
        let text = given.read(|text| Ok(text.to_owned()))?;
        match source.events().iter().any(|event| event.name == text) {
            true => wanted.push(text),
            false => wanted.extend(crate::shared::values::items(&text).map(str::to_owned)),
        }
    }
    Ok(wanted)
}

fn conclude(flame: &Flame, output: &Output, samples: u64) {
    flame.warnings.iter().for_each(terminal::warn);
    if output.path != Path::new("-") {
        terminal::say(format!("Wrote {} ({samples} samples)", output.path.display()));
    }
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    // Whatever can be wrong with the flags is found before the time is spent on recording.
    let records = recording::is_asked_for(arguments)?;
    let quiet = arguments.on("quiet");
    let (selection, walk) = (Selection::new(arguments)?, reading::walk(arguments)?);
    let mut output = Output::new(arguments)?;
    let base = arguments.path("diff").map(|path| open_base(&path, arguments)).transpose()?;
    let (source, end) = if records {
        output.keep_clear()?;
        let (recording, end) = recording::make(arguments)?;
        let Some(recording) = recording else { return record::exit(end) };
        (Source::read(recording, selection.of_any_task(), walk, quiet)?, end)
    } else if reading::fleet::are_several(arguments) {
        let plan = Plan {
            ordered: false,
            symbols: true,
            progress_bar: !quiet,
            counts: false,
            itrace: Some(ferf_itrace::Options::profile()),
        };
        (Source::join(reading::fleet::start_several(arguments, selection, plan)?, walk)?, End::Stopped)
    } else {
        (Source::read(reading::open(arguments)?, selection, walk, quiet)?, End::Stopped)
    };

    let mut shown = source.sampled(&if records { Vec::new() } else { wanted_events(arguments, &source)? })?;
    let left_out =
        shown.split_off(if output.format == Format::Page { shown.len() } else { shown.len().min(1) });
    let mut drawing = Drawing::new(&source, &shown, arguments.on("verbose"));
    if let Some((recording, selection, name)) = base {
        drawing.compare(&Source::read(recording, selection, walk, quiet)?, name)?;
    }
    let mut flame = drawing.finish(title(arguments, &source, records));
    if !left_out.is_empty() {
        let names: Vec<&str> = left_out.iter().map(|&event| &*source.events()[event].name).collect();
        flame.warnings.push(format!(
            "only {} is shown, and not {}\n   fix: choose with -e, or write a page, which has them all",
            flame.events[0].name,
            names.join(", ")
        ));
    }
    let samples = flame.graph.samples();
    if samples == 0 {
        flame.warnings.push(match source.fleet.samples() {
            0 => "the recording has no samples\n   fix: record for longer, or at a higher rate with -F"
                .to_owned(),
            _ => "no sample passes the filters".to_owned(),
        });
    }
    flame.hide_kernel_addresses();
    output.write(&flame)?;
    if !arguments.on("quiet") {
        conclude(&flame, &output, samples);
    }
    reading::finish((source, flame));
    record::exit(end)
}
