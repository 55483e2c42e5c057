//! Which tasks and CPUs get rows, and in which order.

use super::analysis::{Chart, Row};

/// Returns whether `wanted` is the task's name, its id or its process's id.
pub fn matches(row: &Row, wanted: &str) -> bool {
    row.is_called(wanted) || wanted.parse().is_ok_and(|id: i32| id == row.tid || id == row.pid)
}

/// Returns the rows that `wanted` names. If that is empty, it returns those whose `amount` reaches a threshold, which is
/// divided by ten until there are `at_least` that many. Rows without an amount have nothing to show.
fn choose(
    chart: &Chart,
    wanted: &[String],
    at_least: usize,
    mut threshold: u64,
    amount: fn(&Row) -> Option<u64>,
) -> Vec<usize> {
    if at_least == 0 {
        return Vec::new();
    }
    let rows = &chart.rows;
    let reaches = |row: &Row, threshold| amount(row).is_some_and(|amount| amount >= threshold);
    let is_wanted = |row: &Row| wanted.is_empty() || wanted.iter().any(|wanted| matches(row, wanted));
    while threshold > 0
        && (!wanted.is_empty() || rows.iter().filter(|row| reaches(row, threshold)).count() < at_least)
    {
        threshold /= 10;
    }
    let mut chosen: Vec<usize> = (0..rows.len())
        .filter(|&index| reaches(&rows[index], threshold) && is_wanted(&rows[index]))
        .collect();
    // This keeps a process's threads together, and ids mostly rise with the time of the fork. A thread's rows stay
    // in the order in which it took their names.
    chosen.sort_by_key(|&index| {
        let Row { pid, tid, .. } = rows[index];
        (if pid > 0 { pid } else { tid }, tid)
    });
    chosen
}

/// Returns the rows for the scheduler's part. The first threshold is 10 ms on a CPU.
pub fn tasks(chart: &Chart, wanted: &[String], at_least: usize) -> Vec<usize> {
    choose(chart, wanted, at_least, 10_000_000, |row| (!row.intervals.is_empty()).then_some(row.run_time))
}

/// Returns the rows for the part on I/O. The first threshold is 1 MiB.
pub fn io_tasks(chart: &Chart, wanted: &[String], at_least: usize) -> Vec<usize> {
    choose(chart, wanted, at_least, 1 << 20, |row| (!row.calls.is_empty()).then_some(row.bytes))
}

/// Returns the CPUs that did something, and the first `online` in any case. `places` has each one's core and socket.
pub fn cpus(chart: &Chart, online: usize, places: &[(i32, i32)]) -> Vec<usize> {
    let is_shown = |&cpu: &usize| cpu < online || chart.cpus.get(cpu).is_some_and(|cpu| cpu.bars() > 0);
    let mut cpus: Vec<usize> = (0..chart.cpus.len().max(online)).filter(is_shown).collect();
    cpus.sort_by_key(|&cpu| places.get(cpu).map(|&(core, socket)| (socket, core)));
    cpus
}
