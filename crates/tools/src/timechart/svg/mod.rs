//! The page of a chart: a legend, then sections of rows under an axis of time, with their names in the left margin.
//!
//! The classes and the groups' tooltips are perf's, so that its style sheets and scripts apply.

mod canvas;
mod cpus;
mod frame;
mod io;
mod sums;
mod tasks;

use std::io::Write;

use canvas::{Band, Canvas, xml};
use ferf_samples::Gap;

use super::analysis::{Chart, Row, StackId};
use crate::shared::text::{Text, shown, xml_escaped};

pub const WIDEST: u32 = 1_000_000;
/// A section with more bars and arrows than this would take a browser many seconds to show.
const CROWDED: usize = 40_000;
const RIGHT_MARGIN: u32 = 24;
/// A section's heading and its axis take this height.
const HEADING: u32 = 34;
const ROW_GAP: u32 = 4;

#[derive(Clone)]
pub enum Highlight {
    /// It picks the turns of at least this many nanoseconds.
    Lasting(u64),
    Name(String),
}

pub struct Page<'a> {
    pub chart: &'a Chart,
    /// These three hold the rows of the sections from top to bottom, as indexes into the chart.
    pub cpus: Vec<usize>,
    pub tasks: Vec<usize>,
    pub io_tasks: Vec<usize>,
    /// It holds each CPU's core and socket, if they are to be shown.
    pub places: &'a [(i32, i32)],
    pub shows_power: bool,
    pub highlight: Option<&'a Highlight>,
    pub gaps: &'a [Gap],
    /// It is the name of the CPUs' model.
    pub model: &'a str,
    pub width: Option<u32>,
}

struct Crowding {
    cpus: bool,
    tasks: bool,
    io: bool,
}

pub struct Drawing {
    /// The file is the head and then the body.
    head: Vec<u8>,
    body: Vec<u8>,
    /// It is true if some bars were summed up.
    pub is_crowded: bool,
}

impl Drawing {
    pub fn write(&self, out: &mut impl Write) -> std::io::Result<()> {
        out.write_all(&self.head).and_then(|()| out.write_all(&self.body))
    }
}

/// A `Section` is some rows of one height.
#[derive(Clone, Copy)]
struct Section {
    /// This is where its first row starts, below its heading.
    top: u32,
    rows: u32,
    row_height: u32,
}

impl Section {
    fn below(edge: u32, rows: usize, row_height: u32) -> Section {
        Section { top: edge + if rows > 0 { HEADING } else { 0 }, rows: rows as u32, row_height }
    }

    fn row(self, place: usize) -> Band {
        Band { top: self.top + place as u32 * (self.row_height + ROW_GAP), height: self.row_height }
    }

    fn bottom(self) -> u32 {
        self.row(self.rows as usize).top
    }
}

/// Returns `name:tid (amount)`, not yet escaped. Kernel threads have long names, which would widen the margin.
fn row_label(row: &Row, amount: String) -> String {
    format!("{}:{} ({amount})", shown(&row.name).chars().take(24).collect::<String>(), row.tid)
}

