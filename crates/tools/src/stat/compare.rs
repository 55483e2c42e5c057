//! `ferf stat --compare`.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::ExitCode;

use anyhow::{Result, bail};
use ferf_count::{Aggregation, Difference, End, Shape, Sums, Table, Verdict};

use super::counting;
use super::printer::{self, Printer};
use super::session::{self, Session};
use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::values;

const USUAL_PAIRS: u64 = 10;
const USUAL_EVENTS: [&str; 8] = [
    "task-clock",
    "context-switches",
    "cpu-migrations",
    "page-faults",
    "cycles",
    "instructions",
    "branches",
    "branch-misses",
];

/// A shell's start would be counted too, so there is one only if a line needs it, and then for both.
fn commands(lines: [&OsString; 2]) -> [Vec<OsString>; 2] {
    let split = |line: &OsString| {
        let words = shlex::bytes::split(line.as_bytes())
            .filter(|_| !line.as_bytes().iter().any(|byte| b"|&;<>()$`*?[~{#!\n".contains(byte)))?;
        (!words.first()?.contains(&b'=')).then(|| words.into_iter().map(OsString::from_vec).collect())
    };
    match lines.map(split) {
        [Some(first), Some(second)] => [first, second],
        _ => lines.map(session::shell),
    }
}

/// An event's name can hold `=` too.
fn limit(text: &str) -> Result<(String, f64), String> {
    let (name, percent) = text.rsplit_once('=').ok_or("expected EVENT=PERCENT, such as instructions=2")?;
    let percent = percent
        .trim()
        .trim_end_matches('%')
        .trim_end()
        .parse()
        .ok()
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0);
    Ok((name.trim().to_owned(), percent.ok_or("expected a percentage of 0 or more after the `=`")?))
}

/// Whether the second command has passed the limit.
fn exceeds(difference: &Difference, limit: f64, printer: &Printer) -> Result<bool> {
    let (name, change) = (difference.first.name, difference.percent(difference.change));
    match difference.verdict {
        Verdict::Unknown => bail!(
            "--fail-above cannot judge `{name}`, which was not counted\n   fix: gate on an event that `ferf list` shows"
        ),
        _ if change <= limit => Ok(false),
        Verdict::Higher => {
            printer.remark(format!("failed: {name} is {change:.2}% higher, and the limit is {limit}%"));
            Ok(true)
        }
        _ => {
            printer.remark(format!("warning: {name} is {change:.2}% higher, which may be noise\n   fix: use more pairs of runs with -r"));
            Ok(false)
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let wrong = || usage!("--compare takes two commands\n   fix: put each in quotes");
    let [first, second, rest @ ..] = &arguments.operands[..] else { return Err(wrong()) };
    if [first, second].iter().any(|line| line.as_bytes().trim_ascii().is_empty()) {
        return Err(wrong());
    }
    // Each command is one word, so flags can follow them too.
    let mut all = crate::flags::parse(&super::COMMAND, rest)?
        .filter(|all| all.operands.is_empty())
        .ok_or_else(wrong)?;
    all.inherit(arguments)?;
    all.operands.push(first.clone());
    let arguments = &all;
    let unfit = ["interval-print", "table", "control", "cgroup", "for-each-cgroup"];
    if unfit.into_iter().any(|flag| arguments.on(flag)) || printer::aggregation(arguments).is_some() {
        return Err(usage!("--compare shows totals, so it takes no -A, --per-* or --{}", unfit.join(", --")));
    }
    if arguments.on("metric-only") || super::metrics::wants_topdown(arguments) {
        return Err(usage!("--compare shows counts, so it takes no --metric-only or --topdown"));
    }
    let pairs = arguments.read("repeat", values::integer)?.unwrap_or(USUAL_PAIRS);
    if pairs < 2 {
        return Err(usage!("--compare needs -r 2 or more to tell a difference from noise"));
    }
    let limits = arguments.all("fail-above").map(|given| given.read(limit)).collect::<Result<Vec<_>>>()?;
    let usual = USUAL_EVENTS.into_iter().filter(|_| !counting::is_chosen(arguments) && !arguments.on("null"));
    let needed = usual.chain(limits.iter().map(|(name, _)| name.as_str())).chain(["duration_time"]);
    let needed: Vec<String> = needed.map(str::to_owned).collect();
    let ((mut options, warnings), printer) =
        (counting::options(arguments, Aggregation::Global, &needed)?, Printer::new(arguments, None)?);
    // Only counts are compared, so each event keeps its row.
    options.plan = Default::default();
    // The names change if events have to be limited to user space.
    let events = options.events.events.clone();
    let (shape, commands) =
        (Shape { scale: printer.shape.scale, ..Shape::MERGED }, commands([first, second]));
    let mut session = Session::new(arguments, options, printer, &warnings)?;
    let (mut sums, mut setups) = ([Vec::new(), Vec::new()], [Default::default(), Default::default()]);
    // The first pair only warms the caches. Then each command goes first in turn.
    for (pair, side) in
        (0..=pairs).flat_map(|pair| [pair % 2, 1 - pair % 2].map(|side| (pair, side as usize)))
    {
        session.options.command.clone_from(&commands[side]);
        let run = session.run()?.unwrap_or_else(|signal| crate::shared::watching::probes::die_by(signal));
        match run.end {
            End::Signal(signal) => crate::shared::watching::probes::die_by(signal),
            End::Workload(status) if !status.success() => {
                bail!(
                    "'{}' failed: {status}\n   fix: end it with `|| true` if that is expected",
                    [first, second][side].display()
                )
            }
            _ => sums[side].extend((pair > 0).then(|| Sums::new(&run.setup, &run.round, &shape))),
        }
        setups[side] = run.setup;
    }
    let [a, b] = [0, 1].map(|side| Table::new(&setups[side], &sums[side], shape));
    let (differences, mut text) = (ferf_count::compare(&a, &b), Vec::new());
    let lines = [first, second].map(|line| line.to_string_lossy());
    super::text::comparison::write(
        &mut text,
        [&lines[0], &lines[1]],
        &a,
        &differences,
        &session.printer.format,
    );
    session.printer.write(&text)?;
    session.printer.finish(&a, None)?;
    for cause in b.setup.gaps().filter(|cause| a.setup.gaps().all(|told| told != *cause)) {
        session.printer.remark(format!("warning: {cause}"));
    }
    let mut failed = false;
    for (name, limit) in &limits {
        let gated = |difference: &&Difference| {
            events.iter().any(|event| event.goes_by(name) && event.number == difference.first.event.number)
        };
        let mut gated = differences.iter().filter(gated).peekable();
        if gated.peek().is_none() {
            return Err(usage!("--fail-above '{name}' must name one event, as the table does"));
        }
        for difference in gated {
            failed |= exceeds(difference, *limit, &session.printer)?;
        }
    }
    Ok(u8::from(failed).into())
}
