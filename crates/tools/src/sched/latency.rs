//! `ferf sched latency`.

use std::process::ExitCode;

use ferf_diagnostic::Diagnostic;

use super::analysis::histogram::Scale;
use super::analysis::latency::{Key, Latency};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::reading::traced::Naming;
use crate::shared::{reading, values};

flags! {
    struct Flags {
        reading: reading::Flags = super::reading_flags()
            + pick_as("--time <start,stop>", "only the delays that end in this stretch of time, in seconds"),
        sort: Option<Vec<Key>> = value(
            "-s, --sort <key[,key...]>",
            "sort by avg, max, switch, runtime or pid (default: the first four)",
            |text| values::words(text, &KEYS),
        ),
        /// perf's word for every CPU is -1.
        cpus: Option<Vec<u32>> = value("-C, --CPU <cpu>", "only what happened on these CPUs", |text| {
            if text == "-1" { Ok(Vec::new()) } else { values::cpus(text) }
        }),
        pids: bool = switch("-p, --pids", "a row for each thread, and not for each name"),
        histogram: bool =
            switch("-H, --histogram", "count the delays by length; with -v, for each row too"),
        hist_mode: Option<Scale> = value(
            "--hist-mode <log|linear>",
            "buckets that double (the default), or of 100 us each; implies -H",
            |text| values::one_of(text, &[("log", Scale::Log), ("linear", Scale::Linear)]),
        ),
    }
}

pub const COMMAND: Command = Command {
    name: "sched latency",
    summary: "Show how long each task waited for a CPU",
    action: &Run(run),
    ..Command::USUAL
};

const KEYS: [(&str, Key); 5] = [
    ("avg", Key::Mean),
    ("max", Key::Longest),
    ("switch", Key::Switches),
    ("runtime", Key::Runtime),
    ("pid", Key::Tid),
];

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let keys = flags.sort.clone();
    let keys = keys.unwrap_or_else(|| KEYS[..4].iter().map(|&(_, key)| key).collect());
    let cpus = flags.cpus.clone();
    let Some(mut trace) = super::open(cx, &flags.reading, Naming::Nothing)? else {
        return Ok(ExitCode::SUCCESS);
    };
    let latency = Latency::new(cpus.unwrap_or_default(), trace.times()?);
    let mut follower = super::follow(&mut trace, latency)?;
    let scale = flags.hist_mode.or(flags.histogram.then_some(Scale::Log));
    let rows = follower.analysis.watcher.rows(&follower.tasks, !flags.pids, &keys, scale);
    let mut text = Vec::new();
    super::text::latency::write(&mut text, &rows, scale, flags.reading.verbose);
    cx.print(text)?;
    super::warn(cx, &trace, &follower);
    if !trace.has("sched_stat_runtime") {
        cx.warn(Diagnostic::new(
            "the recording has no sched_stat_runtime events, so every runtime is 0",
            "make it with `ferf sched record`",
        ));
    }
    Ok(reading::finish((trace, follower)))
}
