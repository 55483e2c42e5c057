//! `ferf report`.

mod browse;
mod call_graph;
pub(super) mod columns;
mod mode;
mod settings;
mod trace_fields;

use std::io::Write;
use std::ops::Range;
use std::process::ExitCode;

use anyhow::{Context, Result};
pub use browse::{annotating, header, wants_browser};
use ferf_analysis::annotate::Counter;
use ferf_analysis::{Collector, Labels, Profile, Query};
use ferf_recording::Metadata;
use ferf_samples::Session;
use ferf_views::dump::Dump;
use ferf_views::report::{self, Title};
use ferf_views::text::shown;
pub use settings::{Request, Settings};

use crate::flags::{Arguments, Command, Flag, Takes, flag, switch, valued};
use crate::reading::{self, Plan, Reading, warnings};
use crate::terminal;

const FLAGS: &[Flag] = &[
    switch(' ', "stdio", "print text (the default unless the output is a terminal)"),
    switch(' ', "tui", "open the browser (the default on a terminal)"),
    valued(' ', "stdio-color", "mode", "never (the only mode so far)"),
    switch(' ', "json", "print JSON"),
    switch('q', "quiet", "print no comments and no warnings"),
    switch(' ', "stats", "count the records by type"),
    valued(
        's',
        "sort",
        "key[,key...]",
        "group and sort by these (default: comm,dso,symbol; a leading + adds to that)\n\
         keys: comm pid tid tgid dso symbol srcline srcfile parent cpu time trace trace_fields\n\
         of branches: {dso,symbol,srcline,addr}_{from,to} mispredict abort in_tx cycles\n\
         of data: mem snoop tlb locked blocked symbol_daddr dso_daddr dcacheline phys_daddr data_page_size\n\
         of precise samples: [local_]{weight,ins_lat,p_stage_cyc} transaction exact addr symbol_iaddr code_page_size\n\
         tracepoints' fields: [event.]field[/raw] event.*\n\
         and: overhead overhead_children sample period",
    ),
    valued('F', "fields", "key[,key...]", "the columns, from the same keys"),
    switch(' ', "raw-trace", "show tracepoints' fields as they are, and not as their formats say"),
    switch('n', "show-nr-samples", "add a column with the number of samples"),
    switch(' ', "show-total-period", "add a column with the sum of the periods"),
    switch(' ', "children", "also count samples for their callers (the default with call chains)"),
    flag(
        'g',
        "call-graph",
        Takes::Maybe("type,threshold[,limit],order,key,value"),
        "type: graph fractal flat folded none; order: caller callee; key: function srcline address; branch;\n\
         value: percent period count (default: graph,0.5,caller,function,percent)",
    ),
    switch('b', "branch-stack", "count each recorded branch (the default for a recording with -b)"),
    switch(' ', "branch-history", "show the branches that led to each sample, as its call graph"),
    switch(' ', "mem-mode", "weigh samples by their latency, and sort by the keys of data"),
    reading::STITCH,
    switch('G', "inverted", "start call graphs from the outermost caller"),
    switch('m', "modules", "load the symbols of modules (the default)"),
    switch(' ', "hierarchy", "nest the sort keys"),
    switch(' ', "group", "show events side by side (the default for a recorded group)"),
    switch(' ', "skip-empty", "leave out events without samples (the default)"),
    valued(' ', "percent-limit", "percent", "leave out rows and branches under this share"),
    valued(' ', "percentage", "relative|absolute", "shares of the filtered samples, or of all (the default)"),
    valued('d', "dsos", "dso[,dso...]", "only these objects"),
    valued('p', "parent", "regex", "what the parent key looks for in call chains"),
    switch('x', "exclude-other", "only samples that have a parent"),
    switch('U', "hide-unresolved", "only code that has a symbol"),
    valued('t', "field-separator", "separator", "put this between the columns"),
    valued('w', "column-widths", "width[,width...]", "fix the columns' widths"),
    valued(' ', "time-quantum", "time", "the width of the time key's slices (default: 100ms)"),
];

pub const COMMAND: Command = Command {
    name: "report",
    summary: "Show where a recording's samples fell",
    operands: "",
    flags: &[
        reading::INPUT_FLAGS,
        reading::SESSION_FLAGS,
        reading::FILTER_FLAGS,
        FLAGS,
        reading::annotation::FLAGS,
    ],
    absent: "T:threads demangle-kernel \
        disable-order group-sort-idx gtk ignore-callees itrace mmaps \
        objdump pretty samples show-cpu-utilization show-on-off-events \
        show-ref-call-graph socket-filter switch-off switch-on symbol-filter tasks total-cycles",
    run,
};

/// Call trees are built and drawn by recursion, and a record has room for 8,000 frames.
pub const STACK_SIZE: usize = 64 << 20;

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let threads =
        rayon::ThreadPoolBuilder::new().stack_size(STACK_SIZE).build().context("cannot start threads")?;
    threads.install(|| report(arguments))
}

