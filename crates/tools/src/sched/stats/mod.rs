//! `ferf sched stats`: how much the counters of `/proc/schedstat` grew while a command ran.

mod analysis;
mod counters;
mod kernel;
mod snapshot;
mod text;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use analysis::Growth;
use ferf_abi::schedstat::Schedstat;
use ferf_capture::{Signals, Workload};
use ferf_recorder::{Destination, SchedstatFile};
use ferf_recording::feature::{CpuDomains, id};
use ferf_recording::{Entry, Feature, Metadata, Scanned};
use kernel::Counting;
use rustix::event::{PollFd, PollFlags, poll};
use snapshot::Snapshot;

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Describe, Result, failure, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading;
use crate::shared::text::ranges;

flags! {
    /// As in perf, all four forms declare the same flags.
    struct Flags {
        reading: reading::Flags =
            pick_as("-i, --input <file>", "for `report`: the recording, or - for standard input (default: perf.data)")
                + pick("force cpu")
                + pick_as("-v, --verbose", "say what each counter means, in place of its name"),
        output: Option<PathBuf> =
            raw("-o, --output <file>", "for `record`: where to write, or - for standard output (default: perf.data)"),
        operands: Vec<OsString> = operands(),
    }
}

pub const COMMAND: Command = Command {
    name: "sched stats",
    summary: "Show how much the scheduler's own counters grow while a command runs",
    action: &Run(live),
    operands: Operands::Command("{record|report|diff} [<options>] | [--] [<command>]"),
    children: &[&RECORD, &REPORT, &DIFF],
    // Anything shorter could be the name of a program.
    min_letters: usize::MAX,
    examples: &[("Count wakeups and load balancing for five seconds", "sched stats sleep 5")],
    ..Command::USUAL
};

const RECORD: Command = Command {
    name: "sched stats record",
    summary: "Keep the scheduler's counters from before and after a command in perf.data",
    action: &Run(record),
    operands: Operands::Command("[--] [<command>]"),
    examples: &[("Record the counters around a build", "sched stats record -- make -j8")],
    ..Command::USUAL
};

const REPORT: Command = Command {
    name: "sched stats report",
    summary: "Show the counters of a recording, for all CPUs and for each",
    action: &Run(report),
    examples: &[("Show two CPUs, with the meaning of each counter", "sched stats report -v -C 0-1")],
    ..Command::USUAL
};

const DIFF: Command = Command {
    name: "sched stats diff",
    summary: "Compare the counters of two recordings",
    action: &Run(diff),
    operands: Operands::AmongFlags("[[<old file>] <new file>]"),
    examples: &[("Compare two runs", "sched stats diff before.data after.data")],
    ..Command::USUAL
};

impl Flags {
    fn refuse_input(&self, fix: &str) -> Result<()> {
        if self.reading.input.is_empty() {
            return Ok(());
        }
        Err(usage!("-i is only for `sched stats report`").fix(fix))
    }

    fn refuse_output(&self) -> Result<()> {
        if self.output.is_none() {
            return Ok(());
        }
        Err(usage!("-o is only for `sched stats record`").fix("redirect the output with >"))
    }

    /// Leaves the lines of the CPUs that `-C` names, all of which must have some.
    fn keep_chosen(&self, lines: &mut Vec<Schedstat>) -> Result<()> {
        let Some(chosen) = &self.reading.cpu else { return Ok(()) };
        let mut present: Vec<u32> = lines.iter().map(|line| line.cpu).collect();
        present.sort_unstable();
        present.dedup();
        if let Some(cpu) = chosen.iter().find(|cpu| present.binary_search(cpu).is_err()) {
            return Err(failure!("there are no counters of CPU {cpu}")
                .fix(format!("give -C some of {}", ranges(&present))));
        }
        lines.retain(|line| chosen.binary_search(&line.cpu).is_ok());
        Ok(())
    }
}

/// Fails before anything is changed if the kernel has no counters for these flags. Returns its domains.
fn check_kernel(flags: &Flags) -> Result<CpuDomains> {
    let mut snapshot = Snapshot::parse(&kernel::read()?)?;
    flags.keep_chosen(&mut snapshot.lines).map(|()| snapshot.domains)
}

