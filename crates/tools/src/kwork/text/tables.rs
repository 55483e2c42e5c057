//! `kwork report` and `kwork latency`: a row for each work on each CPU.

use super::{milliseconds, percent};
use crate::kwork::analysis::pairing::Skipped;
use crate::kwork::analysis::totals::{Measure, Row};
use crate::shared::text::{Text, put};

fn rule(out: &mut Vec<u8>) {
    out.text(" ").fill(b'-', 128).text("\n");
}

pub fn table(out: &mut Vec<u8>, rows: &[Row], measure: Measure) {
    let [first, max, start, end] = match measure {
        Measure::Runtime => ["Total Runtime", "Max runtime", "Max runtime start", "Max runtime end"],
        Measure::Delay => ["Avg delay", "Max delay", "Max delay start", "Max delay end"],
    };
    put!(
        out,
        "\n  {:30} | Cpu  | {first:13} | Count     | {max:13} | {start:19} | {end:19} |\n",
        "Kwork Name"
    );
    rule(out);
    for Row { work, sum } in rows {
        out.spaces(2).text(&work.label).text(" | ").zero_padded(work.cpu as u64, 4).text(" | ");
        match measure {
            Measure::Runtime => _ = milliseconds(out, sum.total, 10),
            Measure::Delay => put!(out, "{:10.3}", sum.total as f64 / sum.count as f64 / 1e6),
        }
        out.text(" ms | ").decimal(sum.count, 9).text(" | ");
        milliseconds(out, sum.longest, 10).text(" ms | ");
        out.seconds(sum.longest_start, 10, false).text(" s | ");
        out.seconds(sum.longest_start + sum.longest, 10, false).text(" s |\n");
    }
    rule(out);
}

pub fn summary(out: &mut Vec<u8>, rows: &[Row], span: u64) {
    let count: u64 = rows.iter().map(|row| row.sum.count).sum();
    let runtime = rows.iter().fold(0u64, |total, row| total.saturating_add(row.sum.total));
    put!(out, "  Total count            : {count:9}\n  Total runtime   (msec) : ");
    milliseconds(out, runtime, 9);
    put!(out, " ({:.3}% load average)\n  Total time span (msec) : ", percent(runtime, span));
    milliseconds(out, span, 9).text("\n");
    rule(out);
}

/// Writes the last lines. As in perf, the share of skipped events is of all the recording's `records`.
pub fn end(out: &mut Vec<u8>, &Skipped { raises, entries, exits }: &Skipped, records: u64) {
    if let all @ 1.. = raises + entries + exits {
        let share = percent(all, records);
        put!(
            out,
            "  INFO: {share:.3}% skipped events ({all} including {raises} raise, {entries} entry, {exits} exit)\n"
        );
    }
    out.text("\n");
}
