//! The widths, headers and cells of a table.

use super::call_graph::inlined_mark;
use crate::shared::colour;
use ferf_abi::CpuMode;
use ferf_profile::columns::Aspect;
use ferf_profile::{Column, Histogram, Key, Measure, Row, Value};
use rayon::prelude::*;

use super::Style;
use crate::shared::text::{Text, hex_digits, printable, put};

pub struct Columns<'a> {
    pub histogram: &'a Histogram<'a>,
    pub style: &'a Style,
    /// It holds the style's columns, with their widths.
    pub all: Vec<(Column, usize)>,
    /// It holds the classes that each column of accesses shows.
    pub classes: Vec<(Aspect, Vec<usize>)>,
}

/// Returns the width of one event's part of a column.
fn measure_width(histogram: &Histogram, measure: Measure) -> usize {
    match measure {
        Measure::Samples | Measure::Period => 12,
        Measure::InMode(CpuMode::GuestKernel | CpuMode::GuestUser) => 9,
        Measure::LatencyChildren if histogram.events.len() == 1 => 7,
        Measure::Accesses(aspect) => CLASS_WIDTH * classes(histogram, aspect).len(),
        _ => 8,
    }
}

const CLASS_WIDTH: usize = 7;

/// Returns the classes of access that any row has.
fn classes(histogram: &Histogram, aspect: Aspect) -> Vec<usize> {
    let is_met = |&class: &usize| {
        (0..histogram.events.len()).any(|event| histogram.accesses(&histogram.rows, event, aspect, class) > 0)
    };
    (0..aspect.classes().len()).filter(is_met).collect()
}

pub(crate) fn value_width(value: &Value, nanoseconds: bool) -> usize {
    match value {
        Value::Text(text) => printable(text).len(),
        Value::Task(_, name) => 8 + printable(name).len(),
        Value::Function { name: Ok(name), inlined, .. } => {
            4 + printable(name).len() + inlined_mark(*inlined).len()
        }
        Value::Function { name: Err(_), .. } => 22,
        Value::Payload(_, text) => text.len(),
        Value::Number(_, text) => text.len(),
        Value::Place { name, .. } => 22 + name.map_or(0, |name| printable(name).len()),
        Value::Cpu(_) => 3,
        Value::Time(_) => {
            if nanoseconds {
                16
            } else {
                12
            }
        }
    }
}

impl<'a> Columns<'a> {
    pub fn new(histogram: &'a Histogram<'a>, style: &'a Style) -> Columns<'a> {
        let aspects = histogram
            .query
            .measures()
            .filter_map(|measure| if let Measure::Accesses(aspect) = measure { Some(aspect) } else { None });
        let classes = aspects.map(|aspect| (aspect, classes(histogram, aspect))).collect();
        let mut columns = Columns { histogram, style, all: Vec::new(), classes };
        let widest = |key| histogram.values(key).map(|value| value_width(&value, style.nanoseconds)).max();
        for (index, &column) in style.columns.iter().enumerate() {
            if matches!(column, Column::Key(key) if !histogram.query.applies(key, histogram.events.clone())) {
                continue;
            }
            let width = match (column, style.widths.get(index)) {
                (_, Some(&fixed @ 1..)) => fixed,
                (Column::Measure(measure), _) => measure_width(histogram, measure) * histogram.events.len(),
                // perf keeps room for an address wherever a row has no symbol.
                (Column::Key(Key::Object), _)
                    if style.separator.is_none()
                        && histogram.query.filter.objects.is_empty()
                        && histogram.has_unresolved() =>
                {
                    widest(Key::Object).unwrap_or(0).max(16)
                }
                // perf keeps room for the whole of a field, in hex unless it is a string, which has a NUL.
                (Column::Key(key @ Key::Field(number)), _) => {
                    let field = &histogram.query.fields[number as usize].field;
                    let nul = usize::from(field.is_string() && field.is_dynamic());
                    let room = if field.is_string() { field.size } else { 2 + 2 * field.size };
                    (widest(key).unwrap_or(0) + nul).max(room).max(field.name.len())
                }
                (Column::Key(Key::Trace), _) => {
                    let widest = widest(Key::Trace).unwrap_or(0) + usize::from(histogram.query.raw_trace);
                    widest.max(columns.title(column).len())
                }
                (Column::Key(key), _) => {
                    widest(key).unwrap_or(0).max(columns.title(column).len()).max(key.descriptor().min_width)
                }
            };
            columns.all.push((column, width));
        }
        columns
    }

    pub fn title(&self, column: Column) -> &'a str {
        match column {
            Column::Measure(Measure::Overhead) if self.histogram.query.children && !self.style.hierarchy => {
                "Self"
            }
            Column::Measure(Measure::Overhead) => "Overhead",
            Column::Measure(Measure::Children) => "Children",
            Column::Measure(Measure::Samples) => "Samples",
            Column::Measure(Measure::Period) => "Period",
            Column::Measure(Measure::Latency | Measure::LatencyChildren) => "Latency",
            Column::Measure(Measure::InMode(CpuMode::Kernel)) => "sys",
            Column::Measure(Measure::InMode(CpuMode::GuestKernel)) => "guest sys",
            Column::Measure(Measure::InMode(CpuMode::GuestUser)) => "guest usr",
            Column::Measure(Measure::InMode(_)) => "usr",
            Column::Measure(Measure::MeanWeight(part)) => {
                ["Weight1", "Weight2", "Weight3"][usize::from(part) - 1]
            }
            Column::Measure(Measure::Accesses(aspect)) => aspect.title(),
            Column::Key(key) => self.histogram.title(key),
        }
    }

