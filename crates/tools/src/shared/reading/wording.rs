//! What the warnings about a result have in common.

use ferf_samples::Unresolved;
use ferf_samples::{Resolver, Share};

/// Unless it is `verbose`, only the first three, and how many more there are.
pub fn listed(items: impl ExactSizeIterator<Item = impl ToString>, verbose: bool) -> String {
    let more = if verbose { 0 } else { items.len().saturating_sub(3) };
    let named = items.len() - more;
    let text = items.take(named).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if more == 0 { text } else { format!("{text} and {more} more (-v lists them)") }
}

/// Words a share as in `12.50% of the samples of cycles`.
pub(super) fn share_text(resolver: &Resolver, Share { percent, event }: Share) -> String {
    let event = event.and_then(|event| resolver.metadata.events.get(event));
    format!(
        "{percent:.2}% of the samples{}",
        event.map_or(String::new(), |event| format!(" of {}", event.name))
    )
}

/// `Shown` says what a result was to have.
pub struct Shown {
    pub unresolved: Unresolved,
    /// It is true if source lines were asked for.
    pub lines: bool,
    pub verbose: bool,
}
