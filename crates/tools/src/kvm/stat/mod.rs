//! `ferf kvm stat`.

mod analysis;
mod live;
mod names;
mod text;

use std::process::ExitCode;

use analysis::{Exits, Subject};
use ferf_diagnostic::Diagnostic;
use ferf_profile::traced;
use ferf_recording::Metadata;
use text::Key;

use super::sides::SideFlags;
use crate::record::{self, tracepoints, tracepoints::Tracepoints};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::prelude::*;
use crate::shared::flags::{Name, Operands};
use crate::shared::reading::traced::Naming;
use crate::shared::{reading, values, watching};
use crate::stat;

flags! {
    struct Flags {
        sides: SideFlags = all(),
        /// It only passes through to a subcommand.
        reading: reading::Flags = super::input_flag().without_letters().only_inherited(),
        stat: stat::Flags = all(),
    }
}

pub const COMMAND: Command = Command {
    name: "kvm stat",
    summary: "Count events in guests, or record and show their exits",
    action: &Run(count),
    operands: Operands::Command("[[--] <command> | record ... | report ... | live ...]"),
    children: &[&RECORD, &REPORT, &live::COMMAND],
    inherits: without_guest_files,
    examples: &[(
        "Count a guest's cycles and instructions",
        "kvm stat -e cycles,instructions -p 1234 sleep 5",
    )],
    ..Command::based_on(&stat::COMMAND)
};

/// Nothing that `kvm stat` shows has symbols, so the flags for them, which one alias may hold for all of `kvm`, are dropped.
fn without_guest_files(flag: Name) -> Result<bool> {
    Ok(!flag.is_among("guestkallsyms guestmodules guestvmlinux guestmount guest-code"))
}

fn count(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    if !flags.reading.input.is_empty() {
        return Err(
            usage!("-i names a recording, and plain `kvm stat` reads none").fix("use `ferf kvm stat report`")
        );
    }
    let mut stat = flags.stat.clone();
    stat.watch.sides = Some(flags.sides.chosen()?);
    stat::run(cx, &stat)
}

const NEEDS: &str = "a kernel with KVM, and load its module: `modprobe kvm_intel` or `modprobe kvm_amd`";

flags! {
    struct RecordFlags {
        sides: SideFlags = all(),
        record: record::Flags = (super::output_flag() + rest()).preset(tracepoints::every_hit),
    }
}

const RECORD: Command = Command {
    name: "kvm stat record",
    summary: "Record each exit from a guest, and each entry",
    action: &Run(|cx, flags: &RecordFlags| {
        let names = "kvm_entry kvm_exit kvm_mmio? kvm_pio? kvm_msr?";
        Tracepoints { system: "kvm", names, needs: NEEDS }.record(cx, flags.sides.recording(&flags.record)?)
    }),
    examples: &[("Record the exits of all guests for five seconds", "kvm stat record -a sleep 5")],
    ..Command::based_on(&record::COMMAND)
};

flags! {
    /// `kvm stat report` and `kvm stat live` both have these.
    struct TableFlags {
        subject: Option<Subject> = value(
            "--event <vmexit|mmio|ioport|msr>",
            "a row for each reason to exit (the default), address of a device, port or register",
            |text| {
                use Subject::{Exits, Mmio, Msrs, Ports};
                values::one_of(text, &[("vmexit", Exits), ("mmio", Mmio), ("ioport", Ports), ("msr", Msrs)])
            },
        ),
        key: Option<Key> = value(
            "-k, --key <key>",
            "sort by sample (the default), time (the sum), mean_t, max_t, min_t or ev_name",
            |text| values::one_of(text, Key::NAMES),
        ),
        vcpu: Option<u64> = value("--vcpu <n>", "only this virtual CPU", values::integer),
        duration: Option<u64> = value(
            "--duration <microseconds>",
            "also list each event that took longer, except for halts",
            |text| values::duration(text, Some(1000)),
        ),
    }
}

impl TableFlags {
    fn subject(&self) -> Subject {
        self.subject.unwrap_or(Subject::Exits)
    }

    fn analysis(&self, pids: Vec<i32>) -> Exits {
        Exits::new(self.subject(), pids, self.vcpu, self.duration)
    }

    fn heading<'a>(&self, pids: Option<&'a str>) -> text::Heading<'a> {
        text::Heading {
            subject: self.subject(),
            key: self.key.unwrap_or(Key::Samples),
            pids,
            vcpu: self.vcpu,
        }
    }

    /// A filter on something that was not recorded would quietly match nothing.
    fn check(&self, metadata: &Metadata) -> Result<()> {
        let entry = traced::find(metadata, "kvm_entry");
        if self.vcpu.is_some() && entry.is_some_and(|(.., format)| format.reader("vcpu_id").is_none()) {
            return Err(failure!("this architecture's tracepoints do not say which virtual CPU they are of")
                .fix(
                    "leave out --vcpu, and record only that CPU's thread with `ferf kvm stat record -t TID`",
                ));
        }
        Ok(())
    }
}

flags! {
    struct ReportFlags {
        sides: SideFlags = all(),
        reading: reading::Flags = super::input_flag() + pick("force") + pick_as("-v, --verbose", "say more"),
        table: TableFlags = all(),
        pid: Option<Spelled<Vec<i32>>> =
            value("-p, --pid <pid[,pid...]>", "only the guests of these processes", spelled(watching::ids)),
        stdio: bool = switch("--stdio", "print text (the default)"),
    }
}

const REPORT: Command = Command {
    name: "kvm stat report",
    summary: "Show how often guests exited, why, and for how long",
    action: &Run(report),
    examples: &[
        ("Rank the reasons by the time that they took", "kvm stat report -k time"),
        ("Show the ports that one virtual CPU used", "kvm stat report --event ioport --vcpu 0"),
    ],
    ..Command::USUAL
};

const UNPAIRED: &str = "exits or accesses are not counted";

fn report(cx: &Context, flags: &ReportFlags) -> Result<ExitCode> {
    const HOW: &str = "kvm stat record";
    let Some(mut trace) =
        reading::traced::open(cx, &flags.sides.reading(&flags.reading, HOW)?, Naming::Nothing, HOW)?
    else {
        return Ok(ExitCode::SUCCESS);
    };
    let subject = flags.table.subject();
    trace.need(&["kvm_entry"], "kvm_entry", HOW)?;
    if let (Subject::Ports | Subject::Msrs, arch @ ("aarch64" | "arm64")) = (subject, trace.metadata().arch())
    {
        return Err(failure!("ports and MSRs are x86's, and the recording is from {arch}")
            .fix("use --event vmexit or mmio"));
    }
    subject.tracepoints().iter().try_for_each(|name| trace.need(&[name], name, HOW))?;
    flags.table.check(trace.metadata())?;
    let pids = flags.pid.as_ref();
    let follower =
        trace.follow(flags.table.analysis(pids.map(|pids| pids.value.clone()).unwrap_or_default()))?;
    let table = &follower.analysis.table;
    cx.say_laid_out(&text::table(table, &flags.table.heading(pids.map(|pids| &*pids.text))));
    if table.is_empty() && !follower.analysis.has_entered {
        cx.warn(match (pids, flags.table.vcpu) {
            (None, None) => Diagnostic::new(
                "no guest ran during the recording",
                "record its hypervisor with -p, or all with -a",
            ),
            _ => Diagnostic::new(
                "no guest that ran passes --pid and --vcpu",
                "give the hypervisor's pid, and count its CPUs from 0",
            ),
        });
    }
    trace.warn(&follower, UNPAIRED);
    Ok(reading::finish((trace, follower)))
}
