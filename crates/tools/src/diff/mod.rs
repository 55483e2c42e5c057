//! `ferf diff`.

mod amounts;
pub mod analysis;
mod branches;
mod gate;
mod json;
mod keys;
mod notes;
mod settings;
mod text;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use amounts::Unit;
use analysis::{Comparison, Rename, Side};
use ferf_diagnostic::Sink;
use ferf_profile::{Collector, Histogram, Key, Labels, Profile, Query};
use ferf_recording::Event;
use ferf_samples::{Session, Walk};
use gate::{Gate, Limit};

use crate::report;
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::{self, Reading, several};
use crate::shared::{terminal, values};

flags! {
    pub struct Flags {
        compute: Option<settings::Method> = value(
            "-c, --compute <method>",
            "delta, delta-abs (the default): the change of each share, ordered with or without its sign\n\
             ratio: the period divided by the baseline's\n\
             wdiff:w1,w2: the period times w2, less the baseline's times w1\n\
             cycles: the change in the mean cycles of each block between two branches",
            settings::compute,
        )
        .setting("diff.compute"),
        cycles_hist: bool = switch("--cycles-hist", "with -c cycles: add each change's error, and a chart of some runs"),
        stream: bool = switch("--stream", "compare the five most frequent sequences of branches"),
        order: Option<usize> = value(
            "-o, --order <n>",
            "order by the change in recording n (default: 1), or with 0 by the baseline",
            values::integer,
        )
        .setting("diff.order"),
        sort: Option<Vec<Key>> = value(
            "-s, --sort <key[,key...]>",
            format!("match rows by these (default: dso,symbol; a leading + adds to that)\n{}", keys::help()),
            keys::keys,
        ),
        noise: Option<bool> =
            switch("--noise", "mark the changes that are larger than sampling noise (the default on a terminal)"),
        absolute: Option<bool> = switch(
            "--absolute",
            "show each amount and its change beside the shares (the default with marks, unless\n\
             one of -c, -p, -F, -t and -q is given)",
        ),
        children: bool = switch("--children", "also count samples for their callers"),
        json: bool = switch("--json", "print JSON"),
        fail_above: Vec<Limit> = value(
            "--fail-above <[function=]percent>",
            "exit with 1 if the function's amount grew by more, beyond sampling noise;\n\
             * matches any text, and a limit such as 2pp is in points of the share",
            Limit::parse,
        ),
        instances: bool =
            switch("--instances", "keep apart the instances of a generic function whose names differ"),
        baseline_only: bool =
            switch("-b, --baseline-only", "only rows that the baseline shares with another recording"),
        period: bool = switch("-p, --period", "add columns with the sums of the periods"),
        formula: bool = switch("-F, --formula", "add columns that show how each change was computed"),
        field_separator: Option<OsString> =
            raw("-t, --field-separator <separator>", "put this between the columns"),
        time: Option<Unparsed> = unparsed(
            "--time <start,stop[:...]>",
            "only these times or slices, as in report: for all, or for each recording",
            |value| value,
        ),
        relative: Option<bool> = report::percentage_flag(),
        modules: bool = switch("-m, --modules", "load the symbols of modules (the default)"),
        quiet: bool = switch("-q, --quiet", "print no comments and no warnings"),
        reading: reading::Flags = pick("dsos symbols pid tid vmlinux kallsyms symfs dump-raw-trace")
            + pick("cpu").without_letters()
            + pick_as("-C, --comms <comm[,comm...]>", "only these commands (file://PATH lists one a line)")
            + pick_as("-f, --force", "read recordings that belong to another user")
            + pick_as("-v, --verbose", "also list the recordings, and say which objects have symbols"),
        operands: Vec<OsString> = operands(),
    }
}

pub const COMMAND: Command = Command {
    name: "diff",
    summary: "Show what changed from one recording to others",
    action: &Run(run),
    operands: Operands::AmongFlags("[[<baseline>] <recording>...]"),
    examples: &[
        ("Compare the last recording with the one before it", "diff"),
        ("Compare two recordings by function", "diff -s symbol old.data new.data"),
        (
            "Fail if parse and what it calls cost 10% more",
            "diff --children --fail-above parse=10 old.data new.data",
        ),
    ],
    paged: true,
    ..Command::USUAL
};

struct Read {
    session: Session,
    query: Query,
    profile: Profile,
    renames: Vec<Rename>,
    /// It holds this recording's event for each of the baseline's.
    counterparts: Vec<Option<usize>>,
}

impl Read {
    fn new(Reading { mut session, filter, bar }: Reading, query: &Query, file: &str) -> Result<Read> {
        let query = Query { filter, ..query.clone() };
        let events = &session.recording().metadata.events;
        if query.has(Key::Parent) && !events.iter().any(|event| event.has_call_chains()) {
            return Err(
                failure!("{file} has no call chains, which the parent key needs").fix("record with -g")
            );
        }
        if query.children && !events.iter().any(|event| event.has_call_chains()) {
            return Err(failure!("{file} has no call chains, which --children needs")
                .fix("record with --call-graph unwind"));
        }
        let workers = session.fold(|| Collector::for_comparison(&query))?;
        let profile = Collector::finish(workers).ok_or("no worker ran")?;
        drop(bar);
        Ok(Read { session, query, profile, renames: Vec::new(), counterparts: Vec::new() })
    }

