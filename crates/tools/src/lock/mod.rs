//! `ferf lock`.

pub mod analysis;
pub mod text;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use analysis::{Grouping, Locks, Measure};
use ferf_diagnostic::Diagnostic;
use ferf_output::{Earlier, Output};
use ferf_profile::traced::Callers;
use text::View;

use crate::record::parse::RingSizes;
use crate::record::tracepoints::{self, Tracepoints};
use crate::shared::command::{Command, Context, Parent, Run};
use crate::shared::failure::{Describe, Result, failure, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::traced::Naming;
use crate::shared::{outputs, reading, values};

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
    struct ContentionFlags {
        table: TableFlags = all(),
        max_stack: Option<usize> =
            value("--max-stack <n>", "look at only the innermost n frames (default: 8)", values::integer),
        stack_skip: Option<usize> =
            value("--stack-skip <n>", "look for the caller after n frames (default: 4)", values::integer),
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
        record: crate::record::Flags = all().preset(tracepoints::every_hit).preset(|flags| {
            flags.mmap_pages = Some(RingSizes::of_pages(1024));
            flags.call_graph = Declinable::Given(ferf_events::CallGraph::FramePointers { depth: 8 }.into());
        }),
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
    summary: "Record and show waits for the kernel's locks",
    action: &Parent::<Flags>::ACTION,
    operands: Operands::Words("{record|report|contention|info|script} [<options>]"),
    children: &[&RECORD, &REPORT, &CONTENTION, &INFO, &SCRIPT],
    examples: &[
        ("Record five seconds of waits for locks", "lock record -a sleep 5"),
        ("Show them by caller", "lock contention"),
    ],
    paged: true,
    ..Command::USUAL
};

const RECORD: Command = Command {
    name: "lock record",
    summary: "Record waits for the kernel's locks, with their call chains",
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

const CONTENTION: Command = Command {
    name: "lock contention",
    summary: "Show the waits of each caller",
    action: &Run(contention),
    absent: "a:all-cpus b:use-bpf C:cpu G:cgroup-filter J:inject-delay l:lock-addr \
        L:lock-filter M:map-nr-entries o:lock-owner p:pid S:callstack-filter \
        x:field-separator Y:type-filter lock-cgroup tid",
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
    Tracepoints { system: "lock", names: "contention_begin contention_end", needs: "Linux 5.19 or later" }
        .record(cx, flags.record.clone())
}

struct Listing {
    grouping: Grouping,
    key: Option<Measure>,
    columns: Vec<Measure>,
    max: usize,
    depth: usize,
    skip: usize,
}

impl Listing {
    fn plain(flags: &TableFlags, grouping: Grouping) -> Listing {
        let grouping = if flags.threads { Grouping::Task } else { grouping };
        Listing { grouping, key: None, columns: Vec::new(), max: usize::MAX, depth: 8, skip: 4 }
    }

    fn new(flags: &TableFlags, grouping: Grouping, key: Measure, columns: &[Measure]) -> Result<Listing> {
        let key = flags.key.unwrap_or(key);
        let mut columns = flags.field.clone().unwrap_or(columns.to_vec());
        if !columns.contains(&key) {
            columns.push(key);
        }
        let plain = Listing::plain(flags, grouping);
        Ok(Listing { key: Some(key), columns, max: flags.entries.unwrap_or(plain.max), ..plain })
    }

    fn show(
        &self,
        cx: &Context,
        flags: &TableFlags,
        write: impl Fn(&View, &mut Vec<u8>),
    ) -> Result<ExitCode> {
        let (threads, quiet) = (self.grouping == Grouping::Task, flags.common.quiet);
        let naming = if threads { Naming::Nothing } else { Naming::Stacks };
        let Some(mut trace) = reading::traced::open(cx, &flags.common.reading, naming)? else {
            return Ok(ExitCode::SUCCESS);
        };
        if trace.has("lock_acquire") && !trace.has("contention_begin") {
            return Err(failure!("the recording has lockdep's tracepoints, which ferf cannot analyse yet")
                .fix("use perf for this, or record with `ferf lock record`"));
        }
        trace.need(&["contention_begin"], "lock contention", "lock record")?;
        trace.need(&["contention_end"], "contention_end", "lock record")?;
        let callers = Callers::new(self.depth, !flags.common.reading.verbose);
        let follower = trace.follow(Locks::new(self.grouping, callers, self.skip))?;
        let (locks, tasks, mut text) = (&follower.analysis, &follower.tasks, Vec::new());
        let rows = locks.rows(self.key, tasks);
        let (rows, columns) = (&rows[..rows.len().min(self.max)], &self.columns[..]);
        write(&View { rows, columns, threads, header: !quiet, tasks, callers: &locks.callers }, &mut text);
        deliver(cx, flags, &text)?;
        if quiet {
            return Ok(ExitCode::SUCCESS);
        }
        trace.warn(&follower, "waits have no length");
        if self.grouping == Grouping::Stack && !trace.has_stacks("contention_begin") {
            cx.warn(Diagnostic::new(
                "the callers are unknown: the samples have no call chains",
                "record with `ferf lock record`",
            ));
        }
        if let count @ 1.. = locks.orphans + locks.unfinished() as u64 {
            cx.warn(format!(
                "{count} waits have no length, because only their beginning or their end was recorded"
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// perf prints these tables to standard error, so that is where scripts look for them.
fn deliver(cx: &Context, flags: &TableFlags, text: &[u8]) -> Result<()> {
    match flags.common.output.clone() {
        Some(path) if path.as_os_str() == "-" => cx.print(text),
        Some(path) => {
            let inputs = flags.common.reading.inputs();
            Output::new(&path, inputs.access(), &inputs)
                .and_then(|output| output.open(Earlier::Truncate)?.write_all(text))
                .map_err(|cause| outputs::not_written(&path, "--output", cause))
        }
        None => std::io::stderr().write_all(text).describe("cannot write to standard error"),
    }
}

fn report(cx: &Context, flags: &ReportFlags) -> Result<ExitCode> {
    let grouping = if flags.combine_locks { Grouping::Name } else { Grouping::Lock };
    Listing::new(&flags.table, grouping, Measure::Acquired, &KEYS.map(|(_, key)| key))?.show(
        cx,
        &flags.table,
        |view, out| view.report(out),
    )
}

fn contention(cx: &Context, flags: &ContentionFlags) -> Result<ExitCode> {
    let columns = [Measure::Contended, Measure::Total, Measure::Longest, Measure::Mean];
    let stacks = flags.table.common.reading.verbose && !flags.table.common.quiet;
    let mut table = Listing::new(&flags.table, Grouping::Stack, Measure::Total, &columns)?;
    table.depth = flags.max_stack.unwrap_or(table.depth);
    table.skip = flags.stack_skip.unwrap_or(table.skip);
    table.show(cx, &flags.table, |view, out| view.contention(out, stacks))
}

fn info(cx: &Context, flags: &InfoFlags) -> Result<ExitCode> {
    if flags.table.threads == flags.map {
        return Err(usage!("`lock info` lists one thing").fix("give -t for the threads, or -m for the locks"));
    }
    Listing::plain(&flags.table, Grouping::Lock).show(cx, &flags.table, |view, out| view.info(out))
}
