//! `ferf script`.

mod fields;
pub mod text;

use std::process::ExitCode;

use anyhow::Result;
use ferf_abi::Kind;
use ferf_samples::{Unresolved, Walk};
use fields::selection;
use text::{Fields, Options, Origin, Printer, Script, Selection};

use crate::flags::{Arguments, Command, Flag, Operands, switch, valued};
use crate::shared::dump::Dump;
use crate::shared::failure::{Failure, usage};
use crate::shared::reading::warnings::Shown;
use crate::shared::reading::{self, Plan, Readings, fleet};

const FLAGS: &[Flag] = &[
    valued(
        'F',
        "fields",
        "[type:]field[,field...]",
        "the fields to print; +field adds one and -field removes one\n\
         types: hw sw trace raw break synth\n\
         fields: comm tid pid time cpu event trace ip sym symoff dso srcline addr period misc tod\n\
         host exact iregs uregs brstack brstacksym brstackoff flags callindent insn insnlen synth\n\
         data_src weight ins_lat retire_lat phys_addr data_page_size code_page_size",
    ),
    switch('G', "hide-call-graph", "print the sampled instruction and not the call chain"),
    valued(' ', "dsos", "dso[,dso...]", "only these objects"),
    switch(' ', "merge-callchains", "join samples to their deferred call chains, as ferf always does"),
    reading::STITCH,
    reading::itrace::FLAG,
    switch(' ', "insn-trace", "show every instruction of a hardware trace"),
    switch(' ', "call-trace", "show its calls, indented"),
    switch(' ', "call-ret-trace", "show its calls and returns, indented"),
    switch(' ', "reltime", "count times from the first line"),
    switch(' ', "deltatime", "count times from the line before"),
    valued(' ', "stop-bt", "symbol[,symbol...]", "end call chains at these functions"),
    switch(' ', "show-kernel-path", "show the kernel's file in place of [kernel.kallsyms]"),
    switch(' ', "show-task-events", "show forks, execs and exits"),
    switch(' ', "show-mmap-events", "show mappings"),
    switch(' ', "show-switch-events", "show context switches"),
    switch(' ', "show-namespace-events", "show namespaces"),
    switch(' ', "show-cgroup-events", "show cgroups"),
    switch(' ', "show-lost-events", "show where records were lost"),
    switch(' ', "show-round-events", "show the ends of rounds"),
    switch(' ', "show-bpf-events", "show BPF programs and their symbols"),
    switch(' ', "show-text-poke-events", "show changes to the kernel's code"),
];

const SHOWN_RECORDS: &[(&str, &[Kind])] = &[
    ("show-task-events", &[Kind::COMM, Kind::FORK, Kind::EXIT]),
    ("show-mmap-events", &[Kind::MMAP, Kind::MMAP2]),
    ("show-switch-events", &[Kind::SWITCH, Kind::SWITCH_CPU_WIDE]),
    ("show-namespace-events", &[Kind::NAMESPACES]),
    ("show-cgroup-events", &[Kind::CGROUP]),
    ("show-lost-events", &[Kind::LOST]),
    ("show-round-events", &[Kind::FINISHED_ROUND]),
    ("show-bpf-events", &[Kind::KSYMBOL, Kind::BPF_EVENT]),
    ("show-text-poke-events", &[Kind::KSYMBOL, Kind::TEXT_POKE]),
];

/// The flags that stand for a `-F` and an `--itrace`, with `--ns`.
const TRACE_VIEWS: &[(&str, &str, &str)] = &[
    ("insn-trace", "+insn,-event,-period", "i0ns"),
    ("call-trace", "+callindent,-ip,-addr,-event,-period", "cewp"),
    ("call-ret-trace", "+callindent,+flags,-ip,-addr,-event,-period", "crewp"),
];

pub const COMMAND: Command = Command {
    name: "script",
    summary: "Print a recording's samples in time order",
    operands: Operands::None,
    flags: &[reading::INPUTS_FLAGS, reading::SESSION_FLAGS, reading::FILTER_FLAGS, FLAGS],
    absent: "a:all-cpus d:debug-mode g:gen-script L:Latency l:list s:script addr-range \
        demangle-kernel dlarg dlfilter dump-unsorted-raw-trace graph-function guest-code \
        guestkallsyms guestmodules guestmount guestvmlinux list-dlfilters max-blocks \
        per-event-dump show-on-off-events switch-off switch-on unwind-style xed",
    run,
};

