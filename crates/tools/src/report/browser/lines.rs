//! The text of the table.

use ferf_profile::{Column, Key, Row};

use super::outline::{Entry, Item};
use crate::report::text::{Columns, frame_name};
use crate::shared::browser::line::{Line, Look};

/// This mark stands before an entry that has samples to annotate.
pub(super) const MARK: &str = "*";
const INDENT: usize = 3;

pub(super) fn header(columns: &Columns) -> Line {
    let (mut text, mut keys) = ("  ".to_owned(), Vec::new());
    for &(column, width) in &columns.all {
        let title = columns.title(column);
        match column {
            Column::Measure(_) => text += &format!("{title:>width$.width$}  "),
            _ if columns.style.hierarchy => keys.push(title.trim()),
            Column::Key(Key::Field(_)) => text += &format!("{title:>width$.width$}  "),
            Column::Key(_) => text += &format!("{title:width$.width$}  "),
        }
    }
    Line::new((text + &keys.join(" / ")).trim_end(), Look::Strong)
}

/// `rows` are the outline's.
pub(super) fn entry(columns: &Columns, rows: &[Row], entry: &Entry, marked: bool) -> Line {
    let sign = entry.fold.map_or(" ", |(_, open)| if open { "-" } else { "+" });
    let mut line = Line::new(if marked { MARK } else { " " }, Look::Faint)
        .with(format!("{:1$}{sign}", "", INDENT * entry.depth), Look::Plain);
    let histogram = columns.histogram;
    match entry.item {
        Item::Rows { rows: ref range, only } => cells(&mut line, columns, &rows[range.clone()], only),
        Item::Frame { frame, weights, ref note } => {
            line.push(" ", Look::Plain);
            if let Some(([own, parent], graph)) = weights.zip(columns.style.call_graph) {
                let look = Look::of_share(histogram.percent(0, own.period));
                line.push(graph.amount(&mut Vec::new(), own, parent, histogram.totals[0]), look);
                line.push(" ", Look::Plain);
            }
            line.push(frame_name(&mut Vec::new(), histogram, frame), Look::Plain);
            line.push(&**note, Look::Faint);
        }
    }
    line
}

fn cells(line: &mut Line, columns: &Columns, rows: &[Row], only: Option<Key>) {
    let histogram = columns.histogram;
    for (index, &(column, width)) in columns.all.iter().enumerate() {
        let look = match column {
            Column::Measure(measure) if measure.is_share() => {
                Look::of_share(histogram.share_by(rows, 0, measure))
            }
            Column::Key(key) if only.is_some_and(|only| only != key) => continue,
            _ => Look::Plain,
        };
        let mut cell = if index == 0 { Vec::new() } else { b"  ".to_vec() };
        columns.cell(&mut cell, rows, column, width, true);
        let last = index + 1 == columns.all.len() || only.is_some_and(|only| column == Column::Key(only));
        line.push(if last { cell.trim_ascii_end() } else { &cell }, look);
    }
}
