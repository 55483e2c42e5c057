//! Bars that are narrower than a pixel, summed up for a chart that would otherwise be too large to open.

use super::canvas::{Band, Canvas};
use crate::shared::text::put;

/// A `Sum` stands for the short bars of one class in one column of pixels.
struct Sum {
    class: &'static str,
    count: u64,
    ns: u64,
}

/// `Sums` takes one row's bars in time order. Each column becomes a stack, whose heights are shares of its time.
pub struct Sums {
    is_on: bool,
    band: Band,
    /// Idle states hang from the top of a CPU's row, because its tasks stand on the bottom.
    hangs: bool,
    column: u32,
    sums: Vec<Sum>,
}

impl Sums {
    pub fn standing(is_on: bool, band: Band) -> Sums {
        Sums { is_on, band, hangs: false, column: 0, sums: Vec::new() }
    }

    pub fn hanging(is_on: bool, band: Band) -> Sums {
        Sums { hangs: true, ..Sums::standing(is_on, band) }
    }

    /// Returns whether it has taken the bar, which the caller must draw otherwise.
    #[inline]
    pub fn takes(&mut self, canvas: &mut Canvas, class: &'static str, start: u64, end: u64) -> bool {
        if !self.is_on || canvas.pixels(start, end) >= 1.0 {
            return false;
        }
        // The part that reaches into the next column counts there.
        let column = canvas.column(start);
        let edge =
            canvas.start.saturating_add((f64::from(column + 1 - canvas.left) / canvas.pixels_per_ns) as u64);
        let edge = edge.min(end).max(start);
        self.add(canvas, column, Sum { class, count: 1, ns: edge - start });
        if edge < end {
            self.add(canvas, column + 1, Sum { class, count: 0, ns: end - edge });
        }
        true
    }

    #[inline]
    fn add(&mut self, canvas: &mut Canvas, column: u32, new: Sum) {
        if column > self.column {
            self.flush(canvas);
            self.column = column;
        }
        match self.sums.iter_mut().find(|sum| sum.class == new.class) {
            Some(sum) => (sum.count, sum.ns) = (sum.count + new.count, sum.ns.saturating_add(new.ns)),
            None => self.sums.push(new),
        }
    }

    /// Draws the last column.
    pub fn flush(&mut self, canvas: &mut Canvas) {
        let (band, column, mut used) = (self.band, self.column, 0.0);
        // Every column has the same order, with running at the bottom.
        self.sums.sort_unstable_by_key(|sum| (!sum.class.starts_with("sample"), sum.class));
        for Sum { class, count, ns } in self.sums.drain(..) {
            let share = (ns as f64 * canvas.pixels_per_ns).min(1.0 - used);
            let (top, height) = (if self.hangs { used } else { 1.0 - used - share }, f64::from(band.height));
            used += share;
            let (top, height) = (f64::from(band.top) + top * height, share * height);
            let what = if class.starts_with("sample") { "running" } else { class };
            put!(canvas.start_title(), "{count} times {what}, in all ");
            canvas.duration(ns);
            canvas.end_title();
            put!(
                &mut canvas.out,
                "<rect x=\"{column}\" width=\"1\" y=\"{top:.2}\" height=\"{height:.2}\" class=\"{class}\"/>\n"
            );
            canvas.end_group();
        }
    }
}
