//! `ferf report`.

mod browse;
pub mod browser;
mod call_graph;
pub(super) mod columns;
mod estimates;
mod flags;
pub mod keys;
mod mode;
pub mod record_counts;
mod settings;
mod tasks;
pub mod text;
mod thread_counts;
mod trace_fields;
mod waits;

use std::io::Write;
use std::ops::Range;
use std::process::ExitCode;

pub use browse::{annotating, header, wants_browser};
pub use call_graph::Request as GraphRequest;
use estimates::Estimates;
use ferf_abi::Kind;
use ferf_diagnostic::{Diagnostic, Log, Sink};
use ferf_profile::blocks::{Timer, Timings, Unit};
use ferf_profile::examples::{Chooser, Examples};
use ferf_profile::instructions::{Counter, Counts};
use ferf_profile::{Collector, Joiner, Key, Labels, Profile, Query};
use ferf_samples::{Fleet, Session, Unresolved};
pub use flags::{Flags, percentage_flag};
pub use settings::{Request, Settings, plain_query};
use waits::{Gatherer, Waits};

use crate::shared::command::{Command, Context, Run};
use crate::shared::dump::Dump;
use crate::shared::failure::{Describe, Failure, Result, failure, usage};
use crate::shared::flags::Operands;
use crate::shared::reading::{self, Plan, Readings, fleet, warnings};
use crate::shared::text::shown;
use crate::shared::title::Title;
use crate::shared::title::tables;
use crate::shared::{colour, terminal};

pub const COMMAND: Command = Command {
    name: "report",
    summary: "Show where a recording's samples fell",
    action: &Run(run),
    examples: &[
        ("Browse perf.data", "report"),
        ("Print each function's own share, without call graphs", "report --stdio --no-children -g none"),
        ("Rank the waits of `record --wall`, and list the longest", "report --waits"),
        ("Compare the hosts of several recordings", "report -i east.data west.data -s host,symbol"),
    ],
    operands: Operands::AmongFlags("[part of a symbol's name]"),
    absent: "gtk",
    paged: true,
    ..Command::USUAL
};

/// Call trees are built and drawn by recursion, and a record has room for 8,000 frames.
pub const STACK_SIZE: usize = 64 << 20;

/// Runs `work` and its workers on threads of [`STACK_SIZE`].
pub fn with_large_stacks(work: impl FnOnce() -> Result<ExitCode> + Send) -> Result<ExitCode> {
    let threads = rayon::ThreadPoolBuilder::new().stack_size(STACK_SIZE).build();
    threads.map_err(|error| failure!("cannot start threads: {error}"))?.install(work)
}

pub fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    with_large_stacks(|| report(cx, flags))
}

