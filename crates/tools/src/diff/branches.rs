//! `diff -c cycles` and `diff --stream`, which compare two recordings of branches.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use ferf_abi::attr::field;
use ferf_profile::blocks::{Cycles, Point, Timer, Timings, Unit};
use ferf_profile::instructions::{Counter, Counts};
use ferf_samples::{Resolver, Session};
use ferf_symbols::Source;

use super::{Flags, analysis};
use crate::report::text::blocks::range;
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::reading::{self, Reading, several};
use crate::shared::text::{Text, put, shown};

struct Read {
    session: Session,
    counts: Counts,
    timings: Timings,
}

/// A `Side` is one event of one recording.
#[derive(Clone, Copy)]
struct Side<'a> {
    read: &'a Read,
    event: usize,
}

impl<'a> Side<'a> {
    fn resolver(self) -> Resolver<'a> {
        self.read.session.resolver()
    }

    fn timings(self) -> impl Iterator<Item = (&'a [Point], &'a Cycles)> {
        let own = self.read.timings.iter().filter(move |((event, _), _)| *event == self.event);
        own.map(|((_, points), cycles)| (&points[..], cycles))
    }
}

pub fn run(cx: &Context, flags: &Flags, paths: &[PathBuf]) -> Result<ExitCode> {
    if paths.len() > 2 {
        return Err(usage!("-c cycles and --stream compare two recordings")
            .fix("compare the baseline with each in turn"));
    }
    let (unit, mut all) = (if flags.stream { Unit::Stream } else { Unit::Block }, Vec::new());
    for (opened, path) in
        several::open(cx, &flags.reading, flags.time.as_ref(), paths)?.into_iter().zip(paths)
    {
        let Reading { mut session, filter, .. } = opened.start(true, false)?;
        if !session.recording().metadata.events.iter().any(|event| event.attr.samples(field::BRANCH_STACK)) {
            return Err(failure!("{} has no branch data", path.display()).fix("record with -b"));
        }
        let (counters, timers) =
            session.fold(|| (Counter::new(&filter), Timer::new(&filter, unit)))?.into_iter().unzip();
        let (counts, timings) = (Counter::finish(counters), Timer::finish(timers, &session.resolver()));
        if timings.is_empty() && unit == Unit::Block {
            return Err(crate::report::no_cycles().context(path.display()));
        }
        all.push(Read { session, counts, timings });
    }
    let [old_events, new_events] = [0, 1].map(|side| &all[side].session.recording().metadata.events);
    let mut text = Vec::new();
    for (event, counterpart) in analysis::counterparts(old_events, new_events).into_iter().enumerate() {
        let (old, Some(new)) = (Side { read: &all[0], event }, counterpart) else { continue };
        let new = Side { read: &all[1], event: new };
        match unit {
            _ if old.timings().next().is_none() => {}
            Unit::Block => write_blocks(&mut text, old, new, flags),
            Unit::Stream => write_streams(&mut text, old, new),
        }
    }
    cx.print(text)?;
    Ok(reading::finish(all))
}

/// Returns the error of a change in percent of that change, and a chart of the changes in a few runs.
fn spread(old: &Cycles, new: &Cycles) -> String {
    let change = new.mean().abs_diff(old.mean());
    let runs = Vec::from_iter(old.examples.iter().zip(&new.examples).map(|(old, new)| old.abs_diff(*new)));
    let (least, most) = (runs.iter().min().unwrap_or(&0), runs.iter().max().unwrap_or(&0));
    let bar = |run: &u64| {
        ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(7 * (run - least) / (most - least).max(1)) as usize]
    };
    match old.error().hypot(new.error()) {
        error if error > 0.0 && change > 0 => {
            format!("±{:5.1}% {}", 100.0 * error / change as f64, String::from_iter(runs.iter().map(bar)))
        }
        _ => String::new(),
    }
}