    pub fn gap(&self) -> &str {
        self.style.separator.as_deref().unwrap_or("  ")
    }

    fn classes(&self, aspect: Aspect) -> &[usize] {
        self.classes.iter().find(|(known, _)| *known == aspect).map_or(&[], |(_, classes)| classes)
    }

    /// Writes the line that names the columns of accesses, above the names of their classes.
    fn aspects(&self, out: &mut Vec<u8>) {
        for (index, &(column, width)) in self.all.iter().enumerate() {
            out.text(if index == 0 { "# " } else { self.gap() });
            match column {
                Column::Measure(Measure::Accesses(aspect)) if width > CLASS_WIDTH => {
                    put!(out, "{:-^width$}", format!(" {} ", aspect.title()))
                }
                Column::Measure(Measure::Accesses(aspect)) => _ = out.right(aspect.title(), width),
                _ => _ = out.spaces(width),
            }
        }
        out.text("\n");
    }

    pub fn header(&self, out: &mut Vec<u8>) {
        if !self.classes.is_empty() {
            self.aspects(out);
        }
        for (index, &(column, width)) in self.all.iter().enumerate() {
            let title = &self.title(column)[..width.min(self.title(column).len())];
            out.text(if index == 0 { "# " } else { self.gap() });
            if let Column::Measure(Measure::Accesses(aspect)) = column {
                let classes = self.classes(aspect).repeat(self.histogram.events.len());
                classes
                    .into_iter()
                    .fold(&mut *out, |out, class| out.right(aspect.classes()[class].0, CLASS_WIDTH))
            } else if matches!(column, Column::Measure(_) | Column::Key(Key::Field(_))) {
                out.right(title, width)
            } else {
                out.left(title, width)
            };
        }
        out.text("\n");
        if self.style.separator.is_none() {
            for (index, &(_, width)) in self.all.iter().enumerate() {
                out.text(if index == 0 { "# " } else { "  " }).fill(b'.', width);
            }
            out.text("\n#\n");
        }
    }

    pub fn row(&self, out: &mut Vec<u8>, row: Row) {
        for (index, &(column, width)) in self.all.iter().enumerate() {
            if index > 0 || self.style.separator.is_none() {
                out.text(self.gap());
            }
            // As in perf, a last column that this table lacks still counts as the last.
            self.cell(out, &[row], column, width, self.style.columns.last() != Some(&column));
        }
        out.text("\n");
    }

