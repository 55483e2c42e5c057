//! `ferf kwork`.

mod analysis;
mod classes;
mod source;
mod tables;
mod text;
mod timehist;
mod top;

use std::process::ExitCode;

use classes::Class;

use crate::record::parse::RingSizes;
use crate::record::tracepoints;
use crate::shared::command::{Command, Context, Parent, Run};
use crate::shared::failure::Result;
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading;

pub const COMMAND: Command = Command {
    name: "kwork",
    summary: "Record and show the kernel's interrupts, softirqs and workqueues",
    action: &Parent::<Flags>::ACTION,
    operands: Operands::Words("{record|report|latency|timehist|top} [<options>]"),
    children: &[&RECORD, &tables::REPORT, &tables::LATENCY, &timehist::COMMAND, &top::COMMAND],
    examples: &[
        ("Record the kernel's work for five seconds", "kwork record sleep 5"),
        ("Show which work took the most time", "kwork report"),
        ("Show which work waited longest, without a recording", "kwork latency -b sleep 5"),
    ],
    paged: true,
    ..Command::USUAL
};

flags! {
    /// These flags can stand before a subcommand's name, and after it.
    struct Flags {
        reading: reading::Flags = reading::traced::flags() + reading::traced::dump_flag(),
        classes: Option<Vec<Class>> = value(
            "-k, --kwork <class[,class...]>",
            "irq, softirq, workqueue or sched (default: the first three, and for top also sched)",
            classes::parse,
        ),
    }
}

impl Flags {
    fn classes(&self) -> &[Class] {
        self.classes.as_deref().unwrap_or(&Class::WORK)
    }
}

const RECORD: Command = Command {
    name: "kwork record",
    summary: "Record the tracepoints of the kernel's work on every CPU",
    action: &Run(record),
    examples: &[
        ("Record interrupts, softirqs and workqueues while a command runs", "kwork record make"),
        ("Record what `kwork top` needs", "kwork -k sched,irq,softirq record sleep 5"),
    ],
    inherits: |flag| if flag.is_among("kwork") { Ok(true) } else { tracepoints::inherits(flag) },
    ..Command::based_on(&crate::record::COMMAND)
};

flags! {
    struct RecordFlags {
        /// After `record`, `-k` chooses the clock.
        kwork: Flags = pick("kwork").without_letters(),
        record: crate::record::Flags = all().preset(everywhere),
    }
}

/// Sets the defaults that record every hit on every CPU.
fn everywhere(flags: &mut crate::record::Flags) {
    tracepoints::every_hit(flags);
    (flags.watch.all_cpus, flags.mmap_pages) = (true, Some(RingSizes::of_pages(1024)));
}

fn record(cx: &Context, flags: &RecordFlags) -> Result<ExitCode> {
    let mut record = flags.record.clone();
    record.watch.add_first(classes::events(flags.kwork.classes())?);
    crate::record::run(cx, &record)
}