impl Page<'_> {
    /// Returns whether the sections of the CPUs, of the tasks and of I/O are crowded. Each is judged by itself, so that
    /// `-p` brings a task's detail back.
    fn crowding(&self) -> Crowding {
        let Chart { rows, cpus, wakeups, stacks, .. } = self.chart;
        let on_cpus = cpus.iter().map(|cpu| if self.shows_power { cpu.bars() } else { cpu.turns.len() });
        let of_tasks = self.tasks.iter().map(|&row| rows[row].intervals.len());
        let mut is_shown = vec![false; rows.len()];
        self.tasks.iter().for_each(|&row| is_shown[row] = true);
        let arrows = wakeups.iter().filter(|wakeup| {
            is_shown[wakeup.woken as usize] || wakeup.waker.is_some_and(|waker| is_shown[waker as usize])
        });
        // A stack takes several times the text of its bar.
        let limit = if stacks.is_some() { CROWDED / 2 } else { CROWDED };
        Crowding {
            cpus: on_cpus.sum::<usize>() > limit,
            tasks: of_tasks.sum::<usize>() + arrows.take(limit + 1).count() > limit,
            io: self.io_tasks.iter().map(|&row| rows[row].calls.len()).sum::<usize>() > CROWDED,
        }
    }

    /// Returns the class of a turn of `ns` on a CPU.
    #[inline]
    fn running_class(&self, row: &Row, ns: u64) -> &'static str {
        match self.highlight {
            Some(&Highlight::Lasting(shortest)) if ns >= shortest => "sample_hi",
            Some(Highlight::Name(name)) if row.is_called(name) => "sample_hi",
            _ => "sample",
        }
    }

    /// Draws the background of a task's row, for as long as the task lived, and its name.
    fn start_row(&self, canvas: &mut Canvas, class: &str, row: &Row, band: Band, label: &str) {
        row.earlier.iter().for_each(|times| canvas.rect(class, times.start, times.end, band));
        canvas.rect(class, row.start, row.end.unwrap_or(self.chart.end).max(row.start), band);
        canvas.label("label", band.middle() + 4, &xml_escaped(label));
    }

    /// Returns the width of the page. Unless the user has chosen it, a pixel is at most 5 ms, as in perf.
    fn page_width(&self, margins: u32) -> u32 {
        const WIDEST_BY_DEFAULT: u64 = 30_000;
        let natural =
            ((self.chart.end - self.chart.start) / 5_000_000).min(WIDEST_BY_DEFAULT) as u32 + margins;
        self.width.unwrap_or(natural.max(1000)).max(margins + 100)
    }

    pub fn draw(&self) -> Drawing {
        let (chart, crowding) = (self.chart, self.crowding());
        let task_labels: Vec<_> = self.tasks.iter().map(|&row| tasks::label(&chart.rows[row])).collect();
        let io_labels: Vec<_> = self.io_tasks.iter().map(|&row| io::label(&chart.rows[row])).collect();
        let longest = task_labels.iter().chain(&io_labels).map(|label| label.chars().count()).max();
        let left = 16 + longest.unwrap_or(0).max(14) as u32 * 13 / 2;
        let width = self.page_width(left + RIGHT_MARGIN);
        let mut canvas =
            Canvas::new(chart.start, chart.end, left, width - left - RIGHT_MARGIN, chart.stacks.as_ref());
        let cpus = Section::below(self.legend(&mut canvas, width), self.cpus.len(), 36);
        let tasks = Section::below(cpus.bottom(), self.tasks.len(), 18);
        let io = Section::below(tasks.bottom(), self.io_tasks.len(), 32);
        let names: Vec<_> = chart.rows.iter().map(|row| xml(&row.name)).collect();
        self.draw_cpus(&mut canvas, cpus, &names, crowding.cpus);
        self.draw_tasks(&mut canvas, tasks, &task_labels, crowding.tasks);
        self.draw_wakeups(&mut canvas, tasks, &names, crowding.tasks);
        self.draw_io(&mut canvas, io, &io_labels, crowding.io);
        for (heading, section) in [("CPUs", cpus), ("Tasks", tasks), ("I/O", io)] {
            frame::axis(&mut canvas, heading, section);
        }
        self.mark_losses(&mut canvas, cpus, [tasks, io]);
        canvas.out.text("</svg>\n");
        Drawing {
            head: frame::head(width, io.bottom() + 12),
            body: canvas.out,
            is_crowded: crowding.cpus || crowding.tasks || crowding.io,
        }
    }
}

/// Draws a bar of the scheduler's, in a group whose tooltip is open and lacks only the bar's length.
fn finish_bar(canvas: &mut Canvas, class: &str, [start, end]: [u64; 2], band: Band, stack: Option<StackId>) {
    let heading = if class.starts_with("sample") { "Switched because:\n" } else { "Waiting on:\n" };
    canvas.duration(end - start);
    canvas.end_title();
    canvas.describe(heading, stack);
    // Nobody can point at a narrower bar.
    let pointed_at = stack.filter(|_| canvas.pixels(start, end) >= 0.2);
    canvas.start_rect(class, start, end, band);
    canvas.close_with_stack("rect", pointed_at, |canvas| {
        canvas.duration(end - start).text(". ").text(heading.trim_end());
    });
}
