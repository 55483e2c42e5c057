//! `sched latency -H`.

use crate::sched::analysis::histogram::{BUCKETS, Histogram, Scale};
use crate::shared::text::{Text, put};

/// This is the length of a bar that stands for all delays.
const FULL_BAR: u64 = 40;

/// As in perf, a millisecond of the doubling buckets has 1024 µs.
fn range(bucket: usize, scale: Scale) -> String {
    let is_last = bucket == BUCKETS - 1;
    match (scale, bucket) {
        (Scale::Log, 0) => "< 1 us".to_owned(),
        (Scale::Log, _) if is_last => ">= 1.05 s".to_owned(),
        (Scale::Log, ..=10) => format!("{} - {} us", 1 << (bucket - 1), 1 << bucket),
        (Scale::Log, _) => format!("{} - {} ms", 1 << (bucket - 11), 1 << (bucket - 10)),
        (Scale::Linear, 0) => "< 100 us".to_owned(),
        (Scale::Linear, _) if is_last => ">= 2.1 ms".to_owned(),
        (Scale::Linear, ..10) => format!("{} - {} us", 100 * bucket, 100 * (bucket + 1)),
        (Scale::Linear, _) => format!("{:.1} - {:.1} ms", bucket as f64 / 10.0, (bucket + 1) as f64 / 10.0),
    }
}

/// Writes nothing if there are no delays.
pub fn write(out: &mut Vec<u8>, title: &str, histogram: &Histogram, scale: Scale) {
    let total @ 1.. = histogram.0.iter().sum::<u64>() else { return };
    let rule = format!(" {}\n", "-".repeat(67));
    put!(out, "\n {title} (total samples: {total})\n{rule}");
    put!(out, "  Latency Range    |      Count |    Pct | Histogram Graph\n{rule}");
    for (bucket, &count) in histogram.0.iter().enumerate().filter(|(_, count)| **count > 0) {
        let share = 100.0 * count as f64 / total as f64;
        put!(out, "  {:16} | {count:10} | {share:5.1}% | ", range(bucket, scale));
        out.fill(b'#', (FULL_BAR * count / total).max(1) as usize).text("\n");
    }
    out.text(rule);
}