/// Returns the lines of two snapshots, between which the command ran. Without one, a signal ends the wait.
fn measure(cx: &Context, flags: &Flags, output_to_stderr: bool) -> Result<Vec<Schedstat>> {
    let signals = Signals::hold().describe("cannot handle signals")?;
    let counting = Counting::turn_on()?;
    let workload =
        (!flags.operands.is_empty()).then(|| Workload::prepare(&flags.operands, &signals, output_to_stderr));
    let workload = workload.transpose()?;
    let before = kernel::read()?;
    if let Some(mut workload) = workload {
        workload.start()?;
        // An interrupted run is shown as far as it got.
        let _ = workload.wait(&signals);
    } else {
        cx.note("counting until Ctrl-C");
        while !signals.take().is_some_and(Signals::asks_to_end) {
            let _ = poll(&mut [PollFd::new(&signals, PollFlags::IN)], None);
        }
    }
    let after = kernel::read()?;
    if let Some(warning) = counting.interference() {
        cx.warn(warning);
    }
    let mut lines = [Snapshot::parse(&before)?.lines, Snapshot::parse(&after)?.lines].concat();
    flags.keep_chosen(&mut lines).map(|()| lines)
}

fn live(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    flags.refuse_input("put `report` after `stats`")?;
    flags.refuse_output().map_err(|refusal| refusal.fix("put `record` after `stats`"))?;
    let domains = check_kernel(flags)?;
    let lines = measure(cx, flags, false)?;
    Signals::let_through().describe("cannot handle signals")?;
    cx.end_with(text::report(&Growth::between(&lines, &domains)?, flags.reading.verbose))
}

fn record(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    flags.refuse_input("name the file with -o")?;
    let destination = crate::record::output::destination(flags.output.clone())?;
    let file = SchedstatFile::start(destination.clone(), check_kernel(flags)?, crate::version::as_perf())?;
    file.finish(&measure(cx, flags, destination == Destination::Stdout)?)?;
    cx.say(format!("[ perf sched stats: Wrote samples to {} ]", destination.path().display()));
    Ok(ExitCode::SUCCESS)
}

/// Reads the recording that `input` names, or else the usual one.
fn load(cx: &Context, flags: &Flags, input: &[PathBuf]) -> Result<Growth> {
    let fix = "make the recording with `ferf sched stats record`";
    let source = reading::Flags { input: input.into(), ..flags.reading.clone() };
    let mut recording = reading::open_input(&source, &source.input(), fix)?;
    let (mut lines, mut is_damaged) = (Vec::new(), false);
    let mut collect = |_: &Metadata, entry: Entry| {
        match Schedstat::parse(&entry.record) {
            Ok(line) => lines.extend(line),
            Err(_) => is_damaged = true,
        }
        Ok(())
    };
    while recording.scan(&mut collect)? != Scanned::End {}
    reading::warnings::about_flaws(cx, &recording);
    let path = recording.path.display();
    if is_damaged {
        return Err(failure!("{path} has a record of the scheduler's counters that is cut short").fix(fix));
    }
    if lines.is_empty() {
        return Err(failure!("{path} has none of the scheduler's counters").fix(fix));
    }
    let domains = match recording.metadata.features.get(&id::CPU_DOMAIN_INFO) {
        Some(Feature::CpuDomains(domains)) => domains,
        _ => &CpuDomains::default(),
    };
    let growth = flags.keep_chosen(&mut lines).and_then(|()| Growth::between(&lines, domains));
    growth.map_err(|failure| failure.context(path))
}

fn report(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    flags.refuse_output()?;
    cx.end_with(text::report(&load(cx, flags, &flags.reading.input)?, flags.reading.verbose))
}

fn diff(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    flags.refuse_input("name the two files without a flag")?;
    flags.refuse_output()?;
    let [old, new]: [PathBuf; 2] = match &flags.operands[..] {
        [] => ["perf.data.old".into(), "perf.data".into()],
        [new] => ["perf.data.old".into(), new.into()],
        [old, new] => [old.into(), new.into()],
        _ => return Err(usage!("`sched stats diff` compares two recordings, and no more")),
    };
    let (old, new) = (load(cx, flags, &[old])?, load(cx, flags, &[new])?);
    let (text, left_out) = text::diff(&old, &new, flags.reading.verbose);
    cx.print(text)?;
    if !left_out.is_empty() {
        cx.warn(format!("only one recording has these, so they are not compared: {}", left_out.join(", ")));
    }
    Ok(ExitCode::SUCCESS)
}
