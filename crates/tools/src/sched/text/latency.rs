//! `sched latency`. The percentiles follow perf's columns, which scripts find by their places.

use super::histogram;
use crate::sched::analysis::histogram::{Histogram, Scale};
use crate::sched::analysis::latency::{PERCENTILES, Row};
use crate::shared::text::{Text, put};

const TITLES: &str = "  Task                    |    Runtime     |  Count   |    Avg delay    |    Max delay    \
    |      Max delay start  |     Max delay end     |";

/// Formats a duration in the largest unit that it has one of.
fn duration(ns: u64) -> String {
    let unit = [(1e9, "s "), (1e6, "ms"), (1e3, "us")].into_iter().find(|&(size, _)| ns as f64 >= size);
    unit.map_or_else(|| format!("{ns} ns"), |(size, name)| format!("{:.3} {name}", ns as f64 / size))
}

/// With a `scale`, a histogram follows the table, and with `verbose` each row too.
pub fn write(out: &mut Vec<u8>, rows: &[Row], scale: Option<Scale>, verbose: bool) {
    let mut all = Histogram::default();
    let mut titles = TITLES.to_owned();
    titles.extend(PERCENTILES.map(|percent| format!("    p{percent} delay    |")));
    let rule = format!(" {}\n", "-".repeat(titles.len() - 1));
    put!(out, "\n{rule}{titles}\n{rule}");
    for row in rows {
        let mut task = Vec::new();
        task.name(&row.name);
        match row.tasks {
            1 => put!(&mut task, ":{}", row.tid),
            count => put!(&mut task, ":({count})"),
        }
        out.spaces(2).left(task, 22);
        put!(out, "  |{:>15} |{:9} |", duration(row.runtime), row.switches);
        put!(out, "{:>16} |{:>16} |", duration(row.mean), duration(row.longest));
        for time in [row.longest_end.saturating_sub(row.longest), row.longest_end] {
            out.seconds(time, 13, false).text(" s |");
        }
        for delay in row.percentiles {
            put!(out, "{:>16} |", duration(delay));
        }
        out.text("\n");
        if let (Some(own), Some(scale)) = (&row.histogram, scale) {
            all.add(own);
            if verbose {
                histogram::write(out, "Task Latency Histogram", own, scale);
            }
        }
    }
    let runtime = rows.iter().fold(0, |sum: u64, row| sum.saturating_add(row.runtime));
    let switches: u64 = rows.iter().map(|row| row.switches).sum();
    put!(out, "{rule}  TOTAL:                  |{:>15} |{switches:9} |\n ", duration(runtime));
    out.fill(b'-', 54).text("\n\n");
    if let Some(scale) = scale {
        histogram::write(out, "CPU Wait Latency Distribution Histogram (between snapshots)", &all, scale);
    }
}
