//! `ferf evlist`.

use std::process::ExitCode;

use ferf_samples::{Options, Session};

use crate::shared::command::{Command, Context, Run};
use crate::shared::event_list::{Detail, list};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::prelude::*;
use crate::shared::reading;

flags! {
    struct Flags {
        reading: reading::Flags = reading::one_input(),
        freq: bool = switch("-F, --freq", "show each event's frequency or period"),
        group: bool = switch("-g, --group", "show the groups"),
        verbose: bool = switch("-v, --verbose", "show each event's whole attr"),
        trace_fields: bool = switch("--trace-fields", "show each tracepoint's fields"),
    }
}

pub const COMMAND: Command = Command {
    name: "evlist",
    summary: "List the events of a recording",
    action: &Run(run),
    examples: &[("Show the events of perf.data, with every setting", "evlist -v")],
    paged: true,
    ..Command::USUAL
};

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let detail = match (flags.group, flags.verbose, flags.freq) {
        (true, false, false) => Detail::Groups,
        (true, ..) => return Err(usage!("--group option is not compatible with other options")),
        (false, true, _) => Detail::Attr,
        (false, false, true) => Detail::Frequency,
        (false, false, false) => Detail::Name,
    };
    let (recording, mut text) = (reading::open(&flags.reading)?, Vec::new());
    let mut show = |recording: &ferf_recording::Recording| {
        reading::warnings::about_flaws(cx, recording);
        list(&mut text, &recording.metadata, detail, flags.trace_fields);
    };
    match recording.layout {
        Some(_) => show(&recording),
        // The pipe form names its events in records.
        None => show(Session::start(recording, Options::default())?.recording()),
    }
    cx.end_with(text)
}
