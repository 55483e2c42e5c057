//! `--metric-only`: a line for each place and cgroup, and a column for each derived value.

use std::collections::BTreeMap;

use ferf_count::{Aggregation, Derived, Row, Table};

use super::json::{self, string};
use super::{Format, Span, digits, judged, separated, stamp, table};
use crate::shared::numbers::Numbers;
use crate::shared::text::{Text, put, shown};

/// This is the width of the narrowest column.
const WIDTH: usize = 20;

struct Grid<'a> {
    titles: Vec<String>,
    /// It holds a row of each place and cgroup, and a cell for each title.
    lines: Vec<(&'a Row<'a>, Vec<Option<&'a Derived>>)>,
    in_cgroups: bool,
}

fn grid<'a>(table: &'a Table) -> Grid<'a> {
    let mut cells: Vec<(&Row, &Derived)> =
        table.rows.iter().flat_map(|row| row.derived.iter().map(move |derived| (row, derived))).collect();
    cells.sort_by_key(|(row, derived)| (derived.rank, row.order()));
    // Watts are told apart by their event, and a metric of several core types by its PMU.
    let source = |(row, derived): (&'a Row, &'a Derived)| {
        (derived.unit.as_str(), if derived.rank.is_none() { Some(row.name) } else { derived.pmu.as_deref() })
    };
    let (mut columns, mut cgroups) = (Vec::new(), Vec::new());
    for &cell @ (row, _) in &cells {
        columns.extend((!columns.contains(&source(cell))).then(|| source(cell)));
        cgroups.extend((!cgroups.contains(&&row.event.cgroup)).then_some(&row.event.cgroup));
    }
    let mut lines = BTreeMap::<_, (&Row, Vec<_>)>::new();
    for &cell @ (row, derived) in &cells {
        let key = (cgroups.iter().position(|cgroup| **cgroup == row.event.cgroup), row.place);
        let (first, line) = lines.entry(key).or_insert_with(|| (row, vec![None; columns.len()]));
        // An uncore event's row has only one of the place's CPUs.
        *first = if row.cpus > first.cpus { row } else { first };
        if let Some(column) = columns.iter().position(|column| *column == source(cell)) {
            line[column] = Some(derived);
        }
    }
    let title = |&(unit, source): &(&str, Option<&str>)| {
        let is_ambiguous =
            unit == Derived::WATTS || columns.iter().filter(|other| other.0 == unit).count() > 1;
        source.filter(|_| is_ambiguous).map_or(unit.to_owned(), |source| format!("{unit} [{source}]"))
    };
    Grid {
        titles: columns.iter().map(title).collect(),
        lines: lines.into_values().collect(),
        in_cgroups: cgroups.iter().any(|cgroup| cgroup.is_some()),
    }
}

fn finite<'a>(cell: &Option<&'a Derived>) -> Option<&'a Derived> {
    cell.filter(|derived| derived.value.is_finite())
}

fn text(
    out: &mut Vec<u8>,
    table: &Table,
    grid: &Grid,
    numbers: &Numbers,
    span: Span,
    header: bool,
    coloured: bool,
) {
    let time = if let Span::Interval(time) = span { stamp(time) + " " } else { String::new() };
    let titles: Vec<String> = grid.titles.iter().map(shown).collect();
    table::title(out, table, span);
    if header || time.is_empty() {
        if time.is_empty() {
            out.fill(b' ', table::place_width(table.shape.aggregation));
        } else {
            out.text(table::interval_title(table));
        }
        out.fill(b' ', 1 + if grid.in_cgroups { table::cgroup("").len() } else { 0 });
        titles.iter().for_each(|title| put!(out, "{title:>WIDTH$} "));
        out.text("\n");
    }
    for (row, cells) in &grid.lines {
        out.text(&time).text(table::place(table, row));
        if grid.in_cgroups {
            out.text(table::cgroup(row.event.cgroup.as_deref().unwrap_or_default()));
        }
        for (cell, title) in cells.iter().zip(&titles) {
            let mark = if finite(cell).is_some_and(|derived| derived.estimated) { "~" } else { "" };
            let value =
                cell.map_or(String::new(), |derived| format!("{mark}{}", numbers.plain(digits(derived))));
            let value = format!("{value:>8}");
            out.fill(b' ', title.chars().count().max(WIDTH).saturating_sub(value.chars().count()).max(1));
            match cell {
                Some(derived) => judged(out, derived, &value, coloured),
                None => _ = out.text(value),
            }
        }
        out.text("\n");
    }
    table::footer(out, table, numbers, span);
}

/// perf ends each line with an empty field. Here it says whether the line has an estimate.
fn fields(out: &mut Vec<u8>, table: &Table, grid: &Grid, separator: &str, span: Span, header: bool) {
    if header {
        let aggregation = table.shape.aggregation;
        let start = [
            (matches!(span, Span::Interval(_)), "time"),
            (aggregation != Aggregation::Global, table::place_word(aggregation)),
            (aggregation.groups_cpus(), "ctrs"),
            (grid.in_cgroups, "cgroup"),
        ];
        let start = start.into_iter().filter(|(shown, _)| *shown).map(|(_, title)| title.to_owned());
        let titles = grid.titles.iter().map(|title| separated::field(title, separator));
        start.chain(titles).for_each(|title| put!(out, "{title}{separator}"));
        out.text("\n");
    }
    for (row, cells) in &grid.lines {
        let mut fields = separated::start(table, row, separator, span);
        let cgroup = row.event.cgroup.as_deref().unwrap_or_default();
        fields.extend(grid.in_cgroups.then(|| separated::field(cgroup, separator)));
        fields.extend(cells.iter().map(|cell| finite(cell).map(digits).unwrap_or_default()));
        let has_estimate = cells.iter().filter_map(finite).any(|derived| derived.estimated);
        fields.push(if has_estimate { "estimate" } else { "" }.to_owned());
        out.text(fields.join(separator)).text("\n");
    }
}

fn objects(out: &mut Vec<u8>, table: &Table, grid: &Grid, span: Span) {
    for (row, cells) in &grid.lines {
        let (mut members, cells) =
            (json::start(table, row, span), grid.titles.iter().zip(cells.iter().map(finite)));
        members.extend(row.event.cgroup.iter().map(|cgroup| ("cgroup", string(cgroup))));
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
pub fn write(out: &mut Vec<u8>, table: &Table, format: &Format, span: Span, header: bool, coloured: bool) {
    let grid = grid(table);
    match format {
        Format::Table(numbers) => text(out, table, &grid, numbers, span, header, coloured),
        Format::Separated(separator) => fields(out, table, &grid, separator, span, header),
        Format::Json => objects(out, table, &grid, span),
    }
}