fn report(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let request = Request::new(flags)?;
    let browser = wants_browser(flags)? && !browse::is_piped(flags);
    let annotating = annotating(flags)?;
    let (dump, quiet) = (flags.reading.dump_raw_trace, flags.quiet);
    let lists_tasks = flags.tasks || flags.mmaps;
    let only_records = dump || flags.stats || lists_tasks;
    if flags.reading.has_several_inputs() && (flags.total_cycles || flags.samples.is_some()) {
        return Err(usage!("--total-cycles and --samples are for one recording").fix("name only one with -i"));
    } else if flags.json && (flags.total_cycles || flags.threads || lists_tasks) {
        return Err(
            usage!("--total-cycles, --threads, --tasks and --mmaps print only text").fix("leave out --json")
        );
    }
    let plan = Plan {
        ordered: dump || lists_tasks || flags.reading.stitch_lbr || flags.show_ref_call_graph,
        parallelism: !only_records,
        symbols: (request.needs_symbols() || flags.waits.is_some()) && !only_records,
        callers: request.shows_callers(),
        progress_bar: !quiet,
        counts: None,
        itrace: flags.reading.itrace(ferf_itrace::Options::profile()).filter(|_| !only_records),
    };
    let Some(readings) = reading::start_all(cx, &flags.reading, plan)? else { return Ok(ExitCode::SUCCESS) };
    if only_records {
        return records(cx, flags, &request, readings);
    }
    let Readings { sessions, names, filter, bar } = readings;
    let mut fleet = Fleet::new(sessions);
    let mut settings = request.resolve(cx, filter, fleet.resolver().metadata)?;
    let listed_waits = waits::wanted(flags, fleet.resolver().metadata)?;
    let browser = browser && listed_waits.is_none();
    settings.query.groups_unnamed = browser;
    let (mut joiner, mut unresolved) = (Joiner::new(&settings.query), Vec::new());
    let (mut closer_look, mut all_waits) = (CloserLook { listed_waits, ..CloserLook::default() }, Vec::new());
    for (member, name) in names.iter().enumerate() {
        let query = settings.query.of_member(&fleet.events(member));
        let counted = count(&mut fleet.sessions[member], &query, flags, browser, &mut closer_look)?;
        unresolved.push(unresolved_in(&counted.0, &query));
        all_waits.extend(closer_look.waits.take().map(|waits| (name.as_str(), waits)));
        joiner.add(&mut fleet, member, counted);
    }
    let (profile, counts) = joiner.finish();
    let is_cpu_wide = fleet.sessions.iter().any(|session| session.tally().count(Kind::SWITCH_CPU_WIDE) > 0);
    if settings.is_latency_optional && !profile.is_parallel() {
        settings.drop_latency();
    } else if is_cpu_wide && !settings.is_latency_optional {
        return Err(mode::no_parallelism());
    }
    if flags.total_cycles && closer_look.timings.is_empty() && fleet.samples() > 0 {
        return Err(no_cycles());
    }
    settings.style.colour = !browser && colour::is_wanted(flags.stdio_color);
    let labels = Labels::new(fleet.resolver(), &profile, &settings.query);
    drop(bar);
    let mut warn = |sink: &dyn Sink| {
        if quiet {
            return;
        }
        if settings.query.has(Key::Time) || flags.reading.time.is_some() {
            fleet::warn_about_clocks(sink, &fleet.sessions, &names);
        }
        fleet::warn_about_each(sink, &names, |sink, member| {
            all_waits
                .get(member)
                .into_iter()
                .flat_map(|(_, waits)| waits::warnings(waits))
                .for_each(|warning| sink.warn(warning));
            closer_look.estimates[member].iter().for_each(|warning| sink.warn(warning));
            let unresolved = std::mem::take(&mut unresolved[member]);
            warn_about_samples(sink, flags, &fleet.sessions[member], unresolved, &settings.query);
        });
    };
    let shown = if browser {
        let warnings = Log::collect(warn);
        let shown = browse::show(
            (cx, flags),
            (&fleet, &profile, &labels),
            (&counts, &closer_look.examples, annotating),
            &settings,
            &crate::shared::reading::warnings::as_text(&warnings),
        );
        warnings.into_iter().for_each(|message| cx.emit(message));
        shown?
    } else {
        let mut text = Vec::new();
        if listed_waits.is_some() {
            waits::write(&mut text, &all_waits, flags);
        }
        let shown = if flags.waits.is_some() {
            cx.print(text)?;
            all_waits.iter().any(|(_, waits)| !waits.threads.is_empty())
        } else {
            write(cx, flags, (&fleet, &labels), &settings, (&closer_look.timings, &text))? > 0
        };
        warn(cx);
        shown
    };
    if !shown && !quiet {
        cx.warn(if fleet.samples() == 0 {
            "the recording has no samples"
        } else {
            "no sample passes the filters"
        });
    } else if !quiet && profile.is_empty() && flags.reading.sides == Some(ferf_samples::Sides::Guest) {
        cx.warn(Diagnostic::new(
            "no sample that passes the filters was taken in a guest",
            "add --host to see those of the host",
        ));
    }
    reading::finish(labels);
    Ok(reading::finish((fleet, profile)))
}

/// Prints `-D`, `--stats` or `--tasks` for each recording in turn.
fn records(cx: &Context, flags: &Flags, request: &Request, readings: Readings) -> Result<ExitCode> {
    let (Readings { mut sessions, names, bar, .. }, dump) = (readings, flags.reading.dump_raw_trace);
    sessions.iter().try_for_each(|session| request.check_keys(cx, &session.recording().metadata))?;
    let mut bar = Some(if dump { bar.beside_output() } else { bar });
    for session in &mut sessions {
        if dump || flags.reading.header {
            opening(cx, flags, std::slice::from_ref(session))?;
        }
        if dump {
            reading::print(cx, session, || Dump { as_stored: flags.disable_order })?;
        } else if !flags.stats {
            let (mut tasks, mut text) = ([tasks::Tasks::new()], Vec::new());
            session.print_with(&mut tasks, |_| Ok(())).map_err(reading::stopped)?;
            drop(bar.take());
            tasks[0].write(&mut text, flags.mmaps);
            cx.print(text)?;
            continue;
        }
        session.skim()?;
        drop(bar.take());
        let mut text = Vec::new();
        crate::report::record_counts::write(&mut text, &session.recording().metadata, session.tally());
        cx.print(text)?;
    }
    fleet::warn_about_each(cx, &names, |sink, member| warnings::about_the_file(sink, &sessions[member]));
    Ok(reading::finish(sessions))
}

