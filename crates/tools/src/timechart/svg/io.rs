//! The rows of I/O. What comes in stands above a row's middle, and what goes out hangs below it.

use foldhash::HashMap;

use super::canvas::{Band, Canvas};
use super::{Page, Section, row_label};
use crate::shared::text::Text;
use crate::timechart::analysis::Row;
use crate::timechart::analysis::io::{Call, Operation};

pub fn label(row: &Row) -> String {
    let power = (row.bytes.max(1).ilog2() / 10).min(4);
    let prefix = ["", "K", "M", "G", "T"][power as usize];
    row_label(row, format!("{:.1} {prefix}bytes", row.bytes as f64 / (1u64 << (10 * power)) as f64))
}

/// Merges the calls of one operation and outcome that start and end within one column of pixels.
fn merged_by_column(canvas: &Canvas, calls: &[Call]) -> Vec<Call> {
    let (mut merged, mut places, mut column) = (Vec::<Call>::new(), HashMap::default(), 0);
    for call in calls {
        if std::mem::replace(&mut column, canvas.column(call.start)) != column {
            places.clear();
        }
        let is_short = canvas.column(call.end) == column;
        let place = is_short.then(|| *places.entry((call.operation, call.error)).or_insert(merged.len()));
        match place.and_then(|place| merged.get_mut(place)) {
            Some(earlier) => earlier.absorb(call),
            None => merged.push(call.clone()),
        }
    }
    merged
}

/// `most` is the largest number of bytes in the row, which fills half of its height.
fn draw_call(canvas: &mut Canvas, call: &Call, row: Band, most: u64) {
    const LOWEST: u32 = 3;
    let (class, word) = match call.operation {
        Operation::Read => ("disk", "read"),
        Operation::Write => ("disk", "write"),
        Operation::Receive => ("net", "receive"),
        Operation::Send => ("net", "send"),
        Operation::Sync => ("sync", "sync"),
        Operation::Poll => ("poll", "poll"),
    };
    let (class, half) = (if call.error == 0 { class } else { "error" }, row.height / 2);
    let height = ((call.bytes as f64 / most.max(1) as f64 * f64::from(half)) as u32).max(LOWEST);
    let band = match call.operation {
        Operation::Read | Operation::Receive => Band { top: row.middle() - height, height },
        Operation::Write | Operation::Send => Band { top: row.middle(), height },
        Operation::Sync | Operation::Poll => Band { top: row.middle() - half / 2, height: half },
    };
    canvas.start_title().text("fd=").decimal(call.fd, 0).text(" error=").decimal(call.error, 0);
    canvas.out.text(" merges=").decimal(call.merges, 0);
    canvas.end_title();
    // A browser shows this inner tooltip, which can say more than perf's.
    let out = canvas.start_rect(class, call.start, call.end, band);
    out.text("><title>").decimal(call.merges + 1, 0).text(" × ").text(word);
    if call.fd >= 0 {
        out.text(" on fd ").decimal(call.fd, 0);
    }
    if call.error != 0 {
        out.text(", errno ").decimal(call.error.unsigned_abs(), 0);
    } else if call.bytes > 0 {
        out.text(", ").decimal(call.bytes, 0).text(" bytes");
    }
    out.text(", ");
    canvas.duration(call.duration).text("</title></rect>\n");
    canvas.end_group();
}

impl Page<'_> {
    pub(super) fn draw_io(&self, canvas: &mut Canvas, section: Section, labels: &[String], is_crowded: bool) {
        for (place, (&row, label)) in self.io_tasks.iter().zip(labels).enumerate() {
            let (row, band) = (&self.chart.rows[row], section.row(place));
            self.start_row(canvas, "process3", row, band, label);
            let merged = is_crowded.then(|| merged_by_column(canvas, &row.calls));
            let calls = merged.as_ref().unwrap_or(&row.calls);
            let most = calls.iter().map(|call| call.bytes).max().unwrap_or(0);
            calls.iter().for_each(|call| draw_call(canvas, call, band, most));
        }
    }
}
