//! The lines that several benchmarks print.

use std::time::Duration;

use super::Bench;
use crate::shared::failure::Result;

/// Returns the mean, and its standard error in percent.
pub fn mean(values: &[f64]) -> (f64, f64) {
    let spread = ferf_count::Spread::of(values.iter().copied());
    (spread.mean, spread.percent())
}

pub fn total_time(bench: &Bench, elapsed: Duration) -> Result<()> {
    let seconds = format!("{}.{:03}", elapsed.as_secs(), elapsed.subsec_millis());
    bench.line(if bench.is_simple { seconds } else { format!("     Total time: {seconds} [sec]") })
}

pub fn time_per_operation(bench: &Bench, operations: u32, elapsed: Duration) -> Result<()> {
    total_time(bench, elapsed)?;
    let each = elapsed.as_secs_f64() / f64::from(operations);
    bench.comment(format!("\n {:14.6} usecs/op\n {:14} ops/sec", each * 1e6, each.recip() as u64))
}

pub fn rate(operations: u64, elapsed: Duration) -> u64 {
    (operations as f64 / elapsed.as_secs_f64()) as u64
}

/// Returns the last line of a benchmark whose threads each count their operations.
pub fn average_rate(operations: &[u64], elapsed: Duration) -> String {
    let (average, error) = mean(&Vec::from_iter(operations.iter().map(|&own| rate(own, elapsed) as f64)));
    format!("Averaged {} operations/sec (+- {error:.2}%), total secs = {}", average as u64, elapsed.as_secs())
}

/// Returns the addresses of the first and the last item.
pub fn address_range<T>(items: &[T]) -> String {
    match items {
        [first, .., last] => format!("{first:p} ... {last:p}"),
        _ => format!("{:p}", items.as_ptr()),
    }
}

pub fn summary(bench: &Bench, what: String) -> Result<()> {
    bench.line(format!("Run summary [PID {}]: {what}.\n", std::process::id()))
}
