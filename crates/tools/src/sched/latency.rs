//! `ferf sched latency`.

use std::process::ExitCode;

use anyhow::Result;

use super::analysis::latency::{Key, Latency};
use crate::flags::{Arguments, Command, Flag, Operands, switch, valued};
use crate::shared::reading::traced::Naming;
use crate::shared::{reading, terminal, tracepoint_presets as traced, values};

const FLAGS: &[Flag] = &[
    valued('s', "sort", "key[,key...]", "sort by avg, max, switch, runtime or pid (default: the first four)"),
    valued('C', "CPU", "cpu", "only what happened on these CPUs"),
    switch('p', "pids", "a row for each thread, and not for each name"),
];

pub const COMMAND: Command = Command {
    name: "sched latency",
    summary: "Show how long each task waited for a CPU",
    operands: Operands::None,
    flags: &[reading::INPUT_FLAGS, traced::VERBOSE, traced::DUMP, FLAGS],
    absent: "H:histogram hist-mode time",
    run,
};

const KEYS: [(&str, Key); 5] = [
    ("avg", Key::Mean),
    ("max", Key::Longest),
    ("switch", Key::Switches),
    ("runtime", Key::Runtime),
    ("pid", Key::Tid),
];

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let keys = arguments.read("sort", |text| values::words(text, &KEYS))?;
    let keys = keys.unwrap_or_else(|| KEYS[..4].iter().map(|&(_, key)| key).collect());
    // perf's word for every CPU.
    let cpus =
        arguments.read("CPU", |text| if text == "-1" { Ok(Vec::new()) } else { values::cpus(text) })?;
    let Some(mut trace) = super::open(arguments, Naming::Nothing)? else { return Ok(ExitCode::SUCCESS) };
    let mut follower = super::follow(&mut trace, Latency::new(cpus.unwrap_or_default()))?;
    let rows = follower.analysis.watcher.rows(&follower.tasks, !arguments.on("pids"), &keys);
    let mut text = Vec::new();
    super::text::latency::write(&mut text, &rows);
    terminal::print(text)?;
    super::warn(&trace, &follower);
    if !trace.has("sched_stat_runtime") {
        terminal::warn(
            "the recording has no sched_stat_runtime events, so every runtime is 0\n   fix: make it with `ferf sched record`",
        );
    }
    Ok(reading::finish((trace, follower)))
}
