//! `kmem stat`.
//!
//! A column has perf's width until something does not fit, and then all of it widens.

mod gfp;
pub mod page;
pub mod slab;

use crate::text::Text;

struct Column {
    title: &'static str,
    /// The least.
    width: usize,
    right_aligned: bool,
}

const fn left(title: &'static str, width: usize) -> Column {
    Column { title, width, right_aligned: false }
}

const fn right(title: &'static str, width: usize) -> Column {
    Column { title, width, right_aligned: true }
}

/// A locale's separator can take several bytes, so this counts characters.
fn pad(out: &mut Vec<u8>, cell: &str, width: usize, right_aligned: bool) {
    let room = width.saturating_sub(cell.chars().count());
    if right_aligned {
        out.spaces(room).text(cell)
    } else {
        out.text(cell).spaces(room)
    };
}

/// `cut` is the last cell of a line of dots, if rows were left out.
fn table<const N: usize>(out: &mut Vec<u8>, columns: &[Column], rows: &[[String; N]], cut: Option<&str>) {
    // The columns are the last of each row's cells.
    let first = N - columns.len();
    let widest = |(column, index): (&Column, usize)| {
        rows.iter().map(|row| row[index].chars().count()).fold(column.width, usize::max)
    };
    let widths: Vec<usize> = columns.iter().zip(first..).map(widest).collect();
    let rule = |out: &mut Vec<u8>| _ = out.fill(b'-', 105).text("\n");
    rule(out);
    line(out, &widths, columns.iter().map(|column| (column.title, false)));
    rule(out);
    for row in rows {
        line(
            out,
            &widths,
            row[first..].iter().zip(columns).map(|(cell, column)| (&**cell, column.right_aligned)),
        );
    }
    if let Some(last) = cut {
        line(
            out,
            &widths,
            std::iter::repeat_n("...", widths.len() - 1).chain([last]).map(|cell| (cell, false)),
        );
    }
    rule(out);
}

/// Each cell comes with whether it is right-aligned.
fn line<'a>(out: &mut Vec<u8>, widths: &[usize], cells: impl Iterator<Item = (&'a str, bool)>) {
    for (index, (cell, right_aligned)) in cells.enumerate() {
        let width = if index + 1 == widths.len() { 0 } else { widths[index] };
        pad(out.text(if index == 0 { " " } else { " | " }), cell, width, right_aligned);
    }
    out.text("\n");
}
