//! `report --waits`: where threads wait, the longest waits, and what ended them.

mod analysis;
mod gather;
mod json;
mod text;

pub use analysis::Waits;
use ferf_diagnostic::Diagnostic;
use ferf_recording::{Event, Metadata};
pub use gather::{Gatherer, query};

use super::Flags;
use crate::shared::failure::{Result, failure};
use crate::shared::reading::waits::about_missing_stacks;

const LONGEST_WAITS: usize = 10;

/// Returns how many of the longest waits to list, if waits are to be shown. Those of `--wall` are unless a flag shapes the
/// usual table, or asks for it in another form.
pub fn wanted(flags: &Flags, metadata: &Metadata) -> Result<Option<usize>> {
    if let Some(count) = flags.waits {
        return match metadata.events.iter().any(Event::has_spans) {
            true => Ok(Some(count.unwrap_or(LONGEST_WAITS))),
            false => Err(failure!("the recording has no waits").fix("record with --wall")),
        };
    }
    let is_shaped = flags.sort.is_some()
        || flags.fields.is_some()
        || flags.field_separator.is_some()
        || flags.call_graph.is_typed
        || flags.children.is_some()
        || flags.event.is_some()
        || flags.tui == Some(true)
        || flags.hierarchy
        || flags.json
        || flags.quiet;
    Ok((!is_shaped && metadata.events.iter().any(Event::is_wall_time)).then_some(LONGEST_WAITS))
}

/// Writes the waits of each recording, which has its name if there are several.
pub fn write(out: &mut Vec<u8>, all: &[(&str, Waits)], flags: &Flags) {
    if flags.json {
        return json::write(out, all);
    }
    for (name, waits) in all {
        text::write(out, waits, (all.len() > 1).then_some(name), flags);
    }
}

/// Says what the spans cannot tell.
pub fn warnings(waits: &Waits) -> Vec<Diagnostic> {
    let all: u64 = waits.threads.iter().flat_map(|thread| thread.by_state).sum();
    Vec::from_iter(about_missing_stacks(waits.without_stack, all, waits.has_kernel))
}
