//! `ferf data convert`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use ferf_output::Access;
use ferf_samples::Session;

use super::dataset;
use super::formats::{Converted, Disclosure, Options, ctf, firefox, json, perfetto, pprof};
use super::output::{self, Output};
use crate::flags::{Arguments, Command, Flag, Operands, of, switch, valued};
use crate::shared::failure::usage;
use crate::shared::reading::warnings::{self, Shown};
use crate::shared::reading::{self, FILTER_FLAGS, INPUTS_FLAGS, Plan, Readings, SESSION_FLAGS, fleet};
use crate::shared::{outputs, recorded_command as recorded, terminal};

/// As in perf, these can also come before `convert`.
pub const OWN: &[Flag] = &[
    valued(' ', "to-ctf", "directory", "write a Common Trace Format trace, for babeltrace2"),
    valued(' ', "to-json", "file", "write JSON in perf's layout"),
    valued(' ', "to-pprof", "file", "write a profile for pprof"),
    valued(' ', "to-firefox", "file", "write a profile for the Firefox Profiler"),
    valued(' ', "to-perfetto", "file", "write a trace for Perfetto, with scheduler slices and syscalls"),
    valued(' ', "to-parquet", "directory", "add to a dataset of Parquet files, for DuckDB and Spark"),
    switch(' ', "all", "with --to-ctf, also convert names, forks, exits and mappings"),
    switch(' ', "tod", "with --to-ctf, give wall-clock times, which needs `record -k`"),
    switch('f', "force", "replace the output, and read a recording that belongs to another user"),
    of(SESSION_FLAGS, "verbose"),
];

const MORE: &[Flag] = &[
    of(INPUTS_FLAGS, "input"),
    switch(' ', "srcline", "with --to-pprof, add source files and lines"),
    switch(
        ' ',
        "watch",
        "with --to-parquet, keep adding the files that `record --switch-output` makes of the input",
    ),
    switch(' ', "remove", "with --watch, remove each recording once the dataset has it"),
    recorded::SHOW_ARGUMENTS,
    valued('d', "dsos", "dso[,dso...]", "only these objects"),
    of(SESSION_FLAGS, "vmlinux"),
    of(SESSION_FLAGS, "ignore-vmlinux"),
    of(SESSION_FLAGS, "kallsyms"),
    of(SESSION_FLAGS, "symfs"),
    of(SESSION_FLAGS, "demangle"),
    of(SESSION_FLAGS, "max-stack"),
    of(SESSION_FLAGS, "inline"),
    switch(' ', "full-source-path", "with --srcline, give source files with their directories (the default)"),
];

pub const COMMAND: Command = Command {
    name: "data convert",
    summary: "Convert recordings for other tools",
    operands: Operands::None,
    flags: &[OWN, MORE, FILTER_FLAGS],
    absent: "",
    run,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Ctf,
    Json,
    Pprof,
    Firefox,
    Perfetto,
    Parquet,
}

/// Each with its flag and its name.
const FORMATS: [(Format, &str, &str); 6] = [
    (Format::Ctf, "to-ctf", "CTF"),
    (Format::Json, "to-json", "JSON"),
    (Format::Pprof, "to-pprof", "pprof"),
    (Format::Firefox, "to-firefox", "Firefox Profiler"),
    (Format::Perfetto, "to-perfetto", "Perfetto"),
    (Format::Parquet, "to-parquet", "Parquet"),
];

/// The format with its name, and where it goes. As in perf, a mistake here is a failure and not one of usage.
fn chosen(arguments: &Arguments) -> Result<(Format, &'static str, PathBuf)> {
    let mut given = FORMATS.into_iter().filter(|(_, flag, _)| arguments.on(flag));
    let Some((format, flag, name)) = given.next() else {
        bail!("no format is given\n   fix: give one of --{}", FORMATS.map(|(_, flag, _)| flag).join(", --"));
    };
    if let Some((_, other, _)) = given.next() {
        bail!("--{flag} and --{other} exclude each other\n   fix: run ferf once for each");
    }
    for (option, needed) in
        [("all", "to-ctf"), ("tod", "to-ctf"), ("srcline", "to-pprof"), ("watch", "to-parquet")]
    {
        if arguments.on(option) && flag != needed {
            bail!("--{option} is only for --{needed}\n   fix: leave it out");
        }
    }
    if arguments.on("remove") && !arguments.on("watch") {
        bail!("--remove is only for --watch\n   fix: leave it out");
    }
    let path = arguments.path(flag).filter(|path| !path.as_os_str().is_empty());
    match path.ok_or_else(|| usage!("--{flag} needs a name to write to"))? {
        path if path == Path::new("-") && matches!(format, Format::Ctf | Format::Parquet) => Err(usage!(
            "--{flag} writes a directory, which cannot go to standard output\n   fix: give its name"
        )),
        path => Ok((format, name, path)),
    }
}

