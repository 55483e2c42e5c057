//! `ferf lock`.

pub mod analysis;
pub mod text;

use std::io::Write;
use std::process::ExitCode;

use analysis::{Grouping, Locks, Measure};
use anyhow::{Context, Result, bail};
use ferf_output::{Earlier, Output};
use ferf_profile::traced::Callers;
use text::View;

use crate::flags::{Arguments, Command, Flag, Operands, switch, valued};
use crate::nested::{self, Action};
use crate::shared::failure::usage;
use crate::shared::reading::traced::Naming;
use crate::shared::tracepoint_presets::{self as traced, Preset};
use crate::shared::{outputs, reading, terminal, values};

const OUTPUT: &[Flag] = &[
    switch('q', "quiet", "leave out the header and the warnings"),
    valued(' ', "output", "file", "where the table goes, or - for standard output (default: standard error)"),
];
const THREADS: &[Flag] = &[switch('t', "threads", "a row for each thread")];
const TABLE: &[Flag] = &[
    valued('k', "key", "key", "sort by acquired, contended, avg_wait, wait_total, wait_max or wait_min"),
    valued('F', "field", "key[,key...]", "show these columns"),
    valued('E', "entries", "n", "show only n rows"),
];

const STACKS: &[Flag] = &[
    valued(' ', "max-stack", "n", "look at only the innermost n frames (default: 8)"),
    valued(' ', "stack-skip", "n", "look for the caller after n frames (default: 4)"),
];

/// Every subcommand also takes the flags that can stand before it.
macro_rules! flags {
    ($($own:expr),*) => {
        &[reading::INPUT_FLAGS, traced::VERBOSE, traced::DUMP, traced::SYMBOLS, traced::VMLINUX, OUTPUT, $($own),*]
    };
}

pub const COMMAND: Command = Command {
    name: "lock",
    summary: "Record and show waits for the kernel's locks",
    operands: Operands::Words("{record|report|contention|info|script} [<options>]"),
    flags: flags!(),
    absent: "",
    run,
};

pub const NESTED: &[&Command] = &[&REPORT, &CONTENTION, &INFO];

const REPORT: Command = Command {
    name: "lock report",
    summary: "Show the waits for each lock",
    operands: Operands::None,
    flags: flags!(THREADS, TABLE, &[switch('c', "combine-locks", "one row for the locks of one name")]),
    absent: "",
    run: report,
};

const CONTENTION: Command = Command {
    name: "lock contention",
    summary: "Show the waits of each caller",
    operands: Operands::None,
    flags: flags!(THREADS, TABLE, STACKS),
    absent: "a:all-cpus b:use-bpf C:cpu G:cgroup-filter J:inject-delay l:lock-addr \
        L:lock-filter M:map-nr-entries o:lock-owner p:pid S:callstack-filter \
        x:field-separator Y:type-filter lock-cgroup tid",
    run: contention,
};

const INFO: Command = Command {
    name: "lock info",
    summary: "List the threads that waited, or the locks",
    operands: Operands::None,
    flags: flags!(THREADS, &[switch('m', "map", "list the locks' addresses and names")]),
    absent: "",
    run: info,
};

const KEYS: [(&str, Measure); 6] = [
    ("acquired", Measure::Acquired),
    ("contended", Measure::Contended),
    ("avg_wait", Measure::Mean),
    ("wait_total", Measure::Total),
    ("wait_max", Measure::Longest),
    ("wait_min", Measure::Shortest),
];

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let actions = [
        ("record", Action::Call(record)),
        ("report", Action::Run(&REPORT)),
        ("contention", Action::Run(&CONTENTION)),
        ("info", Action::Run(&INFO)),
        ("script", Action::Run(&crate::script::COMMAND)),
    ];
    nested::dispatch("lock", arguments, &actions)
}

fn record(arguments: &Arguments) -> Result<ExitCode> {
    let preset = Preset {
        flags: "-R -m 1024 -c 1 --call-graph fp,8",
        system: "lock",
        tracepoints: vec!["contention_begin", "contention_end"],
        needs: "Linux 5.19 or later",
        used: &[],
    };
    traced::record(&preset, arguments, &arguments.operands[1..])
}

struct Table {
    grouping: Grouping,
    key: Option<Measure>,
    columns: Vec<Measure>,
    most: usize,
    depth: usize,
    skip: usize,
}

impl Table {
    fn plain(arguments: &Arguments, grouping: Grouping) -> Table {
        let grouping = if arguments.on("threads") { Grouping::Task } else { grouping };
        Table { grouping, key: None, columns: Vec::new(), most: usize::MAX, depth: 8, skip: 4 }
    }

