//! `ferf kwork report` and `ferf kwork latency`.

use std::process::ExitCode;

use ferf_diagnostic::Diagnostic;

use super::analysis::pairing::Pairing;
use super::analysis::totals::{Key, Measure, Totals};
use super::classes::Class;
use super::source::{Live, Selection};
use super::text::tables;
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::Result;
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::traced::Naming;
use crate::shared::{reading, values};

pub const REPORT: Command = Command {
    name: "kwork report",
    summary: "Show how long each interrupt, softirq and work item ran",
    action: &Run(report),
    operands: Operands::Command("[-b [--] [<command>]]"),
    examples: &[
        ("Show the longest single runs first, and the totals", "kwork report -s max -S"),
        ("Watch the softirqs of CPU 0 for five seconds", "kwork report -k softirq -C 0 -b sleep 5"),
    ],
    ..Command::USUAL
};

pub const LATENCY: Command = Command {
    name: "kwork latency",
    summary: "Show how long each softirq and work item waited to run",
    action: &Run(latency),
    operands: Operands::Command("[-b [--] [<command>]]"),
    examples: &[
        ("Show the longest delays first", "kwork latency -s max"),
        ("Watch the delay of received packets until Ctrl-C", "kwork latency -n NET_RX -b"),
    ],
    ..Command::USUAL
};

flags! {
    struct ReportFlags {
        selection: Selection = all(),
        live: Live = all(),
        sort: Option<Vec<Key>> = value(
            "-s, --sort <key[,key...]>",
            "sort by runtime, max or count (default: all three)",
            |text| values::words(text, &[("runtime", Key::Total), ("max", Key::Longest), ("count", Key::Count)]),
        ),
        with_summary: bool = switch("-S, --with-summary", "show the totals after the table"),
    }
}

flags! {
    struct LatencyFlags {
        selection: Selection = all(),
        live: Live = all(),
        sort: Option<Vec<Key>> = value(
            "-s, --sort <key[,key...]>",
            "sort by avg, max or count (default: all three)",
            |text| values::words(text, &[("avg", Key::Mean), ("max", Key::Longest), ("count", Key::Count)]),
        ),
    }
}

fn report(cx: &Context, flags: &ReportFlags) -> Result<ExitCode> {
    let keys = flags.sort.as_deref().unwrap_or(&[Key::Total, Key::Longest, Key::Count]);
    show(cx, &flags.selection, &flags.live, Measure::Runtime, keys, flags.with_summary)
}

fn latency(cx: &Context, flags: &LatencyFlags) -> Result<ExitCode> {
    let keys = flags.sort.as_deref().unwrap_or(&[Key::Mean, Key::Longest, Key::Count]);
    show(cx, &flags.selection, &flags.live, Measure::Delay, keys, false)
}

fn show(
    cx: &Context,
    selection: &Selection,
    live: &Live,
    measure: Measure,
    keys: &[Key],
    with_summary: bool,
) -> Result<ExitCode> {
    let classes = selection.kwork.classes();
    live.watch_or_read(cx, &selection.reading, classes, Naming::FieldsOnDemand, |mut trace| {
        let pairing = Pairing::new(selection.filter(&trace, classes)?, Totals::new(measure));
        let mut follower = trace.follow(pairing)?;
        let pairing = &mut follower.analysis;
        pairing.finish();
        let (rows, mut text) = (pairing.watcher.rows(&pairing.works, classes, keys), Vec::new());
        tables::table(&mut text, &rows, measure);
        if with_summary {
            tables::summary(&mut text, &rows, pairing.span());
        }
        tables::end(&mut text, &pairing.skipped, trace.records());
        cx.print(text)?;

        let has_raises = classes.iter().any(|class| match class {
            Class::Softirq => trace.has("softirq_raise"),
            Class::Workqueue => trace.has("workqueue_activate_work"),
            Class::Irq | Class::Sched => false,
        });
        if measure == Measure::Delay && classes.contains(&Class::Irq) && !has_raises {
            let fix = "record and show the classes softirq and workqueue";
            cx.warn(Diagnostic::new(
                "no tracepoint says when an interrupt was raised, so it has no delay",
                fix,
            ));
        } else if rows.is_empty() {
            selection.warn_of_nothing(cx);
        }
        selection.warn_of_classes(cx, &trace, |name| pairing.needs(name));
        let unpaired = if measure == Measure::Delay { "delays are unknown" } else { "run times are unknown" };
        trace.warn(&follower, unpaired);
        Ok(reading::finish((trace, follower)))
    })
}
