//! Counts as they were read, before any scaling.

use ferf_count::{Count, Round, Setup, Table};

use crate::shared::text::{put, shown};

/// Writes each row's raw count, enabled time and running time, for `stat -v`.
pub fn raw(out: &mut Vec<u8>, table: &Table) {
    for row in table.event_rows().filter(|row| row.count != Count::Unsupported) {
        let (place, tally) = (super::place_name(table, row.place), row.tally);
        let place = if place.is_empty() { place } else { place + ": " };
        put!(out, "{}: {place}{} {} {}\n", shown(row.name), tally.raw, tally.enabled, tally.running);
    }
}

pub const SCRIPT_HEADER: &str =
    "CPU   THREAD             VAL             ENA             RUN            TIME EVENT\n";

/// Writes the output of `script` on a recording of counts.
pub fn script(out: &mut Vec<u8>, setup: &Setup, round: &Round) {
    let mut cells: Vec<_> = setup.cells.iter().zip(&round.counts).collect();
    cells.sort_by_key(|(cell, _)| (cell.event, cell.thread, cell.cpu));
    for (cell, counts) in cells {
        let (cpu, thread) = (cell.cpu.map_or(-1, i64::from), cell.thread.unwrap_or(-1));
        put!(out, "{cpu:3} {thread:8} {:15} {:15} {:15} ", counts.value, counts.enabled, counts.running);
        put!(out, "{:15} {}\n", round.elapsed.as_nanos(), shown(&setup.set.events[cell.event].name));
    }
}
