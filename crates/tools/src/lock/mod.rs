//! `ferf lock`.

pub mod analysis;
mod contention;
mod filter;
mod listing;
mod live;
pub mod text;
mod types;
mod user;

use std::path::PathBuf;
use std::process::ExitCode;

use analysis::{Grouping, Measure};
use ferf_diagnostic::Diagnostic;
use listing::Listing;

use crate::record::parse::RingSizes;
use crate::record::tracepoints::{self, Tracepoints};
use crate::shared::command::{Command, Context, Parent, Run};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::{reading, values};

flags! {
    /// These can stand before a subcommand's name, and after it.
    struct Flags {
        reading: reading::Flags = reading::traced::flags()
            + reading::traced::dump_flag()
            + pick("kallsyms symfs")
            + pick("vmlinux").without_letters(),
        quiet: bool = switch("-q, --quiet", "leave out the header and the warnings"),
        output: Option<PathBuf> =
            raw("--output <file>", "where the table goes, or - for standard output (default: standard error)"),
    }
}

flags! {
    struct TableFlags {
        common: Flags = all(),
        threads: bool = switch("-t, --threads", "a row for each thread"),
        key: Option<Measure> = value(
            "-k, --key <key>",
            "sort by acquired, contended, avg_wait, wait_total, wait_max or wait_min",
            one_key,
        ),
        field: Option<Vec<Measure>> =
            value("-F, --field <key[,key...]>", "show these columns", |text| values::words(text, &KEYS)),
        entries: Option<usize> = value("-E, --entries <n>", "show only n rows", values::integer),
    }
}

flags! {
    struct ReportFlags {
        table: TableFlags = all(),
        combine_locks: bool = switch("-c, --combine-locks", "one row for the locks of one name"),
    }
}

flags! {
    struct InfoFlags {
        table: TableFlags = all().without("key field entries"),
        map: bool = switch("-m, --map", "list the locks' addresses and names"),
    }
}

flags! {
    struct RecordFlags {
        user: bool = switch("--user", "record the locks in programs, for `lock contention --user`"),
        record: crate::record::Flags = all().preset(tracepoints::every_hit),
    }
}

fn one_key(text: &str) -> Result<Measure, Diagnostic> {
    match values::words(text, &KEYS)?[..] {
        [key] => Ok(key),
        _ => Err("give only one key".into()),
    }
}

pub const COMMAND: Command = Command {
    name: "lock",
    summary: "Record and show waits for locks, in the kernel or in programs",
    action: &Parent::<Flags>::ACTION,
    operands: Operands::Words("{record|report|contention|info|script} [<options>]"),
    children: &[&RECORD, &REPORT, &contention::COMMAND, &INFO, &SCRIPT],
    examples: &[
        ("Record five seconds of waits for locks", "lock record -a sleep 5"),
        ("Show them by caller", "lock contention"),
        ("Do both at once, without a file", "lock contention -a sleep 5"),
        ("Show a program's contended mutexes, and who held them", "lock contention --user -- ./app"),
    ],
    paged: true,
    ..Command::USUAL
};

const RECORD: Command = Command {
    name: "lock record",
    summary: "Record waits for locks, with their call chains",
    action: &Run(record),
    inherits: tracepoints::inherits,
    ..Command::based_on(&crate::record::COMMAND)
};

const SCRIPT: Command = Command { name: "lock script", ..Command::based_on(&crate::script::COMMAND) };

const REPORT: Command = Command {
    name: "lock report",
    summary: "Show the waits for each lock",
    action: &Run(report),
    ..Command::USUAL
};

const INFO: Command = Command {
    name: "lock info",
    summary: "List the threads that waited, or the locks",
    action: &Run(info),
    ..Command::USUAL
};

const KEYS: [(&str, Measure); 6] = [
    ("acquired", Measure::Acquired),
    ("contended", Measure::Contended),
    ("avg_wait", Measure::Mean),
    ("wait_total", Measure::Total),
    ("wait_max", Measure::Longest),
    ("wait_min", Measure::Shortest),
];

fn record(cx: &Context, flags: &RecordFlags) -> Result<ExitCode> {
    let mut record = flags.record.clone();
    if flags.user {
        let options = user::recording::options(cx, &mut record)?;
        return crate::record::run_with(cx, &record, options, &mut |_| {});
    }
    record.mmap_pages.get_or_insert(RingSizes::of_pages(1024));
    if matches!(record.call_graph, Declinable::Absent) {
        record.call_graph = Declinable::Given(ferf_events::CallGraph::FramePointers { depth: 8 }.into());
    }
    Tracepoints { system: "lock", names: "contention_begin contention_end", needs: "Linux 5.19 or later" }
        .record(cx, record)
}

fn report(cx: &Context, flags: &ReportFlags) -> Result<ExitCode> {
    let grouping = if flags.combine_locks { Grouping::Name } else { Grouping::Lock };
    Listing::new(&flags.table, grouping, Measure::Acquired, &KEYS.map(|(_, key)| key)).show(
        cx,
        &flags.table,
        |view, out| view.report(out),
    )
}

fn info(cx: &Context, flags: &InfoFlags) -> Result<ExitCode> {
    if flags.table.threads == flags.map {
        return Err(usage!("`lock info` lists one thing").fix("give -t for the threads, or -m for the locks"));
    }
    Listing::plain(&flags.table, Grouping::Lock).show(cx, &flags.table, |view, out| view.info(out))
}
