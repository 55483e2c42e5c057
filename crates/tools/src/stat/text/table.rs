//! The table for people.

use ferf_count::{Aggregation, Count, Derived, Note, Place, Row, Table};

use super::{Frame, Span, amount, digits, judged, place_name, stamp, thread_name};
use crate::shared::numbers::Numbers;
use crate::shared::text::{Text, put, shown};

/// This is the width of a derived value with its mark and unit.
const DERIVED: usize = 38;

pub(super) fn title(out: &mut Vec<u8>, table: &Table, span: Span) {
    if let Span::Whole(frame) = span {
        let runs = table.elapsed.len();
        let runs = if runs > 1 { format!(" ({runs} runs)") } else { String::new() };
        put!(out, "\n Performance counter stats for {}{runs}:\n\n", shown(frame.subject));
    }
}

pub(super) fn write(out: &mut Vec<u8>, table: &Table, numbers: &Numbers, span: Span, coloured: bool) {
    let time = if let Span::Interval(time) = span { stamp(time) + " " } else { String::new() };
    title(out, table, span);
    let unit_width = unit_width(table);
    for row in &table.rows {
        let start = time.clone() + &place(table, row);
        let (amount, unit, name) = match row.heading {
            Some(heading) => (String::new(), "", heading),
            None => (numbers.grouped(&amount(row)), row.event.unit.name.as_str(), row.name),
        };
        put!(out, "{start}{amount:>18} {:unit_width$} {:32}", shown(unit), shown(name));
        out.text(row.event.cgroup.as_deref().map(cgroup).unwrap_or_default());
        let margin = 52 + unit_width + if table.shape.aggregation == Aggregation::Cpu { 8 } else { 0 };
        let further = format!("\n{start}{:margin$}", "");
        let values = row.values();
        out.fill(b' ', if values.is_empty() { DERIVED } else { 0 });
        for (index, value) in values.into_iter().enumerate() {
            derived(out.text(if index > 0 { &further } else { "" }), row, value, numbers, coloured);
        }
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
        out.text(if table.setup.set.events.is_empty() { "" } else { "\n" });
        times(out, table, numbers, frame);
    }
}

pub(super) fn unit_width(table: &Table) -> usize {
    table.rows.iter().map(|row| row.event.unit.name.len()).fold(4, usize::max)
}

pub(super) fn cgroup(path: &str) -> String {
    format!(" {:16}", shown(path))
}

/// Returns what the column of the places is called.
pub(super) fn place_word(aggregation: Aggregation) -> &'static str {
    match aggregation {
        Aggregation::Global => "",
        Aggregation::Cpu => "cpu",
        Aggregation::Socket => "socket",
        Aggregation::Die => "die",
        Aggregation::Cache(_) => "cache",
        Aggregation::Cluster => "cluster",
        Aggregation::Core => "core",
        Aggregation::Node => "node",
        Aggregation::Thread => "comm-pid",
    }
}

pub(super) fn place_width(aggregation: Aggregation) -> usize {
    match aggregation {
        Aggregation::Global => 0,
        Aggregation::Cpu | Aggregation::Socket | Aggregation::Node => 6,
        Aggregation::Die => 12,
        Aggregation::Thread => 16,
        Aggregation::Core => 18,
        Aggregation::Cluster => 20,
        Aggregation::Cache(_) => 22,
    }
}

pub(super) fn place(table: &Table, row: &Row) -> String {
    let (name, aggregation) = (place_name(table, row.place), table.shape.aggregation);
    match row.place {
        Place::Everywhere => name,
        Place::Thread(tid) => format!("{:>16}-{tid:<7} ", thread_name(table, tid)),
        Place::Core { .. } if aggregation == Aggregation::Cpu => {
            format!("{name:0$} ", place_width(Aggregation::Core))
        }
        Place::Cpu(_) => format!("{name:0$} ", place_width(aggregation)),
        _ => format!("{name:0$} {1:4} ", place_width(aggregation), row.cpus),
    }
}

fn derived(out: &mut Vec<u8>, row: &Row, derived: &Derived, numbers: &Numbers, coloured: bool) {
    let value = format!("{}{}", if row.marks(derived) { "~" } else { "" }, numbers.plain(digits(derived)));
    let (value, unit) = (format!("{value:>8}"), shown(&derived.unit));
    judged(out.text(" # "), derived, &value, coloured);
    put!(out, " {unit:0$}", DERIVED.saturating_sub(" #  ".len() + value.chars().count()));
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
        if let Some(ferf_count::CpuTimes { user, system }) = frame.times {
            out.text("\n")
                .text(line(user.as_secs_f64(), "user"))
                .text(line(system.as_secs_f64(), "sys"))
                .text("\n");
        }
        out.text("\n");
        return;
    }
    if frame.each_run {
        let margin = " ".repeat(18usize.saturating_sub(format!("{:.9}", seconds.mean).len()));
        put!(out, "{margin}# Table of individual measurements:\n");
        for run in table.elapsed.iter().map(|run| run.as_secs_f64()) {
            // One more mark for each 5% away from the mean.
            let marks = 1 + (20.0 * (run - seconds.mean) / run).abs().min(99.0) as usize;
            out.text(numbers.plain(format!(" {run:17.9} ({:+.9}) ", run - seconds.mean)))
                .fill(b'#', marks)
                .text("\n");
        }
        put!(out, "\n{margin}# Final result:\n");
    }
    out.text(numbers.plain(format!(" {:17.9} +- {:.9} seconds time elapsed", seconds.mean, seconds.error)));
    noise(out, seconds.percent(), numbers);
    out.text("\n\n");
}

/// Returns the titles of the time and the place.
pub(super) fn interval_title(table: &Table) -> String {
    let (aggregation, time) = (table.shape.aggregation, "#           time");
    let (word, width) = (place_word(aggregation), place_width(aggregation));
    match aggregation {
        Aggregation::Global => time.to_owned(),
        Aggregation::Thread => format!("{time} {:>16}-{:7}", "comm", "pid"),
        Aggregation::Cpu => format!("{time} {word:width$}"),
        _ => format!("{time} {word:width$} ctrs"),
    }
}

pub fn interval_header(out: &mut Vec<u8>, table: &Table) {
    put!(out, "{} {:>18} {:>3$} events\n", interval_title(table), "counts", "unit", unit_width(table));
}

/// Writes a line for each note, behind `#` as perf's other comments are.
pub fn notes(out: &mut Vec<u8>, notes: &[Note]) {
    const MAX_NAMED: usize = 4;
    for Note { events, cause } in notes {
        let (named, rest) = events.split_at(events.len().min(MAX_NAMED));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        let subject =
            if events.is_empty() { String::new() } else { format!("{}{more}: ", shown(named.join(", "))) };
        put!(out, "# {subject}{}. Fix: {}.\n", shown(&cause.what), cause.fix);
    }
}