    fn events(&self) -> &[Event] {
        &self.session.recording().metadata.events
    }
}

/// Finds what each recording calls the baseline's events and objects.
fn pair(all: &mut [Read]) {
    for index in 0..all.len() {
        let [baseline, other] = [&all[0], &all[index]];
        let counterparts = analysis::counterparts(baseline.events(), other.events());
        let [baseline, other] = [baseline, other].map(|read| (read.session.resolver(), &read.profile));
        let renames = if index == 0 { Vec::new() } else { analysis::renames(baseline, other) };
        (all[index].counterparts, all[index].renames) = (counterparts, renames);
    }
    // `--dsos` selects a renamed object by any of its names.
    let mut objects = all[0].query.filter.objects.clone();
    let renames =
        || all.iter().flat_map(|read| &read.renames).map(|rename| [&rename.name, &rename.in_baseline]);
    for [from, to] in renames().chain(renames().map(|[name, in_baseline]| [in_baseline, name])) {
        objects.extend(objects.iter().any(|name| **name == **from).then(|| to.to_vec()));
    }
    all.iter_mut().for_each(|read| read.query.filter.objects.clone_from(&objects));
}

fn dump(cx: &Context, flags: &Flags, paths: &[PathBuf]) -> Result<ExitCode> {
    for path in paths {
        let one = reading::Flags { input: vec![path.clone()], ..flags.reading.clone() };
        report::run(
            cx,
            &report::Flags { reading: one, stdio: true, tui: Some(false), quiet: true, ..Default::default() },
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let paths = settings::paths(flags);
    settings::check(flags)?;
    if flags.reading.dump_raw_trace {
        return dump(cx, flags, &paths);
    } else if flags.stream || flags.compute == Some(settings::Method::Cycles) {
        return branches::run(cx, flags, &paths);
    }
    let request = settings::request(cx, flags, paths.len())?;
    let layout = settings::layout(cx, flags, &request, &paths)?;
    let mut gate = Gate::new(&flags.fail_above, &request, paths.len())?;
    let mut query = report::plain_query(request.collected(), flags.relative == Some(true));
    if flags.children {
        (query.children, query.walk) = (true, Walk { audit: !flags.quiet, ..flags.reading.walk() });
    }
    let mut all = Vec::new();
    for (opened, file) in
        several::open(cx, &flags.reading, flags.time.as_ref(), &paths)?.into_iter().zip(&layout.files)
    {
        all.push(Read::new(opened.start(query.needs_symbols(), !flags.quiet)?, &query, file)?);
    }
    pair(&mut all);
    let labels: Vec<Labels> =
        all.iter().map(|read| Labels::new(read.session.resolver(), &read.profile, &read.query)).collect();

    let (out, mut has_rows) = (&mut cx.stdout()?, vec![false; all.len()]);
    if flags.json {
        json::start(out, &layout.files, &request).describe(terminal::CANNOT_WRITE)?;
    }
    for (index, event) in all[0].events().iter().enumerate() {
        let mut sides = Vec::new();
        for ((read, labels), has_rows) in all.iter().zip(&labels).zip(&mut has_rows) {
            let histogram =
                read.counterparts[index].map(|own| Histogram::new(labels, &read.query, own..own + 1));
            *has_rows |= histogram.as_ref().is_some_and(|histogram| !histogram.rows.is_empty());
            sides.push(histogram.map(|histogram| Side { histogram, renames: &read.renames }));
        }
        let comparison = Comparison::new(&mut sides, &request);
        let Some(baseline) = &sides[0] else { continue };
        let unit = Unit::of(event);
        gate.add(&event.name, unit, &comparison);
        let written = if flags.json {
            json::write_table(out, &event.name, unit, &comparison, &request, index == 0)
        } else {
            out.write_all(if index > 0 && !layout.style.quiet { b"\n" } else { b"" }).and_then(|()| {
                self::text::write_table(out, &event.name, unit, &comparison, &baseline.histogram, &layout)
            })
        };
        written.describe(terminal::CANNOT_WRITE)?;
    }
    if flags.json {
        json::finish(out, &gate).describe(terminal::CANNOT_WRITE)?;
    }
    if !layout.style.quiet {
        for ((read, file), has_rows) in all.iter().zip(&layout.files).zip(has_rows) {
            let explain =
                |sink: &dyn Sink| notes::explain(sink, read, &all[0], has_rows, flags.reading.verbose);
            let file = crate::shared::text::shown(file);
            reading::warnings::collect(cx, explain)
                .into_iter()
                .for_each(|warning| cx.warn(warning.context(&file)));
        }
    }
    reading::finish(labels);
    reading::finish(all);
    Ok(gate.conclude(cx, cx.unless(flags.quiet), &layout.files))
}
