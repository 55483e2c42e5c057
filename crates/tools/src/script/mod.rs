//! `ferf script`.

mod built_in;
mod counts;
mod dlfilter;
mod fields;
mod installed;
mod modes;
mod per_event;
mod python;
mod sampled;
pub mod text;

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;

use ferf_abi::Kind;
use ferf_recording::Input;
use ferf_samples::{Filter, Unresolved};
use fields::selection;
use text::{Fields, Options, Origin, Printer, Script, Selection};

use crate::shared::command::{Command, Context, Run};
use crate::shared::dump::Dump;
use crate::shared::failure::{Failure, Result, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::warnings::Shown;
use crate::shared::reading::{self, Plan, Readings, fleet};
use crate::shared::values;

flags! {
    pub struct Flags {
        reading: reading::Flags = pick("dsos").without_letters() + rest(),
        fields: Vec<Selection> = value(
            "-F, --fields <[type:]field[,field...]>",
            format!("the fields to print; +field adds one and -field removes one\n{}", fields::help()),
            selection,
        ),
        script: Option<OsString> =
            raw("-s, --script <file>", "give the records to this Python script; the operands are its arguments"),
        gen_script: Option<String> =
            text("-g, --gen-script <python|file.py>", "write a script with a handler for each recorded event"),
        list: bool = switch("-l, --list", "list the scripts for `script record` and `script report`"),
        all_cpus: bool = switch("-a, --all-cpus", "before a script's name: record everything on every CPU"),
        dlfilter: Option<PathBuf> = raw("--dlfilter <file>", "keep only the samples that this shared library keeps"),
        dlargs: Vec<OsString> = raw("--dlarg <argument>", "give this argument to the filter; can be repeated"),
        list_dlfilters: bool = switch("--list-dlfilters", "list the filters here and among perf's; -v describes them"),
        hide_call_graph: bool =
            switch("-G, --hide-call-graph", "print the sampled instruction and not the call chain"),
        merge_callchains: Option<bool> =
            switch("--merge-callchains", "join samples to their deferred call chains, as ferf always does"),
        trace_views: Vec<TraceView> =
            value("--insn-trace[=<raw|disasm>]", "show every instruction of a hardware trace", |text| match text {
                "" => Ok(INSTRUCTIONS),
                _ => values::one_of(text, &[("raw", INSTRUCTIONS), ("disasm", DISASSEMBLED)]),
            })
            + constant("--call-trace", "show its calls, indented", CALLS)
                + constant("--call-ret-trace", "show its calls and returns, indented", CALLS_AND_RETURNS),
        graph_function: Option<Vec<Vec<u8>>> = value(
            "--graph-function <symbol[,symbol...]>",
            "with either of those: only these functions, and what they call",
            reading::names,
        ),
        xed: Option<String> = text("--xed[=<flags>]", "disassemble instructions in place of their bytes; xed is not run"),
        max_blocks: Option<usize> =
            value("--max-blocks <n>", "with brstackinsn: only the newest n blocks", values::integer),
        addr_range: Option<u64> =
            value("--addr-range <n>", "an address among -S stands for so many from there on", values::integer),
        latency: bool = switch("-L, --Latency", "shorten commands and CPUs, as ftrace's latency format does"),
        debug_mode: bool = switch("-d, --debug-mode", "print no samples, and count those that are out of order"),
        dump_unsorted_raw_trace: bool =
            switch("--dump-unsorted-raw-trace", "do what -D does, with the records as they are stored"),
        per_event_dump: bool = switch("--per-event-dump", "write each event's samples to RECORDING.EVENT.dump"),
        reltime: bool = switch("--reltime", "count times from the first line"),
        deltatime: bool = switch("--deltatime", "count times from the line before"),
        stop_bt: Option<Vec<Vec<u8>>> =
            value("--stop-bt <symbol[,symbol...]>", "end call chains at these functions", reading::names),
        show_kernel_path: bool =
            switch("--show-kernel-path", "show the kernel's file in place of [kernel.kallsyms]"),
        records: Vec<&'static [Kind]> =
            shows("--show-task-events", "show forks, execs and exits", &[Kind::COMM, Kind::FORK, Kind::EXIT])
                + shows("--show-mmap-events", "show mappings", &[Kind::MMAP, Kind::MMAP2])
                + shows("--show-switch-events", "show context switches", &[Kind::SWITCH, Kind::SWITCH_CPU_WIDE])
                + shows("--show-namespace-events", "show namespaces", &[Kind::NAMESPACES])
                + shows("--show-cgroup-events", "show cgroups", &[Kind::CGROUP])
                + shows("--show-lost-events", "show where records were lost", &[Kind::LOST])
                + shows("--show-round-events", "show the ends of rounds", &[Kind::FINISHED_ROUND])
                + shows(
                    "--show-bpf-events",
                    "show BPF programs and their symbols",
                    &[Kind::KSYMBOL, Kind::BPF_EVENT],
                )
                + shows(
                    "--show-text-poke-events",
                    "show changes to the kernel's code",
                    &[Kind::KSYMBOL, Kind::TEXT_POKE],
                ),
        operands: Vec<OsString> = operands(),
        given: GivenFlags = given(),
    }
}

/// Declares a flag that shows the records of some kinds.
fn shows(spelling: &'static str, help: &'static str, kinds: &'static [Kind]) -> Table<Vec<&'static [Kind]>> {
    constant(spelling, help, kinds)
}

/// A `TraceView` is a flag that stands for a `-F` and an `--itrace`, with `--ns`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TraceView {
    flag: &'static str,
    fields: &'static str,
    itrace: &'static str,
}

const INSTRUCTIONS: TraceView =
    TraceView { flag: "insn-trace", fields: "+insn,-event,-period", itrace: "i0ns" };
const DISASSEMBLED: TraceView = TraceView { fields: "+disasm,-event,-period", ..INSTRUCTIONS };
const CALLS: TraceView =
    TraceView { flag: "call-trace", fields: "+callindent,-ip,-addr,-event,-period", itrace: "cewp" };
const CALLS_AND_RETURNS: TraceView = TraceView {
    flag: "call-ret-trace",
    fields: "+callindent,+flags,-ip,-addr,-event,-period",
    itrace: "crewp",
};

pub const COMMAND: Command = Command {
    name: "script",
    summary: "Print a recording's samples in time order",
    action: &Run(modes::run),
    operands: Operands::Words("[[record|report] <script> [<arguments>]]"),
    examples: &[
        ("Print every sample with its stack", "script"),
        ("Print chosen fields", "script -F comm,tid,time,ip,sym"),
        ("Print the calls of a hardware trace, indented", "script --call-trace"),
        ("Write a Python script with a handler for each recorded event", "script -g python"),
        ("Run it", "script -s perf-script.py"),
        ("Record a command, and draw its flame graph", "script flamegraph ./program"),
    ],
    paged: true,
    regroup: Some(modes::regroup),
    ..Command::USUAL
};

fn trace_view(flags: &Flags) -> Result<Option<(Selection, ferf_itrace::Options)>> {
    let Some(view) = flags.trace_views.first() else { return Ok(None) };
    match flags.trace_views.iter().find(|&other| other != view) {
        Some(other) => Err(usage!("--{} and --{} exclude each other", view.flag, other.flag)),
        None => Ok(Some((selection(view.fields)?, ferf_itrace::Options::parse(view.itrace)?))),
    }
}

fn options(flags: &Flags, view: Option<Selection>) -> Result<Options> {
    Ok(Options {
        selections: view.into_iter().chain(flags.fields.iter().copied()).collect(),
        call_chains: !flags.hide_call_graph,
        walk: flags.reading.walk(),
        stop_at: flags.stop_bt.clone().unwrap_or_default(),
        nanoseconds: flags.reading.ns || view.is_some(),
        origin: match (flags.reltime, flags.deltatime) {
            (true, true) => return Err(usage!("--reltime and --deltatime exclude each other")),
            (true, false) => Origin::FirstLine,
            (false, true) => Origin::PreviousLine,
            (false, false) => Origin::Clock,
        },
        kernel_path: flags.show_kernel_path,
        object_width: if flags.trace_views.contains(&CALLS) { 50 } else { 0 },
        records: flags.records.concat(),
        graph_functions: flags.graph_function.clone().unwrap_or_default(),
        disassembles: flags.xed.is_some(),
        max_blocks: flags.max_blocks,
        address_range: flags.addr_range.unwrap_or(1),
        is_terse: flags.latency,
        only_checks: flags.debug_mode,
        ..Options::default()
    })
}

fn print(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    if flags.merge_callchains == Some(false) {
        return Err(usage!("--no-merge-callchains is a flag of perf's that ferf does not have yet")
            .fix("see the records apart with -D"));
    }
    if flags.graph_function.is_some()
        && !flags.trace_views.iter().any(|view| [CALLS, CALLS_AND_RETURNS].contains(view))
    {
        return Err(usage!("--graph-function is only for --call-trace and --call-ret-trace"));
    } else if flags.dump_unsorted_raw_trace && !flags.reading.dump_raw_trace {
        return print(
            cx,
            &Flags {
                reading: reading::Flags { dump_raw_trace: true, ..flags.reading.clone() },
                ..flags.clone()
            },
        );
    } else if flags.per_event_dump && (flags.reading.has_several_inputs() || flags.reading.dump_raw_trace) {
        return Err(usage!("--per-event-dump is for the samples of one recording"));
    }
    let (view, usual) = trace_view(flags)?.unzip();
    let (options, dump) = (options(flags, view)?, flags.reading.dump_raw_trace);
    let itrace = flags.reading.itrace(usual.unwrap_or_else(ferf_itrace::Options::calls));
    let symbols = options.selections.last().is_none_or(|last| !last.replaces || last.added.need_symbols());
    let lines = options.selections.iter().any(|selection| selection.added.has(Fields::SRCLINE));
    let dlfilter = modes::start_dlfilter(flags)?;
    let plan = Plan {
        ordered: true,
        symbols: symbols || dlfilter.is_some(),
        callers: options.call_chains && !dump,
        progress_bar: true,
        counts: (!dump).then_some(counts::print),
        parallelism: false,
        itrace: itrace.filter(|_| !dump),
    };
    let Some(Readings { mut sessions, names, filter, bar }) = reading::start_all(cx, &flags.reading, plan)?
    else {
        return Ok(ExitCode::SUCCESS);
    };
    let host_width = sessions.iter().map(|session| session.resolver().host().len()).max().unwrap_or(0);
    let options = Options { filter, host_width, ..options };
    let scripts = sessions.iter().map(|session| Script::new(options.clone(), &session.resolver()));
    let scripts = scripts.collect::<Result<Vec<Script>, _>>().map_err(|why| Failure::from(why).verbatim())?;
    let bar = bar.beside_output();
    for session in &sessions {
        if flags.reading.stitch_lbr {
            reading::stacks::check_stitching(cx, &session.resolver());
        }
        if flags.reading.header && dlfilter.is_none() {
            reading::header(cx, &flags.reading, session.recording())?;
        }
    }
    let mut printers = Vec::new();
    if dump {
        sessions.iter_mut().try_for_each(|session| {
            reading::print(cx, session, || Dump { as_stored: flags.dump_unsorted_raw_trace }).map(drop)
        })?;
    } else if let Some(dlfilter) = dlfilter {
        let (session, mut header) = (&mut sessions[0], Vec::new());
        if flags.reading.header {
            crate::shared::header::write(&mut header, session.recording(), flags.reading.show_info);
        }
        let printer =
            dlfilter::text::print(dlfilter, &options.filter, session, scripts[0].printer(), &header)?;
        printers = vec![vec![printer]];
    } else if flags.per_event_dump {
        printers = vec![per_event::write(cx, &flags.reading, &mut sessions[0], &scripts[0])?];
    } else {
        printers = fleet::print_all(cx, &mut sessions, |member| scripts[member].printer())?;
        fleet::warn_about_clocks(cx, &sessions, &names);
    }
    drop(bar);
    if flags.debug_mode {
        cx.say(format!(
            "Misordered timestamps: {}",
            printers.iter().flatten().map(Printer::misordered).sum::<u64>()
        ));
    }
    let mut printers = printers.into_iter();
    fleet::warn_about_each(cx, &names, |sink, member| {
        let each = printers.next().into_iter().flatten().map(Printer::unresolved);
        let unresolved = each.fold(Unresolved::default(), Unresolved::merge);
        let shown = Shown { unresolved, lines, verbose: flags.reading.verbose };
        reading::warnings::about_the_samples(sink, &sessions[member], &shown);
        let (session, only_samples) = (&sessions[member], !dump && options.records.is_empty());
        if only_samples && session.tally().samples() == 0 && session.decoded().is_none() {
            sink.warn("the recording has no samples");
        }
    });
    Ok(reading::finish(sessions))
}

/// Returns the usual text for the samples of these times, from a recording that is read anew.
pub fn text_of(cx: &Context, flags: &reading::Flags, times: RangeInclusive<u64>) -> Result<String> {
    let Input::Path(path) = flags.input() else { return Err("a pipe cannot be read again".into()) };
    let mut session = fleet::start_one(cx, flags, &path, false)?.session;
    let filter = Filter { times: vec![times], ..Filter::default() };
    let script =
        Script::new(Options { filter, nanoseconds: true, ..Options::default() }, &session.resolver())?;
    let mut text = Vec::new();
    session
        .print(|| script.printer(), |part| std::io::Write::write_all(&mut text, part))
        .map_err(reading::stopped)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}
