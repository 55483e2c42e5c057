//! `ferf data convert`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ferf_output::Access;
use ferf_samples::Session;

use super::dataset;
use super::flags::{Flags, Format, disclosure};
use super::formats::{Options, ctf, firefox, json, perfetto, pprof};
use super::messages::{announce, warn};
use super::output::{self, Output};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, failure, usage};
use crate::shared::reading::{self, Plan, Readings, fleet};

pub const COMMAND: Command = Command {
    name: "data convert",
    summary: "Convert recordings for other tools",
    action: &Run(run),
    ..Command::USUAL
};

/// Each format comes with its flag and its name.
const FORMATS: [(Format, &str, &str); 6] = [
    (Format::Ctf, "to-ctf", "CTF"),
    (Format::Json, "to-json", "JSON"),
    (Format::Pprof, "to-pprof", "pprof"),
    (Format::Firefox, "to-firefox", "Firefox Profiler"),
    (Format::Perfetto, "to-perfetto", "Perfetto"),
    (Format::Parquet, "to-parquet", "Parquet"),
];

/// Returns the format with its name, and where it goes. As in perf, a mistake here is a failure and not one of usage.
fn chosen(flags: &Flags) -> Result<(Format, &'static str, PathBuf)> {
    let path_of = |format| flags.targets.iter().find(|(own, _)| *own == format).map(|(_, path)| path.clone());
    let mut given = FORMATS.into_iter().filter(|&(format, ..)| path_of(format).is_some());
    let Some((format, flag, name)) = given.next() else {
        return Err(failure!("no format is given")
            .fix(format!("give one of --{}", FORMATS.map(|(_, flag, _)| flag).join(", --"))));
    };
    if let Some((_, other, _)) = given.next() {
        return Err(failure!("--{flag} and --{other} exclude each other").fix("run ferf once for each"));
    }
    for (is_on, option, needed) in
        [(flags.all, "all", "to-ctf"), (flags.tod, "tod", "to-ctf"), (flags.watch, "watch", "to-parquet")]
    {
        if is_on && flag != needed {
            return Err(failure!("--{option} is only for --{needed}").fix("leave it out"));
        }
    }
    if flags.srcline && !matches!(format, Format::Pprof | Format::Firefox | Format::Perfetto) {
        return Err(
            failure!("--srcline is only for --to-pprof, --to-firefox and --to-perfetto").fix("leave it out")
        );
    }
    if flags.remove && !flags.watch {
        return Err(failure!("--remove is only for --watch").fix("leave it out"));
    }
    let path = path_of(format).filter(|path| !path.as_os_str().is_empty());
    match path.ok_or_else(|| usage!("--{flag} needs a name to write to"))? {
        path if path == Path::new("-") && matches!(format, Format::Ctf | Format::Parquet) => {
            Err(usage!("--{flag} writes a directory, which cannot go to standard output")
                .fix("give its name"))
        }
        path => Ok((format, name, path)),
    }
}

fn check_clocks(sessions: &[Session], names: &[String]) -> Result<()> {
    match sessions.iter().position(|session| session.recording().metadata.wall_offset().is_none()) {
        Some(member) => Err(failure!("--tod needs a wall-clock reference, and {} has none", names[member])
            .fix("record with -k CLOCK_MONOTONIC")),
        None => Ok(()),
    }
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let ((format, name, path), walk) = (chosen(flags)?, flags.reading.walk());
    if format == Format::Parquet {
        return dataset::run(cx, flags, &path, walk);
    }
    // perf's layouts have the command line and the kernel's addresses.
    let like_the_input = flags.reading.inputs().access();
    let mut output = match format {
        Format::Ctf => Output::trace(flags, &path, like_the_input),
        Format::Json => Output::file(cx, flags, &path, like_the_input),
        _ => Output::file(cx, flags, &path, Access::Usual),
    }?;
    let plan = Plan {
        ordered: true,
        symbols: format != Format::Ctf,
        callers: format != Format::Json,
        progress_bar: true,
        counts: None,
        parallelism: false,
        itrace: None,
    };
    // Viewers open the files that they are told of.
    let full_source_path =
        flags.reading.full_source_path.or((format == Format::Pprof || flags.srcline).then_some(true));
    let for_reading = reading::Flags { full_source_path, ..flags.reading.clone() };
    let Some(Readings { mut sessions, filter, bar, .. }) = reading::start_all(cx, &for_reading, plan)? else {
        return Ok(ExitCode::SUCCESS);
    };
    let bar = if path == Path::new("-") { bar.beside_output() } else { bar };
    let names: Vec<String> = output::inputs(flags).iter().map(|path| path.display().to_string()).collect();
    let (options, wall_clock) =
        (&Options { filter, walk, lines: flags.srcline, disclosure: disclosure(cx, flags) }, flags.tod);
    if wall_clock {
        check_clocks(&sessions, &names)?;
    }
    let written = match format {
        Format::Json => json::write(&mut sessions, options, &mut output),
        Format::Pprof => pprof::write(&mut sessions, options, &mut output),
        Format::Firefox => firefox::write(&mut sessions, options, output.scratch()?, &mut output),
        Format::Perfetto => perfetto::write(&mut sessions, options, &mut output),
        Format::Ctf | Format::Parquet => {
            // Each CPU has a file.
            ferf_capture::raise_file_limit();
            let wishes = ctf::Options { all: flags.all, wall_clock };
            ctf::write(&mut sessions, &options.filter, wishes, &output.staged())
        }
    };
    let converted = written.map_err(|error| output::stopped(&path, error))?;
    let bytes = output.publish()?;
    drop(bar);
    if format != Format::Pprof {
        fleet::warn_about_clocks(cx, &sessions, &names);
    }
    fleet::warn_about_each(cx, &names, |sink, member| {
        warn(sink, flags, &sessions[member], &converted[member])
    });
    announce(cx, &names, name, &path, bytes, &converted);
    Ok(reading::finish(sessions))
}
