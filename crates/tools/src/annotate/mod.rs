//! `ferf annotate`.

pub mod analysis;
pub mod browser;
pub mod data_types;
pub mod style;
pub mod text;

use std::ffi::OsString;
use std::io::Write;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use analysis::{Annotation, Annotator, Options, skids};
use browser::{AnnotateSettings, annotate_all};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_profile::instructions::{Counter, Counts, Sampled};
use ferf_samples::{Resolver, Session, Unresolved};
use rayon::prelude::*;
use style::AnnotationProblems;
use text::{Figure, Heading, SKID, Style, write_compact, write_full};

use crate::shared::command::{Command, Context, Run};
use crate::shared::dump::Dump;
use crate::shared::failure::{Describe, Result, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::{self, Plan, Reading, warnings};
use crate::shared::text::shown;
use crate::shared::{colour, terminal, values};

flags! {
    struct Flags {
        reading: reading::Flags = reading::one_input()
            + pick("itrace dsos kallsyms symfs comms cpu symbols pid tid time")
            + pick_as("-v, --verbose", "name every function and file that something was lacking for")
            + pick_as("-D, --dump-raw-trace", "print every record instead, as bytes and in words")
            + pick_as("-k, --vmlinux <file>", "take the kernel's code from this ELF file")
            + pick_as("--ignore-vmlinux", "take the kernel's code from /proc/kcore")
            + pick("addr2line")
            + pick("demangle").setting("annotate.demangle")
            + pick("demangle-kernel").setting("annotate.demangle_kernel"),
        annotation: style::Flags = all(),
        symbol: Option<OsString> = raw("-s, --symbol <symbol>", "only this function"),
        percent_limit: Option<f64> =
            value("--percent-limit <percent>", "leave out functions under this share", values::percentage),
        tui: Option<bool> =
            switch("--tui", "open the browser (the default on a terminal)").setting_to_turn_off("tui.annotate"),
        stdio: bool = switch("--stdio", "print text, with every instruction's address").only_for(Mode::Text),
        stdio2: bool = switch("--stdio2", "print text as the browser shows it").only_for(Mode::Text),
        stdio_color: Option<colour::When> = colour::flag(),
        data_type: Option<String> = text("--data-type[=<name>]", "show which members of each type are accessed, or of this one")
            .only_for(Mode::Text),
        type_stat: bool = switch("--type-stat", "with that: count why instructions have no type"),
        insn_stat: bool = switch("--insn-stat", "with that: count those with and without a type, by mnemonic"),
        code_with_type: bool = switch("--code-with-type", "say beside each instruction which member it accesses"),
        print_line: bool = switch("-l, --print-line", "also sum the samples up by source line")
            .only_for(Mode::Text),
        full_paths: bool = switch("-P, --full-paths", "give files with their directories"),
        /// The last one counts.
        figures: Vec<Figure> =
            constant("-n, --show-nr-samples", "show numbers of samples in place of shares", Figure::Samples)
                + constant("--show-total-period", "show sums of periods in place of shares", Figure::Period),
        group: Option<bool> =
            switch("--group", "show events side by side (the default for a recorded group)"),
        skip_empty: bool = switch("--skip-empty", "leave out a group's first and last events if they have no samples"),
        skip_missing: bool = switch("--skip-missing", "say nothing of functions whose code cannot be had"),
        quiet: bool = switch("-q, --quiet", "print no warnings"),
        modules: bool = switch("-m, --modules", "load the symbols of modules (the default)"),
        operands: Vec<OsString> = operands(),
        given: GivenFlags = given(),
    }
}

pub const COMMAND: Command = Command {
    name: "annotate",
    summary: "Show which instructions and source lines a recording's samples fell on",
    action: &Run(run),
    operands: Operands::AmongFlags("[symbol]"),
    examples: &[
        ("Show the hottest functions' instructions with their shares", "annotate --stdio"),
        ("Show one function, with its source lines", "annotate --stdio -l parse"),
    ],
    absent: "gtk",
    paged: true,
    ..Command::USUAL
};

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    match &flags.operands[..] {
        [] => annotate(cx, flags, flags.symbol.as_deref().map(OsStrExt::as_bytes)),
        [symbol] => annotate(cx, flags, Some(symbol.as_bytes())),
        [_, second, ..] => Err(usage!("`annotate` takes one symbol, and '{}' is a second", second.display())
            .fix("list several with -S")),
    }
}