pub fn no_cycles() -> Failure {
    failure!("no branch record says how many cycles a block of a function took")
        .fix("record with -b, on a CPU that counts them, such as Intel's since Skylake")
}

/// A `CloserLook` holds what only `--total-cycles`, `--samples` and wall-clock profiles gather.
#[derive(Default)]
struct CloserLook {
    timings: Timings,
    examples: Examples,
    /// It says how many of the longest waits are wanted, if `waits` are.
    listed_waits: Option<usize>,
    waits: Option<Waits>,
    /// It has a warning for each recording whose table is partly estimated.
    estimates: Vec<Option<Diagnostic>>,
}

/// Instructions are counted only for the browser, which can annotate.
fn count(
    session: &mut Session,
    query: &Query,
    flags: &Flags,
    browser: bool,
    closer_look: &mut CloserLook,
) -> Result<(Profile, Counts)> {
    let (collector, filter) = (|| Collector::new(query), &query.filter);
    let has_wall_time = session.recording().metadata.events.iter().any(ferf_recording::Event::is_wall_time);
    // The ranked waits mark their own estimates.
    let (estimator, mut estimates) =
        (|| (has_wall_time && flags.waits.is_none()).then(|| Estimates::new(filter)), Vec::new());
    let (collectors, counters) = if browser {
        let chooser = || flags.samples.map(|max| Chooser::new(filter, max));
        let (collectors, counters, choosers): (_, _, Vec<_>);
        ((collectors, estimates), (counters, choosers)) = session
            .fold(|| ((collector(), estimator()), (Counter::new(filter), chooser())))?
            .into_iter()
            .unzip();
        closer_look.examples = Chooser::finish(choosers.into_iter().flatten().collect());
        (collectors, counters)
    } else if flags.total_cycles {
        let (collectors, timers) =
            session.fold(|| (collector(), Timer::new(filter, Unit::Block)))?.into_iter().unzip();
        closer_look.timings = Timer::finish(timers, &session.resolver());
        (collectors, Vec::new())
    } else if let Some(listed) = closer_look.listed_waits {
        let of_spans = &waits::query(query);
        let (collectors, gatherers);
        ((collectors, estimates), gatherers) = session
            .fold(|| ((collector(), estimator()), Gatherer::new(of_spans, filter)))?
            .into_iter()
            .unzip();
        let (profile, spans) = Gatherer::finish(gatherers).ok_or("no worker ran")?;
        closer_look.waits =
            Some(Waits::new(&Labels::new(session.resolver(), &profile, of_spans), &spans, listed));
        (collectors, Vec::new())
    } else if has_wall_time {
        let collectors;
        (collectors, estimates) = session.fold(|| (collector(), estimator()))?.into_iter().unzip();
        (collectors, Vec::new())
    } else {
        (session.fold(collector)?, Vec::new())
    };
    closer_look.estimates.push(Estimates::warning(estimates));
    let (profile, counts) = rayon::join(|| Collector::finish(collectors), || Counter::finish(counters));
    Ok((profile.ok_or("no worker ran")?, counts))
}

pub fn unresolved_in(profile: &Profile, query: &Query) -> Unresolved {
    if query.needs_symbols() { profile.unresolved() } else { Unresolved::default() }
}

pub fn warn_about_samples(
    sink: &dyn Sink,
    flags: &Flags,
    session: &Session,
    unresolved: Unresolved,
    query: &Query,
) {
    let (lines, verbose) = (query.has_lines() || query.tree_lines, flags.reading.verbose);
    if query.walk.stitch {
        reading::stacks::check_stitching(sink, &session.resolver());
    }
    warnings::about_the_samples(sink, session, &warnings::Shown { unresolved, lines, verbose });
}

