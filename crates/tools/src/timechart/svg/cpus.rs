//! The rows of the CPUs: which task ran, how deep the CPU slept, and how fast it went.

use super::canvas::{Band, Canvas};
use super::sums::Sums;
use super::{Page, Section, finish_bar};
use crate::shared::text::{Text, put};
use crate::timechart::analysis::{Level, Turn};

/// Deeper states share the last class.
const IDLE_CLASSES: [&str; 7] = ["c0", "c1", "c2", "c3", "c4", "c5", "c6"];

impl Page<'_> {
    /// `names` has the escaped name of each of the chart's rows.
    pub(super) fn draw_cpus(
        &self,
        canvas: &mut Canvas,
        section: Section,
        names: &[String],
        is_crowded: bool,
    ) {
        let chart = self.chart;
        let fastest = chart.cpus.iter().flat_map(|cpu| &cpu.frequencies).map(|level| level.value).max();
        for (place, &number) in self.cpus.iter().enumerate() {
            let band = section.row(place);
            canvas.rect("cpu", chart.start, chart.end, band);
            canvas.label("label", band.middle() + 2, &format!("CPU {number}"));
            if let Some((core, socket)) = self.places.get(number) {
                canvas.label("detail", band.middle() + 13, &format!("socket {socket}, core {core}"));
            }
            let Some(cpu) = chart.cpus.get(number) else { continue };
            if self.shows_power {
                idle_states(canvas, &cpu.idle, band, is_crowded);
            }
            self.turns(canvas, &cpu.turns, band, names, is_crowded);
            if let Some(fastest) = fastest.filter(|_| self.shows_power) {
                frequencies(canvas, &cpu.frequencies, band, fastest, is_crowded);
            }
        }
    }

    fn turns(&self, canvas: &mut Canvas, turns: &[Turn], band: Band, names: &[String], is_crowded: bool) {
        let mut sums = Sums::standing(is_crowded, band);
        for &Turn { start, end, row, stack } in turns {
            let (task, name) = (&self.chart.rows[row as usize], &names[row as usize]);
            let class = self.running_class(task, end - start);
            if !sums.takes(canvas, class, start, end) {
                canvas.start_title().decimal(task.tid, 0).text(" ").text(name).text(" running ");
                finish_bar(canvas, class, [start, end], band, stack);
                canvas.inscribe("light", start, end, band.bottom() - 4, name);
                canvas.end_group();
            }
        }
        sums.flush(canvas);
    }
}

fn idle_states(canvas: &mut Canvas, levels: &[Level], band: Band, is_crowded: bool) {
    let mut sums = Sums::hanging(is_crowded, band);
    for &Level { start, end, value } in levels {
        let class = IDLE_CLASSES[(value as usize).min(IDLE_CLASSES.len() - 1)];
        if !sums.takes(canvas, class, start, end) {
            canvas.start_title().text("C").decimal(value, 0).text(" ");
            canvas.duration(end - start);
            canvas.end_title();
            canvas.rect(class, start, end, band);
            if canvas.pixels(start, end) >= 1.0 {
                canvas.inscribe("dark", start, end, band.bottom() - 4, &format!("C{value}"));
            }
            canvas.end_group();
        }
    }
    sums.flush(canvas);
}

/// Draws each frequency as a line, whose height is its share of the highest in the chart.
fn frequencies(canvas: &mut Canvas, levels: &[Level], band: Band, fastest: u32, is_crowded: bool) {
    let mut last_column = None;
    for &Level { start, end, value } in levels {
        let column = Some(canvas.column(start));
        if is_crowded
            && canvas.pixels(start, end) < 1.0
            && std::mem::replace(&mut last_column, column) == column
        {
            continue;
        }
        let speed = match value {
            1_000_000.. => format!("{:.2} GHz", f64::from(value) / 1e6),
            _ => format!("{} MHz", value / 1000),
        };
        canvas.start_title().text(&speed).text(" ");
        canvas.duration(end - start);
        canvas.end_title();
        // The line keeps clear of the names at the bottom of the row, and leaves room for its own above it.
        let (lowest, range) = (band.bottom() - 12, band.height - 22);
        let y = f64::from(lowest) - f64::from(range) * f64::from(value) / f64::from(fastest.max(1));
        canvas.out.text("<line");
        canvas.place("x1", start);
        put!(canvas.place("x2", end), " y1=\"{y:.1}\" y2=\"{y:.1}\" class=\"pstate\"/>\n");
        canvas.inscribe("speed", start, end, y as u32 - 2, &speed);
        canvas.end_group();
    }
}
