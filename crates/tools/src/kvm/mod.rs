//! `ferf kvm`. All but `kvm stat`'s own subcommands are presets of other tools.

mod sides;
mod stat;

use std::process::ExitCode;

use ferf_samples::Sides;
use sides::SideFlags;

use crate::shared::command::{Command, Context, Parent, Run};
use crate::shared::failure::{Result, failure};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::{self, guests};
use crate::{buildid_list, diff, record, report, top};

flags! {
    struct Flags {
        sides: SideFlags = all(),
        reading: reading::Flags = input_flag() + pick_as("-v, --verbose", "say more, such as which objects have symbols"),
        record: record::Flags = output_flag(),
        guests: guests::Flags = all(),
    }
}

fn input_flag() -> Table<reading::Flags> {
    pick_as("-i, --input <file>", "the recording to read (default: perf.data.guest, or as --host says)")
}

fn output_flag() -> Table<record::Flags> {
    pick_as("-o, --output <file>", "the recording to write (default: perf.data.guest, or as --host says)")
}

pub const COMMAND: Command = Command {
    name: "kvm",
    summary: "Profile virtual machines from their host, and count why they leave their guests",
    action: &Parent::<Flags>::ACTION,
    operands: Operands::Words("{top|record|report|diff|buildid-list|stat} [<options>]"),
    children: &[&TOP, &RECORD, &REPORT, &DIFF, &BUILDID_LIST, &stat::COMMAND],
    examples: &[
        ("Record a virtual machine's exits for five seconds", "kvm stat record -p 1234 sleep 5"),
        ("Show them by reason", "kvm stat report"),
        (
            "Watch where a guest's kernel spends its time",
            "kvm --guestkallsyms kallsyms --guestmodules modules top -p 1234",
        ),
    ],
    paged: true,
    ..Command::USUAL
};

flags! {
    struct RecordFlags {
        sides: SideFlags = all(),
        guests: guests::Flags = all(),
        record: record::Flags = output_flag() + rest(),
    }
}

const RECORD: Command = Command {
    name: "kvm record",
    summary: "Sample guests, their host or both",
    action: &Run(record),
    examples: &[
        (
            "Sample a guest for ten seconds",
            "kvm --guestkallsyms kallsyms --guestmodules modules record -p 1234 sleep 10",
        ),
        ("Sample the host and all of its guests", "kvm --host --guestmount guests record -a sleep 10"),
    ],
    ..Command::based_on(&record::COMMAND)
};

fn record(cx: &Context, flags: &RecordFlags) -> Result<ExitCode> {
    let (mut record, guests) = (flags.sides.recording(&flags.record)?, flags.guests.read()?);
    record.watch.sides = Some(flags.sides.chosen()?);
    let options = ferf_recorder::Options { guests, ..record::options(cx, cx, &record)? };
    record::run_with(cx, &record, options, &mut |_| {})
}

flags! {
    struct ReportFlags {
        sides: SideFlags = all(),
        report: report::Flags = all(),
    }
}

const REPORT: Command = Command {
    name: "kvm report",
    summary: "Show where the samples of guests, their host or both fell",
    action: &Run(|cx, flags: &ReportFlags| {
        let reading = flags.sides.reading(&flags.report.reading, "kvm record")?;
        report::run(cx, &report::Flags { reading, ..flags.report.clone() })
    }),
    examples: &[
        ("Show a guest's functions", "kvm --guestkallsyms kallsyms --guestmodules modules report"),
        (
            "Divide each thread's time between host and guest",
            "kvm --host report -s pid --show-cpu-utilization",
        ),
    ],
    ..Command::based_on(&report::COMMAND)
};

flags! {
    struct TopFlags {
        sides: SideFlags = all(),
        guests: guests::Flags = all(),
        top: top::Flags = all(),
    }
}

const TOP: Command = Command {
    name: "kvm top",
    summary: "Show where the samples of guests, their host or both fall, as they come",
    action: &Run(|cx, flags: &TopFlags| {
        let (mut top, sides) = (flags.top.clone(), Some(flags.sides.chosen()?));
        (top.record.watch.sides, top.report.reading.sides) = (sides, sides);
        top.report.reading.guests = flags.guests.clone();
        top::run(cx, &top)
    }),
    examples: &[("Watch the host and all of its guests", "kvm --host --guestmount guests top")],
    ..Command::based_on(&top::COMMAND)
};

flags! {
    struct DiffFlags {
        sides: SideFlags = all(),
        guests: guests::Flags = all(),
        reading: reading::Flags = input_flag().without_letters().only_inherited(),
        diff: diff::Flags = all(),
    }
}

const DIFF: Command = Command {
    name: "kvm diff",
    summary: "Show what changed from one recording of guests to others",
    action: &Run(compare),
    examples: &[("Compare two recordings of a guest", "kvm --guestkallsyms kallsyms diff old.data new.data")],
    ..Command::based_on(&diff::COMMAND)
};

fn compare(cx: &Context, flags: &DiffFlags) -> Result<ExitCode> {
    let (mut diff, mut sides) = (flags.diff.clone(), flags.sides.chosen()?);
    diff.operands.extend(flags.reading.input.iter().map(|path| path.clone().into()));
    let (usual, fix) = match diff.operands.len() {
        0 => {
            // Showing only guests would leave nothing of the baseline.
            sides = if sides == Sides::Guest { Sides::Both } else { sides };
            let names = [Sides::Host, Sides::Guest].map(|sides| sides::file_name(sides).to_owned());
            (names.into(), "run `ferf kvm --host --no-guest record` and `ferf kvm record`")
        }
        1 => (vec![format!("{}.old", sides::file_name(sides))], "run `ferf kvm record` twice"),
        _ => (Vec::new(), ""),
    };
    for name in &usual {
        if let Err(cause) = std::fs::metadata(name) {
            return Err(failure!("failed to open {name}")
                .because(cause)
                .fix(format!("name two recordings, or {fix}")));
        }
    }
    diff.operands.splice(..0, usual.into_iter().map(Into::into));
    (diff.reading.sides, diff.reading.guests) = (Some(sides), flags.guests.clone());
    diff::run(cx, &diff)
}

flags! {
    struct ListFlags {
        sides: SideFlags = all(),
        guests: guests::Flags = all(),
        list: buildid_list::Flags = all(),
    }
}

const BUILDID_LIST: Command = Command {
    name: "kvm buildid-list",
    summary: "List the build ids of a recording of guests",
    action: &Run(list),
    examples: &[("List the builds of the host and its guests", "kvm --host buildid-list")],
    ..Command::based_on(&buildid_list::COMMAND)
};

fn list(cx: &Context, flags: &ListFlags) -> Result<ExitCode> {
    let mut list = flags.list.clone();
    flags.guests.read()?;
    if !list.kernel && !list.kernel_maps {
        list.reading = flags.sides.reading(&list.reading, "kvm record")?;
    }
    buildid_list::run(cx, &list)
}