fn settings(flags: &Flags) -> Result<(Options, Style)> {
    let (options, style) = style::settings(&flags.annotation)?;
    let style = Style {
        figure: flags.figures.last().copied().unwrap_or(style.figure),
        full_paths: flags.full_paths,
        by_line: flags.print_line,
        colour: colour::is_wanted(flags.stdio_color),
        ..style
    };
    Ok((Options { lines: style.by_line, types: flags.code_with_type, ..options }, style))
}

/// A `Table` holds events that are shown side by side, and their functions.
type Table = (Range<usize>, Vec<Sampled>);

fn annotate(cx: &Context, flags: &Flags, symbol: Option<&[u8]>) -> Result<ExitCode> {
    let ((options, style), limit) = (settings(flags)?, flags.percent_limit);
    let (dump, quiet, verbose) = (flags.reading.dump_raw_trace, flags.quiet, flags.reading.verbose);
    if (flags.type_stat || flags.insn_stat) && flags.data_type.is_none() {
        return Err(usage!("--type-stat and --insn-stat are only for --data-type"));
    }
    let browses = crate::shared::browser::is_wanted(flags.tui, flags.given.only_for(Mode::Text))?;
    let itrace = flags.reading.itrace(ferf_itrace::Options::profile()).filter(|_| !dump);
    let plan = Plan {
        ordered: dump,
        symbols: !dump,
        callers: false,
        progress_bar: !quiet,
        counts: None,
        parallelism: false,
        itrace,
    };
    let Some(Reading { mut session, mut filter, bar }) = reading::start(cx, &flags.reading, plan)? else {
        return Ok(ExitCode::SUCCESS);
    };
    if dump {
        let _bar = bar.beside_output();
        reading::print(cx, &mut session, || Dump::IN_ORDER)?;
        warnings::about_the_file(cx, &session);
        return Ok(reading::finish(session));
    }
    if flags.data_type.is_some() || flags.code_with_type {
        data_types::check(&session.recording().metadata)?;
    }
    filter.symbols.extend(symbol.map(|symbol| symbol.trim_ascii().to_vec()));
    let counts = Counter::finish(session.fold(|| Counter::new(&filter))?);
    let (resolver, mut unresolved, mut tables) = (session.resolver(), Unresolved::default(), Vec::new());
    for (_, events) in crate::shared::title::tables(flags.group, resolver.metadata) {
        let events = if flags.skip_empty { without_empty(events, &counts) } else { events };
        let (mut functions, unnamed) = counts.functions(&resolver, events.clone());
        let reaches = |(weight, event): (&ferf_profile::Weight, usize)| {
            100.0 * weight.period as f64 >= limit.unwrap_or(0.0) * counts.total(event).period as f64
        };
        functions.retain(|function| {
            function.weights.iter().zip(events.clone()).filter(|(weight, _)| weight.samples > 0).any(reaches)
        });
        unresolved = unresolved.merge(unnamed);
        tables.extend((!functions.is_empty()).then_some((events, functions)));
    }
    drop(bar);
    let (lacks, shown_events) = if flags.data_type.is_some() {
        (AnnotationProblems::default(), data_types::print(cx, flags, &resolver, &counts, &tables, &style)?)
    } else if browses && !tables.is_empty() {
        let (choices, skips) = (&mut AnnotateSettings::new(options, style), flags.skip_missing);
        crate::shared::browser::open(cx, |screen| {
            annotate_all(screen, &resolver, &counts, &tables, skips, choices)
        })?;
        Default::default()
    } else {
        // As in perf, `--stdio2` has the source only if a flag or a setting asks for it.
        let is_asked = flags.annotation.source == Some(true) || flags.annotation.hide_src_code == Some(false);
        let style = Style { hide_source: style.hide_source || (flags.stdio2 && !is_asked), ..style };
        let annotator = Annotator::new(Options { source: !style.hide_source, ..options });
        print(cx, flags, &resolver, &counts, &tables, &annotator, &style)?
    };
    if !quiet {
        warnings::about_the_samples(cx, &session, &warnings::Shown { unresolved, lines: false, verbose });
        lacks.warn(cx, verbose);
        for event in shown_events
            .into_iter()
            .map(|event| &resolver.metadata.events[event])
            .filter(|event| skids(event))
        {
            cx.note(format!("{} {SKID}", shown(&event.name)));
        }
        if tables.is_empty() {
            cx.warn(nothing(&session, symbol));
        }
    }
    Ok(reading::finish((session, counts)))
}