fn report(arguments: &Arguments) -> Result<ExitCode> {
    let request = Request::new(arguments)?;
    let browser = wants_browser(arguments)? && !browse::is_piped(arguments);
    let annotating = annotating(arguments)?;
    let (dump, quiet) = (arguments.on("dump-raw-trace"), arguments.on("quiet"));
    let only_records = dump || arguments.on("stats");
    let plan = Plan {
        ordered: dump || arguments.on("stitch-lbr"),
        symbols: request.needs_symbols() && !only_records,
        progress_bar: !quiet,
        counts: false,
    };
    let Some(Reading { mut session, filter, bar }) = reading::start(arguments, plan)? else {
        return Ok(ExitCode::SUCCESS);
    };
    if only_records {
        request.check_keys(&session.recording().metadata)?;
        let bar = if dump { bar.beside_output() } else { bar };
        if dump {
            opening(arguments, &session)?;
            reading::print(&mut session, || Dump)?;
        }
        session.skim()?;
        drop(bar);
        let mut text = Vec::new();
        ferf_views::stats::write(&mut text, &session.recording().metadata, session.tally());
        terminal::print(text)?;
        warnings::about_the_file(&session);
        return Ok(reading::finish(session));
    }

    let settings = request.resolve(filter, &session.recording().metadata)?;
    let collector = || Collector::new(&settings.query);
    let (collectors, counters) = if browser {
        session.fold(|| (collector(), Counter::new(&settings.query.filter)))?.into_iter().unzip()
    } else {
        (session.fold(collector)?, Vec::new())
    };
    let (profile, counts) = rayon::join(|| Collector::finish(collectors), || Counter::finish(counters));
    let profile = profile.context("no worker ran")?;
    let labels = Labels::new(session.scene(), &profile, &settings.query);
    drop(bar);
    let warn = || {
        if !quiet {
            warn_about_samples(arguments, &session, &profile, &settings.query);
        }
    };
    let shown = if browser {
        let warnings = terminal::gather(warn).1;
        let shown = browse::show(
            arguments,
            (&session, &profile, &labels),
            (&counts, annotating),
            &settings,
            &warnings,
        );
        terminal::say(warnings);
        shown?
    } else {
        write(arguments, &session, &labels, &settings).inspect(|_| warn())? > 0
    };
    if !shown && !quiet {
        terminal::warn(if session.tally().samples() == 0 {
            "the recording has no samples"
        } else {
            "no sample passes the filters"
        });
    }
    reading::finish(labels);
    Ok(reading::finish((session, profile)))
}

pub fn warn_about_samples(arguments: &Arguments, session: &Session, profile: &Profile, query: &Query) {
    let unresolved = if query.needs_symbols() { profile.unresolved() } else { Default::default() };
    let (lines, verbose) = (query.has_lines() || query.tree_lines, arguments.on("verbose"));
    if query.walk.stitch {
        reading::stacks::check_stitching(&session.scene());
    }
    warnings::about_the_samples(session, &warnings::Shown { unresolved, lines, verbose });
}

fn opening(arguments: &Arguments, session: &Session) -> Result<()> {
    match (arguments.on("quiet"), arguments.on("header")) {
        (true, _) => Ok(()),
        (false, true) => reading::header(arguments, session.recording()),
        (false, false) => terminal::print(
            "# To display the perf.data header info, please use --header/--header-only options.\n#\n",
        ),
    }
}

/// The events that share a table, with the table's title.
pub fn tables(arguments: &Arguments, metadata: &Metadata) -> Vec<(Title, Range<usize>)> {
    let groups = metadata.groups();
    let groups = match arguments.choice("group") {
        Some(false) => (0..metadata.events.len()).map(|event| (None, event..event + 1)).collect(),
        Some(true) if groups.len() > 1 && groups.iter().all(|(group, _)| group.is_none()) => {
            vec![(None, 0..metadata.events.len())]
        }
        _ => groups,
    };
    let table = |(group, events): (Option<&ferf_recording::feature::Group>, Range<usize>)| {
        let group = group.map(|group| group.name.clone().unwrap_or_else(|| "anon group".to_owned()));
        (
            Title {
                group,
                events: metadata.events[events.clone()].iter().map(|event| event.name.clone()).collect(),
            },
            events,
        )
    };
    groups.into_iter().map(table).collect()
}

fn sampled_tables(arguments: &Arguments, session: &Session, labels: &Labels) -> Vec<(Title, Range<usize>)> {
    let mut tables = tables(arguments, &session.recording().metadata);
    tables.retain(|(_, events)| {
        arguments.choice("skip-empty") == Some(false) || labels.has_samples(events.clone())
    });
    tables
}

/// Returns how many tables there were.
fn write(arguments: &Arguments, session: &Session, labels: &Labels, settings: &Settings) -> Result<usize> {
    let (Settings { query, style, constants }, lost) = (settings, session.tally().lost());
    let tables = sampled_tables(arguments, session, labels);
    let count = tables.len();
    let mut histograms =
        tables.into_iter().map(|(title, events)| (title, style.histogram(labels, query, events)));
    let out = &mut terminal::stdout()?;
    if arguments.on("json") {
        return report::json::write(out, histograms, lost, style)
            .map(|()| count)
            .context(terminal::CANNOT_WRITE);
    }
    opening(arguments, session)?;
    let mut write = || {
        if !style.quiet && count > 0 {
            let constants: String =
                constants.iter().map(|(key, name)| format!("# {key}: {}\n", shown(name))).collect();
            out.write_all(format!("{constants}#\n# Total Lost Samples: {lost}\n#\n").as_bytes())?;
        }
        histograms.try_for_each(|(title, histogram)| report::write_table(out, &histogram, &title, style))?;
        if !style.quiet && count > 0 {
            out.write_all(b"#\n# (Tip: For the same rows as data, use: ferf report --json)\n#\n")?;
        }
        std::io::Result::Ok(count)
    };
    write().context(terminal::CANNOT_WRITE)
}