    pub fn row_and_graph(&self, out: &mut Vec<u8>, row: Row) {
        self.row(out, row);
        super::call_graph::write(out, self.histogram, row, self.style);
    }

    /// `rows` have one value for a key, and are summed for a measure.
    pub fn cell(&self, out: &mut Vec<u8>, rows: &[Row], column: Column, width: usize, pad: bool) {
        let (start, histogram) = (out.len(), self.histogram);
        match column {
            Column::Measure(measure) => {
                let each = if self.style.separator.is_some() { 1 } else { width / histogram.events.len() };
                (0..histogram.events.len()).for_each(|event| self.measure(out, rows, (event, measure), each));
            }
            Column::Key(key) => self.field(out, key, &histogram.value(rows[0], key), width),
        }
        if pad {
            out.spaces((start + width).saturating_sub(out.len()));
        }
    }

    /// Writes one event's part of a column.
    #[inline]
    fn measure(&self, out: &mut Vec<u8>, rows: &[Row], (event, measure): (usize, Measure), width: usize) {
        let (histogram, width) = (self.histogram, width.saturating_sub(1));
        match measure {
            Measure::Samples | Measure::Period => {
                _ = out.text(" ").decimal(histogram.sum(rows, event, measure), width)
            }
            Measure::MeanWeight(_) => put!(out, " {:width$.1}", histogram.mean(rows, event, measure)),
            Measure::Accesses(aspect) => {
                for &class in self.classes(aspect) {
                    put!(
                        out,
                        " {:5.1}%",
                        histogram.percent(event, histogram.accesses(rows, event, aspect, class))
                    );
                }
            }
            _ => {
                let share = histogram.share_by(rows, event, measure);
                colour::paint(out, colour::of_share(share).filter(|_| self.style.colour), |out| {
                    _ = out.text(" ").percent(share, width)
                });
            }
        }
    }

    pub fn field(&self, out: &mut Vec<u8>, key: Key, value: &Value, width: usize) {
        let start = out.len();
        self.value(out, key, value, width);
        if let Some(separator) = self.style.separator.as_ref().and_then(|separator| separator.bytes().next())
        {
            // A name must not split into two fields.
            out[start..].iter_mut().filter(|byte| **byte == separator).for_each(|byte| *byte = b'.');
        }
    }

    fn value(&self, out: &mut Vec<u8>, key: Key, value: &Value, width: usize) {
        let start = out.len();
        match value {
            Value::Text(text) => _ = out.left(printable(text), width),
            Value::Task(id, name) => {
                _ = out.decimal(*id, 7).text(":").left(printable(name), width.saturating_sub(8))
            }
            Value::Function { name, mode, inlined } => {
                out.text([b'[', mode.letter(), b']', b' ']);
                match *name {
                    Ok(name) => _ = out.name(name).text(inlined_mark(*inlined)),
                    Err(address) => {
                        out.text(if address == 0 { "" } else { "0x" }).text(hex_digits(address));
                        return;
                    }
                }
            }
            Value::Payload(_, text) => {
                let indent = match key {
                    // perf puts a space before each pair.
                    Key::Trace => usize::from(self.histogram.query.raw_trace && **text != *b"N/A"),
                    _ => width.saturating_sub(text.len()),
                };
                // A row is one line, whatever the print format's layout.
                out.spaces(indent).extend(text.iter().map(|&byte| byte.max(b' ')));
            }
            Value::Number(_, text) => _ = out.left(&**text, width),
            Value::Place { name, number, mode } => {
                out.text([b'[', mode.map_or(b'X', CpuMode::letter), b']', b' ']);
                match *name {
                    Some(name) => out.name(name).text("+0x").hex(*number),
                    None => out.text(if *number == 0 { "" } else { "0x" }).text(hex_digits(*number)),
                };
            }
            Value::Cpu(cpu) => {
                return put!(out, "{}{:0width$}", if *cpu < 0 { "-" } else { "" }, cpu.unsigned_abs());
            }
            Value::Time(time) => {
                out.seconds(*time, 0, self.style.nanoseconds);
                return;
            }
        }
        out.truncate(start + width);
    }
}
