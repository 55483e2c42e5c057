//! `ferf timechart`.

mod analysis;
mod record;
mod selection;
mod svg;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use analysis::{Chart, Timeline, io};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_output::{Access, Output};
use ferf_profile::traced::Analysis;
use ferf_recording::feature::id;
use ferf_recording::{Feature, Metadata};
use svg::{Highlight, Page};

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Describe, Result, failure, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::traced::Naming;
use crate::shared::terminal::CANNOT_WRITE;
use crate::shared::{outputs, reading, values};

flags! {
    /// These two can stand before `record` too.
    struct Parts {
        power_only: bool = switch("-P, --power-only", "only the CPUs, with their idle states and frequencies"),
        tasks_only: bool = switch("-T, --tasks-only", "only what tasks do, and no idle states or frequencies"),
    }
}

impl Parts {
    fn check(&self) -> Result<()> {
        if self.power_only && self.tasks_only {
            return Err(usage!("-P and -T exclude each other").fix("leave both out to get both parts"));
        }
        Ok(())
    }
}

flags! {
    struct Flags {
        reading: reading::Flags = reading::traced::flags() + pick("kallsyms symfs vmlinux"),
        output: Option<PathBuf> =
            raw("-o, --output <file>", "where to write, or - for standard output (default: output.svg)"),
        width: Option<u32> =
            value("-w, --width <n>", "the page's width in pixels (default: 200 a second, and at least 1000)", width),
        parts: Parts = all(),
        process: Vec<String> =
            text("-p, --process <process>", "only the tasks with this name or id; it can be repeated"),
        proc_num: Option<usize> =
            value("-n, --proc-num <n>", "show at least this many of the busiest tasks (default: 15)", values::integer),
        topology: bool = switch("-t, --topology", "order the CPUs by socket and core"),
        highlight: Option<Highlight> = value(
            "--highlight <duration or task name>",
            "colour the turns of this task, or those that last at least this long, in ns or with a unit",
            highlight,
        ),
        io_skip_eagain: bool = switch("--io-skip-eagain", "leave out the calls that failed with EAGAIN"),
        io_min_time: Option<u64> =
            value("--io-min-time <time>", "draw shorter calls this long, in ns or with a unit (default: 1ms)", time),
        io_merge_dist: Option<u64> =
            value("--io-merge-dist <time>", "draw like calls that are this close as one (default: 1us)", time),
    }
}

pub const COMMAND: Command = Command {
    name: "timechart",
    summary: "Draw what each CPU and each task did over time, as SVG",
    action: &Run(run),
    operands: Operands::Words("[record [<options>] [--] [<command>]]"),
    children: &[&record::COMMAND],
    examples: &[
        ("Record the whole machine during a build", "timechart record -- make -j8"),
        ("Draw that into output.svg, with the compiler in its own colour", "timechart --highlight cc1"),
        ("Draw two programs on a wide page", "timechart -p make -p ld -w 4000 -o build.svg"),
    ],
    ..Command::USUAL
};

fn width(text: &str) -> Result<u32, Diagnostic> {
    let width = values::integer(text).ok().filter(|width| (1..=svg::WIDEST).contains(width));
    width.ok_or_else(|| diagnostic!("expected a number of pixels from 1 to {}", svg::WIDEST))
}

fn time(text: &str) -> Result<u64, Diagnostic> {
    values::duration(&text.to_ascii_lowercase(), Some(1))
}

fn highlight(text: &str) -> Result<Highlight, Diagnostic> {
    if text.is_empty() {
        return Err("expected a time, such as 5ms, or a task's name".into());
    }
    Ok(time(text).map_or_else(|_| Highlight::Name(text.to_owned()), Highlight::Lasting))
}

/// Returns each CPU's core and socket, for `--topology`.
fn places<'a>(cx: &Context, metadata: &'a Metadata) -> &'a [(i32, i32)] {
    match metadata.features.get(&id::CPU_TOPOLOGY) {
        Some(Feature::CpuTopology(topology)) if !topology.places.is_empty() => &topology.places,
        _ => {
            cx.warn("the recording has no topology, so the CPUs are in the order of their numbers");
            &[]
        }
    }
}

