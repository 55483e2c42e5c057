//! `ferf sched map`.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;

use super::text::map::{Map, Options};
use crate::flags::{Arguments, Command, Flag, Operands, switch, valued};
use crate::shared::reading::traced::Naming;
use crate::shared::{reading, tracepoint_presets as traced, values};

const FLAGS: &[Flag] = &[
    switch(' ', "compact", "give a CPU its column only when it first switches"),
    valued(' ', "cpus", "cpus", "only these CPUs, such as 0,2-3"),
    valued(' ', "color-cpus", "cpus", "highlight these CPUs, on a terminal"),
    valued(' ', "color-pids", "pids", "highlight these threads, on a terminal"),
];

pub const COMMAND: Command = Command {
    name: "sched map",
    summary: "Show what ran on each CPU, switch by switch",
    operands: Operands::None,
    flags: &[reading::INPUT_FLAGS, traced::VERBOSE, traced::DUMP, FLAGS],
    absent: "fuzzy-name task-name",
    run,
};

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let color = std::io::stdout().is_terminal();
    let options = Options {
        compact: arguments.on("compact"),
        cpus: arguments.read("cpus", values::cpus)?.unwrap_or_default(),
        colored_cpus: arguments.read("color-cpus", values::cpus)?.filter(|_| color).unwrap_or_default(),
        colored_tids: arguments.read("color-pids", values::integers)?.filter(|_| color).unwrap_or_default(),
        verbose: arguments.on("verbose"),
    };
    let Some(mut trace) = super::open(arguments, Naming::Nothing)? else { return Ok(ExitCode::SUCCESS) };
    trace.beside_output();
    let map = Map::new(options, trace.cpus().1);
    let mut follower = super::follow(&mut trace, map)?;
    // The map shows no times that a loss could spoil.
    follower.losses.unpaired = 0;
    trace.warn(&follower, "");
    Ok(reading::finish((trace, follower)))
}