/// Leaves out the events at either end of a group that have no samples, as the one that only leads it has none.
fn without_empty(events: Range<usize>, counts: &Counts) -> Range<usize> {
    let mut sampled = events.clone().filter(|&event| counts.total(event).samples > 0);
    sampled.next().map_or(events, |first| first..sampled.next_back().unwrap_or(first) + 1)
}

fn nothing(session: &Session, symbol: Option<&[u8]>) -> Diagnostic {
    match symbol {
        _ if session.tally().samples() == 0 => "the recording has no samples".into(),
        Some(symbol) if session.resolver().objects().any(|object| session.has_functions_of(object)) => {
            diagnostic!("no sample that passes the filters is in a native function named '{}'", shown(symbol))
                .fix("for the lines of a runtime's function, use `ferf report --no-children -s sym,srcline`")
        }
        Some(symbol) => {
            diagnostic!("no sample that passes the filters is in a function named '{}'", shown(symbol))
                .fix("give its name as `ferf report` shows it")
        }
        None => "no sample that passes the filters is in a function with a name".into(),
    }
}

/// Annotates in parallel and writes in order. Also returns the events that something was shown for.
fn print(
    cx: &Context,
    flags: &Flags,
    resolver: &Resolver,
    counts: &Counts,
    tables: &[Table],
    annotator: &Annotator,
    style: &Style,
) -> Result<(AnnotationProblems, Vec<usize>)> {
    let write = if flags.stdio2 { write_compact } else { write_full };
    let (mut out, mut lacks, mut shown_events) = (cx.stdout()?, AnnotationProblems::default(), Vec::new());
    for (events, functions) in tables {
        let (heading, mut any) = (Heading::new(resolver.metadata, counts, events.clone()), false);
        let format = |&Sampled { object, symbol, .. }: &Sampled| {
            annotator.annotate(resolver, counts, object, symbol, events.clone()).map(
                |annotation: Annotation| {
                    let mut text = Vec::new();
                    write(&mut text, &annotation, &heading, style);
                    (text, annotation.notes)
                },
            )
        };
        for batch in functions.chunks(16 * rayon::current_num_threads()) {
            for (function, result) in batch.iter().zip(batch.par_iter().map(format).collect::<Vec<_>>()) {
                match result {
                    Ok((text, notes)) => {
                        out.write_all(&text).describe(terminal::CANNOT_WRITE)?;
                        lacks.notes.extend(notes);
                        any = true;
                    }
                    Err(_) if flags.skip_missing => {}
                    Err(why) => {
                        let name = resolver.symbol_name(function.object, function.symbol);
                        lacks.no_code(&resolver.object(function.object).path, &name, &why);
                    }
                }
            }
        }
        shown_events.extend(events.clone().filter(|_| any));
    }
    Ok((lacks, shown_events))
}
