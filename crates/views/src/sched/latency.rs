//! `sched latency`. The percentiles follow perf's columns, which scripts find by their places.

use ferf_analysis::sched::latency::{PERCENTILES, Row};

use crate::text::{Text, put};

const TITLES: &str = "  Task                  |   Runtime ms  | Switches | Avg delay ms    | Max delay ms    \
    | Max delay start           | Max delay end          |";

pub fn write(out: &mut Vec<u8>, rows: &[Row]) {
    let ms = |ns: u64| ns as f64 / 1e6;
    let mut titles = TITLES.to_owned();
    titles.extend(PERCENTILES.map(|percent| format!("  p{percent} delay ms   |")));
    let rule = format!(" {}\n", "-".repeat(titles.len() - 1));
    put!(out, "\n{rule}{titles}\n{rule}");
    for row in rows {
        let mut task = Vec::new();
        task.name(&row.name);
        match row.tasks {
            1 => put!(&mut task, ":{} ", row.tid),
            count => put!(&mut task, ":({count}) "),
        }
        out.spaces(2).left(task, 22);
        put!(out, "|{:11.3} ms |{:9} | ", ms(row.runtime), row.switches);
        put!(out, "avg:{:8.3} ms | max:{:8.3} ms", ms(row.mean), ms(row.longest));
        out.text(" | max start: ").seconds(row.longest_end.saturating_sub(row.longest), 5, false);
        out.text(" s | max end: ").seconds(row.longest_end, 5, false).text(" s");
        for (percent, delay) in PERCENTILES.into_iter().zip(row.percentiles) {
            put!(out, " | p{percent}:{:8.3} ms", ms(delay));
        }
        out.text("\n");
    }
    let runtime = rows.iter().fold(0, |sum: u64, row| sum.saturating_add(row.runtime));
    let switches: u64 = rows.iter().map(|row| row.switches).sum();
    out.text(" ").fill(b'-', 113);
    put!(out, "\n  TOTAL:                |{:11.3} ms |{switches:9} |\n ", ms(runtime));
    out.fill(b'-', 51).text("\n\n");
}
