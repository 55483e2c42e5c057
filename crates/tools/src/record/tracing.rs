//! The flags of a hardware trace, and what to say when one ends.

use anyhow::Result;
use ferf_recorder::{Snapshots, Totals, Tracing};

use super::sampling::ring_size;
use crate::flags::Arguments;
use crate::shared::reading::itrace::LOSS_FIX;
use crate::shared::terminal::warn;
use crate::shared::values;

/// `-m DATA,AUX`, either of which can be left out.
pub fn ring_sizes(arguments: &Arguments) -> Result<[Option<usize>; 2]> {
    let sizes = |text: &str| {
        let Some((data, aux)) = text.split_once(',') else { return Ok([Some(ring_size(text)?), None]) };
        let size = |text: &str| (!text.is_empty()).then(|| ring_size(text)).transpose();
        Ok([size(data.trim())?, size(aux.trim())?])
    };
    Ok(arguments.read("mmap-pages", sizes)?.unwrap_or_default())
}

fn snapshots(text: &str) -> Result<Snapshots, String> {
    let size = text.strip_prefix(['e', 'E']).unwrap_or(text);
    let (at_end, size) = (size.len() < text.len(), size.trim());
    match (!size.is_empty()).then(|| size.parse().or_else(|_| values::size(size))).transpose()? {
        size @ (None | Some(1..=0x4000_0000)) => {
            Ok(Snapshots { size: size.map(|size| size as usize), at_end })
        }
        _ => Err("a snapshot can have from one byte to 1G".to_owned()),
    }
}

pub fn tracing(arguments: &Arguments, ring_size: Option<usize>) -> Result<Tracing> {
    Ok(Tracing { ring_size, snapshots: arguments.read("snapshot", snapshots)? })
}

pub fn summarize(totals: &Totals, snapshots: bool) {
    if totals.trace_losses > 0 {
        let times = totals.trace_losses;
        warn(format!("trace was lost {times} times, because its ring was full\n   fix: {LOSS_FIX}"));
    }
    if totals.trace_collisions > 0 {
        let times = totals.trace_collisions;
        warn(format!(
            "in {times} pieces of the trace, samples were dropped because the one before was still in flight\n   \
             fix: give -c a longer period"
        ));
    }
    if snapshots && totals.traced == Some(0) {
        warn("no snapshot has any trace\n   fix: take one with SIGUSR2 or --control, or at the end with -Se");
    }
}
