//! `report --threads`.

use std::collections::{BTreeMap, BTreeSet};

use ferf_recording::Metadata;
use ferf_samples::ThreadCount;

use crate::shared::text::{Text, shown};

/// Writes a line for each thread, or if `raw` for each of its counts.
pub fn write(out: &mut Vec<u8>, metadata: &Metadata, counts: &[ThreadCount], raw: bool) {
    let mut sums = BTreeMap::<(i32, i32), BTreeMap<usize, u64>>::new();
    for &ThreadCount { pid, tid, event, value } in counts {
        let sum = sums.entry((pid, tid)).or_default().entry(event).or_default();
        *sum = sum.saturating_add(value);
    }
    let events = BTreeSet::from_iter(counts.iter().map(|count| count.event));
    let name = |&event: &usize| shown(&metadata.events[event].name);
    let mut lines = vec![Vec::from(["PID", "TID"].map(String::from))];
    match raw {
        true => lines[0].extend(["Name", "Raw", "Count"].map(String::from)),
        false => lines[0].extend(events.iter().map(name)),
    }
    for ((pid, tid), sums) in sums {
        let line = |cells: Vec<String>| [vec![pid.to_string(), tid.to_string()], cells].concat();
        let count = |event| sums.get(event).unwrap_or(&0).to_string();
        match raw {
            true => lines.extend(
                events.iter().map(|event| line(vec![name(event), format!("{event:x}"), count(event)])),
            ),
            false => lines.push(line(events.iter().map(count).collect())),
        }
    }
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..lines[0].len()).map(width));
    for (index, line) in lines.iter().enumerate() {
        for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
            out.text(if (index, column) == (0, 0) { "# " } else { "  " }).right(cell, width);
        }
        out.text("\n");
    }
}
