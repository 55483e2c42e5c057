//! Which of its jobs `script` is asked for: text, a script's file, a script by its name, or a list.

use std::ffi::OsString;
use std::process::ExitCode;

use super::dlfilter::{self, Dlfilter};
use super::{Flags, installed, print, python, trace_view};
use crate::shared::command::Context;
use crate::shared::failure::{Result, usage};
use crate::shared::flags::{Grammar, Parsed};
use crate::shared::reading::Plan;

/// `-i` takes several recordings. In `-s FILE -i DATA WORDS`, the words are the script's arguments, as in perf.
pub fn regroup(_: &Grammar, mut parsed: Parsed) -> Result<Option<Parsed>> {
    let has_script = parsed.given.iter().any(|given| given.name.is("script"));
    if let Some(last) = parsed.given.last_mut().filter(|last| has_script && last.name.is("input")) {
        parsed.operands.splice(..0, last.values.split_off(last.values.len().min(1)));
    }
    Ok(Some(parsed))
}

/// These flags are about the text, which a script takes the place of.
const ONLY_FOR_TEXT: &str = "fields hide-call-graph graph-function xed max-blocks addr-range Latency debug-mode \
    dump-raw-trace dump-unsorted-raw-trace per-event-dump reltime deltatime stop-bt show-kernel-path \
    show-task-events show-mmap-events show-switch-events show-namespace-events show-cgroup-events \
    show-lost-events show-round-events show-bpf-events show-text-poke-events";

pub fn start_dlfilter(flags: &Flags) -> Result<Option<Dlfilter>> {
    let excluded = "dump-raw-trace dump-unsorted-raw-trace per-event-dump addr-range";
    match (&flags.dlfilter, flags.given.find(|given| given.name.is_among(excluded))) {
        (None, _) if flags.dlargs.is_empty() => Ok(None),
        (None, _) => Err(usage!("--dlarg is for a filter").fix("name one with --dlfilter")),
        (Some(_), Some(flag)) => Err(usage!("--dlfilter and --{flag} exclude each other")),
        (Some(_), None) if flags.reading.has_several_inputs() => {
            Err(usage!("--dlfilter is for one recording"))
        }
        (Some(name), None) => Dlfilter::start(name, &flags.dlargs).map(Some),
    }
}

fn run_file(cx: &Context, flags: &Flags, script: &OsString) -> Result<ExitCode> {
    if let Some(flag) = flags.given.find(|given| given.name.is_among(ONLY_FOR_TEXT)) {
        cx.warn(format!("--{flag} is about the text of `script`, and has no effect with -s"));
    }
    let usual = trace_view(flags)?.map_or_else(ferf_itrace::Options::calls, |(_, usual)| usual);
    let itrace = flags.reading.itrace(usual);
    let plan = Plan { ordered: true, symbols: true, callers: true, itrace, ..Plan::default() };
    let chooses_itrace =
        !flags.trace_views.is_empty() || flags.given.find(|given| given.name.is("itrace")).is_some();
    let job = python::Job { script, arguments: &flags.operands, chooses_itrace };
    python::run(cx, &flags.reading, plan, &job, start_dlfilter(flags)?)
}

fn run_named(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let mut words = flags.operands.clone();
    let is_report = words.len() > 1 && words[0].as_encoded_bytes().starts_with(b"rep");
    let is_record = words[0].as_encoded_bytes().starts_with(b"rec");
    if let Some(flag) = flags.given.find(|given| is_report || !given.name.is("all-cpus")) {
        return Err(usage!("--{flag} stands before '{}'", words[0].display())
            .fix("put a script's flags after its name, and name a recording with -i"));
    }
    if flags.all_cpus {
        words.insert(words.len().min(1 + usize::from(is_record)), "-a".into());
    }
    installed::run(cx, &words)
}

pub fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    match (&flags.gen_script, &flags.script) {
        _ if flags.list => installed::list(cx),
        _ if flags.list_dlfilters => dlfilter::list(cx, flags.reading.verbose),
        (Some(_), Some(_)) => Err(usage!("-g and -s exclude each other")),
        (None, None) if !flags.operands.is_empty() => run_named(cx, flags),
        _ if flags.all_cpus => {
            Err(usage!("-a is for recording").fix("name a script, as in `script -a flamegraph`"))
        }
        (Some(_), None) if !flags.operands.is_empty() => Err(usage!("-g takes one language or file")),
        (Some(wanted), None) => python::generate::write(cx, &flags.reading, wanted),
        (None, Some(script)) if !flags.reading.header_only => run_file(cx, flags, script),
        (None, _) => print(cx, flags),
    }
}