fn warn_of_names(cx: &Context, flags: &Flags, chart: &Chart) {
    let fix = "give a name or an id as in the rows' labels, all of which `-n 100000` shows";
    for wanted in &flags.process {
        if !chart.rows.iter().any(|row| selection::matches(row, wanted)) {
            cx.warn(Diagnostic::new(format!("-p {wanted} matches no task"), fix));
        }
    }
    if let Some(Highlight::Name(name)) = &flags.highlight
        && !chart.rows.iter().any(|row| row.is_called(name))
    {
        cx.warn(Diagnostic::new(format!("--highlight {name} matches no task"), fix));
    }
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    flags.parts.check()?;
    let path = flags.output.as_deref().unwrap_or(Path::new("output.svg"));
    let output = (path != Path::new("-")).then(|| Output::new(path, Access::Usual, &flags.reading.inputs()));
    let output = output.transpose().map_err(|cause| outputs::not_created(path, "-o", cause))?;
    let Some(mut trace) = reading::traced::open(cx, &flags.reading, Naming::Stacks, "timechart record")?
    else {
        return Ok(ExitCode::SUCCESS);
    };
    let names: Vec<_> = Timeline::TRACEPOINTS.iter().map(|tracepoint| tracepoint.name).collect();
    trace.need(&names, "scheduler, power or I/O", "timechart record")?;
    let merging = io::Options {
        skips_eagain: flags.io_skip_eagain,
        min_time: flags.io_min_time.unwrap_or(1_000_000),
        merge_distance: flags.io_merge_dist.unwrap_or(1000),
    };
    let timeline = Timeline::new(trace.has("sched_waking"), trace.has_stacks("sched_switch"), merging);
    let mut follower = trace.follow(timeline)?;
    let chart = follower.analysis.finish(&follower.tasks, &mut follower.losses);
    trace.warn(&follower, "bars are missing");
    let chart = chart.ok_or_else(|| {
        failure!("the recording has no samples to draw").fix("record for longer with `ferf timechart record`")
    })?;
    warn_of_names(cx, flags, &chart);
    let at_least = if flags.parts.power_only { 0 } else { flags.proc_num.unwrap_or(15) };
    let (online, possible) = trace.cpus();
    let has_cpus = ["sched_switch", "cpu_idle", "cpu_frequency"].iter().any(|name| trace.has(name));
    let places = if flags.topology { places(cx, trace.metadata()) } else { &[] };
    let resolver = trace.resolver();
    let page = Page {
        chart: &chart,
        // Only if all CPUs were online does their count say which they were.
        cpus: selection::cpus(&chart, if has_cpus && online == possible { online } else { 0 }, places),
        places,
        tasks: selection::tasks(&chart, &flags.process, at_least),
        io_tasks: selection::io_tasks(&chart, &flags.process, at_least),
        shows_power: !flags.parts.tasks_only,
        highlight: flags.highlight.as_ref(),
        gaps: &resolver.gaps.found,
        model: trace.metadata().text(id::CPUDESC).unwrap_or_default(),
        width: flags.width,
    };
    if page.cpus.is_empty() && page.tasks.is_empty() && page.io_tasks.is_empty() {
        return Err(failure!("there is nothing to draw")
            .fix("leave out -P, -p and -n, or record with `ferf timechart record`"));
    }
    let drawing = page.draw();
    match output {
        Some(output) => (output.write_whole(|file| drawing.write(file)))
            .map_err(|cause| outputs::not_written(path, "-o", cause))?,
        None => drawing.write(&mut cx.stdout()?).describe(CANNOT_WRITE)?,
    }
    if drawing.is_crowded {
        cx.note(Diagnostic::new(
            "there are too many bars for a browser, so those within one pixel are drawn as their sum",
            "for more detail, choose tasks with -p, or widen the page with -w",
        ));
    }
    let seconds = (chart.end - chart.start) as f64 / 1e9;
    cx.say(format!("Written {seconds:.1} seconds of trace to {}.", path.display()));
    Ok(ExitCode::SUCCESS)
}
