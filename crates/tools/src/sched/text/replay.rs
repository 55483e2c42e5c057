//! `sched replay`.

use crate::sched::analysis::plan::{Part, Step};
use crate::sched::analysis::player::{Calibration, Timing};
use crate::shared::text::{Text, printable, put};

pub fn plan(out: &mut Vec<u8>, calibration: &Calibration, parts: &[Part]) {
    for (what, time) in [
        ("run measurement overhead:", calibration.run_overhead),
        ("sleep measurement overhead:", calibration.sleep_overhead),
        ("the run test took", calibration.run_test),
        ("the sleep test took", calibration.sleep_test),
    ] {
        put!(out, "{what} {} nsecs\n", time.as_nanos());
    }
    let mut counts = [0u64; 3];
    for step in parts.iter().flat_map(|part| &part.steps) {
        counts[match step {
            Step::Run(_) => 0,
            Step::Sleep(_) | Step::Wait => 1,
            Step::Wake(_) => 2,
        }] += 1;
    }
    for (what, count) in ["nr_run_events:", "nr_sleep_events:", "nr_wakeup_events:"].into_iter().zip(counts) {
        put!(out, "{what:22}{count}\n");
    }
    for (index, part) in parts.iter().enumerate() {
        put!(out, "task {index:6} (");
        out.right(printable(&part.name), 20);
        put!(out, ":{:10}), nr_events: {}\n", part.tid, part.steps.len());
    }
    out.fill(b'-', 60).text("\n");
}

/// Describes the run with this number, which counts from 1, and the sum of all so far.
pub fn run(number: u64, took: Timing, sum: Timing) -> String {
    let [wall, cpu] = [took.wall, took.cpu].map(|time| 1e3 * time.as_secs_f64());
    let [mean_wall, mean_cpu] = [sum.wall, sum.cpu].map(|time| 1e3 * time.as_secs_f64() / number as f64);
    format!("#{number:<3}: {wall:.3}, ravg: {mean_wall:.2}, cpu: {cpu:.2} / {mean_cpu:.2}\n")
}
