//! `kmem stat`.
//!
//! A column has perf's width until something does not fit, and then all of it widens.

mod gfp;
pub mod page;
pub mod slab;

use crate::shared::text::Text;

/// A locale's separator can take several bytes, so this counts characters.
fn pad(out: &mut Vec<u8>, cell: &str, width: usize, right_aligned: bool) {
    let room = width.saturating_sub(cell.chars().count());
    if right_aligned {
        out.spaces(room).text(cell)
    } else {
        out.text(cell).spaces(room)
    };
}

/// Writes what is around the rows. `cut` is the last cell of a line of dots, if some were left out.
fn frame(
    out: &mut Vec<u8>,
    titles: &[&str],
    widths: &[usize],
    cut: Option<&str>,
    rows: impl FnOnce(&mut Vec<u8>),
) {
    let rule = |out: &mut Vec<u8>| _ = out.fill(b'-', 105).text("\n");
    rule(out);
    line(out, widths, titles.iter().map(|&title| (title, false)));
    rule(out);
    rows(out);
    if let Some(last) = cut {
        line(
            out,
            widths,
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
