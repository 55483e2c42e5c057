//! Columns under two lines of titles.

use crate::shared::text::Text;

/// A `Span` is a run of columns that share their upper title.
pub(super) struct Span {
    title: &'static str,
    /// Each column has its own title and width.
    columns: Vec<(&'static str, usize)>,
    left: bool,
}

/// A lone column's upper title stands over it. That of several is centred in dashes.
pub(super) fn span(title: &'static str, columns: &[(&'static str, usize)]) -> Span {
    Span { title, columns: columns.to_vec(), left: false }
}

/// Makes a column of names, as wide as the longest.
pub(super) fn names(title: &'static str, own: &'static str) -> Span {
    Span { left: true, ..span(title, &[(own, own.len().max(title.len()))]) }
}

pub(super) struct Table(pub Vec<Span>);

impl Table {
    pub fn fit(&mut self, cells: &[String]) {
        for ((_, width), cell) in self.0.iter_mut().flat_map(|span| &mut span.columns).zip(cells) {
            *width = cell.chars().count().max(*width);
        }
    }

    fn columns(&self) -> impl Iterator<Item = (&'static str, usize, bool)> {
        self.0.iter().flat_map(|span| span.columns.iter().map(|&(title, width)| (title, width, span.left)))
    }

    /// `last` is the title of a column that follows, which has no fixed width.
    pub fn header(&self, out: &mut Vec<u8>, last: Option<&str>) {
        let upper = self.0.iter().map(|Span { title, columns, .. }| {
            let width = columns.iter().map(|(_, width)| width + 2).sum::<usize>() - 2;
            if columns.len() == 1 {
                return format!("{title:>width$}");
            }
            // In perf's titles, an odd dash is on the right over two columns, and on the left over three.
            let right =
                "-".repeat((width.saturating_sub(title.len() + 2) + usize::from(columns.len() == 2)) / 2);
            format!("{:->width$}", format!(" {title} {right}"))
        });
        let lower = self.columns().map(|(title, width, _)| format!("{title:>width$}"));
        let dots = self.columns().map(|(_, width, _)| ".".repeat(width));
        let lines: [Vec<String>; 3] = [
            upper.collect(),
            lower.chain(last.map(str::to_owned)).collect(),
            dots.chain(last.map(|_| "....".to_owned())).collect(),
        ];
        out.text("#\n");
        lines.iter().for_each(|cells| _ = out.text("# ").text(cells.join("  ").trim_end()).text("\n"));
        out.text("#\n");
    }

    /// Writes a row without the line's end.
    pub fn row<'a>(&self, out: &'a mut Vec<u8>, cells: &[String]) -> &'a mut Vec<u8> {
        for ((_, width, left), cell) in self.columns().zip(cells) {
            let gap = width.saturating_sub(cell.chars().count());
            out.spaces(2 + if left { 0 } else { gap }).text(cell).spaces(if left { gap } else { 0 });
        }
        out
    }
}
