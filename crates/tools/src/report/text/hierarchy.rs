//! `--hierarchy`: each sort key one level deeper than the one before.

use ferf_profile::{Column, Key, Row};

use super::call_graph;
use super::columns::Columns;
use crate::shared::text::{Text, put};

const INDENT: usize = 3;

struct Hierarchy<'a> {
    columns: &'a Columns<'a>,
    measures: Vec<(Column, usize)>,
    keys: Vec<(Key, usize)>,
    /// It pushes the keys right, so that the deepest level's measures still fit before them.
    room: usize,
}

impl Columns<'_> {
    /// Writes the first `max` lines, with no header.
    pub fn hierarchy(&self, out: &mut Vec<u8>, max: usize) {
        let mut text = Vec::new();
        Hierarchy::new(self).level(&mut text, &self.histogram.rows, 0);
        text.split_inclusive(|&byte| byte == b'\n').take(max).for_each(|line| _ = out.text(line));
    }
}

pub(super) fn write(out: &mut Vec<u8>, columns: &Columns) {
    let hierarchy = Hierarchy::new(columns);
    if !columns.style.quiet {
        hierarchy.header(out);
    }
    hierarchy.level(out, &columns.histogram.rows, 0);
}

impl<'a> Hierarchy<'a> {
    fn new(columns: &'a Columns<'a>) -> Hierarchy<'a> {
        let measures =
            columns.all.iter().copied().filter(|(column, _)| matches!(column, Column::Measure(_))).collect();
        let keys: Vec<_> =
            columns.all.iter().filter_map(|&(column, width)| Some((column.key()?, width))).collect();
        let room = if columns.style.separator.is_some() { 0 } else { INDENT * keys.len().saturating_sub(1) };
        Hierarchy { columns, measures, keys, room }
    }

    fn header(&self, out: &mut Vec<u8>) {
        let columns = self.columns;
        out.text("# ").spaces(self.room);
        self.measures
            .iter()
            .for_each(|&(column, width)| _ = out.right(columns.title(column), width).text(columns.gap()));
        let titles: Vec<_> =
            self.keys.iter().map(|&(key, _)| columns.title(Column::Key(key)).trim()).collect();
        out.text(titles.join(" / ")).text("\n# ").fill(b'.', self.room);
        for (index, &(_, width)) in self.measures.iter().enumerate() {
            out.text(if index == 0 { "" } else { columns.style.separator.as_deref().unwrap_or("..") })
                .fill(b'.', width);
        }
        let widest =
            self.keys.iter().enumerate().map(|(depth, (_, width))| INDENT * depth + width).max().unwrap_or(0);
        out.text(columns.gap()).fill(b'.', widest.max(titles.join(" / ").len())).text("\n#\n");
    }

    fn level(&self, out: &mut Vec<u8>, rows: &[Row], depth: usize) {
        let (columns, histogram, style) = (self.columns, self.columns.histogram, self.columns.style);
        let Some(&(key, width)) = self.keys.get(depth) else {
            return rows.iter().for_each(|&row| call_graph::write(out, histogram, row, style));
        };
        let mut groups = histogram.group_by(rows, key);
        groups.retain(|group| histogram.share(group) >= style.limit);
        if groups.is_empty() && depth > 0 {
            let measures: usize = self.measures.iter().map(|(_, width)| 2 + width).sum();
            put!(out.spaces(measures + self.room + INDENT * depth + 2), "no entry >= {:.2}%\n", style.limit);
        }
        for group in groups {
            out.spaces(INDENT * depth);
            for (index, &(column, width)) in self.measures.iter().enumerate() {
                out.text(if index == 0 && style.separator.is_some() { "" } else { columns.gap() });
                columns.cell(out, &group, column, width, true);
            }
            let mut cell = Vec::new();
            columns.cell(&mut cell, &group, Column::Key(key), width, false);
            out.spaces(self.room).text(columns.gap()).text(cell.trim_ascii_start()).text("\n");
            self.level(out, &group, depth + 1);
        }
    }
}
