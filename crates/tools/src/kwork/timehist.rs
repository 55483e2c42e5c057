//! `ferf kwork timehist`.

use std::process::ExitCode;

use ferf_diagnostic::Diagnostic;

use super::analysis::pairing::Pairing;
use super::source::{self, Selection};
use super::text::timehist::{HEADER, Lines};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::reading::traced::Naming;
use crate::shared::{reading, values};

pub const COMMAND: Command = Command {
    name: "kwork timehist",
    summary: "Show each run of an interrupt, softirq or work item, with the delay before it",
    action: &Run(run),
    examples: &[
        ("Show what CPU 1 did in a tenth of a second", "kwork timehist -C 1 --time 15.0,15.1"),
        ("Show what each timer softirq interrupted", "kwork timehist -n TIMER -g --max-stack 8"),
    ],
    ..Command::USUAL
};

flags! {
    struct Flags {
        /// As in perf, `-k` names the kernel's file here.
        selection: Selection = all().without("kwork vmlinux")
            + pick("kwork").without_letters()
            + pick_as("-k, --vmlinux <file>", "take the kernel's symbols from this ELF file"),
        call_graph: bool = switch("-g, --call-graph", "show the call chain at the end of each run"),
        max_stack: Option<usize> = value(
            "--max-stack <n>",
            "show n frames of it, after two for the handler's dispatch (default: 5)",
            values::integer,
        ),
    }
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let selection = &flags.selection;
    let naming = if flags.call_graph { Naming::Stacks } else { Naming::FieldsOnDemand };
    source::read(cx, &selection.reading, naming, |mut trace| {
        let filter = selection.filter(&trace, selection.kwork.classes())?;
        let exits = ["irq_handler_exit", "softirq_exit", "workqueue_execute_end"];
        let has_stacks = exits.iter().any(|name| trace.has_stacks(name));
        if flags.call_graph && !has_stacks {
            cx.warn(Diagnostic::new("the samples have no call chains", "record with `ferf kwork record -g`"));
        }
        let depth = (flags.call_graph && has_stacks).then_some(flags.max_stack.unwrap_or(5));
        trace.beside_output();
        cx.print(HEADER)?;
        let follower = trace.follow(Pairing::new(filter, Lines::new(depth)))?;
        if follower.analysis.watcher.is_empty() {
            selection.warn_of_nothing(cx);
        }
        selection.warn_of_classes(cx, &trace, |name| follower.analysis.needs(name));
        trace.warn(&follower, "delays and run times are unknown");
        Ok(reading::finish((trace, follower)))
    })
}
