//! `top --stdio`.

use ferf_profile::{Histogram, Pace};

use crate::report::text::{Columns, Style};
use crate::shared::text::{Text, put};
use crate::shared::title::Title;

/// This is what perf starts each table with, even in a pipe.
pub const CLEAR: &str = "\x1b[H\x1b[2J";

/// A `Source` is what is sampled, as the heading says it.
pub struct Source {
    /// It is a rate such as `4000Hz`, unless events differ in that.
    pub rate: Option<String>,
    /// It is a text such as `all, 2 CPUs`.
    pub target: String,
}

/// Returns the samples that were lost lately, and in all.
pub fn losses(pace: &Pace) -> String {
    format!("lost: {}/{}", pace.lost, pace.all_lost)
}

pub fn heading(out: &mut Vec<u8>, title: &Title, source: &Source, pace: &Pace) {
    let share = |part: u64| 100.0 * part as f64 / pace.samples.max(1) as f64;
    let rate = pace.samples as f64 / pace.time.as_secs_f64().max(1e-3);
    put!(
        out,
        "\n   PerfTop:{rate:8.0} irqs/sec  kernel:{:4.1}%  exact: {:4.1}% ",
        share(pace.in_kernel),
        share(pace.exact)
    );
    // perf drops samples that it is too slow for. Here they wait in the rings, and can only be lost there.
    put!(out, "{} drop: 0/0 [", losses(pace));
    if let Some(rate) = &source.rate.as_ref() {
        put!(out, "{rate} ");
    }
    out.text(title.name())
        .text("],  (")
        .name(source.target.as_bytes())
        .text(")\n")
        .fill(b'-', 79)
        .text("\n\n");
}

pub fn rows(out: &mut Vec<u8>, histogram: &Histogram, style: &Style, max: usize) {
    let columns = Columns::new(histogram, style);
    if style.hierarchy {
        return columns.hierarchy(out, max);
    }
    let rows = histogram.rows.iter().filter(|&&row| histogram.share(&[row]) >= style.limit);
    rows.take(max).for_each(|&row| columns.row_and_graph(out, row));
}
