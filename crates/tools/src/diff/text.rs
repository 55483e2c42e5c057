//! `diff`: a table for each event, with columns for each recording.

use std::io::{self, Write};

use ferf_profile::{Column, Histogram, Key};

use super::amounts::{Unit, relative};
use super::analysis::{Change, Comparison, Compute, Entry, FALSE_ALARMS};
use crate::report::text::Style;
use crate::report::text::columns::{Columns, value_width};
use crate::shared::text::{Text, put, shown};

/// `Noise` chooses what is said of the differences that are larger than sampling noise.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Noise {
    Nothing,
    /// Their number is given in a comment line that perf leaves empty. No line or column moves.
    Count,
    /// They are marked in a column of their own.
    Marks,
}

pub struct Layout {
    /// It holds all keys, the separator, and whether it is quiet.
    pub style: Style,
    /// It holds the keys that have a column, each with its index in the request.
    pub keys: Vec<(usize, Key)>,
    pub files: Vec<String>,
    pub list_files: bool,
    pub periods: bool,
    pub formulas: bool,
    /// If it is set, the amounts and their changes stand beside the shares.
    pub amounts: bool,
    pub noise: Noise,
}

#[derive(Clone, Copy)]
enum Part {
    Baseline,
    Change,
    AmountBefore,
    AmountChange,
    RelativeChange,
    Mark,
    Formula,
    Period,
}

/// A `Figure` is a column about one recording.
struct Figure {
    part: Part,
    recording: usize,
    title: String,
    width: usize,
}

/// This is the width of periods, and of what is computed from them.
const NUMBER: usize = 14;

fn figures(layout: &Layout, comparison: &Comparison, unit: Unit) -> Vec<Figure> {
    // No row's amount is above the largest total, and a change has a sign.
    let amount_width =
        comparison.totals.iter().map(|total| unit.amount(total.period).len()).max().unwrap_or(0);
    let (change, change_width) = match comparison.compute {
        Compute::Delta => ("Delta", 7),
        Compute::DeltaAbs => ("Delta Abs", 7),
        Compute::Ratio => ("Ratio", NUMBER),
        Compute::Weighted { .. } => ("Weighted diff", NUMBER),
    };
    let of_baseline =
        [(true, Part::Baseline, "Baseline", 0), (layout.periods, Part::Period, "Base period", NUMBER)];
    let of_others = [
        (true, Part::Change, change, change_width),
        (layout.amounts, Part::AmountBefore, "Before", amount_width),
        (layout.amounts, Part::AmountChange, "Change", amount_width + 1),
        (layout.amounts, Part::RelativeChange, "Relative", 9),
        (layout.noise == Noise::Marks, Part::Mark, "Sig", 0),
        (layout.formulas, Part::Formula, "Formula", 70),
        (layout.periods, Part::Period, "Period", NUMBER),
    ];
    let of = |recording: usize| {
        let parts = if recording == 0 { &of_baseline[..] } else { &of_others[..] };
        parts.iter().filter(|(wanted, ..)| *wanted).map(move |&(_, part, title, width)| {
            let title =
                if layout.files.len() > 2 { format!("{title}/{recording}") } else { title.to_owned() };
            Figure { part, recording, width: title.len().max(width), title }
        })
    };
    (0..layout.files.len()).flat_map(of).collect()
}

/// `baseline` is the histogram that the comparison starts from.
pub fn write_table(
    out: &mut impl Write,
    event: &str,
    unit: Unit,
    comparison: &Comparison,
    baseline: &Histogram,
    layout: &Layout,
) -> io::Result<()> {
    let (figures, separated) = (figures(layout, comparison, unit), layout.style.separator.is_some());
    let mut columns =
        Columns { classes: Vec::new(), histogram: baseline, style: &layout.style, all: Vec::new() };
    for &(index, key) in &layout.keys {
        let widths = comparison.entries.iter().map(|entry| value_width(&entry.value(index), false));
        // perf keeps room for an address wherever a row has no symbol.
        let room = match key {
            _ if !comparison.has_unresolved => 0,
            Key::Object if !separated && baseline.query.filter.objects.is_empty() => 16,
            Key::Symbol => 22,
            _ => 0,
        };
        let width = widths.fold(room.max(columns.title(Column::Key(key)).len()), usize::max);
        columns.all.push((Column::Key(key), width));
    }
    let mut text = Vec::new();
    if !layout.style.quiet {
        heading(&mut text, event, unit, comparison, layout);
        header(&mut text, &figures, &columns);
    }
    for entry in &comparison.entries {
        for (index, figure) in figures.iter().enumerate() {
            text.text(if index > 0 || !separated { columns.gap() } else { "" });
            let cell = cell(comparison, entry, figure, unit, separated);
            match separated {
                true => text.left(cell, figure.width),
                false => text.right(cell, figure.width),
            };
        }
        for (&(index, key), &(_, width)) in layout.keys.iter().zip(&columns.all) {
            let start = text.text(columns.gap()).len();
            columns.field(&mut text, key, &entry.value(index), width);
            // As in perf, a last key without a column still counts as the last.
            if layout.style.columns.last() != Some(&Column::Key(key)) {
                text.spaces((start + width).saturating_sub(text.len()));
            }
        }
        if text.text("\n").len() >= 1 << 16 {
            out.write_all(&text)?;
            text.clear();
        }
    }
    out.write_all(&text)
}

