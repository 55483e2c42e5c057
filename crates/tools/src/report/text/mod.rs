//! `report --stdio`: a table for each event or group.

pub mod blocks;
mod branch_notes;
pub(crate) mod call_graph;
pub(crate) mod columns;
mod hierarchy;
pub mod json;

use std::io::{self, Write};
use std::ops::Range;

pub use branch_notes::note;
pub use call_graph::{CallGraph, Shape, Unit, frame_name};
pub use columns::Columns;
use ferf_profile::{Column, Histogram, Labels, Mode, Query, Row};
use rayon::prelude::*;

use crate::shared::text::{Text, put, rounded, shown};
use crate::shared::title::Title;

#[derive(Clone, Debug, Default)]
pub struct Style {
    pub columns: Vec<Column>,
    pub separator: Option<String>,
    /// It holds the widths that the user fixed, by column. Zero leaves one to be measured.
    pub widths: Vec<usize>,
    pub call_graph: Option<CallGraph>,
    pub hierarchy: bool,
    /// It is true if `--sort` starts with the symbol.
    pub symbol_first: bool,
    /// It is the share under which rows are left out.
    pub limit: f64,
    pub nanoseconds: bool,
    /// There are no comment lines.
    pub quiet: bool,
    pub colour: bool,
    /// It is the socket that the rows are narrowed to.
    pub socket: Option<u32>,
    /// It is `--time`, as it was typed.
    pub time_slices: Option<String>,
    /// It is set for memory accesses, whose heading names their keys.
    pub sort_order: Option<String>,
}

impl Style {
    /// Returns a histogram that has the call trees which this style shows.
    pub fn histogram<'a>(&self, labels: &'a Labels, query: &'a Query, events: Range<usize>) -> Histogram<'a> {
        let mut histogram = Histogram::new(labels, query, events);
        if let Some(graph) = &self.call_graph {
            histogram.prepare_call_trees(graph.min_row_share());
        }
        histogram
    }
}

pub fn write_table(
    out: &mut impl Write,
    histogram: &Histogram,
    title: &Title,
    style: &Style,
) -> io::Result<()> {
    let (columns, mut text) = (Columns::new(histogram, style), Vec::new());
    if !style.quiet {
        heading(&mut text, histogram, title, style);
    }
    if style.hierarchy {
        hierarchy::write(&mut text, &columns);
        return out.write_all(text.text("\n\n"));
    }
    if !style.quiet {
        columns.header(&mut text);
    }
    out.write_all(&text)?;
    for_rows(out, histogram, style, |text, row| columns.row_and_graph(text, row))?;
    out.write_all(b"\n\n")
}

/// Formats the rows that reach the limit in parallel, and writes them in order.
fn for_rows(
    out: &mut impl Write,
    histogram: &Histogram,
    style: &Style,
    format: impl Fn(&mut Vec<u8>, Row) + Sync,
) -> io::Result<()> {
    let rows: Vec<Row> = histogram
        .rows
        .iter()
        .copied()
        .filter(|&row| style.limit == 0.0 || histogram.share(&[row]) >= style.limit)
        .collect();
    // The first rows have the large call trees, so they are shared out in small parts.
    let (mut rest, mut part) = (&rows[..], 1);
    while !rest.is_empty() {
        let (now, later) = rest.split_at(rest.len().min(64 * part));
        let texts: Vec<Vec<u8>> = (now.par_chunks(part).with_max_len(1))
            .map(|rows| {
                let mut text = Vec::with_capacity(128 * rows.len());
                histogram.prefetch(rows);
                rows.iter().for_each(|&row| format(&mut text, row));
                text
            })
            .collect();
        texts.iter().try_for_each(|text| out.write_all(text))?;
        (rest, part) = (later, (4 * part).min(256));
    }
    Ok(())
}

fn heading(out: &mut Vec<u8>, histogram: &Histogram, title: &Title, style: &Style) {
    let [samples, count] = about(histogram, title, style);
    put!(out, "# {samples}\n# {count}\n");
    style.socket.iter().for_each(|socket| put!(out, "# Processor Socket: {socket}\n"));
    style.sort_order.iter().for_each(|keys| put!(out, "# Sort order   : {}\n", shown(keys)));
    out.text("#\n");
}

/// Returns how many samples a table has and of what, and the sum of their periods.
pub fn about(histogram: &Histogram, title: &Title, style: &Style) -> [String; 2] {
    let total: ferf_profile::Weight = histogram.totals.iter().copied().sum();
    let samples = rounded(total.samples);
    let plural = if title.group.is_some() || title.events.len() > 1 { "s" } else { "" };
    let borrowed = if histogram.query.borrows_chains { ", show reference callgraph" } else { "" };
    let slices = style.time_slices.as_ref().map(|slices| format!(" (time slices: {})", shown(slices)));
    [
        format!(
            "Samples: {samples} of event{plural} '{}'{borrowed}{}",
            title.name(),
            slices.unwrap_or_default()
        ),
        match histogram.query.mode {
            Mode::Memory => format!("Total weight : {}", total.period),
            _ => format!("Event count (approx.): {}", total.period),
        },
    ]
}
