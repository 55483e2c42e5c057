//! `ferf kwork top`.

use std::process::ExitCode;

use ferf_diagnostic::{Diagnostic, diagnostic};

use super::analysis::usage::{Key, Usage};
use super::classes::Class;
use super::source::{Live, Selection};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::Result;
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::traced::Naming;
use crate::shared::{reading, values};

pub const COMMAND: Command = Command {
    name: "kwork top",
    summary: "Show each task's share of the CPUs, apart from interrupts and softirqs",
    action: &Run(run),
    operands: Operands::Command("[-b [--] [<command>]]"),
    examples: &[
        ("Watch the CPUs for five seconds", "kwork top -b sleep 5"),
        ("Show who used CPU 2 in a recording of `kwork -k sched,irq,softirq record`", "kwork top -C 2"),
    ],
    ..Command::USUAL
};

flags! {
    struct Flags {
        selection: Selection = all().without("kallsyms symfs vmlinux name")
            + pick_as("-n, --name <name>", "only the tasks of this name"),
        live: Live = all(),
        sort: Option<Vec<Key>> = value(
            "-s, --sort <key[,key...]>",
            "sort by rate, runtime or tid (default: the first two)",
            |text| values::words(text, &[("rate", Key::Rate), ("runtime", Key::Runtime), ("tid", Key::Tid)]),
        ),
    }
}

const RECORD: &str = "record with `ferf kwork -k sched,irq,softirq record`, or watch live with -b";

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let selection = &flags.selection;
    // A work item runs in a task, so its time is in that task's row already.
    let interrupts =
        selection.kwork.classes().iter().filter(|class| matches!(class, Class::Irq | Class::Softirq));
    let classes: Vec<_> = [Class::Sched].into_iter().chain(interrupts.copied()).collect();
    flags.live.watch_or_read(cx, &selection.reading, &classes, Naming::Nothing, |mut trace| {
        let has_switches = trace.has("sched_switch");
        let usage = Usage::new(selection.filter(&trace, if has_switches { &classes } else { &[] })?);
        let mut follower = trace.follow(usage)?;
        follower.analysis.finish(&mut follower.losses);
        let keys = flags.sort.as_deref().unwrap_or(&[Key::Rate, Key::Runtime]);
        let (top, mut text) = (follower.analysis.top(&follower.tasks, keys), Vec::new());
        super::text::top::write(&mut text, &top);
        cx.print(text)?;

        let is_missing = |class: &&Class| !class.tracepoints().names.split(' ').any(|name| trace.has(name));
        let missing: Vec<_> = classes.iter().filter(is_missing).map(|class| class.name()).collect();
        if !has_switches {
            cx.warn(Diagnostic::new(
                "the recording has no sched_switch events, so no task's time is known",
                RECORD,
            ));
        } else if !missing.is_empty() {
            let missing = missing.join(" or ");
            cx.warn(
                diagnostic!("the recording has no {missing} events, so that time counts for the tasks")
                    .fix(RECORD),
            );
        }
        if let count @ 1.. = follower.analysis.unexplained {
            cx.warn(
                diagnostic!(
                    "{count} turns on a CPU are left out, because the switches that began them are missing"
                )
                .fix("record all tasks, without -p, -t or a filter"),
            );
        } else if has_switches && top.tasks.is_empty() {
            selection.warn_of_nothing(cx);
        }
        trace.warn(&follower, "turns on a CPU are left out");
        Ok(reading::finish((trace, follower)))
    })
}
