//! `ferf stat`.

mod compare;
mod counting;
mod flags;
mod metrics;
mod printer;
mod record;
mod report;
mod resctrl;
mod session;
pub mod text;

use std::process::ExitCode;

use anyhow::Result;
use ferf_capture::Tasks;
use ferf_count::{End, Sums, Table};
use printer::Printer;
use session::Session;
use text::Frame;

use crate::flags::{Arguments, Command, Operands};
use crate::shared::failure::usage;
use crate::shared::{values, watching};

pub const COMMAND: Command = Command {
    name: "stat",
    summary: "Count events for a command or running tasks",
    operands: Operands::Command(
        "[[--] <command> | record ... | report ... | --compare '<command>' '<command>']",
    ),
    flags: &[watching::FLAGS, flags::COUNTING, flags::SHOWING],
    absent: flags::ABSENT,
    run,
};

pub const NESTED: &[&Command] = &[&record::COMMAND, &report::COMMAND];

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let word = arguments.operands.first().and_then(|word| word.to_str()).filter(|word| word.len() > 2);
    match word
        .and_then(|word| values::word(word, &[("record", &record::COMMAND), ("report", &report::COMMAND)]))
    {
        _ if arguments.on("compare") => compare::run(arguments),
        Some(command) => crate::nested::run_within(command, arguments),
        None => count(arguments, false),
    }
}

fn count(arguments: &Arguments, recording: bool) -> Result<ExitCode> {
    let repeats: u64 = arguments.read("repeat", values::integer)?.unwrap_or(1);
    for (wrong, complaint) in [
        (arguments.on("fail-above") || arguments.on("compare"), "--fail-above needs `stat --compare`"),
        (arguments.on("table") && repeats < 2, "--table is only supported with -r"),
        (recording && arguments.on("null"), "-n leaves no counts to record"),
        (arguments.on("null") && metrics::wants_topdown(arguments), "-n leaves no counts for --topdown"),
        (recording && repeats != 1, "Cannot use -r option with perf stat record."),
    ] {
        if wrong {
            return Err(usage!("{complaint}"));
        }
    }
    let (options, warnings) =
        counting::options(arguments, printer::aggregation(arguments).unwrap_or_default(), &[])?;
    let destination = recording.then(|| crate::record::output::destination(arguments)).transpose()?;
    let (subject, mut printer) =
        (counting::subject(arguments, &options), Printer::new(arguments, destination.as_ref())?);
    printer.shape.core_at_threads = arguments.on("percore-show-thread");
    printer.shape.only_active = options.tasks == Some(Tasks::Each);
    let mut session = Session::new(arguments, options, printer, &warnings)?;
    if let Some(destination) = destination {
        // The file lists its CPUs at its start, and perf refuses the counts of any other.
        session.options.may_add_cpus = false;
        record::prepare(&mut session, destination);
    }
    loop {
        let end = series(&mut session, &subject, repeats.max(1))?;
        if repeats > 0 || matches!(end, End::Signal(_)) {
            return Ok(session::exit(end));
        }
    }
}

/// Prints the mean of some runs. Returns the end of the last one that failed, or else of the last.
fn series(session: &mut Session, subject: &str, repeats: u64) -> Result<End> {
    let (mut sums, mut last, mut end) = (Vec::new(), None, End::Stopped);
    while (sums.len() as u64) < repeats && !matches!(end, End::Signal(_)) {
        let run = session.run()?;
        end = match run.as_ref().map_or_else(|&signal| End::Signal(signal), |run| run.end) {
            End::Workload(status) if status.success() => end,
            failed => failed,
        };
        // A run that was cut short would spoil the mean.
        if let Some(run) = run.ok().filter(|_| sums.is_empty() || !matches!(end, End::Signal(_))) {
            sums.push(Sums::new(&run.setup, &run.round, &session.printer.shape));
            last = Some(run);
        }
    }
    let Some(run) = last else { return Ok(end) };
    let (arguments, intervals) = (session.arguments, session.options.interval.is_some());
    let labelled = intervals && !arguments.on("no-csv-summary");
    let frame = Frame { subject, times: run.times, each_run: arguments.on("table"), labelled };
    let table = Table::new(&run.setup, &sums, session.printer.shape);
    let printed =
        session.printer.finish(&table, Some(frame).filter(|_| !intervals || arguments.on("summary")));
    session.recorder.take().map_or(Ok(()), |recorder| recorder.finish(&run))?;
    printed.map(|()| end)
}