fn opening(cx: &Context, flags: &Flags, sessions: &[Session]) -> Result<()> {
    match (flags.quiet, flags.reading.header) {
        (true, _) => Ok(()),
        (false, true) => {
            sessions.iter().try_for_each(|session| reading::header(cx, &flags.reading, session.recording()))
        }
        (false, false) => cx
            .print("# To display the perf.data header info, please use --header/--header-only options.\n#\n"),
    }
}

fn sampled_tables(flags: &Flags, fleet: &Fleet, labels: &Labels) -> Vec<(Title, Range<usize>)> {
    let group = flags.group.or(flags.event.as_ref().map(|_| false));
    let mut tables = tables(group, fleet.resolver().metadata);
    tables.retain(|(_, events)| flags.skip_empty == Some(false) || labels.has_samples(events.clone()));
    tables
}

/// Returns how many tables there were. `waits` is text to come before them.
fn write(
    cx: &Context,
    flags: &Flags,
    (fleet, labels): (&Fleet, &Labels),
    settings: &Settings,
    (timings, waits): (&Timings, &[u8]),
) -> Result<usize> {
    let (Settings { query, style, constants, .. }, lost) = (settings, fleet.lost());
    let tables = sampled_tables(flags, fleet, labels);
    let count = tables.len();
    let mut histograms =
        tables.into_iter().map(|(title, events)| (title, style.histogram(labels, query, events)));
    let out = &mut cx.stdout()?;
    if flags.json {
        return text::json::write(out, histograms, lost, style)
            .map(|()| count)
            .describe(terminal::CANNOT_WRITE);
    }
    opening(cx, flags, &fleet.sessions)?;
    let mut write = || {
        out.write_all(waits)?;
        if !style.quiet && count > 0 {
            let constants: String =
                constants.iter().map(|(key, name)| format!("# {key}: {}\n", shown(name))).collect();
            out.write_all(format!("{constants}#\n# Total Lost Samples: {lost}\n#\n").as_bytes())?;
        }
        for (title, histogram) in &mut histograms {
            if flags.total_cycles {
                let mut text = Vec::new();
                text::blocks::write(&mut text, &histogram, &title, style, timings);
                out.write_all(&text)?;
            } else {
                text::write_table(out, &histogram, &title, style)?;
            }
        }
        if !style.quiet && count > 0 {
            let tip = match fleet.resolver().metadata.events.iter().any(|event| event.is_off_cpu()) {
                true => "To rank the waits by syscall and caller, use: ferf report --waits",
                false => "For the same rows as data, use: ferf report --json",
            };
            out.write_all(format!("#\n# (Tip: {tip})\n#\n").as_bytes())?;
        }
        for session in fleet.sessions.iter().filter(|_| flags.threads) {
            let (counts, mut text) = (&session.tally().thread_counts, Vec::new());
            if counts.is_empty() {
                cx.unless(style.quiet).warn(Diagnostic::new(
                    "the recording has no counts of threads that exited",
                    "record with -s",
                ));
            }
            thread_counts::write(
                &mut text,
                &session.recording().metadata,
                counts,
                flags.pretty == Some(true),
            );
            out.write_all(&text)?;
        }
        std::io::Result::Ok(count)
    };
    write().describe(terminal::CANNOT_WRITE)
}

#[cfg(test)]
mod tests {
    use ferf_profile::{Column, Histogram, Measure};

    use super::*;
    use crate::shared::testing::interpreted;

    #[test]
    fn a_function_of_a_runtime_has_a_row_with_its_callees_samples() {
        let query = Query { children: true, ..plain_query(vec![Column::Key(Key::Symbol)], false) };
        let [mut session] = interpreted(3);
        let (profile, _) =
            count(&mut session, &query, &Flags::default(), false, &mut CloserLook::default()).unwrap();
        let labels = Labels::new(session.resolver(), &profile, &query);
        let histogram = Histogram::new(&labels, &query, 0..1);
        let row =
            histogram.rows.iter().find(|&&row| histogram.value(row, Key::Symbol).names(Ok(b"parse_line")));
        let amounts =
            [Measure::Children, Measure::Overhead].map(|measure| histogram.amount(*row.unwrap(), 0, measure));
        assert_eq!(amounts, [3, 0]);
    }
}
