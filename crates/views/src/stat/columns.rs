//! `--metric-only`: a line for each place, and a column for each derived value.

use std::collections::BTreeMap;

use ferf_count::{Aggregation, Derived, Notation, Place, Row, Table};

use super::json::{self, string};
use super::{Format, Numbers, Span, digits, separated, stamp, table};
use crate::text::{Text, put, shown};

/// The narrowest column.
const WIDTH: usize = 20;

struct Grid<'a> {
    titles: Vec<String>,
    /// A row of each place, and a cell for each title.
    lines: Vec<(&'a Row<'a>, Vec<Option<&'a Derived>>)>,
}

fn grid<'a>(table: &'a Table) -> Grid<'a> {
    let cells = || {
        let of = |row: &'a Row| {
            row.derived
                .iter()
                .enumerate()
                .map(move |(index, derived)| ((derived.rank, row.order(), index), row, derived))
        };
        table.rows.iter().flat_map(of)
    };
    let columns: BTreeMap<_, _> = cells().map(|(key, row, derived)| (key, (row, derived))).collect();
    let title = |&(row, derived): &(&Row, &Derived)| {
        let namesakes = || columns.values().filter(|(_, other)| other.unit == derived.unit);
        let by_event = derived.unit == Derived::WATTS || namesakes().any(|(other, _)| other.name != row.name);
        let cgroup = row
            .event
            .cgroup
            .as_deref()
            .filter(|_| namesakes().any(|(other, _)| other.event.cgroup != row.event.cgroup));
        let marks = by_event.then_some(row.name).into_iter().chain(cgroup);
        marks.fold(derived.unit.to_string(), |title, mark| format!("{title} [{mark}]"))
    };
    let (keys, mut lines) = (columns.keys().collect::<Vec<_>>(), BTreeMap::<Place, (&Row, Vec<_>)>::new());
    for (key, row, derived) in cells() {
        let (first, line) = lines.entry(row.place).or_insert_with(|| (row, vec![None; keys.len()]));
        // An uncore event's row has only one of the place's CPUs.
        *first = if row.cpus > first.cpus { row } else { first };
        line[keys.partition_point(|other| **other < key)] =
            Some(derived).filter(|derived| derived.value.is_finite());
    }
    Grid { titles: columns.values().map(title).collect(), lines: lines.into_values().collect() }
}

fn text(out: &mut Vec<u8>, table: &Table, grid: &Grid, numbers: &Numbers, span: Span, header: bool) {
    let time = if let Span::Interval(time) = span { stamp(time) + " " } else { String::new() };
    let titles: Vec<String> = grid.titles.iter().map(shown).collect();
    table::title(out, table, span);
    if header || time.is_empty() {
        let margin =
            time.len() + grid.lines.first().map_or(0, |(row, _)| table::place(table, row).chars().count());
        let start = if time.is_empty() {
            String::new()
        } else {
            format!("#           time{}", table::place_title(table))
        };
        put!(out, "{:margin$}", start.trim_end());
        titles.iter().for_each(|title| put!(out, "{title:>WIDTH$} "));
        out.text("\n");
    }
    for (row, cells) in &grid.lines {
        out.text(&time).text(table::place(table, row));
        for (cell, title) in cells.iter().zip(&titles) {
            let value = cell.map_or(String::new(), |derived| {
                let percent =
                    matches!(derived.notation, Notation::Percent | Notation::FinePercent | Notation::Share);
                let (mark, sign) = (if derived.estimated { "~" } else { "" }, if percent { "%" } else { "" });
                format!("{mark}{}{sign}", numbers.plain(digits(derived)))
            });
            put!(out, "{value:>0$} ", title.chars().count().max(WIDTH));
        }
        out.text("\n");
    }
    table::footer(out, table, numbers, span);
}

/// perf ends each line with an empty field. Here it says whether the line has an estimate.
fn fields(out: &mut Vec<u8>, table: &Table, grid: &Grid, separator: &str, span: Span, header: bool) {
    if header {
        let place: &[&str] = match table.shape.aggregation {
            Aggregation::Global => &[],
            Aggregation::Cpu => &["cpu"],
            Aggregation::Socket => &["socket", "cpus"],
            Aggregation::Die => &["die", "cpus"],
            Aggregation::Core => &["core", "cpus"],
            Aggregation::Node => &["node", "cpus"],
            Aggregation::Thread => &["comm-pid"],
        };
        let start =
            matches!(span, Span::Interval(_)).then_some(" time").into_iter().chain(place.iter().copied());
        let titles = grid.titles.iter().map(|title| separated::field(title, separator));
        start.map(str::to_owned).chain(titles).for_each(|title| put!(out, "{title}{separator}"));
        out.text("\n");
    }
    for (row, cells) in &grid.lines {
        let mut fields = separated::start(table, row, separator, span);
        fields.extend(cells.iter().map(|cell| cell.map(digits).unwrap_or_default()));
        fields.push(
            if cells.iter().flatten().any(|derived| derived.estimated) { "estimate" } else { "" }.to_owned(),
        );
        out.text(fields.join(separator)).text("\n");
    }
}

/// As later perfs write it.
fn objects(out: &mut Vec<u8>, table: &Table, grid: &Grid, span: Span) {
    for (row, cells) in &grid.lines {
        let (mut members, cells) = (json::start(table, row, span), grid.titles.iter().zip(cells));
        members.extend(
            cells
                .clone()
                .map(|(title, cell)| (title.as_str(), string(cell.map_or("none".to_owned(), digits)))),
        );
        let estimates = cells.filter(|(_, cell)| cell.is_some_and(|derived| derived.estimated));
        let estimates: Vec<String> = estimates.map(|(title, _)| string(title)).collect();
        members.extend((!estimates.is_empty()).then(|| ("estimates", format!("[{}]", estimates.join(", ")))));
        json::object(out, &members);
    }
}

/// `header` says whether the titles are due. A table of totals always has them.
pub fn write(out: &mut Vec<u8>, table: &Table, format: &Format, span: Span, header: bool) {
    let grid = grid(table);
    match format {
        Format::Table(numbers) => text(out, table, &grid, numbers, span, header),
        Format::Separated(separator) => fields(out, table, &grid, separator, span, header),
        Format::Json => objects(out, table, &grid, span),
    }
}