fn heading(out: &mut Vec<u8>, event: &str, unit: Unit, comparison: &Comparison, layout: &Layout) {
    put!(out, "# Event '{}'\n#", shown(event));
    let old = comparison.totals[0].period;
    if layout.amounts && old > 0 {
        put!(out, " Total: {}", unit.amount(old));
        for new in comparison.totals[1..].iter().map(|total| total.period) {
            put!(out, ", then {} ({})", unit.amount(new), relative(old, new));
        }
        out.text("\n#");
    }
    if layout.noise != Noise::Nothing && comparison.tested > 0 {
        let (count, confidence) = (comparison.beyond_noise(), 100.0 * (1.0 - FALSE_ALARMS));
        put!(
            out,
            " Larger than sampling noise ({confidence:.0}% confidence): {count} of {}",
            comparison.tested
        );
        out.text(match (count, layout.noise) {
            (0, _) => "",
            (_, Noise::Marks) => ", marked *",
            _ => ", which --noise marks",
        });
    }
    out.text("\n");
    if layout.list_files {
        out.text("# Data files:\n");
        for (index, file) in layout.files.iter().enumerate() {
            put!(out, "#  [{index}] {} {}\n", shown(file), if index == 0 { "(Baseline)" } else { "" });
        }
        out.text("#\n");
    }
}

fn header(out: &mut Vec<u8>, figures: &[Figure], columns: &Columns) {
    for (index, figure) in figures.iter().enumerate() {
        out.text(if index == 0 { "# " } else { columns.gap() }).right(&figure.title, figure.width);
    }
    for &(column, width) in &columns.all {
        out.text(columns.gap()).left(columns.title(column), width);
    }
    out.text("\n");
    if columns.style.separator.is_none() {
        let widths =
            figures.iter().map(|figure| figure.width).chain(columns.all.iter().map(|&(_, width)| width));
        for (index, width) in widths.enumerate() {
            out.text(if index == 0 { "# " } else { "  " }).fill(b'.', width);
        }
        out.text("\n#\n");
    }
}

fn cell(comparison: &Comparison, entry: &Entry, figure: &Figure, unit: Unit, separated: bool) -> String {
    let &Figure { part, recording, width, .. } = figure;
    let (old, new) = (entry.cells[0].period(), entry.cells[recording].period());
    match (part, comparison.change(entry, recording)) {
        (Part::Mark, _) => if entry.cells[recording].beyond_noise { "*" } else { "" }.to_owned(),
        (Part::AmountBefore | Part::AmountChange | Part::RelativeChange, _)
            if old == 0 && new == 0 || comparison.totals[recording].period == 0 =>
        {
            String::new()
        }
        (Part::AmountBefore, _) => unit.amount(old),
        (Part::AmountChange, _) => unit.change(old, new),
        (Part::RelativeChange, _) => relative(old, new),
        (Part::Period, None) if recording == 0 => "0".to_owned(),
        (_, None) => String::new(),
        (Part::Period, _) => new.to_string(),
        (Part::Baseline, _) => {
            format!("{:.2}{}", comparison.percent(entry, 0), if separated { "" } else { "%" })
        }
        (Part::Change, Some(Change::Undefined)) => "N/A".to_owned(),
        (Part::Change, Some(Change::Delta(points))) => format!("{points:+.2}%"),
        (Part::Change, Some(Change::Ratio(ratio))) => format!("{ratio:NUMBER$.6}"),
        (Part::Change, Some(Change::Weighted(amount))) => format!("{:width$}", format!("{amount:NUMBER$}")),
        (Part::Formula, _) => match comparison.compute {
            Compute::Delta | Compute::DeltaAbs => {
                let [old_total, new_total] =
                    [0, recording].map(|recording| comparison.totals[recording].period);
                format!("({new} * 100 / {new_total}) - ({old} * 100 / {old_total})")
            }
            Compute::Ratio => format!("{new} / {old}"),
            Compute::Weighted { baseline, other } => format!("({new} * {other}) - ({old} * {baseline})"),
        },
    }
}
