//! `ferf stat --compare`.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::ExitCode;

use ferf_count::{Aggregation, Difference, End, Shape, Sums, Table, Verdict};
use ferf_diagnostic::diagnostic;

use super::printer::Printer;
use super::session::{self, Session};
use super::{Flags, counting};
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::{Grammar, Parsed};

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

/// Returns whether the second command has passed the limit.
fn exceeds(difference: &Difference, limit: f64, printer: &Printer) -> Result<bool> {
    let (name, change) = (difference.first.name, difference.percent(difference.change));
    match difference.verdict {
        Verdict::Unknown => Err(failure!("--fail-above cannot judge `{name}`, which was not counted")
            .fix("gate on an event that `ferf list` shows")),
        _ if change <= limit => Ok(false),
        Verdict::Higher => {
            printer.remarks.say(format!("failed: {name} is {change:.2}% higher, and the limit is {limit}%"));
            Ok(true)
        }
        _ => {
            printer.remarks.warn(
                diagnostic!("{name} is {change:.2}% higher, which may be noise")
                    .fix("use more pairs of runs with -r"),
            );
            Ok(false)
        }
    }
}

/// Makes the two commands the values of `--compare`. Each is one word, so flags can follow them too.
pub fn regroup(grammar: &Grammar, mut parsed: Parsed) -> Result<Option<Parsed>> {
    if !parsed.in_force().any(|given| given.on && given.name.is("compare")) {
        return Ok(Some(parsed));
    }
    let wrong = || usage!("--compare takes two commands").fix("put each in quotes");
    let operands = std::mem::take(&mut parsed.operands);
    let [first, second, rest @ ..] = &operands[..] else { return Err(wrong()) };
    if [first, second].iter().any(|line| line.as_bytes().trim_ascii().is_empty()) {
        return Err(wrong());
    }
    parsed
        .given
        .extend(grammar.parse(rest)?.filter(|rest| rest.operands.is_empty()).ok_or_else(wrong)?.given);
    parsed.given.retain(|given| !given.name.is("compare"));
    parsed.given.extend([first, second].map(|line| grammar.give("compare", line.clone())));
    Ok(Some(parsed))
}

pub fn run(cx: &Context, typed: &Flags) -> Result<ExitCode> {
    let (first, second, mut flags) = (&typed.compare[0], &typed.compare[1], typed.clone());
    flags.watch.command = vec![first.clone()];
    let (flags, watch) = (&flags, &typed.watch);
    let by_cgroup = !watch.cgroup.is_empty() || flags.for_each_cgroup.is_some();
    if flags.interval_print.is_some()
        || flags.table
        || watch.control.is_some()
        || by_cgroup
        || flags.aggregation().is_some()
    {
        return Err(usage!(
            "--compare shows totals, so it takes no -A, --per-* or --interval-print, --table, --control, --cgroup, --for-each-cgroup"
        ));
    }
    if flags.show.metric_only == Some(true)
        || flags.wants_topdown()
        || flags.smi_cost
        || flags.iostat.is_some()
    {
        return Err(usage!(
            "--compare shows counts, so it takes no --metric-only or --topdown, --smi-cost, --iostat"
        ));
    }
    if flags.show.hide_zero_events {
        return Err(usage!("--compare shows every event, so it takes no --hide-zero-events"));
    }
    let pairs = flags.repeat.unwrap_or(USUAL_PAIRS);
    if pairs < 2 {
        return Err(usage!("--compare needs -r 2 or more to tell a difference from noise"));
    }
    let limits = &flags.fail_above;
    let usual = USUAL_EVENTS.into_iter().filter(|_| !flags.chooses_events() && !flags.null);
    let needed = usual.chain(limits.iter().map(|limit| limit.event.as_str())).chain(["duration_time"]);
    let needed: Vec<String> = needed.map(str::to_owned).collect();
    let ((mut options, warnings), printer) =
        (counting::options(cx, flags, Aggregation::Global, &needed)?, Printer::new(cx, flags, None)?);
    // Only counts are compared, so each event keeps its row.
    options.plan = Default::default();
    // The names change if events have to be limited to user space.
    let events = options.events.events.clone();
    let (shape, commands) =
        (Shape { scale: printer.shape.scale, ..Shape::MERGED }, commands([first, second]));
    let mut session = Session::new(cx, flags, options, printer, &warnings)?;
    let (mut sums, mut setups) = ([Vec::new(), Vec::new()], [Default::default(), Default::default()]);
    // The first pair only warms the caches. Then each command goes first in turn.
    for (pair, side) in
        (0..=pairs).flat_map(|pair| [pair % 2, 1 - pair % 2].map(|side| (pair, side as usize)))
    {
        session.options.command.clone_from(&commands[side]);
        let run = session.run()?.unwrap_or_else(|signal| cx.die_by(signal));
        match run.end {
            End::Signal(signal) => cx.die_by(signal),
            End::Workload(status) if !status.success() => {
                return Err(failure!("'{}' failed: {status}", [first, second][side].display())
                    .fix("end it with `|| true` if that is expected"));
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
        session.printer.remarks.warn(cause);
    }
    let mut failed = false;
    for super::flags::Limit { event: name, percent: limit } in limits {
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
