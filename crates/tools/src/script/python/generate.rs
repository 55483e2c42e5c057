//! `script -g python`, which writes a script to start from.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use ferf_output::{Access, Earlier, Output};
use ferf_recording::Metadata;
use ferf_tracepoints::Format;

use super::tracepoint::{handler_name, print_format};
use crate::shared::command::Context;
use crate::shared::failure::Result;
use crate::shared::outputs::{not_created, not_written};
use crate::shared::reading::{self, Plan};
use crate::shared::text::put;

const START: &str = r#"# Handlers for the events of a recording. Run them with `ferf script -s FILE` or `perf script -s FILE`.
import os
import sys

sys.path.append(os.environ["PERF_EXEC_PATH"] + "/scripts/python/Perf-Trace-Util/lib/Perf/Trace")

from Core import flag_str, symbol_str


def trace_begin():
    print("in trace_begin")


def trace_end():
    print("in trace_end")


def show(event_name, cpu, secs, nsecs, pid, comm, callchain, fields):
    pairs = ", ".join(f"{name}={value}" for name, value in fields.items())
    print(f"{event_name:<20} {cpu:5} {secs:05}.{nsecs:09} {pid:8} {comm:<20} {pairs}")
    for entry in callchain:
        print(f"\t[{entry['ip']:x}]", entry["sym"]["name"] if "sym" in entry else "")


# This gets the tracepoints that have no handler of their own.
def trace_unhandled(event_name, context, event_fields_dict, perf_sample_dict):
    print(event_name, event_fields_dict)


# This gets the samples of all events that are not tracepoints.
def process_event(param_dict):
    print("param_dict:", param_dict)
"#;

const COMMON: &str = "common_cpu, common_secs, common_nsecs, common_pid, common_comm, common_callchain";
const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield \
    event_name context perf_sample_dict show flag_str symbol_str";

/// A name from a recording must stay a name in the source.
fn identifier(name: &str) -> String {
    let name = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        format!("_{name}")
    } else if RESERVED.split(' ').any(|word| word == name) {
        name + "_"
    } else {
        name
    }
}

/// Returns whether a call of `helper` in a print format is about the field.
fn is_printed_by(source: &str, helper: &str, field: &str) -> bool {
    let subjects = source.split(helper).skip(1).filter_map(|call| Some(call.split_once("REC->")?.1));
    subjects
        .into_iter()
        .any(|rest| rest.split(|next: char| !next.is_alphanumeric() && next != '_').next() == Some(field))
}

fn handler(out: &mut Vec<u8>, name: &str, format: &Format, source: &str) {
    let fields = Vec::from_iter(format.own_fields().map(|(_, field)| (&field.name, identifier(&field.name))));
    put!(out, "\n\ndef {name}(\n    event_name, context, {COMMON},\n   ");
    fields.iter().for_each(|(_, parameter)| put!(out, " {parameter},"));
    put!(out, " perf_sample_dict,\n):\n    show(event_name, {COMMON}, {{\n");
    for (field, parameter) in fields {
        let helpers = [("__print_flags(", "flag_str"), ("__print_symbolic(", "symbol_str")];
        match helpers.iter().find(|(helper, _)| is_printed_by(source, helper, field)) {
            Some((_, spell)) => {
                put!(out, "        \"{field}\": {spell}(event_name, \"{field}\", {parameter}),\n")
            }
            None => put!(out, "        \"{field}\": {parameter},\n"),
        }
    }
    put!(out, "    }})\n");
}

fn source(metadata: &Metadata) -> Vec<u8> {
    let (mut out, mut names) = (Vec::from(START), Vec::new());
    for (event, format) in metadata.events.iter().filter_map(|event| Some((event, event.format.as_deref()?)))
    {
        let name = handler_name(metadata, event);
        // A tracepoint whose name cannot be a function's goes to `trace_unhandled`.
        if identifier(&name) == name && !names.contains(&name) {
            handler(&mut out, &name, format, &print_format(metadata, format));
            names.push(name);
        }
    }
    out
}

/// `wanted` is a language, or the name of a file.
pub fn write(cx: &Context, flags: &reading::Flags, wanted: &str) -> Result<ExitCode> {
    super::refuse_perl(wanted)?;
    let path = match wanted.trim() {
        language if super::is_python(language) => Path::new("perf-script.py"),
        file if file.ends_with(".py") => Path::new(file),
        _ => return Err(super::no_language("-g", wanted)),
    };
    let Some(reading) = reading::start(cx, flags, Plan::default())? else { return Ok(ExitCode::SUCCESS) };
    let output = Output::new(path, Access::Usual, &flags.inputs());
    let file = output.and_then(|output| output.open(Earlier::BackUp));
    let mut file = file.map_err(|cause| not_created(path, "-g", cause))?;
    file.write_all(&source(&reading.session.recording().metadata))
        .map_err(|cause| not_written(path, "-g", cause))?;
    cx.say(format!("generated Python script: {}", path.display()));
    Ok(ExitCode::SUCCESS)
}
