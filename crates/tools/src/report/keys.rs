//! The names of the sort keys, for the help and for other tools.

use crate::shared::text::listing;
use ferf_profile::columns::{NAMES, Topic};
use ferf_profile::{Column, Key};

/// Returns the names that a tool without the keys of branches, data and precise samples knows, in the order of
/// [`NAMES`].
pub fn general_names() -> Vec<(&'static str, Option<Column>)> {
    let is_general = |key: Key| key.descriptor().topic == Topic::General;
    NAMES.iter().copied().filter(|(_, column)| column.and_then(Column::key).is_none_or(is_general)).collect()
}

/// Returns the names of the keys about `topic`.
pub fn keys_about(topic: Topic) -> Vec<&'static str> {
    let keys = NAMES.iter().filter_map(|(_, column)| (*column)?.key()).map(Key::descriptor);
    keys.filter(|key| key.topic == topic).map(|key| key.name).collect()
}

/// Lists the keys for the help of `--sort`.
pub fn help() -> String {
    let sums = NAMES.iter().filter(|(_, column)| matches!(column, Some(Column::Measure(_))));
    [
        listing("keys:", keys_about(Topic::General)),
        listing("of branches:", keys_about(Topic::Branches)),
        listing("of data:", keys_about(Topic::Data)),
        listing("of precise samples:", keys_about(Topic::PreciseSamples)),
        listing("of waits:", keys_about(Topic::Waits)),
        listing("tracepoints' fields:", ["trace_fields", "[event.]field[/raw]", "event.*"]),
        listing("and:", sums.map(|(name, _)| *name)),
    ]
    .join("\n")
}
