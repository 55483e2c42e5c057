//! The rows of the tasks, and the wakeups between them.

use foldhash::{HashMap, HashSet};

use super::canvas::{Band, Canvas};
use super::sums::Sums;
use super::{Page, ROW_GAP, Section, finish_bar, row_label};
use crate::shared::text::Text;
use crate::timechart::analysis::{Activity, Interval, Row, Wakeup};

/// A wait for a CPU of more nanoseconds than this has a darker class.
const LONG_WAIT: u64 = 10_000_000;

pub fn label(row: &Row) -> String {
    let ns = row.run_time as f64;
    row_label(row, if ns > 5e9 { format!("{:.2}s", ns / 1e9) } else { format!("{:.1}ms", ns / 1e6) })
}

/// Returns where an arrow starts and ends. It is a stub if only one of its tasks has a row.
fn arrow(waker: Option<Band>, woken: Option<Band>) -> Option<(u32, u32)> {
    Some(match (waker, woken) {
        (Some(waker), Some(woken)) if waker.top < woken.top => (waker.middle(), woken.top),
        (Some(waker), Some(woken)) => (waker.middle(), woken.bottom()),
        (Some(waker), None) => (waker.middle(), waker.bottom() + ROW_GAP / 2),
        (None, Some(woken)) => (woken.top - ROW_GAP, woken.top + ROW_GAP),
        (None, None) => return None,
    })
}

/// Returns how thick each arrow is, in hundredths of a pixel. Arrows get thinner where they are close together, and
/// most of all those of one pair of tasks, so that they never hide the bars and a rare one still stands out.
fn weights(canvas: &Canvas, wakeups: &[&Wakeup]) -> Vec<u64> {
    const STRIP: u32 = 24;
    let (mut weights, mut counts) = (Vec::with_capacity(wakeups.len()), HashMap::<_, u64>::default());
    for strip in wakeups.chunk_by(|a, b| canvas.column(a.time) / STRIP == canvas.column(b.time) / STRIP) {
        counts.clear();
        strip.iter().for_each(|wakeup| *counts.entry((wakeup.waker, wakeup.woken)).or_default() += 1);
        let thickest = (600 / counts.len() as u64).min(100);
        weights.extend(
            strip
                .iter()
                .map(|wakeup| (2 * thickest / counts[&(wakeup.waker, wakeup.woken)]).min(thickest).max(5)),
        );
    }
    weights
}

impl Page<'_> {
    pub(super) fn draw_tasks(
        &self,
        canvas: &mut Canvas,
        section: Section,
        labels: &[String],
        is_crowded: bool,
    ) {
        for (place, (&row, label)) in self.tasks.iter().zip(labels).enumerate() {
            let (row, band) = (&self.chart.rows[row], section.row(place));
            self.start_row(canvas, "process", row, band, label);
            let mut sums = Sums::standing(is_crowded, band);
            for &Interval { start, end, activity, cpu, stack } in &row.intervals {
                let (class, word) = match activity {
                    Activity::Running => (self.running_class(row, end - start), " running "),
                    Activity::Waiting if end - start > LONG_WAIT => ("WAITING", " waiting "),
                    Activity::Waiting => ("waiting", " waiting "),
                    Activity::Blocked => ("blocked", " blocked "),
                };
                if sums.takes(canvas, class, start, end) {
                    continue;
                }
                canvas.start_title().text("#").decimal(cpu, 0).text(word);
                finish_bar(canvas, class, [start, end], band, stack);
                if activity == Activity::Running && canvas.pixels(start, end) >= 1.0 {
                    canvas.inscribe("light", start, end, band.middle() + 3, &format!("CPU {cpu}"));
                }
                canvas.end_group();
            }
            sums.flush(canvas);
        }
    }

    /// Returns the wakeups that touch a row. A crowded chart gets one in each column for each pair of tasks.
    fn shown_wakeups(&self, canvas: &Canvas, bands: &[Option<Band>], is_crowded: bool) -> Vec<&Wakeup> {
        let has_row = |row: u32| bands[row as usize].is_some();
        let (mut column, mut drawn) = (0, HashSet::default());
        let mut is_first = |wakeup: &Wakeup| {
            if std::mem::replace(&mut column, canvas.column(wakeup.time)) != column {
                drawn.clear();
            }
            drawn.insert((wakeup.waker, wakeup.woken))
        };
        let touching = self
            .chart
            .wakeups
            .iter()
            .filter(|wakeup| has_row(wakeup.woken) || wakeup.waker.is_some_and(has_row));
        touching.filter(|wakeup| !is_crowded || is_first(wakeup)).collect()
    }

    /// `names` has the escaped name of each of the chart's rows.
    pub(super) fn draw_wakeups(
        &self,
        canvas: &mut Canvas,
        section: Section,
        names: &[String],
        is_crowded: bool,
    ) {
        let mut bands = vec![None; names.len()];
        self.tasks.iter().enumerate().for_each(|(place, &row)| bands[row] = Some(section.row(place)));
        let wakeups = self.shown_wakeups(canvas, &bands, is_crowded);
        let weights = weights(canvas, &wakeups);
        for (&Wakeup { time, waker, woken, stack }, weight) in wakeups.into_iter().zip(weights) {
            let (band, name) = (bands[woken as usize], &names[woken as usize]);
            let Some((from, to)) = arrow(waker.and_then(|waker| bands[waker as usize]), band) else {
                continue;
            };
            match waker {
                Some(waker) => {
                    canvas.start_title().text(&names[waker as usize]).text(" wakes up ").text(name)
                }
                None => canvas.start_title().text("Wakeup from interrupt"),
            };
            canvas.end_title();
            canvas.describe("", stack);
            let element = if waker.is_some() { "line" } else { "circle" };
            canvas.out.text("<").text(element);
            if waker.is_some() {
                canvas.place("x1", time);
                canvas.place("x2", time).text(" y1=\"").decimal(from, 0).text("\" y2=\"").decimal(to, 0);
                canvas.out.text("\" stroke-width=\"");
            } else {
                canvas.place("cx", time).text(" cy=\"").decimal(from.midpoint(to), 0).text("\" r=\"");
            }
            let size = if waker.is_some() { weight } else { (2 * weight).max(50) };
            canvas
                .out
                .decimal(size / 100, 0)
                .text(".")
                .zero_padded(size % 100, 2)
                .text("\" class=\"wakeup\"");
            canvas.close_with_stack(element, stack, |canvas| _ = canvas.out.text(name).text(" is woken in:"));
            canvas.end_group();
        }
    }
}
