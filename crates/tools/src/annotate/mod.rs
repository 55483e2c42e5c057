//! `ferf annotate`.

pub mod analysis;
pub mod browser;
pub mod text;

use std::io::{IsTerminal, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use analysis::{Annotation, Annotator, Options, skids};
use anyhow::{Context, Result};
use browser::{Annotating, annotate_all};
use ferf_profile::instructions::{Counter, Counts, Sampled};
use ferf_samples::{Scene, Session, Unresolved};
use rayon::prelude::*;
use text::{Figure, Heading, SKID, Style, write_compact, write_full};

use crate::flags::{Arguments, Command, Flag, Operands, of, switch, valued};
use crate::report::flags::FLAGS as REPORT;
use crate::shared::dump::Dump;
use crate::shared::failure::usage;
use crate::shared::reading::annotation::{self, Lacks};
use crate::shared::reading::{self, Plan, Reading, SESSION_FLAGS, warnings};
use crate::shared::text::shown;
use crate::shared::{terminal, values};

const FLAGS: &[Flag] = &[
    reading::itrace::FLAG,
    valued('s', "symbol", "symbol", "only this function"),
    of(REPORT, "dsos"),
    valued(' ', "percent-limit", "percent", "leave out functions under this share"),
    of(REPORT, "tui"),
    switch(' ', "stdio", "print text, with every instruction's address"),
    switch(' ', "stdio2", "print text as the browser shows it"),
    valued(' ', "stdio-color", "mode", "always, never or auto (the default)"),
    switch('l', "print-line", "also sum the samples up by source line"),
    switch('P', "full-paths", "give files with their directories"),
    switch('n', "show-nr-samples", "show numbers of samples in place of shares"),
    switch(' ', "show-total-period", "show sums of periods in place of shares"),
    of(REPORT, "group"),
    switch(' ', "skip-missing", "say nothing of functions whose code cannot be had"),
    switch('q', "quiet", "print no warnings"),
    switch('v', "verbose", "name every function and file that something was lacking for"),
    switch('D', "dump-raw-trace", "print every record instead, as bytes and in words"),
    valued('k', "vmlinux", "file", "take the kernel's code from this ELF file"),
    switch(' ', "ignore-vmlinux", "take the kernel's code from /proc/kcore"),
    of(SESSION_FLAGS, "kallsyms"),
    of(REPORT, "modules"),
    of(SESSION_FLAGS, "symfs"),
    of(SESSION_FLAGS, "demangle"),
];

const FOR_TEXT: [&str; 5] = ["stdio", "stdio2", "stdio-color", "print-line", "dump-raw-trace"];

pub const COMMAND: Command = Command {
    name: "annotate",
    summary: "Show which instructions and source lines a recording's samples fell on",
    operands: Operands::AmongFlags("[symbol]"),
    flags: &[reading::INPUT_FLAGS, FLAGS, annotation::FLAGS, reading::FILTER_FLAGS],
    absent: "addr2line code-with-type data-type demangle-kernel gtk insn-stat objdump \
        skip-empty type-stat",
    run,
};

fn run(arguments: &Arguments) -> Result<ExitCode> {
    match &arguments.operands[..] {
        [] => annotate(arguments, arguments.raw("symbol").map(OsStrExt::as_bytes)),
        [symbol] => annotate(arguments, Some(symbol.as_bytes())),
        [_, second, ..] => Err(usage!(
            "`annotate` takes one symbol, and '{}' is a second\n   fix: list several with -S",
            second.display()
        )),
    }
}

fn settings(arguments: &Arguments) -> Result<(Options, Style)> {
    let (options, style) = annotation::settings(arguments)?;
    let figure = arguments.in_force().rev().find_map(|given| match given.flag.long {
        "show-nr-samples" => Some(Figure::Samples),
        "show-total-period" => Some(Figure::Period),
        _ => None,
    });
    let colour =
        |text: &str| values::one_of(text, &[("always", Some(true)), ("never", Some(false)), ("auto", None)]);
    let style = Style {
        figure: figure.unwrap_or(style.figure),
        full_paths: arguments.on("full-paths"),
        by_line: arguments.on("print-line"),
        colour: arguments
            .read("stdio-color", colour)?
            .flatten()
            .unwrap_or_else(|| std::io::stdout().is_terminal() && crate::shared::browser::allows_colours()),
        ..style
    };
    Ok((Options { lines: style.by_line, ..options }, style))
}

/// Events that are shown side by side, and their functions.
type Table = (Range<usize>, Vec<Sampled>);

fn annotate(arguments: &Arguments, symbol: Option<&[u8]>) -> Result<ExitCode> {
    let ((options, style), limit) =
        (settings(arguments)?, arguments.read("percent-limit", values::percentage)?);
    let (dump, quiet, verbose) =
        (arguments.on("dump-raw-trace"), arguments.on("quiet"), arguments.on("verbose"));
    let browses = terminal::wants_browser(arguments, &FOR_TEXT)?;
    let itrace = reading::itrace::options(arguments, ferf_itrace::Options::profile())?.filter(|_| !dump);
    let plan = Plan { ordered: dump, symbols: !dump, progress_bar: !quiet, counts: false, itrace };
    let Some(Reading { mut session, mut filter, bar }) = reading::start(arguments, plan)? else {
        return Ok(ExitCode::SUCCESS);
    };
    if dump {
        let _bar = bar.beside_output();
        reading::print(&mut session, || Dump)?;
        warnings::about_the_file(&session);
        return Ok(reading::finish(session));
    }
    filter.symbols.extend(symbol.map(|symbol| symbol.trim_ascii().to_vec()));
    let counts = Counter::finish(session.fold(|| Counter::new(&filter))?);
    let (scene, mut unresolved, mut tables) = (session.scene(), Unresolved::default(), Vec::new());
    for (_, events) in crate::report::tables(arguments, scene.metadata) {
        let (mut functions, unnamed) = counts.functions(&scene, events.clone());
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
    let (lacks, shown_events) = if browses && !tables.is_empty() {
        let (choices, skips) = (&mut Annotating::new(options, style), arguments.on("skip-missing"));
        terminal::browse(|screen| annotate_all(screen, &scene, &counts, &tables, skips, choices))?;
        Default::default()
    } else {
        // As in perf, `--stdio2` has the source only if a flag or a setting asks for it.
        let is_asked = arguments.on("source") || crate::shared::config::annotation::shows_source();
        let style =
            Style { hide_source: style.hide_source || (arguments.on("stdio2") && !is_asked), ..style };
        let annotator = Annotator::new(Options { source: !style.hide_source, ..options });
        print(arguments, &scene, &counts, &tables, &annotator, &style)?
    };
    if !quiet {
        warnings::about_the_samples(&session, &warnings::Shown { unresolved, lines: false, verbose });
        lacks.warn(verbose);
        for event in
            shown_events.into_iter().map(|event| &scene.metadata.events[event]).filter(|event| skids(event))
        {
            terminal::say(format!("note: {} {SKID}", shown(&event.name)));
        }
        if tables.is_empty() {
            terminal::warn(nothing(&session, symbol));
        }
    }
    Ok(reading::finish((session, counts)))
}

fn nothing(session: &Session, symbol: Option<&[u8]>) -> String {
    match symbol {
        _ if session.tally().samples() == 0 => "the recording has no samples".to_owned(),
        Some(symbol) => format!(
            "no sample that passes the filters is in a function named '{}'\n   fix: give its name as `ferf report` shows it",
            shown(symbol)
        ),
        None => "no sample that passes the filters is in a function with a name".to_owned(),
    }
}

/// Annotates in parallel and writes in order. Also returns the events that something was shown for.
fn print(
    arguments: &Arguments,
    scene: &Scene,
    counts: &Counts,
    tables: &[Table],
    annotator: &Annotator,
    style: &Style,
) -> Result<(Lacks, Vec<usize>)> {
    let write = if arguments.on("stdio2") { write_compact } else { write_full };
    let (mut out, mut lacks, mut shown_events) = (terminal::stdout()?, Lacks::default(), Vec::new());
    for (events, functions) in tables {
        let (heading, mut any) = (Heading::new(scene.metadata, counts, events.clone()), false);
        let format = |&Sampled { object, symbol, .. }: &Sampled| {
            annotator.annotate(scene, counts, object, symbol, events.clone()).map(|annotation: Annotation| {
                let mut text = Vec::new();
                write(&mut text, &annotation, &heading, style);
                (text, annotation.notes)
            })
        };
        for batch in functions.chunks(16 * rayon::current_num_threads()) {
            for (function, result) in batch.iter().zip(batch.par_iter().map(format).collect::<Vec<_>>()) {
                match result {
                    Ok((text, notes)) => {
                        out.write_all(&text).context(terminal::CANNOT_WRITE)?;
                        lacks.notes.extend(notes);
                        any = true;
                    }
                    Err(_) if arguments.on("skip-missing") => {}
                    Err(why) => {
                        let name = scene.symbol_name(function.object, function.symbol);
                        lacks.no_code(&scene.object(function.object).path, &name, &why);
                    }
                }
            }
        }
        shown_events.extend(events.clone().filter(|_| any));
    }
    Ok((lacks, shown_events))
}