    fn new(arguments: &Arguments, grouping: Grouping, key: Measure, columns: &[Measure]) -> Result<Table> {
        let one_key = |text: &str| match values::words(text, &KEYS)?[..] {
            [key] => Ok(key),
            _ => Err("give only one key".to_owned()),
        };
        let key = arguments.read("key", one_key)?.unwrap_or(key);
        let mut columns =
            arguments.read("field", |text| values::words(text, &KEYS))?.unwrap_or(columns.to_vec());
        if !columns.contains(&key) {
            columns.push(key);
        }
        let plain = Table::plain(arguments, grouping);
        Ok(Table {
            key: Some(key),
            columns,
            most: arguments.read("entries", values::integer)?.unwrap_or(plain.most),
            ..plain
        })
    }

    fn show(&self, arguments: &Arguments, write: impl Fn(&View, &mut Vec<u8>)) -> Result<ExitCode> {
        let (threads, quiet) = (self.grouping == Grouping::Task, arguments.on("quiet"));
        let naming = if threads { Naming::Nothing } else { Naming::Stacks };
        let Some(mut trace) = reading::traced::open(arguments, naming)? else {
            return Ok(ExitCode::SUCCESS);
        };
        if trace.has("lock_acquire") && !trace.has("contention_begin") {
            bail!(
                "the recording has lockdep's tracepoints, which ferf cannot analyse yet\n   \
                 fix: use perf for this, or record with `ferf lock record`"
            );
        }
        trace.need(&["contention_begin"], "lock contention", "lock record")?;
        trace.need(&["contention_end"], "contention_end", "lock record")?;
        let callers = Callers::new(self.depth, !arguments.on("verbose"));
        let follower = trace.follow(Locks::new(self.grouping, callers, self.skip))?;
        let (locks, tasks, mut text) = (&follower.analysis, &follower.tasks, Vec::new());
        let rows = locks.rows(self.key, tasks);
        let (rows, columns) = (&rows[..rows.len().min(self.most)], &self.columns[..]);
        write(&View { rows, columns, threads, header: !quiet, tasks, callers: &locks.callers }, &mut text);
        deliver(arguments, &text)?;
        if quiet {
            return Ok(ExitCode::SUCCESS);
        }
        trace.warn(&follower, "waits have no length");
        if self.grouping == Grouping::Stack && !trace.has_stacks("contention_begin") {
            terminal::warn(
                "the callers are unknown: the samples have no call chains\n   fix: record with `ferf lock record`",
            );
        }
        if let count @ 1.. = locks.orphans + locks.unfinished() as u64 {
            terminal::warn(format!(
                "{count} waits have no length, because only their beginning or their end was recorded"
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// perf prints these tables to standard error, so that is where scripts look for them.
fn deliver(arguments: &Arguments, text: &[u8]) -> Result<()> {
    match arguments.path("output") {
        Some(path) if path.as_os_str() == "-" => terminal::print(text),
        Some(path) => {
            let inputs = outputs::inputs_with_recordings(arguments);
            Output::new(&path, inputs.access(), &inputs)
                .and_then(|output| output.open(Earlier::Truncate)?.write_all(text))
                .map_err(|cause| outputs::not_written(&path, "--output", cause))
        }
        None => std::io::stderr().write_all(text).context("cannot write to standard error"),
    }
}

fn report(arguments: &Arguments) -> Result<ExitCode> {
    let grouping = if arguments.on("combine-locks") { Grouping::Name } else { Grouping::Lock };
    Table::new(arguments, grouping, Measure::Acquired, &KEYS.map(|(_, key)| key))?
        .show(arguments, |view, out| view.report(out))
}

fn contention(arguments: &Arguments) -> Result<ExitCode> {
    let columns = [Measure::Contended, Measure::Total, Measure::Longest, Measure::Mean];
    let stacks = arguments.on("verbose") && !arguments.on("quiet");
    let mut table = Table::new(arguments, Grouping::Stack, Measure::Total, &columns)?;
    table.depth = arguments.read("max-stack", values::integer)?.unwrap_or(table.depth);
    table.skip = arguments.read("stack-skip", values::integer)?.unwrap_or(table.skip);
    table.show(arguments, |view, out| view.contention(out, stacks))
}

fn info(arguments: &Arguments) -> Result<ExitCode> {
    if arguments.on("threads") == arguments.on("map") {
        return Err(usage!(
            "`lock info` lists one thing\n   fix: give -t for the threads, or -m for the locks"
        ));
    }
    Table::plain(arguments, Grouping::Lock).show(arguments, |view, out| view.info(out))
}