fn write_blocks(out: &mut Vec<u8>, old: Side, new: Side, flags: &Flags) {
    // Blocks are matched by their function's name and their distances from its start.
    let name =
        |side: Side, block: &[Point]| Vec::from_iter(block.iter().map(|point| point.name(&side.resolver())));
    let counterparts = BTreeMap::from_iter(new.timings().map(|(block, cycles)| (name(new, block), cycles)));
    let (resolver, mut by_function) = (old.resolver(), BTreeMap::<_, Vec<_>>::new());
    for (block, cycles) in old.timings() {
        let other = counterparts.get(&name(old, block)).copied();
        let change = other.map(|other| other.mean() as i64 - cycles.mean() as i64);
        by_function.entry(block[0].function()).or_default().push((change, block, cycles, other));
    }
    let mut rows = Vec::new();
    for function in old.read.counts.functions(&resolver, old.event..old.event + 1).0 {
        let mut blocks = by_function.remove(&Some((function.object, function.symbol))).unwrap_or_default();
        blocks.sort_by_key(|(change, block, ..)| {
            (Reverse(change.map(i64::abs)), block[0].place.offset, block[1].place.offset)
        });
        let share =
            100.0 * function.weights[0].period as f64 / old.read.counts.total(old.event).period as f64;
        let object = resolver.object(function.object);
        let mode = if matches!(object.source, Source::Kernel(_) | Source::Module(_) | Source::Generated) {
            'k'
        } else {
            '.'
        };
        let symbol = format!("[{mode}] {}", shown(resolver.symbol_name(function.object, function.symbol)));
        for (change, block, cycles, other) in
            blocks.into_iter().filter(|(change, ..)| change.is_some() || !flags.baseline_only)
        {
            let change = format!(
                "{} {:>4}",
                range(&resolver, block),
                change.map(|change| change.to_string()).unwrap_or_default()
            );
            let spread = other.map(|other| spread(cycles, other)).unwrap_or_default();
            rows.push([format!("{share:.2}%"), change, spread, shown(&object.name), symbol.clone()]);
        }
    }
    let titles = ["Baseline", "[Program Block Range] Cycles Diff", "stddev/Hist", "Shared Object", "Symbol"];
    let widest =
        |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0).max(titles[column].len());
    let widths @ [_, _, _, object_width, _] = [8, 70, 17, widest(3), widest(4)];
    let gap = flags.field_separator.as_ref().map_or("  ".into(), |gap| gap.to_string_lossy());
    let line = |out: &mut Vec<u8>, start: &str, [share, change, spread, object, symbol]: &[String; 5]| {
        put!(out, "{start}{share:>8}{gap}{change:>70}{gap}");
        if flags.cycles_hist {
            put!(out, "{spread:>17}{gap}");
        }
        out.left(object, object_width).text(&*gap).text(symbol).text("\n");
    };
    if !flags.quiet {
        put!(out, "# Event '{}'\n#\n", shown(&resolver.metadata.events[old.event].name));
        line(out, "# ", &titles.map(String::from));
        line(out, "# ", &widths.map(|width| ".".repeat(width)));
        out.text("#\n");
    }
    rows.iter().for_each(|row| line(out, "  ", row));
}

/// A `Stream` has a line for each branch, and a heading with its mean cycles and its share of the samples.
struct Stream {
    heading: String,
    lines: Vec<String>,
}

/// Streams go by their source lines, which hold in another build.
fn hottest(side: Side) -> Vec<Stream> {
    const KEPT: usize = 5;
    let (resolver, mut names, mut streams) =
        (side.resolver(), foldhash::HashMap::default(), BTreeMap::<_, Cycles>::new());
    let name = |point: &Point| match point.function().zip(point.line(&resolver)) {
        Some(((object, symbol), line)) => {
            format!("{} {}", shown(resolver.symbol_name(object, symbol)), shown(line))
        }
        None => shown(point.name(&resolver)),
    };
    for (points, cycles) in side.timings() {
        let lines = Vec::from_iter(
            points.iter().map(|point| names.entry(point).or_insert_with(|| name(point)).clone()),
        );
        streams.entry(lines).or_default().add(cycles.clone());
    }
    let (all, mut streams): (u64, _) =
        (streams.values().map(|cycles| cycles.runs).sum(), Vec::from_iter(streams));
    streams.sort_by_key(|(_, cycles)| Reverse(cycles.runs));
    let stream = |(lines, cycles): (_, Cycles)| Stream {
        heading: format!("cycles: {}, hits: {:.2}%", cycles.mean(), 100.0 * cycles.runs as f64 / all as f64),
        lines,
    };
    streams.into_iter().take(KEPT).map(stream).collect()
}

fn write_streams(out: &mut Vec<u8>, old: Side, new: Side) {
    const RULE: &str = "--------------------------";
    let (mut old, mut new) = (hottest(old), hottest(new));
    let pairs = Vec::from_iter(old.extract_if(.., |old| new.iter().any(|new| new.lines == old.lines)));
    out.text("[ Matched hot streams ]\n");
    for (old, number) in pairs.iter().zip(1..) {
        for new in new.extract_if(.., |new| new.lines == old.lines) {
            put!(
                out,
                "\nhot chain pair {number}:\n{:>35}\t{:>35}\n{:>35}\t{RULE:>35}\n",
                old.heading,
                new.heading,
                format!("-{RULE}")
            );
            old.lines.iter().for_each(|line| put!(out, "{line:>35}\t{line:>35}\n"));
        }
    }
    for (streams, age, margin) in [(old, "old", String::new()), (new, "new", format!("{:35}\t", ""))] {
        put!(out, "\n[ Hot streams in {age} perf data only ]\n");
        for (Stream { heading, lines }, number) in streams.into_iter().zip(1..) {
            put!(out, "\nhot chain {number}:\n");
            [heading, RULE.to_owned()]
                .iter()
                .chain(&lines)
                .for_each(|line| put!(out, "{margin}{line:>35}\n"));
        }
    }
}