pub fn disclosure(arguments: &Arguments) -> Disclosure {
    Disclosure {
        command: recorded::describer(arguments),
        arguments: arguments.on(recorded::SHOW_ARGUMENTS.long),
    }
}

pub fn warn(arguments: &Arguments, session: &Session, converted: &Converted) {
    let (lines, verbose) = (arguments.on("srcline"), arguments.on("verbose"));
    warnings::about_the_samples(session, &Shown { unresolved: converted.unresolved.clone(), lines, verbose });
    converted.warnings.iter().for_each(terminal::warn);
}

/// perf's two closing lines.
pub fn announce(inputs: &[String], name: &str, path: &Path, bytes: u64, converted: &[Converted]) {
    let start = format!("[ {} data convert: Converted", crate::program());
    let (samples, others) =
        converted.iter().fold((0, 0), |all, each| (all.0 + each.samples, all.1 + each.others));
    let others = if others > 0 { format!(", {others} non-samples") } else { String::new() };
    terminal::say(format!("{start} '{}' into {name} data '{}' ]", inputs.join("', '"), path.display()));
    terminal::say(format!(
        "{start} and wrote {:.3} MB ({samples} samples{others}) ]",
        bytes as f64 / 1048576.0
    ));
}

fn check_clocks(sessions: &[Session], names: &[String]) -> Result<()> {
    match sessions.iter().position(|session| session.recording().metadata.wall_offset().is_none()) {
        Some(member) => bail!(
            "--tod needs a wall-clock reference, and {} has none\n   fix: record with -k CLOCK_MONOTONIC",
            names[member]
        ),
        None => Ok(()),
    }
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let ((format, name, path), walk) = (chosen(arguments)?, reading::walk(arguments)?);
    if format == Format::Parquet {
        return dataset::run(arguments, &path, walk);
    }
    // perf's layouts have the command line and the kernel's addresses.
    let like_the_input = outputs::inputs_with_recordings(arguments).access();
    let mut output = match format {
        Format::Ctf => Output::trace(arguments, &path, like_the_input),
        Format::Json => Output::file(arguments, &path, like_the_input),
        _ => Output::file(arguments, &path, Access::Usual),
    }?;
    let plan = Plan {
        ordered: true,
        symbols: format != Format::Ctf,
        progress_bar: true,
        counts: false,
        itrace: None,
    };
    let Some(Readings { mut sessions, filter, bar, .. }) = reading::start_all(arguments, plan)? else {
        return Ok(ExitCode::SUCCESS);
    };
    let bar = if path == Path::new("-") { bar.beside_output() } else { bar };
    let names: Vec<String> =
        output::inputs(arguments).iter().map(|path| path.display().to_string()).collect();
    let (options, wall_clock) =
        (&Options { filter, walk, disclosure: disclosure(arguments) }, arguments.on("tod"));
    if wall_clock {
        check_clocks(&sessions, &names)?;
    }
    let written = match format {
        Format::Json => json::write(&mut sessions, options, &mut output),
        Format::Pprof => pprof::write(&mut sessions, options, arguments.on("srcline"), &mut output),
        Format::Firefox => firefox::write(&mut sessions, options, output.scratch()?, &mut output),
        Format::Perfetto => perfetto::write(&mut sessions, options, &mut output),
        Format::Ctf | Format::Parquet => {
            // Each CPU has a file.
            ferf_capture::raise_file_limit();
            let wishes = ctf::Options { all: arguments.on("all"), wall_clock };
            ctf::write(&mut sessions, &options.filter, wishes, &output.staged())
        }
    };
    let converted = written.map_err(|error| output::stopped(&path, error))?;
    let bytes = output.publish()?;
    drop(bar);
    if format != Format::Pprof {
        fleet::warn_about_clocks(&sessions, &names);
    }
    fleet::warn_about_each(&names, |member| warn(arguments, &sessions[member], &converted[member]));
    announce(&names, name, &path, bytes, &converted);
    Ok(reading::finish(sessions))
}
