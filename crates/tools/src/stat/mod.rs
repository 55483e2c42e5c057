//! `ferf stat`.

mod compare;
mod counting;
mod flags;
mod iostat;
mod metrics;
mod printer;
mod record;
mod recorder;
mod report;
mod resctrl;
mod session;
pub mod text;

use std::process::ExitCode;

use ferf_capture::Tasks;
use ferf_count::{End, Sums, Table};
use ferf_machine::{FreezeOnSmi, Machine};
pub use flags::Flags;
use printer::Printer;
use session::Session;
use text::Frame;

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::Operands;
use crate::shared::watching::UnwatchedChildren;

pub const COMMAND: Command = Command {
    name: "stat",
    summary: "Count events for a command or running tasks",
    action: &Run(run),
    operands: Operands::Command(
        "[[--] <command> | record ... | report ... | --compare '<command>' '<command>']",
    ),
    children: &[&record::COMMAND, &report::COMMAND],
    regroup: Some(compare::regroup),
    examples: &[
        ("Count a command's usual events", "stat -- ./app"),
        ("Count two events five times, with their spread", "stat -r 5 -e cycles,instructions -- ./app"),
        ("Show where the CPU's slots went", "stat --topdown -- ./app"),
        ("Say whether two commands differ by more than noise", "stat --compare './old' './new'"),
    ],
    absent: flags::ABSENT,
    ..Command::USUAL
};

pub fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    if iostat::is_listing(flags) {
        return iostat::list(cx, flags);
    }
    if flags.compare.is_empty() { count(cx, flags, false) } else { compare::run(cx, flags) }
}

fn counts_every_cycle(flags: &Flags) -> bool {
    flags.cputype.is_none() && !flags.watch.all_user && !flags.watch.all_kernel
}

fn count(cx: &Context, flags: &Flags, recording: bool) -> Result<ExitCode> {
    let repeats: u64 = flags.repeat.unwrap_or(1);
    for (wrong, complaint) in [
        (!flags.fail_above.is_empty() || !flags.compare.is_empty(), "--fail-above needs `stat --compare`"),
        (flags.table && repeats < 2, "--table is only supported with -r"),
        (recording && flags.null, "-n leaves no counts to record"),
        (flags.null && flags.wants_topdown(), "-n leaves no counts for --topdown"),
        (flags.null && (flags.transaction || flags.smi_cost), "-n leaves no counts for -T or --smi-cost"),
        (recording && flags.iostat.is_some(), "a recording has no place for the ports of --iostat"),
        (
            flags.smi_cost && !counts_every_cycle(flags),
            "--smi-cost needs all cycles, so it takes no --cputype, --all-user or --all-kernel",
        ),
        (recording && repeats != 1, "Cannot use -r option with perf stat record."),
    ] {
        if wrong {
            return Err(usage!("{complaint}"));
        }
    }
    let (options, warnings) = counting::options(cx, flags, flags.aggregation().unwrap_or_default(), &[])?;
    let destination =
        recording.then(|| crate::record::output::destination(flags.show.output.clone())).transpose()?;
    let (subject, mut printer) =
        (counting::subject(flags, &options), Printer::new(cx, flags, destination.as_ref())?);
    printer.shape.core_at_threads = flags.percore_show_thread;
    printer.shape.only_active = options.tasks == Some(Tasks::Each);
    printer.ports = iostat::ports(flags)?;
    if flags.show.verbose > 0 {
        printer.write(iostat::listing(&printer.ports).as_bytes())?;
    }
    let mut session = Session::new(cx, flags, options, printer, &warnings)?;
    // The session holds back the signals that would end ferf with the switch still on.
    let mut freeze = flags.smi_cost.then(|| Machine::this().freeze_on_smi()).transpose()?;
    if let Some(destination) = destination {
        // The file lists its CPUs at its start, and perf refuses the counts of any other.
        session.options.may_add_cpus = false;
        record::prepare(&mut session, destination);
    }
    let unwatched = UnwatchedChildren::of(session.options.tasks.as_ref());
    loop {
        let end = series(&mut session, &subject, repeats.max(1))?;
        if repeats > 0 || matches!(end, End::Signal(_)) {
            if let Some(warning) = unwatched.and_then(UnwatchedChildren::warning) {
                session.printer.remarks.warn(warning);
            }
            freeze.as_mut().map_or(Ok(()), FreezeOnSmi::reset)?;
            return Ok(session::exit(cx, end));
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
    let (flags, intervals) = (session.flags, session.options.interval.is_some());
    let labelled = intervals && !flags.show.no_csv_summary;
    let frame = Frame { subject, times: run.times, each_run: flags.table, labelled };
    let table = Table::new(&run.setup, &sums, session.printer.shape);
    let printed = session.printer.finish(&table, Some(frame).filter(|_| !intervals || flags.show.summary));
    session.recorder.take().map_or(Ok(()), |recorder| recorder.finish(&run))?;
    printed.map(|()| end)
}
