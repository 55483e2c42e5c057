//! The table for people.

use ferf_count::{Aggregation, Count, Derived, Notation, Note, Place, Row, Table};

use super::{Frame, Numbers, Span, amount, digits, place_name, stamp, thread_name};
use crate::text::{Text, put, shown};

/// The width of a derived value with its mark and unit.
const DERIVED: usize = 35;

pub(super) fn title(out: &mut Vec<u8>, table: &Table, span: Span) {
    if let Span::Whole(frame) = span {
        let runs = table.elapsed.len();
        let runs = if runs > 1 { format!(" ({runs} runs)") } else { String::new() };
        put!(out, "\n Performance counter stats for {}{runs}:\n\n", shown(frame.subject));
    }
}

pub(super) fn write(out: &mut Vec<u8>, table: &Table, numbers: &Numbers, span: Span) {
    let time = if let Span::Interval(time) = span { stamp(time) + " " } else { String::new() };
    title(out, table, span);
    let unit_width = unit_width(table);
    for row in &table.rows {
        let (start, counted) = (time.clone() + &place(table, row), row.count.value().is_some());
        let (name, unit, width) =
            (shown(row.name), shown(&row.event.unit.name), if counted { 32 } else { 25 });
        put!(out, "{start}{:>18} {unit:unit_width$} {name:width$}", numbers.grouped(&amount(row)));
        row.event.cgroup.iter().for_each(|cgroup| put!(out, " {}", shown(cgroup)));
        let further =
            format!("\n{start}{:1$}", "", if table.shape.aggregation == Aggregation::Cpu { 57 } else { 49 });
        let values: Vec<String> =
            row.values().into_iter().map(|value| derived(row, value, numbers)).collect();
        put!(out, "{:DERIVED$}", values.join(&further));
        noise(out, row.amount.percent(), numbers);
        if matches!(row.count, Count::Estimated { .. } | Count::NeverScheduled) {
            put!(out, "  ({}%)", numbers.plain(format!("{:.2}", row.tally.percent_running())));
        }
        out.text("\n");
    }
    footer(out, table, numbers, span);
}

pub(super) fn footer(out: &mut Vec<u8>, table: &Table, numbers: &Numbers, span: Span) {
    if let Span::Whole(frame) = span {
        out.text(if table.rows.is_empty() { "" } else { "\n" });
        times(out, table, numbers, frame);
    }
}

pub(super) fn unit_width(table: &Table) -> usize {
    table.rows.iter().map(|row| row.event.unit.name.len()).fold(4, usize::max)
}

pub(super) fn place(table: &Table, row: &Row) -> String {
    let (name, cpus) = (place_name(table, row.place), row.cpus);
    // perf pads the last number of a name.
    let padded = |width: usize| {
        format!("{name:0$}", name.trim_end_matches(|sign: char| sign.is_ascii_digit()).len() + width)
    };
    match row.place {
        Place::Everywhere => name,
        Place::Cpu(_) => padded(7) + " ",
        Place::Core { .. } if table.shape.aggregation == Aggregation::Cpu => padded(3) + " ",
        Place::Core { .. } | Place::Die { .. } => format!("{} {cpus:4} ", padded(8)),
        Place::Socket(_) | Place::Node(_) => format!("{} {cpus:4} ", padded(5)),
        Place::Thread(tid) => format!("{:>16}-{tid:<8} ", thread_name(table, tid)),
    }
}

fn derived(row: &Row, derived: &Derived, numbers: &Numbers) -> String {
    let value = format!("{}{}", if row.marks(derived) { "~" } else { "" }, digits(derived));
    let number = match derived.notation {
        Notation::Ratio => format!("{value:>7} "),
        Notation::FineRatio | Notation::Tenths | Notation::Metric(_) => format!("{value:>8}"),
        Notation::Percent => format!("{value:>7}%"),
        Notation::FinePercent => format!("{value:>8} %"),
        Notation::Share => format!("{value:>8}%"),
    };
    format!("{:DERIVED$}", format!(" # {} {}", numbers.plain(number), shown(&*derived.unit)))
}

fn noise(out: &mut Vec<u8>, percent: f64, numbers: &Numbers) {
    if percent != 0.0 {
        put!(out, "  ( +-{}% )", numbers.plain(format!("{percent:6.2}")));
    }
}

fn times(out: &mut Vec<u8>, table: &Table, numbers: &Numbers, frame: Frame) {
    let seconds = table.seconds();
    let line = |seconds: f64, what| format!(" {} seconds {what}\n", numbers.plain(format!("{seconds:17.9}")));
    if table.elapsed.len() < 2 {
        out.text(line(seconds.mean, "time elapsed"));
        if let Some([user, system]) = frame.times {
            out.text("\n")
                .text(line(user.as_secs_f64(), "user"))
                .text(line(system.as_secs_f64(), "sys"))
                .text("\n");
        }
        out.text("\n");
        return;
    }
    // Two more decimals than it takes to reach the error's first digit.
    let decimals = (2.0 - libm::log10(seconds.error).floor()).clamp(2.0, 11.0) as usize;
    if frame.each_run {
        let margin = " ".repeat(16 - decimals);
        put!(out, "{margin}# Table of individual measurements:\n");
        for run in table.elapsed.iter().map(|run| run.as_secs_f64()) {
            // One more mark for each 5% away from the mean.
            let marks = 1 + (20.0 * (run - seconds.mean) / run).abs().min(99.0) as usize;
            out.text(numbers.plain(format!(" {run:17.decimals$} ({:+.decimals$}) ", run - seconds.mean)))
                .fill(b'#', marks)
                .text("\n");
        }
        put!(out, "\n{margin}# Final result:\n");
    }
    out.text(numbers.plain(format!(
        " {:17.decimals$} +- {:.decimals$} seconds time elapsed",
        seconds.mean, seconds.error
    )));
    noise(out, seconds.percent(), numbers);
    out.text("\n\n");
}

pub(super) fn place_title(table: &Table) -> &'static str {
    match table.shape.aggregation {
        Aggregation::Global => "",
        Aggregation::Cpu => " CPU       ",
        Aggregation::Socket => " socket cpus",
        Aggregation::Die => " die          cpus",
        Aggregation::Core => " core            cpus",
        Aggregation::Node => " node   cpus",
        Aggregation::Thread => "             comm-pid     ",
    }
}

pub fn interval_header(out: &mut Vec<u8>, table: &Table) {
    let place = place_title(table);
    put!(out, "#           time{place}             counts {:>1$} events\n", "unit", unit_width(table));
}

/// A line for each, behind `#` as perf's other comments are.
pub fn notes(out: &mut Vec<u8>, notes: &[Note]) {
    const MOST_NAMED: usize = 4;
    for Note { events, cause } in notes {
        let (named, rest) = events.split_at(events.len().min(MOST_NAMED));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        let subject =
            if events.is_empty() { String::new() } else { format!("{}{more}: ", shown(named.join(", "))) };
        put!(out, "# {subject}{}. Fix: {}.\n", shown(&cause.what), cause.fix);
    }
}
