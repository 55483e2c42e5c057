//! `ferf diff`.

pub mod analysis;
mod keys;
mod notes;
mod settings;
pub mod text;

use std::io::Write;
use std::process::ExitCode;

use analysis::{Comparison, Rename, Side};
use anyhow::{Context, Result, bail};
use ferf_profile::{Collector, Histogram, Key, Labels, Profile, Query};
use ferf_recording::Event;
use ferf_samples::Session;

use crate::diff::analysis as diff;
use crate::flags::{Arguments, Command, Flag, Operands, long, of, switch, valued};
use crate::report;
use crate::report::flags::FLAGS as REPORT;
use crate::shared::reading::{self, FILTER_FLAGS, Reading, SESSION_FLAGS, several};
use crate::shared::terminal;

const FLAGS: &[Flag] = &[
    valued(
        'c',
        "compute",
        "method",
        "delta, delta-abs (the default): the change of each share, ordered with or without its sign\n\
         ratio: the period divided by the baseline's\n\
         wdiff:w1,w2: the period times w2, less the baseline's times w1",
    ),
    valued('o', "order", "n", "order by the change in recording n (default: 1), or with 0 by the baseline"),
    valued(
        's',
        "sort",
        "key[,key...]",
        "match rows by these (default: dso,symbol; a leading + adds to that)\n\
         keys: comm pid tid tgid dso symbol srcline srcfile parent cpu time trace",
    ),
    switch(' ', "noise", "mark the changes that are larger than sampling noise (the default on a terminal)"),
    switch(' ', "instances", "keep apart the instances of a generic function whose names differ"),
    switch('b', "baseline-only", "only rows that the baseline shares with another recording"),
    switch('p', "period", "add columns with the sums of the periods"),
    switch('F', "formula", "add columns that show how each change was computed"),
    of(REPORT, "field-separator"),
    valued('C', "comms", "comm[,comm...]", "only these commands (file://PATH lists one a line)"),
    of(REPORT, "dsos"),
    of(FILTER_FLAGS, "symbols"),
    of(FILTER_FLAGS, "pid"),
    of(FILTER_FLAGS, "tid"),
    long(of(FILTER_FLAGS, "cpu")),
    valued(
        ' ',
        "time",
        "start,stop[:...]",
        "only these times or slices, as in report: for all, or for each recording",
    ),
    of(REPORT, "percentage"),
    of(SESSION_FLAGS, "vmlinux"),
    of(SESSION_FLAGS, "kallsyms"),
    of(SESSION_FLAGS, "symfs"),
    of(REPORT, "modules"),
    switch('f', "force", "read recordings that belong to another user"),
    of(REPORT, "quiet"),
    switch('v', "verbose", "also list the recordings, and say which objects have symbols"),
];

pub const COMMAND: Command = Command {
    name: "diff",
    summary: "Show what changed from one recording to others",
    operands: Operands::AmongFlags("[[<baseline>] <recording>...]"),
    flags: &[FLAGS],
    absent: "D:dump-raw-trace cycles-hist stream",
    run,
};

/// A recording that has been read.
struct Read {
    session: Session,
    query: Query,
    profile: Profile,
    renames: Vec<Rename>,
    /// For each of the baseline's events, its own.
    counterparts: Vec<Option<usize>>,
}

impl Read {
    fn new(Reading { mut session, filter, bar }: Reading, query: &Query, file: &str) -> Result<Read> {
        let query = Query { filter, ..query.clone() };
        let events = &session.recording().metadata.events;
        if query.has(Key::Parent) && !events.iter().any(|event| event.has_call_chains()) {
            bail!("{file} has no call chains, which the parent key needs\n   fix: record with -g");
        }
        let workers = session.fold(|| Collector::for_comparison(&query))?;
        let profile = Collector::finish(workers).context("no worker ran")?;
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
        let counterparts = diff::counterparts(baseline.events(), other.events());
        let [baseline, other] = [baseline, other].map(|read| (read.session.scene(), &read.profile));
        let renames = if index == 0 { Vec::new() } else { diff::renames(baseline, other) };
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

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let paths = settings::paths(arguments);
    let request = settings::request(arguments, paths.len())?;
    let (query, layout) = (
        report::plain_query(arguments, request.collected())?,
        settings::layout(arguments, &request, &paths)?,
    );
    let mut all = Vec::new();
    for (opened, file) in several::open(arguments, &paths)?.into_iter().zip(&layout.files) {
        all.push(Read::new(opened.start(arguments, query.needs_symbols())?, &query, file)?);
    }
    pair(&mut all);
    let labels: Vec<Labels> =
        all.iter().map(|read| Labels::new(read.session.scene(), &read.profile, &read.query)).collect();

    let (out, mut has_rows) = (&mut terminal::stdout()?, vec![false; all.len()]);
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
        out.write_all(if index > 0 && !layout.style.quiet { b"\n" } else { b"" })
            .and_then(|()| {
                crate::diff::text::write_table(out, &event.name, &comparison, &baseline.histogram, &layout)
            })
            .context(terminal::CANNOT_WRITE)?;
    }
    if !layout.style.quiet {
        for ((read, file), has_rows) in all.iter().zip(&layout.files).zip(has_rows) {
            let explain = || notes::explain(read, &all[0], has_rows, arguments.on("verbose"));
            let file = crate::shared::text::shown(file);
            terminal::warnings_of(explain).iter().for_each(|text| terminal::warn(format!("{file}: {text}")));
        }
    }
    reading::finish(labels);
    Ok(reading::finish(all))
}