fn trace_view(arguments: &Arguments) -> Result<Option<(Selection, ferf_itrace::Options)>> {
    let mut views = TRACE_VIEWS.iter().filter(|(flag, ..)| arguments.on(flag));
    match (views.next(), views.next()) {
        (Some((one, ..)), Some((other, ..))) => Err(usage!("--{one} and --{other} exclude each other")),
        (view, _) => view
            .map(|(_, fields, letters)| {
                Ok((selection(fields)?, ferf_itrace::Options::parse(letters).map_err(|why| why.to_string())?))
            })
            .transpose()
            .map_err(anyhow::Error::msg::<String>),
    }
}

fn options(arguments: &Arguments, view: Option<Selection>) -> Result<Options> {
    let typed = arguments.all("fields").map(|given| given.read(selection));
    Ok(Options {
        selections: view.map(Ok).into_iter().chain(typed).collect::<Result<_>>()?,
        call_chains: !arguments.on("hide-call-graph"),
        walk: Walk { stitch: arguments.on("stitch-lbr"), ..reading::walk(arguments)? },
        stop_at: arguments.read("stop-bt", reading::names)?.unwrap_or_default(),
        nanoseconds: arguments.on("ns") || view.is_some(),
        origin: match (arguments.on("reltime"), arguments.on("deltatime")) {
            (true, true) => return Err(usage!("--reltime and --deltatime exclude each other")),
            (true, false) => Origin::FirstLine,
            (false, true) => Origin::PreviousLine,
            (false, false) => Origin::Clock,
        },
        kernel_path: arguments.on("show-kernel-path"),
        object_width: if arguments.on("call-trace") { 50 } else { 0 },
        records: SHOWN_RECORDS
            .iter()
            .filter(|(flag, _)| arguments.on(flag))
            .flat_map(|(_, kinds)| kinds.iter().copied())
            .collect(),
        ..Options::default()
    })
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    if arguments.choice("merge-callchains") == Some(false) {
        return Err(usage!(
            "--no-merge-callchains is a flag of perf's that ferf does not have yet\n   fix: see the records apart with -D"
        ));
    }
    let (view, usual) = trace_view(arguments)?.unzip();
    let (options, dump) = (options(arguments, view)?, arguments.on("dump-raw-trace"));
    let itrace = reading::itrace::options(arguments, usual.unwrap_or_else(ferf_itrace::Options::calls))?;
    let symbols = options.selections.last().is_none_or(|last| {
        !last.replaces || last.added.has(Fields::SYM | Fields::BRSTACKSYM | Fields::CALLINDENT)
    });
    let lines = options.selections.iter().any(|selection| selection.added.has(Fields::SRCLINE));
    let plan =
        Plan { ordered: true, symbols, progress_bar: true, counts: !dump, itrace: itrace.filter(|_| !dump) };
    let Some(Readings { mut sessions, names, filter, bar }) = reading::start_all(arguments, plan)? else {
        return Ok(ExitCode::SUCCESS);
    };
    let host_width = sessions.iter().map(|session| session.scene().host().len()).max().unwrap_or(0);
    let options = Options { filter, host_width, ..options };
    let scripts = sessions.iter().map(|session| Script::new(options.clone(), &session.scene()));
    let scripts = scripts.collect::<Result<Vec<Script>, _>>().map_err(Failure::Verbatim)?;
    let bar = bar.beside_output();
    for session in &sessions {
        if arguments.on("stitch-lbr") {
            reading::stacks::check_stitching(&session.scene());
        }
        if arguments.on("header") {
            reading::header(arguments, session.recording())?;
        }
    }
    let mut printers = Vec::new();
    if dump {
        sessions.iter_mut().try_for_each(|session| reading::print(session, || Dump).map(drop))?;
    } else {
        printers = fleet::print_all(&mut sessions, |member| scripts[member].printer())?;
        fleet::warn_about_clocks(&sessions, &names);
    }
    drop(bar);
    let mut printers = printers.into_iter();
    fleet::warn_about_each(&names, |member| {
        let each = printers.next().into_iter().flatten().map(Printer::unresolved);
        let unresolved = each.fold(Unresolved::default(), Unresolved::merge);
        let shown = Shown { unresolved, lines, verbose: arguments.on("verbose") };
        reading::warnings::about_the_samples(&sessions[member], &shown);
        let (session, only_samples) = (&sessions[member], !dump && options.records.is_empty());
        if only_samples && session.tally().samples() == 0 && session.decoded().is_none() {
            crate::shared::terminal::warn("the recording has no samples");
        }
    });
    Ok(reading::finish(sessions))
}
