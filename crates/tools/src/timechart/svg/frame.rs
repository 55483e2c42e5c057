//! What surrounds the rows: the legend, the axes, and the marks of lost events.

use super::canvas::{Band, Canvas, xml};
use super::{Page, Section};
use crate::shared::text::{Text, put};

/// The style sheet refers to these.
const DEFINITIONS: &str = r##"<marker id="arrow" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="5" markerHeight="5" orient="auto">
<path d="M0 0L6 3L0 6z"/></marker>
<pattern id="hatching" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
<path d="M1 0v6" stroke="#000" stroke-opacity="0.5" stroke-width="1.5"/></pattern>
"##;

/// Returns the start of the file, up to its first shape.
pub fn head(width: u32, height: u32) -> Vec<u8> {
    let mut head = Vec::new();
    head.text("<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"no\"?>\n");
    put!(&mut head, "<svg width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\"");
    head.text(" version=\"1.1\" xmlns=\"http://www.w3.org/2000/svg\">\n");
    // Chromium looks for the page's title again at each tooltip. Without one here, a large chart takes minutes to load.
    head.text("<title>timechart</title>\n<defs>\n<style type=\"text/css\">\n");
    head.text(include_str!("style.css")).text("</style>\n").text(DEFINITIONS).text("</defs>\n");
    head.text("<rect width=\"100%\" height=\"100%\" class=\"page\"/>\n");
    head
}

impl Page<'_> {
    /// Returns the classes that the page can have, with their meanings.
    fn keys(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let cpus = &self.chart.cpus;
        let (has_turns, has_tasks) = (cpus.iter().any(|cpu| !cpu.turns.is_empty()), !self.tasks.is_empty());
        let idle_states = cpus.iter().flat_map(|cpu| &cpu.idle).filter(|_| self.shows_power);
        let deepest = idle_states.map(|level| level.value).max();
        let has_frequencies = self.shows_power && cpus.iter().any(|cpu| !cpu.frequencies.is_empty());
        let has_io = !self.io_tasks.is_empty();
        let keys = [
            (has_turns, "sample", "Running"),
            (has_turns && self.highlight.is_some(), "sample_hi", "Highlighted"),
            (deepest.is_some(), "c1", "Idle"),
            (deepest > Some(1), "c3", "Deeper Idle"),
            (deepest > Some(3), "c6", "Deepest Idle"),
            (has_frequencies, "pstate", "Frequency"),
            (has_tasks, "process2", "Sleeping"),
            (has_tasks, "waiting", "Waiting for cpu"),
            (has_tasks, "blocked", "Blocked on IO"),
            (has_tasks, "wakeup", "Wakeup"),
            (has_io, "disk", "Disk"),
            (has_io, "net", "Network"),
            (has_io, "sync", "Sync"),
            (has_io, "poll", "Poll"),
            (has_io, "error", "Error"),
            (!self.gaps.is_empty(), "lost", "Events lost"),
        ];
        keys.into_iter().filter(|(is_shown, ..)| *is_shown).map(|(_, class, meaning)| (class, meaning))
    }

    /// Draws the title and the legend, and returns where they end.
    pub(super) fn legend(&self, canvas: &mut Canvas, width: u32) -> u32 {
        const LINE: u32 = 18;
        let (out, chart) = (&mut canvas.out, self.chart);
        out.text("<text x=\"8\" y=\"16\">")
            .seconds(chart.end - chart.start, 0, false)
            .text(" s, from the time ");
        out.seconds(chart.start, 0, false).text(if self.model.is_empty() { "" } else { ", on " });
        out.text(xml(self.model.trim())).text("</text>\n<g id=\"legend\">\n");
        let (mut x, mut y) = (8, 26);
        for (class, meaning) in self.keys() {
            let room = 32 + meaning.len() as u32 * 6;
            if x + room > width {
                (x, y) = (8, y + LINE);
            }
            let (right, middle) = (x + 12, y + 6);
            match class {
                "pstate" | "wakeup" => {
                    put!(
                        out,
                        "<line x1=\"{x}\" x2=\"{right}\" y1=\"{middle}\" y2=\"{middle}\" class=\"{class}\"/>\n"
                    );
                }
                _ => put!(out, "<rect x=\"{x}\" width=\"12\" y=\"{y}\" height=\"12\" class=\"{class}\"/>\n"),
            }
            put!(out, "<text x=\"{}\" y=\"{}\">{meaning}</text>\n", right + 5, middle + 4);
            x += room;
        }
        canvas.end_group();
        y + LINE
    }

    /// Hatches the times in which a ring was full: in its CPU's row, and across all tasks, because they move.
    pub(super) fn mark_losses(&self, canvas: &mut Canvas, cpus: Section, others: [Section; 2]) {
        let whole = |section: Section| Band { top: section.top, height: section.bottom() - section.top };
        for gap in self.gaps.iter().filter(|gap| gap.from <= gap.to) {
            let own = match gap.cpu {
                Some(cpu) => self.cpus.iter().position(|&shown| shown == cpu).map(|place| cpus.row(place)),
                None => Some(whole(cpus)),
            };
            canvas.out.text("<g pointer-events=\"none\">\n");
            for band in own.into_iter().chain(others.map(whole)).filter(|band| band.height > 0) {
                canvas.rect("lost", gap.from, gap.to, band);
            }
            canvas.end_group();
        }
    }
}

/// Returns the time between two ticks, which is 1, 2 or 5 times a power of ten.
fn tick_distance(pixels_per_ns: f64) -> u64 {
    const CLOSEST: f64 = 70.0;
    let mut distances = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    distances.find(|&distance| distance as f64 * pixels_per_ns >= CLOSEST).unwrap_or(u64::MAX)
}

/// Draws a section's heading, and over its rows a grid whose times count from the start of the chart.
pub fn axis(canvas: &mut Canvas, heading: &str, section: Section) {
    if section.rows == 0 {
        return;
    }
    let (top, bottom, baseline) = (section.top - 5, section.bottom(), section.top - 9);
    put!(&mut canvas.out, "<text x=\"8\" y=\"{baseline}\" class=\"heading\">{heading}</text>\n");
    let distance = tick_distance(canvas.pixels_per_ns);
    let (size, unit) = match distance {
        100_000_000.. => (1e9, "s"),
        100_000.. => (1e6, "ms"),
        _ => (1e3, "us"),
    };
    for offset in (0..=(canvas.end - canvas.start) / distance).map(|tick| tick * distance) {
        let time = canvas.start + offset;
        canvas.out.text("<line");
        canvas.place("x1", time);
        put!(canvas.place("x2", time), " y1=\"{top}\" y2=\"{bottom}\" class=\"grid\"/>\n<text");
        put!(
            canvas.place("x", time),
            " y=\"{baseline}\" class=\"tick\">{} {unit}</text>\n",
            offset as f64 / size
        );
    }
}
