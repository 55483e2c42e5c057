//! `ferf evlist`.

use std::process::ExitCode;

use anyhow::Result;
use ferf_samples::{Options, Session};

use crate::flags::{Arguments, Command, Operands, switch};
use crate::shared::event_list::{Detail, list};
use crate::shared::failure::usage;
use crate::shared::{reading, terminal};

pub const COMMAND: Command = Command {
    name: "evlist",
    summary: "List the events of a recording",
    operands: Operands::None,
    flags: &[
        reading::INPUT_FLAGS,
        &[
            switch('F', "freq", "show each event's frequency or period"),
            switch('g', "group", "show the groups"),
            switch('v', "verbose", "show each event's whole attr"),
            switch(' ', "trace-fields", "show each tracepoint's fields"),
        ],
    ],
    absent: "",
    run,
};

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let detail = match (arguments.on("group"), arguments.on("verbose"), arguments.on("freq")) {
        (true, false, false) => Detail::Groups,
        (true, ..) => return Err(usage!("--group option is not compatible with other options")),
        (false, true, _) => Detail::Attr,
        (false, false, true) => Detail::Frequency,
        (false, false, false) => Detail::Name,
    };
    let (recording, mut text) = (reading::open(arguments)?, Vec::new());
    let mut show = |recording: &ferf_recording::Recording| {
        reading::warnings::about_flaws(recording);
        list(&mut text, &recording.metadata, detail, arguments.on("trace-fields"));
    };
    match recording.layout {
        Some(_) => show(&recording),
        // The pipe form names its events in records.
        None => show(Session::start(recording, Options::default())?.recording()),
    }
    terminal::end_with(text)
}
